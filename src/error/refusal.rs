//! Reading an answer by which the database has refused a statement.

use std::borrow::Cow;

use sea_orm::{DbErr, RuntimeErr, sqlx::error::DatabaseError};

use super::db_err::Carrier;

/// Whether the error is an answer of the database.
pub(crate) fn is_refusal(error: &DbErr) -> bool {
    refusal(error).is_some()
}

/// The SQLSTATE; on SQLite, the extended result code.
pub(crate) fn sql_state(error: &DbErr) -> Option<Cow<'_, str>> {
    refusal(error)?.code()
}

pub(super) fn message(error: &DbErr) -> String {
    refusal(error).map_or_else(|| error.to_string(), |error| error.message().into())
}

/// Whether two rows have one value of a unique key, or overlap under an exclusion constraint.
pub(crate) fn is_duplicate(error: &DbErr) -> bool {
    refusal(error).is_some_and(|error| error.is_unique_violation())
        || sql_state(error).as_deref() == Some("23P01")
}

/// Each engine names the violated key in a way of its own.
pub(super) fn is_duplicate_primary_key(error: &DbErr, table: &str, column: &str) -> bool {
    let Some(error) = refusal(error).filter(|error| error.is_unique_violation()) else {
        return false;
    };
    // A constraint can have any name, but the detail lists its columns, unless a policy hides them.
    #[cfg(feature = "sqlx-postgres")]
    if let Some(error) = error.try_downcast_ref::<sea_orm::sqlx::postgres::PgDatabaseError>() {
        return match error.detail().and_then(|detail| detail.split_once(")=(")) {
            Some((key, _)) => {
                key.split_once('(').is_some_and(|(_, it)| it.trim_matches('"') == column)
            }
            None => error.constraint() == Some(&format!("{table}_pkey")),
        };
    }
    ["'PRIMARY'".into(), format!("'{table}.PRIMARY'"), format!(": {table}.{column}")]
        .iter()
        .any(|key| error.message().ends_with(key))
}

/// Under `RESTRICT`, PostgreSQL 18 has a code that the driver does not know, and SQLite has a trigger's.
pub(crate) fn is_foreign_key_violation(error: &DbErr) -> bool {
    refusal(error).is_some_and(|error| {
        error.is_foreign_key_violation()
            || error.code().as_deref() == Some("23001")
            || error.message() == "FOREIGN KEY constraint failed"
    })
}

/// Whether the error is MySQL's deadlock or its snapshot conflict.
pub(crate) fn ends_transaction(error: &DbErr) -> bool {
    matches!(mysql_number(error), Some(1020 | 1213))
}

/// Whether MySQL has refused a write under `READ COMMITTED`, as it does with a binary log of statements.
pub(crate) fn needs_repeatable_read(error: &DbErr) -> bool {
    mysql_number(error) == Some(1665)
}

/// Whether MariaDB has refused to lock a row that is newer than the transaction's snapshot.
pub(crate) fn is_newer_than_snapshot(error: &DbErr) -> bool {
    mysql_number(error) == Some(1020)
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

/// The fields of an error of PostgreSQL's.
#[cfg_attr(not(feature = "sqlx-postgres"), allow(dead_code))]
pub(crate) struct PostgresFields<'a> {
    pub constraint: Option<&'a str>,
    pub column: Option<&'a str>,
    pub detail: Option<&'a str>,
    pub routine: Option<&'a str>,
}

/// One of them. `None` if the error is not PostgreSQL's.
#[allow(unused_variables)]
pub(crate) fn postgres_field<'a>(
    error: &'a DbErr,
    field: impl Fn(PostgresFields<'a>) -> Option<&'a str>,
) -> Option<Option<&'a str>> {
    #[cfg(feature = "sqlx-postgres")]
    if let Some(it) = refusal(error)?.try_downcast_ref::<sea_orm::sqlx::postgres::PgDatabaseError>()
    {
        let (constraint, column, detail, routine) =
            (it.constraint(), it.column(), it.detail(), it.routine());
        return Some(field(PostgresFields { constraint, column, detail, routine }));
    }
    None
}

pub(super) fn refusal(error: &DbErr) -> Option<&(dyn DatabaseError + 'static)> {
    match error {
        DbErr::Exec(RuntimeErr::SqlxError(error)) | DbErr::Query(RuntimeErr::SqlxError(error)) => {
            error.as_database_error().filter(|it| it.try_downcast_ref::<Carrier>().is_none())
        }
        _ => None,
    }
}
