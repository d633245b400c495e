//! Carrying an [`Error`] through a [`DbErr`], and back.
//!
//! `DbErr::Custom` holds only text. These variants hold a typed source, and also mean the right
//! thing to code that knows nothing of this crate.

use std::{error::Error as StdError, fmt, io, sync::Arc};

use sea_orm::{DbErr, RuntimeErr, sqlx};

use super::{Error, ErrorKind};

impl From<Error> for DbErr {
    fn from(error: Error) -> Self {
        let runtime = |error| RuntimeErr::SqlxError(Arc::new(error));
        match (error.kind(), error) {
            (
                _,
                Error::Db(source) | Error::Insert { source, .. } | Error::Statement { source, .. },
            ) => *source,
            (ErrorKind::Unavailable, error) => {
                DbErr::Conn(runtime(io::Error::new(io::ErrorKind::TimedOut, error).into()))
            }
            (ErrorKind::InDoubt, error) => DbErr::Exec(runtime(io::Error::other(error).into())),
            (ErrorKind::Exhausted | ErrorKind::InvalidInput | ErrorKind::Conflict, error) => {
                let carrier = Carrier { message: error.to_string(), error };
                DbErr::Exec(runtime(sqlx::Error::Database(Box::new(carrier))))
            }
            (_, error) => DbErr::Exec(runtime(sqlx::Error::Configuration(Box::new(error)))),
        }
    }
}

impl From<DbErr> for Error {
    fn from(error: DbErr) -> Self {
        match carried(&error) {
            Some(error) => error.clone(),
            None => Self::Db(Box::new(error)),
        }
    }
}

/// The error of this crate that `error` was made from, if any.
pub(super) fn carried(error: &DbErr) -> Option<&Error> {
    match error {
        DbErr::Conn(RuntimeErr::SqlxError(error)) | DbErr::Exec(RuntimeErr::SqlxError(error)) => {
            match &**error {
                sqlx::Error::Io(error) => error.get_ref()?.downcast_ref(),
                sqlx::Error::Database(error) => Some(&error.try_downcast_ref::<Carrier>()?.error),
                sqlx::Error::Configuration(error) => error.downcast_ref(),
                _ => None,
            }
        }
        _ => None,
    }
}

/// A refusal of this crate's, in the place of one by the database.
#[derive(Debug)]
pub(super) struct Carrier {
    error: Error,
    message: String,
}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Carrier {}

impl sqlx::error::DatabaseError for Carrier {
    fn message(&self) -> &str {
        &self.message
    }

    fn kind(&self) -> sqlx::error::ErrorKind {
        sqlx::error::ErrorKind::Other
    }

    fn as_error(&self) -> &(dyn StdError + Send + Sync + 'static) {
        self
    }

    fn as_error_mut(&mut self) -> &mut (dyn StdError + Send + Sync + 'static) {
        self
    }

    fn into_error(self: Box<Self>) -> Box<dyn StdError + Send + Sync + 'static> {
        self
    }
}
