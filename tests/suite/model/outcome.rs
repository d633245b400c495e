//! What a save did or should do, in terms that the model and the crate share.

use sea_orm::SqlErr;
use sea_orm_key_table::{Error, ErrorKind};

use super::schema::{FIRST_ISSUED, Row, RowId, State, parent_table};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    MissingRow,
    Stale,
    DuplicateKey,
    Inexpressible,
    Unguarded,
    Restricted,
    /// The database's refusal of a duplicate.
    Unique,
    /// Any other refusal by the database.
    Constraint,
    Unavailable,
    Other,
}

/// An error, with its message for the report of a failure.
#[derive(Clone, Debug)]
pub struct Refused(pub Refusal, pub String);

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        let refusal = match (&error, error.kind(), error.sql_err()) {
            (Error::MissingRow { .. }, ..) => Refusal::MissingRow,
            (Error::Stale { .. }, ..) => Refusal::Stale,
            (Error::DuplicateKey { .. }, ..) => Refusal::DuplicateKey,
            (Error::Inexpressible { .. }, ..) => Refusal::Inexpressible,
            (Error::Unguarded { .. }, ErrorKind::Misconfigured, _) => Refusal::Unguarded,
            (Error::Restricted { .. }, ..) => Refusal::Restricted,
            (_, ErrorKind::Unavailable, _) => Refusal::Unavailable,
            (.., Some(SqlErr::UniqueConstraintViolation(_))) => Refusal::Unique,
            (_, ErrorKind::Database, _) => Refusal::Constraint,
            _ => Refusal::Other,
        };
        Self(refusal, error.to_string())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hook {
    BeforeInsert,
    BeforeUpdate,
    BeforeDelete,
    AfterInsert(Row),
    AfterUpdate(Row),
    AfterDelete,
}

impl Hook {
    pub fn is_before(&self) -> bool {
        matches!(self, Self::BeforeInsert | Self::BeforeUpdate | Self::BeforeDelete)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub inserted: usize,
    pub updated: usize,
    pub deleted: usize,
    pub unchanged: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub id: RowId,
    pub before: Option<Row>,
    pub after: Option<Row>,
}

/// What is `None` was not observed: `save_graph` gives no counts, for example.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub state: State,
    pub counts: Option<Counts>,
    pub hooks: Option<Vec<(Hook, RowId)>>,
    pub changes: Option<Vec<Change>>,
}

impl Outcome {
    /// Replaces each issued id by a number that follows from its row, as the model cannot know the id.
    /// The generator gives a row with no key either a natural key or an `n` of its own.
    pub fn with_labels_for_ids(mut self) -> Self {
        let state = std::mem::take(&mut self.state);
        let label = |table, value: &mut i64| {
            if let (FIRST_ISSUED.., Some(row)) = (*value, state.get(&(table, vec![*value]))) {
                *value = match row.get("name") {
                    Some(Some(name)) => 500 + 10 * row["tenant"].unwrap_or(0) + name,
                    _ => row["n"].unwrap(),
                };
            }
        };
        let label_row = |table, row: &mut Row| {
            for (&column, value) in row {
                let table = if column == "id" { Some(table) } else { parent_table(column) };
                table.zip(value.as_mut()).into_iter().for_each(|(table, id)| label(table, id));
            }
        };
        let label_id = |id: &mut RowId| {
            for (column, value) in super::schema::table(id.0).key.iter().zip(&mut id.1) {
                label(parent_table(column).unwrap_or(id.0), value);
            }
        };
        for (mut id, mut row) in state.clone() {
            label_id(&mut id);
            label_row(id.0, &mut row);
            self.state.insert(id, row);
        }
        for (hook, id) in self.hooks.iter_mut().flatten() {
            label_id(id);
            if let Hook::AfterInsert(row) | Hook::AfterUpdate(row) = hook {
                label_row(id.0, row);
            }
        }
        for change in self.changes.iter_mut().flatten() {
            label_id(&mut change.id);
            change.after.iter_mut().for_each(|row| label_row(change.id.0, row));
        }
        self
    }
}
