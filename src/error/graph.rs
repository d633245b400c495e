//! The errors of a graph, and where they happened.

use std::fmt::Display;

use sea_orm::{DbErr, RuntimeErr, SqlErr, sqlx::error::DatabaseError};

use super::Error;

impl Error {
    /// Whether the transaction that you passed to a graph is gone, with all that you wrote in it.
    /// Then roll it back, and start again from its `begin`.
    ///
    /// After any other error your transaction is usable. It is lost with its connection; on MySQL
    /// with a deadlock or a snapshot conflict; and on SQLite with a `RAISE(ROLLBACK)`.
    ///
    /// A [`DbErr`] has no place for this. After a round trip through one, only MySQL's two errors
    /// still tell.
    pub fn transaction_is_lost(&self) -> bool {
        match self {
            Self::Insert { transaction_is_lost, .. }
            | Self::Statement { transaction_is_lost, .. } => *transaction_is_lost,
            Self::Db(source) => ends_transaction(source),
            _ => false,
        }
    }

    pub(crate) fn with_lost_transaction(mut self, is_lost: bool) -> Self {
        if let Self::Insert { transaction_is_lost, .. }
        | Self::Statement { transaction_is_lost, .. } = &mut self
        {
            *transaction_is_lost = is_lost;
        }
        self
    }

    pub(crate) fn inexpressible(table: &str, problem: impl Into<String>) -> Self {
        Self::Inexpressible { table: table.into(), problem: problem.into(), position: None }
    }

    pub(crate) fn duplicate_key(
        table: &str,
        key: impl Display,
        problem: impl Into<String>,
    ) -> Self {
        let (table, key, problem) = (table.into(), key.to_string(), problem.into());
        Self::DuplicateKey { table, key, problem, position: None }
    }

    pub(crate) fn insert(table: &str, source: DbErr) -> Self {
        Self::Insert {
            table: table.into(),
            source: Box::new(source),
            position: None,
            transaction_is_lost: false,
        }
    }

    pub(crate) fn statement(action: &'static str, table: &str, source: DbErr) -> Self {
        Self::Statement {
            action,
            table: table.into(),
            source: Box::new(source),
            position: None,
            transaction_is_lost: false,
        }
    }

    /// Says which of the models that were handed to the graph is at fault, if that is known.
    pub(crate) fn at(mut self, known: Option<usize>) -> Self {
        if let Self::Cycle { position, .. }
        | Self::DuplicateKey { position, .. }
        | Self::Inexpressible { position, .. }
        | Self::MissingRow { position, .. }
        | Self::RowsLost { position, .. }
        | Self::Insert { position, .. }
        | Self::Statement { position, .. } = &mut self
        {
            *position = known.or(*position);
        }
        self
    }
}

/// The message for what the database or a hook refused.
pub(super) fn explain(source: &DbErr) -> String {
    // SQLite reports a deferred or restricted foreign key under codes that `sql_err` does not know.
    let is_foreign_key = matches!(source.sql_err(), Some(SqlErr::ForeignKeyConstraintViolation(_)))
        || refusal(source).is_some_and(|error| error.message().starts_with("FOREIGN KEY"));
    let hint = "; if both rows are in the graph, the cause may be an undeclared relation, which \
                `declare` makes known to it";
    format!("{source}{}", if is_foreign_key { hint } else { "" })
}

/// Whether the error is an answer of the database.
pub(crate) fn is_refusal(error: &DbErr) -> bool {
    refusal(error).is_some()
}

/// Whether the error is MySQL's deadlock or its snapshot conflict.
pub(crate) fn ends_transaction(error: &DbErr) -> bool {
    matches!(mysql_number(error), Some(1020 | 1213))
}

// Without the driver, no error has a number.
#[allow(unused_variables)]
pub(crate) fn mysql_number(error: &DbErr) -> Option<u16> {
    #[cfg(feature = "sqlx-mysql")]
    if let Some(error) =
        refusal(error)?.try_downcast_ref::<sea_orm::sqlx::mysql::MySqlDatabaseError>()
    {
        return Some(error.number());
    }
    None
}

fn refusal(error: &DbErr) -> Option<&(dyn DatabaseError + 'static)> {
    match error {
        DbErr::Exec(RuntimeErr::SqlxError(error)) | DbErr::Query(RuntimeErr::SqlxError(error)) => {
            error.as_database_error()
        }
        _ => None,
    }
}
