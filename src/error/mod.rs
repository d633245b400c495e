//! What can go wrong, and what to do about it.

mod db_err;
mod fault;
mod graph;
mod message;
mod refusal;
mod violation;

use std::time::Duration;

use sea_orm::{DbBackend, DbErr, SqlErr};

pub use self::violation::Violation;
pub(crate) use self::{
    fault::Fault,
    refusal::{
        ends_transaction, is_duplicate, is_foreign_key_violation, is_newer_than_snapshot,
        is_refusal, mysql_number, needs_repeatable_read, postgres_field, sql_state,
    },
};

/// An error of this crate. Its message names the cause and the fix; [`kind`](Self::kind) tells a
/// program how to react.
///
/// It converts into [`DbErr`], so `?` works in SeaORM's hooks and transactions. A database error
/// comes out unchanged, and so without its [`table`](Self::table) and [`position`](Self::position).
/// Any other error travels inside the `DbErr`, and `Error::from(db_err)` brings it back.
#[derive(Clone, Debug)]
#[non_exhaustive]
// With a tag of one byte, each move of a `Result<i64, Error>` copies the padding in overlapping
// pieces, which stalls the processor for longer than a cached id takes.
#[repr(usize)]
pub enum Error {
    /// An entity needed an id, outside any [`scope`](crate::KeyTable::scope) and before any
    /// [`install`](crate::KeyTable::install).
    NotInstalled,

    /// [`install`](crate::KeyTable::install) was called twice. The first `KeyTable` stays.
    AlreadyInstalled,

    /// The connection is a mock, is disconnected, or needs a driver feature that is off.
    #[non_exhaustive]
    UnsupportedConnection {
        /// What kind of connection it is, and what to use instead.
        reason: String,
    },

    /// The caller's connection cannot lead to the database that the `KeyTable` reserves in.
    #[non_exhaustive]
    WrongBackend {
        /// The `KeyTable`'s backend.
        expected: DbBackend,
        /// The connection's backend.
        found: DbBackend,
    },

    /// The key table has not been created.
    #[non_exhaustive]
    MissingTable {
        /// The key table.
        table: String,
        /// See [`Error::transaction_is_lost`].
        transaction_is_lost: bool,
    },

    /// The key table, or the session that reaches it, could let an id be issued twice.
    #[non_exhaustive]
    UnsafeTable {
        /// The key table.
        table: String,
        /// What is wrong, and how to correct it.
        problem: String,
        /// See [`Error::transaction_is_lost`].
        transaction_is_lost: bool,
    },

    /// A grant is missing, or the connection is read-only.
    #[non_exhaustive]
    Denied {
        /// The key table, or the table whose highest id was to be read.
        table: String,
        /// What to grant or change.
        fix: &'static str,
        /// The database's refusal.
        source: Box<DbErr>,
        /// See [`Error::transaction_is_lost`].
        transaction_is_lost: bool,
    },

    /// A block size, timeout, `start` or `max` that cannot work, or a `sequence` that the column lacks.
    #[non_exhaustive]
    InvalidOption {
        /// The option, and the values that it can take.
        problem: String,
    },

    /// A counter's name is empty, holds a NUL, or does not fit the name column.
    #[non_exhaustive]
    InvalidName {
        /// The name.
        name: String,
        /// The longest name that the key table holds, in characters.
        limit: usize,
    },

    /// One call asked for more ids than any call may have. The counter has not moved.
    #[non_exhaustive]
    TooMany {
        /// The counter.
        name: String,
        /// How many ids were asked for.
        requested: usize,
        /// 100,000,000, or the size of the key's whole range if that is less.
        limit: usize,
    },

    /// The call cannot keep its promise in this way, and has done nothing.
    #[non_exhaustive]
    WrongCall {
        /// Why not, and what to call instead.
        problem: String,
    },

    /// A counter holds NULL, text or a fraction, so nobody knows which ids are free.
    #[non_exhaustive]
    BadCounter {
        /// The counter.
        name: String,
    },

    /// Fewer ids are left than were asked for, though those that are left can still be drawn. Or a row's
    /// version cannot be raised any further.
    #[non_exhaustive]
    Exhausted {
        /// The counter; for a version, its table and column.
        name: String,
        /// The highest id that it may issue.
        max: i64,
    },

    /// [`advance_to`](crate::KeyTable::advance_to) was given less than the counter holds.
    #[non_exhaustive]
    WouldMoveDown {
        /// The counter.
        name: String,
        /// Its next id, which has not changed.
        current: i64,
        /// The next id that was asked for.
        requested: i64,
    },

    /// The `KeyTable`'s [`timeout`](crate::KeyTableBuilder::timeout) passed. Try again later.
    #[non_exhaustive]
    Timeout {
        /// The timeout.
        after: Duration,
        /// What usually causes this, and the last failure if there was one.
        likely_cause: String,
    },

    /// A graph's rows point at each other through NOT NULL links, which the engine cannot store.
    /// Nothing was written.
    #[non_exhaustive]
    Cycle {
        /// The tables in the cycle.
        tables: Vec<String>,
        /// Why it cannot be stored, and what would help.
        reason: &'static str,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// A graph holds two rows with one primary key, which it cannot make one. Nothing was written.
    #[non_exhaustive]
    DuplicateKey {
        /// The table.
        table: String,
        /// The key, as text.
        key: String,
        /// How the two clash, and what to do.
        problem: String,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// A model asks for something that the call cannot do, or contradicts another. Nothing was written.
    #[non_exhaustive]
    Inexpressible {
        /// The table.
        table: String,
        /// The change, and what to do instead.
        problem: String,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// A graph names a row that is not in the database, or is not this caller's to use: it has another
    /// parent than its list's owner, another tenant, or another value in a fixed column. The error does not
    /// tell which. Nothing was stored.
    #[non_exhaustive]
    MissingRow {
        /// The end of the message: what the row would have to be.
        #[doc(hidden)]
        advice: String,
        /// The table.
        table: String,
        /// The key, as text.
        key: String,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// A model leaves out a value that a guard needs: a version, a tenant or another fixed column. That is the
    /// program's fault, not its client's. Nothing was written.
    #[non_exhaustive]
    Unguarded {
        /// The table.
        table: String,
        /// The column, and how to give it.
        problem: String,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// A graph deletes a row, but a relation's `on_delete` keeps its children from being removed with it.
    /// Nothing was written.
    #[non_exhaustive]
    Restricted {
        /// The children's table.
        table: String,
        /// Their foreign key, as text.
        columns: String,
        /// The table of the row to delete.
        parent: String,
        /// Its key, as text.
        key: String,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// Someone else has saved a row since its model got its [version](crate::key_table). Nothing was stored.
    #[non_exhaustive]
    Stale {
        /// The table of the first such row.
        table: String,
        /// Its key, as text.
        key: String,
        /// See [`Error::positions`].
        positions: Vec<usize>,
    },

    /// A trigger or a rule swallowed rows of a graph, so the graph was rolled back.
    #[non_exhaustive]
    RowsLost {
        /// The table.
        table: String,
        /// The rows in the statement.
        sent: u64,
        /// The rows that the database reported.
        stored: u64,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// The database, or a hook, refused rows of a graph, so the graph was rolled back.
    #[non_exhaustive]
    Insert {
        /// The end of the message, if the entity's source of ids is a likely cause.
        #[doc(hidden)]
        advice: String,
        /// Whether it is a duplicate of an id that this crate has drawn.
        #[doc(hidden)]
        is_of_a_drawn_id: bool,
        /// The table; for a commit or a statement that spans tables, each of them.
        table: String,
        /// The database's or the hook's error.
        source: Box<DbErr>,
        /// See [`Error::transaction_is_lost`].
        transaction_is_lost: bool,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// The database, or a hook, refused another statement of a graph than an insert.
    #[non_exhaustive]
    Statement {
        /// What the graph was doing to the table, such as "update".
        action: &'static str,
        /// The table; for a commit or a statement that spans tables, each of them.
        table: String,
        /// The database's or the hook's error.
        source: Box<DbErr>,
        /// See [`Error::transaction_is_lost`].
        transaction_is_lost: bool,
        /// See [`Error::position`].
        position: Option<usize>,
    },

    /// The connection was lost while the graph's own commit was under way. The graph is stored whole or not
    /// at all, and only a look at the database can tell which.
    #[non_exhaustive]
    InDoubt {
        /// The tables that the graph has written, with commas.
        table: String,
        /// The driver's error.
        source: Box<DbErr>,
        /// See [`Error::transaction_is_lost`].
        transaction_is_lost: bool,
    },

    /// Other writers have kept changing the rows that a graph has looked up. Nothing was stored, so try again.
    #[non_exhaustive]
    Overtaken {
        /// The table.
        table: String,
    },

    /// Any other error of the database.
    Db(Box<DbErr>),
}

/// How a program should react to an [`Error`].
///
/// ```
/// use sea_orm::DbErr;
/// use sea_orm_key_table::{Error, ErrorKind};
///
/// fn status(error: DbErr) -> u16 {
///     match Error::from(error).kind() {
///         ErrorKind::Unavailable => 503,
///         _ => 500,
///     }
/// }
/// # assert_eq!(status(Error::NotInstalled.into()), 500);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Nothing is stored, so try again later: a timeout, a lost connection, a deadlock.
    Unavailable,
    /// A counter has no ids left, or a version is at the top of its type. Someone must widen the column.
    Exhausted,
    /// The set-up is wrong: the `KeyTable`, its options, the key table or the grants. Or the program has left
    /// out a value that a guard needs.
    Misconfigured,
    /// The request can never succeed as it is.
    InvalidInput,
    /// The database or a hook refused for another reason, such as a violated constraint.
    Database,
    /// Someone else has changed a row since it was loaded. Load it again, or let the user decide.
    Conflict,
    /// A graph may be stored, or may not: the answer to its commit was lost. Do not simply try again.
    InDoubt,
}

impl Error {
    /// How a program should react to this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Timeout { .. } | Self::Overtaken { .. } => ErrorKind::Unavailable,
            Self::Exhausted { .. } => ErrorKind::Exhausted,
            Self::Stale { .. } => ErrorKind::Conflict,
            Self::InDoubt { .. } => ErrorKind::InDoubt,
            Self::NotInstalled
            | Self::AlreadyInstalled
            | Self::UnsupportedConnection { .. }
            | Self::WrongBackend { .. }
            | Self::MissingTable { .. }
            | Self::UnsafeTable { .. }
            | Self::Denied { .. }
            | Self::InvalidOption { .. }
            | Self::BadCounter { .. }
            | Self::Unguarded { .. }
            | Self::RowsLost { .. } => ErrorKind::Misconfigured,
            Self::InvalidName { .. }
            | Self::TooMany { .. }
            | Self::WrongCall { .. }
            | Self::WouldMoveDown { .. }
            | Self::Cycle { .. }
            | Self::DuplicateKey { .. }
            | Self::MissingRow { .. }
            | Self::Restricted { .. }
            | Self::Inexpressible { .. } => ErrorKind::InvalidInput,
            Self::Insert { source, .. } | Self::Statement { source, .. } | Self::Db(source) => {
                match db_err::carried(source) {
                    Some(error) => error.kind(),
                    None => Fault::of(source).kind(),
                }
            }
        }
    }

    /// SeaORM's view of a [`violation`](Self::violation), for unique and foreign keys. This is [`DbErr::sql_err`], but it
    /// also knows the codes that PostgreSQL 18 and SQLite give to a foreign key with `RESTRICT`.
    pub fn sql_err(&self) -> Option<SqlErr> {
        let source = self.refusal()?;
        let restricted = || SqlErr::ForeignKeyConstraintViolation(refusal::message(source));
        source.sql_err().or_else(|| is_foreign_key_violation(source).then(restricted))
    }

    pub(crate) fn missing_table(table: String) -> Self {
        Self::MissingTable { table, transaction_is_lost: false }
    }

    pub(crate) fn denied(table: String, fix: &'static str, source: DbErr) -> Self {
        Self::Denied { table, fix, source: Box::new(source), transaction_is_lost: false }
    }

    pub(crate) fn invalid_option(problem: impl Into<String>) -> Self {
        Self::InvalidOption { problem: problem.into() }
    }
}
