//! Carrying an [`Error`] through a [`DbErr`], and back.
//!
//! `DbErr::Custom` holds only text. These variants hold a typed source, and also mean the right
//! thing to code that knows nothing of this crate.

use std::{io, sync::Arc};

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
            (ErrorKind::Exhausted, error) => {
                DbErr::TryIntoErr { from: "counter", into: "id", source: Arc::new(error) }
            }
            (ErrorKind::InvalidInput | ErrorKind::Conflict, error) => {
                DbErr::TryIntoErr { from: "request", into: "SQL", source: Arc::new(error) }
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
        DbErr::TryIntoErr { source, .. } => source.downcast_ref(),
        DbErr::Conn(RuntimeErr::SqlxError(error)) | DbErr::Exec(RuntimeErr::SqlxError(error)) => {
            match &**error {
                sqlx::Error::Io(error) => error.get_ref()?.downcast_ref(),
                sqlx::Error::Configuration(error) => error.downcast_ref(),
                _ => None,
            }
        }
        _ => None,
    }
}
