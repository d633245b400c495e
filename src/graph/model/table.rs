//! The rows of one entity, and what is to happen to each.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use sea_orm::{ActiveValue, DbErr, QueryResult, Value};

use super::{
    indexes::{ColumnIdx, IndexVec, RowIdx, TableIdx},
    key::Key,
    models::{Models, StoredRow},
    relation::{EntityType, Relations},
    schema::Schema,
};
use crate::{Error, support::lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    /// Of the columns that are `Set`.
    Update,
    Delete,
    /// Nothing: the caller's model is a stored row, or one of the graph, and sets no column.
    PointedAt,
    /// Nothing: it was an update, whose values are stored already.
    Skipped,
    /// Nothing: another mention of the row does the writing.
    Folded,
    /// Nothing: a look-up has found the link stored.
    Stored,
    /// Nothing: it was a delete, of a row that a fixed column hides or that another mention deletes.
    Void,
    /// Nothing for now: `check` is trying other rows.
    Masked,
}

impl Operation {
    pub fn is_write(self) -> bool {
        matches!(self, Self::Insert | Self::Update | Self::Delete)
    }

    /// Whether the row is to be there, with the values that it sets. That holds if it is skipped, too.
    pub fn is_edit(self) -> bool {
        matches!(self, Self::Update | Self::Skipped)
    }
}

/// One mention of a row. Its columns are in the table's models, at the same index.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub operation: Operation,
    pub origin: Origin,
    /// Its number among the rows of all tables.
    pub arrival: usize,
    /// Which of the models that were handed to the graph brought it.
    pub position: usize,
    /// How a natural key has found it in the database, if one has.
    pub found: Option<Found>,
    /// Whether it still has the values that it was found with.
    pub is_as_found: bool,
    /// Whether one of those has another form by now: see [`Column::is_same`](super::Column::is_same).
    pub has_another_form: bool,
    /// Whether its place in a nested model gives a fixed column another value than the model itself has.
    pub is_misplaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Reused,
    Upserted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is one of the caller's models.
    Model,
    /// It is the junction row for an entry in a many-to-many field.
    Link,
    /// It is a stored child that a `Replace` or a `has_one` does not list.
    LeftOut,
    /// It is a stored child of a deleted row.
    Cascaded,
    /// It is a junction row that goes with a deleted row. As in SeaORM, it gets no hooks.
    CascadedLink,
}

impl Row {
    pub fn new(operation: Operation, origin: Origin, arrival: usize, position: usize) -> Self {
        Self {
            operation,
            origin,
            arrival,
            position,
            found: None,
            is_as_found: false,
            has_another_form: false,
            is_misplaced: false,
        }
    }

    /// Whether it is inserted or updated.
    pub fn is_saved(&self) -> bool {
        matches!(self.operation, Operation::Insert | Operation::Update)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId {
    pub table: TableIdx,
    pub row: RowIdx,
}

pub(crate) struct Table {
    pub schema: Arc<Schema>,
    pub models: Box<dyn Models>,
    pub rows: IndexVec<RowIdx, Row>,
    /// What a save has read of the rows.
    pub stored: HashMap<RowIdx, Reading>,
    /// Whether that includes the keys of all the caller's rows.
    pub has_stored_keys: bool,
    /// For the rows that a save has found to remove, their foreign key and version as it found them.
    pub as_found: HashMap<(RowIdx, ColumnIdx), Value>,
    /// Whether the graph has drawn the id of any row.
    pub has_drawn_ids: bool,
    /// `None` while the rows came only by calls that know nothing of the attribute, such as `push`.
    pub entity: Option<(EntityType, Arc<Relations>)>,
}

/// The lock is needed because SeaORM does not promise that a model is `Sync`.
pub(crate) type SharedRow = Arc<Mutex<Box<dyn StoredRow>>>;

/// One read of a row.
#[derive(Clone)]
pub(crate) struct Reading {
    /// `None` if it is not there.
    pub row: Option<SharedRow>,
    /// Whether it stays so until the transaction ends.
    pub is_locked: bool,
}

/// The stored rows of one table in order of arrival, each with its index in that table.
pub(crate) struct StoredTable {
    pub schema: Arc<Schema>,
    pub rows: Vec<(RowIdx, Box<dyn StoredRow>)>,
}

impl Table {
    pub fn new((schema, models): (Schema, Box<dyn Models>)) -> Self {
        Self {
            schema: Arc::new(schema),
            models,
            rows: IndexVec::new(),
            stored: HashMap::default(),
            as_found: HashMap::default(),
            has_stored_keys: false,
            has_drawn_ids: false,
            entity: None,
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.rows.truncate(len);
        self.models.truncate(len);
    }

    /// The rows that have this operation, in order of arrival.
    pub fn rows_to(&self, operation: Operation) -> impl Iterator<Item = RowIdx> + Clone {
        self.rows.indices().filter(move |&row| self.rows[row].operation == operation)
    }

    /// The rows that are updated, or skipped.
    pub fn edits(&self) -> impl Iterator<Item = RowIdx> {
        self.rows.indices().filter(move |&row| self.rows[row].operation.is_edit())
    }

    /// `None` if the column is unset.
    pub fn get(&self, row: RowIdx, column: ColumnIdx) -> Option<Value> {
        self.models.get(row, column).into_value()
    }

    pub fn values_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Vec<Value>> {
        columns.iter().map(|&column| self.get(row, column)).collect()
    }

    /// The values of `rows` in `columns`, one row after another. One that is unset is NULL.
    pub fn values_of(&self, rows: &[RowIdx], columns: &[ColumnIdx]) -> Vec<Value> {
        let values = |&row| columns.iter().map(move |&column| self.get(row, column));
        rows.iter().flat_map(values).map(|value| value.unwrap_or(Value::Int(None))).collect()
    }

    pub fn key_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key> {
        self.models.key_in(row, columns)
    }

    pub fn key(&self, row: RowIdx) -> Option<Key> {
        self.key_in(row, &self.schema.key)
    }

    /// The row's values in `columns`, for a message.
    pub fn key_text(&self, row: RowIdx, columns: &[ColumnIdx]) -> String {
        self.key_in(row, columns).map(|key| key.to_string()).unwrap_or_default()
    }

    pub fn has_key(&self, row: RowIdx) -> bool {
        self.schema.key.iter().all(|&column| self.models.has_value(row, column))
    }

    /// Whether its rows get their keys from the key table or the database, and not from a parent.
    pub fn has_issued_ids(&self) -> bool {
        let is_keyed = self.entity.as_ref().is_some_and(|(entity, _)| entity.ids.is_some());
        (is_keyed || self.schema.is_auto_increment) && !self.schema.has_foreign_primary_key()
    }

    /// Whether its ids come from its key column's own sequence.
    pub fn has_sequence(&self) -> bool {
        let ids = self.entity.as_ref().and_then(|(entity, _)| entity.ids);
        self.schema.hooks.has_sequence || ids.is_some_and(|ids| ids.counter.has_sequence)
    }

    /// Whether an update of the row writes the column. It never writes the key, or a fixed column.
    pub fn changes(&self, row: RowIdx, column: ColumnIdx) -> bool {
        !self.schema.key.contains(&column)
            && !self.schema.fixed.contains(&column)
            && self.models.get(row, column).is_set()
    }

    pub fn changes_any(&self, row: RowIdx, columns: &[ColumnIdx]) -> bool {
        columns.iter().any(|&column| self.changes(row, column))
    }

    pub fn changed_columns(&self, row: RowIdx) -> impl Iterator<Item = ColumnIdx> {
        self.schema.columns.indices().filter(move |&column| self.changes(row, column))
    }

    /// What a stored row has in the database before the save, if that is known.
    pub fn old(&self, row: RowIdx, column: ColumnIdx) -> Option<Value> {
        let is_key = self.schema.key.contains(&column);
        match self.stored.get(&row).map(|reading| &reading.row) {
            Some(Some(stored)) => return lock(stored).get(column),
            // A row that is gone holds no value and points nowhere, which is what NULL says.
            Some(None) if !is_key => return Some(Value::Int(None)),
            _ => {}
        }
        match (self.as_found.get(&(row, column)), self.models.get(row, column)) {
            (Some(value), _) => Some(value.clone()),
            (None, ActiveValue::Unchanged(value)) => Some(value),
            (None, other) => other.into_value().filter(|_| is_key),
        }
    }

    /// Whether a read has found the row, and holds its lock.
    pub fn is_held(&self, row: RowIdx) -> bool {
        self.stored.get(&row).is_some_and(|reading| reading.is_locked && reading.row.is_some())
    }

    /// Whether a read has looked for the row in vain.
    pub fn is_gone(&self, row: RowIdx) -> bool {
        self.stored.get(&row).is_some_and(|reading| reading.row.is_none())
    }

    pub fn old_values_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Vec<Value>> {
        columns.iter().map(|&column| self.old(row, column)).collect()
    }

    pub fn old_key_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.old(row, column)))
    }

    /// The primary key as the database spells it, if the row has been read; else as its model does.
    pub fn stored_key(&self, row: RowIdx) -> Option<Key> {
        if self.stored.is_empty() { self.key(row) } else { self.old_key_in(row, &self.schema.key) }
    }

    pub fn sort_by_key(&self, rows: &mut [RowIdx]) {
        rows.sort_by_cached_key(|&row| self.key(row).map(|key| key.rank()));
    }

    /// See [`EntityType::load`].
    pub fn load(&mut self, row: RowIdx, result: &QueryResult) -> Result<(), Error> {
        let (entity, _) = self.entity.as_ref().expect("the table came with its entity");
        (entity.load)(&mut *self.models, row, result).map_err(|error| self.unreadable(error))
    }

    /// Sets a column to a value that was taken from another row.
    pub fn set(&mut self, row: RowIdx, column: ColumnIdx, value: Value) -> Result<(), Error> {
        if self.rows[row].is_as_found {
            let (found, given) = (self.get(row, column), Some(value.clone()));
            self.rows[row].is_as_found = found == given;
            self.rows[row].has_another_form |= !self.schema.columns[column].is_same(&found, &given);
        }
        if self.models.set(row, column, value) {
            return Ok(());
        }
        let name = self.schema.columns[column].name;
        let problem = format!(
            "`{name}` cannot hold the value that it must point at; give both columns one type"
        );
        Err(self.refuse(row, problem))
    }

    /// The error for a row that a graph cannot take as it is.
    pub fn refuse(&self, row: RowIdx, problem: impl Into<String>) -> Error {
        Error::inexpressible(self.schema.name, problem).at(self.position_of(&[row]))
    }

    /// The error for a row that is not where its model says.
    pub fn missing(&self, row: RowIdx) -> Error {
        let key = self.key_text(row, &self.schema.key);
        Error::MissingRow {
            table: self.schema.name.into(),
            key,
            position: self.position_of(&[row]),
        }
    }

    /// The error for a row at another version. `positions` are those of all stale models.
    pub fn stale(&self, row: RowIdx, positions: Vec<usize>) -> Error {
        let key = self.key_text(row, &self.schema.key);
        Error::Stale { table: self.schema.name.into(), key, positions }
    }

    /// The error for a read of this table that failed.
    pub fn unreadable(&self, error: DbErr) -> Error {
        Error::statement("read", self.schema.name, error)
    }

    /// The error for a mention that sets `column` to another value than an earlier one of its row.
    pub fn disagreement(&self, row: RowIdx, column: ColumnIdx) -> Error {
        let (key, name) = (self.key_text(row, &self.schema.key), self.schema.columns[column].name);
        let problem = format!("its mentions give `{name}` different values; make them agree");
        Error::duplicate_key(self.schema.name, key, problem).at(self.position_of(&[row]))
    }

    /// The model that brought all of `rows`, if one did.
    pub fn position_of(&self, rows: &[RowIdx]) -> Option<usize> {
        let position = self.rows[*rows.first()?].position;
        rows.iter().all(|&row| self.rows[row].position == position).then_some(position)
    }
}

impl Clone for Table {
    fn clone(&self) -> Self {
        Self {
            schema: self.schema.clone(),
            models: self.models.share(),
            rows: self.rows.clone(),
            stored: self.stored.clone(),
            as_found: self.as_found.clone(),
            has_stored_keys: self.has_stored_keys,
            has_drawn_ids: self.has_drawn_ids,
            entity: self.entity.clone(),
        }
    }
}
