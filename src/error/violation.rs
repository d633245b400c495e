//! What the data broke, in the same words on every engine.

use std::{collections::BTreeSet, sync::Mutex};

use sea_orm::{DbErr, sqlx::error::DatabaseError};

use super::{
    Error, ErrorKind, Fault, db_err,
    refusal::{is_foreign_key_violation, mysql_number, postgres_field, refusal, sql_state},
};
use crate::support::lock;

/// A rule of the database that a row has broken: see [`Error::violation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Violation {
    /// A duplicate, or an overlap under an exclusion constraint.
    Unique,
    /// A row points at none.
    NoParent,
    /// A row that is pointed at cannot be deleted. The database says so, or the graph does for `Restrict`.
    HasChildren,
    /// A NULL, or no value for a column that has no default.
    NotNull,
    /// A row fails a `CHECK`, or a value that of its domain.
    Check,
    /// A column cannot hold a value: it is too long, out of range, not in an enum or the character set, or has a NUL.
    Value,
}

impl Error {
    /// The rule that the data has broken, if that is why the call failed.
    ///
    /// It is `None` for a duplicate of an id that this crate has drawn, which is no fault of the data.
    ///
    /// ```
    /// use sea_orm_key_table::{Error, Violation};
    ///
    /// fn status(error: &Error) -> u16 {
    ///     match (error.violation(), error.constraint()) {
    ///         (Some(Violation::Unique), Some("invoice_number_key")) => 409,
    ///         (Some(Violation::HasChildren), _) => 409,
    ///         (Some(_), _) => 422,
    ///         (None, _) => 500,
    ///     }
    /// }
    /// # assert_eq!(status(&Error::NotInstalled), 500);
    /// ```
    pub fn violation(&self) -> Option<Violation> {
        let source = match self {
            Self::Restricted { .. } => return Some(Violation::HasChildren),
            Self::Insert { is_of_a_drawn_id: true, .. } => return None,
            other => other.refusal()?,
        };
        if let Some(inner) = db_err::carried(source) {
            return inner.violation();
        }
        let error = refusal(source).filter(|_| Fault::of(source) == Fault::Other)?;
        let code = error.code().unwrap_or_default();
        Some(match (mysql_number(source), &*code) {
            (Some(1451 | 1217), _) | (None, "23001") => Violation::HasChildren,
            (Some(1452 | 1216), _) => Violation::NoParent,
            (Some(1062 | 1586), _) | (None, "23505" | "23P01" | "1555" | "2067" | "2579") => {
                Violation::Unique
            }
            (Some(1048 | 1263 | 1364), _) | (None, "23502" | "22004" | "1299") => {
                Violation::NotNull
            }
            (Some(3819), _) | (Some(4025), "23000") | (None, "23514" | "275") => Violation::Check,
            (Some(1264 | 1265 | 1292 | 1366 | 1367 | 1406 | 1416 | 1690 | 3140), _) => {
                Violation::Value
            }
            // A character that the column's set lacks, in a look-up of one, two or more values.
            (Some(1267 | 1270 | 1271 | 3854 | 3988), _) => Violation::Value,
            (Some(_), _) => return None,
            _ if is_foreign_key_violation(source) => self.direction(error),
            (_, "54000" | "18" | "20" | "3091") => Violation::Value,
            // PostgreSQL's class of data exceptions.
            _ if code.len() == 5 && code.starts_with("22") => Violation::Value,
            _ => return None,
        })
    }

    /// The name of the constraint behind a [`violation`](Self::violation), without its table.
    ///
    /// Where an engine names columns instead, it is those, joined by `", "`: for [`Violation::NotNull`], on MySQL for
    /// [`Violation::Value`], and on SQLite for [`Violation::Unique`]. It is `None` where the engine names nothing.
    pub fn constraint(&self) -> Option<&str> {
        let (violation, source) = (self.violation()?, self.refusal()?);
        if let Some(inner) = db_err::carried(source) {
            return inner.constraint();
        }
        let message = refusal(source)?.message();
        if mysql_number(source).is_some() {
            return named_by_mysql(violation, message, self.table());
        }
        postgres_field(source, |error| match violation {
            Violation::NotNull => error.column,
            _ => error.constraint,
        })
        .unwrap_or_else(|| named_by_sqlite(violation, message))
    }

    /// Whether a record of an import has failed by its own fault, so that the others can go on.
    pub(crate) fn is_the_records_fault(&self) -> bool {
        let is_raised = |source: &DbErr| {
            let routine = postgres_field(source, |error| error.routine).flatten();
            matches!(routine, Some("exec_stmt_raise" | "exec_stmt_assert"))
                || matches!(mysql_number(source), Some(1643 | 1644))
                || matches!(sql_state(source).as_deref(), Some("45000" | "1811"))
        };
        let is_refused = |source: &DbErr| match refusal(source) {
            Some(_) => is_raised(source) || Fault::of(source) == Fault::Policy,
            // Only a hook makes an error that does not come from the driver.
            None => !matches!(source, DbErr::Conn(_) | DbErr::Exec(_) | DbErr::Query(_)),
        };
        match (self.kind(), self) {
            (ErrorKind::InvalidInput | ErrorKind::Conflict, _) => true,
            _ if self.violation().is_some() => true,
            (ErrorKind::Database, Self::Insert { source, .. }) => is_refused(source),
            (ErrorKind::Database, Self::Statement { action, source, .. }) => {
                *action != "read" && is_refused(source)
            }
            // A trigger may borrow the code of a missing grant.
            (ErrorKind::Misconfigured, _) => self.refusal().is_some_and(is_raised),
            _ => false,
        }
    }

    /// PostgreSQL and SQLite have one code for both ends of a foreign key. Only the first says which, and only
    /// in its message, which may be translated.
    fn direction(&self, error: &dyn DatabaseError) -> Violation {
        let is_delete = matches!(self, Self::Statement { action: "delete from", .. });
        // SQLite reports `RESTRICT` as a trigger's refusal.
        let is_restricted = error.code().as_deref() == Some("1811");
        match is_delete || is_restricted || error.message().starts_with("update or delete") {
            true => Violation::HasChildren,
            false => Violation::NoParent,
        }
    }
}

/// A message may quote a value before the name, so the name is sought from its end.
fn named_by_mysql<'a>(
    violation: Violation,
    message: &'a str,
    table: Option<&str>,
) -> Option<&'a str> {
    let quoted = match violation {
        Violation::Unique => message.rsplit_once("for key ")?.1,
        Violation::Value => message.rsplit_once("for column ")?.1.split(" at row").next()?,
        Violation::NoParent | Violation::HasChildren => {
            message.split_once("CONSTRAINT ")?.1.split(" FOREIGN KEY").next()?
        }
        Violation::NotNull | Violation::Check => {
            let (start, quote) = message.char_indices().find(|&(_, it)| it == '\'' || it == '`')?;
            message[start + 1..].split(quote).next()?
        }
    };
    let name = quoted.trim_end_matches('.').trim_matches(['\'', '`']);
    Some(match (violation, name.split_once('.')) {
        (Violation::Value, _) => name.rsplit('.').next()?.trim_matches('`'),
        (_, Some((first, rest))) if table.is_none_or(|it| it == first) => rest,
        _ => name,
    })
}

fn named_by_sqlite(violation: Violation, message: &str) -> Option<&str> {
    let without_table =
        |column: &'_ str| column.split_once('.').map_or(0, |(table, _)| table.len() + 1);
    let (_, named) =
        message.split_once("constraint failed: ").or_else(|| message.split_once(" column "))?;
    match (violation, named.strip_prefix("index ")) {
        (Violation::Check, _) => Some(named),
        (_, Some(index)) => Some(index.trim_matches('\'')),
        _ => Some(kept(
            Vec::from_iter(named.split(", ").map(|it| &it[without_table(it)..])).join(", "),
        )),
    }
}

/// An error has no place for a text that its message does not hold in one piece. So each list of columns is kept
/// for good, and there are no more of them than a schema has constraints.
fn kept(columns: String) -> &'static str {
    static ALL: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut all = lock(&ALL);
    let known = all.get(&*columns).copied().unwrap_or_else(|| columns.leak());
    all.insert(known);
    known
}
