//! What the three engines' error codes mean.

use sea_orm::{
    DbErr, RuntimeErr,
    sqlx::{self, error::DatabaseError},
};

use super::ErrorKind;

/// The meaning of a database error, on any engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Lost against another writer: a deadlock, a serialization failure, a certification conflict.
    Conflict,
    /// The server is unreachable, restarting or full.
    Connection,
    MissingTable,
    MissingColumn,
    /// An upsert found no unique index to conflict on.
    NoUniqueIndex,
    /// The server refused the user or the password.
    Login,
    /// A grant is missing.
    Denied,
    /// Row-level security refused a row.
    #[cfg_attr(not(feature = "sqlx-postgres"), allow(dead_code))]
    Policy,
    ReadOnly,
    /// MySQL's "subquery returns more than 1 row".
    TooManyRows,
    /// A sequence has given its last value.
    SequenceEnded,
    /// An insert has set a `GENERATED ALWAYS` identity.
    #[cfg_attr(not(feature = "sqlx-postgres"), allow(dead_code))]
    Identity,
    Other,
}

impl Fault {
    /// What to tell the user of a [`Login`](Self::Login).
    pub(crate) const LOGIN_ADVICE: &str = "the login failed; check the user and its password";

    /// What PostgreSQL's refusal of a commit quotes, if a save in its transaction has not ended.
    pub(crate) const UNFINISHED_SAVE: &str =
        "a save was dropped half-way, so its transaction cannot be committed";

    pub(crate) fn of(error: &DbErr) -> Self {
        let error = match error {
            DbErr::ConnectionAcquire(_) => return Self::Connection,
            DbErr::Conn(RuntimeErr::SqlxError(error))
            | DbErr::Exec(RuntimeErr::SqlxError(error))
            | DbErr::Query(RuntimeErr::SqlxError(error)) => error,
            _ => return Self::Other,
        };
        match &**error {
            sqlx::Error::Database(error) => Self::reported(&**error),
            sqlx::Error::Io(_)
            | sqlx::Error::Protocol(_)
            | sqlx::Error::PoolTimedOut
            | sqlx::Error::PoolClosed => Self::Connection,
            _ => Self::Other,
        }
    }

    pub(crate) fn kind(self) -> ErrorKind {
        match self {
            Self::Conflict | Self::Connection => ErrorKind::Unavailable,
            Self::MissingTable
            | Self::MissingColumn
            | Self::NoUniqueIndex
            | Self::Login
            | Self::Denied
            | Self::Identity
            | Self::ReadOnly => ErrorKind::Misconfigured,
            Self::SequenceEnded => ErrorKind::Exhausted,
            Self::Policy | Self::TooManyRows | Self::Other => ErrorKind::Database,
        }
    }

    fn reported(error: &dyn DatabaseError) -> Self {
        #[cfg(feature = "sqlx-mysql")]
        if let Some(error) = error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>()
            && let Some(fault) = Self::mysql(error.number())
        {
            return fault;
        }
        // PostgreSQL gives this the code of a missing grant, and translates its messages. Only
        // the name of the function that raised it tells them apart.
        #[cfg(feature = "sqlx-postgres")]
        if let Some(error) = error.try_downcast_ref::<sqlx::postgres::PgDatabaseError>()
            && (error.code(), error.routine()) == ("42501", Some("ExecWithCheckOptions"))
        {
            return Self::Policy;
        }
        // A computed column has the same code, but not this way out.
        #[cfg(feature = "sqlx-postgres")]
        if let Some(error) = error.try_downcast_ref::<sqlx::postgres::PgDatabaseError>()
            && error.code() == "428C9"
            && error.hint().is_some_and(|hint| hint.contains("OVERRIDING SYSTEM VALUE"))
        {
            return Self::Identity;
        }
        match error.code() {
            Some(code) if code == "22P02" && error.message().contains(Self::UNFINISHED_SAVE) => {
                Self::Conflict
            }
            // SQLite's codes have four digits at most.
            Some(code) if code.len() == 5 => Self::sql_state(&code),
            Some(code) => Self::sqlite(code.parse().unwrap_or(0), error.message()),
            None => Self::Other,
        }
    }

    /// The errors that MySQL gives no telling SQLSTATE.
    #[cfg(feature = "sqlx-mysql")]
    fn mysql(number: u16) -> Option<Self> {
        Some(match number {
            1020 | 1180 | 1205 | 1317 | 1412 | 1969 | 3024 | 3101 | 3572 => Self::Conflict,
            // TiDB's, for a transaction that should be tried again.
            8002 | 8005 | 8022 | 8028 | 9007 => Self::Conflict,
            1040 | 1203 | 1226 | 1927 | 3032 | 4031 => Self::Connection,
            1130 | 1820 | 1862 | 3118 | 4151 => Self::Login,
            1044 | 1142 | 1143 => Self::Denied,
            1290 | 1836 => Self::ReadOnly,
            // A packet that is too large has the SQLSTATE of a lost connection, but is so on every try.
            1153 | 1301 => Self::Other,
            1242 => Self::TooManyRows,
            _ => return None,
        })
    }

    fn sql_state(state: &str) -> Self {
        match state {
            "40001" | "40P01" | "55P03" | "57014" => Self::Conflict,
            "53300" | "57P01" | "57P02" | "57P03" | "57P05" => Self::Connection,
            // The server has ended a session whose transaction took too long.
            "25P03" | "25P04" => Self::Connection,
            // CockroachDB's "result is ambiguous": as with a lost connection, it may have committed.
            "40003" => Self::Connection,
            "42P01" | "42S02" => Self::MissingTable,
            "42703" | "42S22" => Self::MissingColumn,
            "42P10" => Self::NoUniqueIndex,
            "28000" | "28P01" => Self::Login,
            "42501" => Self::Denied,
            "2200H" => Self::SequenceEnded,
            "25006" => Self::ReadOnly,
            _ if state.starts_with("08") => Self::Connection,
            _ => Self::Other,
        }
    }

    fn sqlite(extended_code: u32, message: &str) -> Self {
        match extended_code & 0xff {
            5 | 6 => Self::Conflict,
            8 => Self::ReadOnly,
            // SQLite has one code for every mistake in a statement.
            _ if message.starts_with("no such table") => Self::MissingTable,
            _ if message.contains("no such column") || message.contains("has no column") => {
                Self::MissingColumn
            }
            _ if message.starts_with("ON CONFLICT clause") => Self::NoUniqueIndex,
            _ => Self::Other,
        }
    }
}
