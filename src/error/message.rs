//! The message of each error, which names the cause and the fix.

use std::fmt::{self, Display};

use sea_orm::DbErr;

use super::{Error, is_foreign_key_violation, is_refusal};

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInstalled => write!(
                f,
                "no `KeyTable` is installed: call `KeyTable::connect(&db).await?.install()?` at \
                 start-up, or run this code inside `keys.scope(..)`; a scope does not reach a task that \
                 `spawn` starts, such as a server's handler"
            ),
            Self::AlreadyInstalled => write!(
                f,
                "a `KeyTable` is already installed: call `reinstall()` to replace it, or use \
                 `scope(..)` for a second database"
            ),
            Self::UnsupportedConnection { reason } => {
                write!(f, "the key table cannot use this connection: {reason}")
            }
            Self::WrongBackend { expected, found } => write!(
                f,
                "the `KeyTable` belongs to a {expected:?} database, but this connection's backend is \
                 {found:?}: give each database its own `KeyTable`, with `keys.scope(..)`"
            ),
            Self::MissingTable { table, .. } => write!(
                f,
                "the key table {table:?} does not exist: add `CreateKeyTable` from \
                 sea-orm-key-table-migration to your migrator, run `key-table up`, or build the `KeyTable` \
                 with `.create_if_missing()`"
            ),
            Self::UnsafeTable { table, problem, .. } => {
                write!(f, "the key table {table:?} cannot be used: {problem}")
            }
            Self::Denied { table, fix, source, .. } => {
                write!(f, "access to the table {table:?} was refused: {fix} ({source})")
            }
            Self::InvalidOption { problem } => write!(f, "invalid key table option: {problem}"),
            Self::InvalidName { name, limit } => write!(
                f,
                "invalid counter name {name:?}: use 1 to {limit} characters, none of them NUL"
            ),
            Self::TooMany { name, requested, limit } => write!(
                f,
                "too many ids asked of the counter {name:?}: {requested}, and the limit is {limit}"
            ),
            Self::WrongCall { problem } => write!(f, "{problem}"),
            Self::BadCounter { name } => write!(
                f,
                "the counter {name:?} is NULL or not an integer: set it to an integer above every id that \
                 is stored or reserved"
            ),
            Self::Exhausted { name, max } => write!(
                f,
                "the counter {name:?} is exhausted: too few numbers are left up to {max}; widen the key \
                 type, the version or the counter's column, or raise `max` or the sequence's limit"
            ),
            Self::WouldMoveDown { name, current, requested } => write!(
                f,
                "the counter {name:?} is at {current} and only moves up, never down to {requested}"
            ),
            Self::Timeout { after, likely_cause } => write!(
                f,
                "timed out after {after:?} waiting for the key table; likely cause: {likely_cause}"
            ),
            Self::Cycle { tables, reason, position } => write!(
                f,
                "rows of {tables:?}{} form a cycle with no nullable link, which {reason}",
                At(*position)
            ),
            Self::DuplicateKey { table, key, problem, position } => write!(
                f,
                "the graph holds the same key twice for the table {table:?}{}: {key}; {problem}",
                At(*position)
            ),
            Self::Inexpressible { table, problem, position } => write!(
                f,
                "a graph cannot express this change to the table {table:?}{}: {problem}",
                At(*position)
            ),
            Self::MissingRow { advice, table, key, position } => write!(
                f,
                "the table {table:?} has no row with the key {key} for this model{}{advice}",
                At(*position)
            ),
            Self::Unguarded { table, problem, position } => write!(
                f,
                "a save of the table {table:?} would be unguarded{}: {problem}",
                At(*position)
            ),
            Self::Restricted { table, columns, parent, key, position } => write!(
                f,
                "the row {key} of the table {parent:?} cannot be deleted{}: rows of {table:?} point at it by {columns}, and \
                 the `on_delete` of their relation forbids that, or they are not this tenant's; delete or move them in the same graph, or give the \
                 relation to `Graph::declare` with another `on_delete`",
                At(*position)
            ),
            Self::Stale { table, key, positions } => write!(
                f,
                "the row {key} of the table {table:?} has another version by now{}; load it again",
                At(positions.first().copied())
            ),
            Self::RowsLost { table, sent, stored, position } => write!(
                f,
                "the table {table:?} stored {stored} of {sent} rows{}, so the graph was rolled back: look \
                 for a trigger or a rule that skips or redirects rows",
                At(*position)
            ),
            Self::Insert { advice, table, source, position, .. } => write!(
                f,
                "could not insert into {table:?}{}: {}{advice}",
                At(*position),
                explain(source)
            ),
            Self::Statement { action, table, source, position, .. } => {
                write!(f, "could not {action} {table:?}{}: {}", At(*position), explain(source))
            }
            Self::InDoubt { table, source, .. } => write!(
                f,
                "the connection was lost during the commit of {table:?}, so the rows may be stored; look \
                 before you save them again ({source})"
            ),
            Self::Overtaken { table } => write!(
                f,
                "other writers have changed rows of {table:?} since they were looked up; try again"
            ),
            Self::Db(source) => source.fmt(f),
        }
    }
}

/// The source is a [`DbErr`] wherever the database or a hook has given one.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Denied { source, .. } | Self::InDoubt { source, .. } => Some(&**source),
            other => Some(other.refusal()?),
        }
    }
}

/// A position, as part of a message.
struct At(pub Option<usize>);

impl Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |position| write!(f, " (the model at position {position})"))
    }
}

/// The message for what the database or a hook refused.
fn explain(source: &DbErr) -> String {
    let hint = "; if both rows are in the graph, the cause may be an undeclared relation, which \
                `declare` makes known to it";
    let whole = source.to_string();
    // PostgreSQL's line is one of its own source code, and MySQL's row one of a statement that the
    // caller never sees. Either would be taken for a place in the caller's data.
    let without = |place| {
        whole.rsplit_once(place).filter(|(_, number): &(_, &str)| number.parse::<u32>().is_ok())
    };
    let cut = without(" at line ").or_else(|| without(" at row ")).filter(|_| is_refusal(source));
    let message = cut.map_or(&*whole, |(message, _)| message);
    format!("{message}{}", if is_foreign_key_violation(source) { hint } else { "" })
}
