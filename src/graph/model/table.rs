//! The rows of one entity.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use sea_orm::{ActiveValue, Value};

use super::{
    foreign_key::ForeignKey,
    indexes::{ColumnIdx, IndexVec, RowIdx},
    key::Key,
    models::{Models, StoredRow},
    relation::{EntityType, Relations},
    row::{AsFound, Operation, RowId, Rows, Want},
    schema::Schema,
    snapshot::{Image, Snapshot},
};
use crate::{Error, support::lock};

pub(crate) struct Table {
    pub schema: Arc<Schema>,
    pub models: Box<dyn Models>,
    pub rows: Rows,
    /// The cells whose values do not simply come from their own models.
    pub placed: BTreeMap<(RowIdx, ColumnIdx), Placed>,
    /// The rows that a relation links to a row whose tenant is `Set`, and those rows.
    pub crossings: BTreeSet<(RowIdx, RowId)>,
    /// The columns by which rows have been found.
    pub natural_key: Vec<ColumnIdx>,
    /// What a save has read. This and the next are empty, but for a save's own copy.
    pub snapshot: Snapshot,
    /// What it has decided, by mention. Of all mentions of a row, at most one is written.
    writes: IndexVec<RowIdx, Option<Operation>>,
    /// `None` while the rows came only by calls that know nothing of the attribute, such as `push`.
    pub entity: Option<(EntityType, Arc<Relations>)>,
}

#[derive(Clone)]
pub(crate) enum Placed {
    /// The model of a stored row had no tenant, and has that of a model around it.
    Inherited,
    /// The model had this parent as `Unchanged`, and its list has given it another.
    From(Value),
    /// The value comes from another mention of the row.
    Folded,
    /// The model had no value in a fixed column, and has its owner's now. A save may yet respell or rename that.
    Only,
    /// The model has another value in a fixed column than its place gives it. A stored row must have both.
    Also(Value),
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
            rows: Rows::default(),
            placed: BTreeMap::new(),
            crossings: BTreeSet::new(),
            natural_key: Vec::new(),
            snapshot: Snapshot::default(),
            writes: IndexVec::new(),
            entity: None,
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.rows.truncate(len);
        self.models.truncate(len);
        self.placed.split_off(&(RowIdx::new(len), ColumnIdx::new(0)));
        while self.crossings.last().is_some_and(|&(row, _)| row >= len) {
            self.crossings.pop_last();
        }
    }

    /// Replaces all that the save is to write to this table.
    pub fn set_writes(&mut self, writes: impl IntoIterator<Item = (RowIdx, Operation)>) {
        self.writes = index_vec::index_vec![None; self.rows.len()];
        writes.into_iter().for_each(|(row, operation)| self.writes[row] = Some(operation));
    }

    /// What the save writes for this mention.
    pub fn write(&self, row: RowIdx) -> Option<Operation> {
        *self.writes.get(row)?
    }

    /// Whether the save inserts or updates it.
    pub fn is_saved(&self, row: RowIdx) -> bool {
        matches!(self.write(row), Some(Operation::Insert | Operation::Update))
    }

    /// The rows that a save has given this operation, in order of arrival.
    pub fn rows_to(&self, operation: Operation) -> impl Iterator<Item = RowIdx> + Clone {
        self.writes.indices().filter(move |&row| self.writes[row] == Some(operation))
    }

    /// The mentions that make this [request](super::Row::request), in order of arrival.
    pub fn wanting(&self, want: Want) -> impl Iterator<Item = RowIdx> + Clone {
        self.rows.indices().filter(move |&row| self.rows[row].request() == want)
    }

    /// The mention that speaks for the row of this one.
    pub fn first(&self, mut row: RowIdx) -> RowIdx {
        while let Some(other) = self.rows[row].repeats {
            row = other;
        }
        row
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

    pub fn has_key(&self, row: RowIdx) -> bool {
        self.schema.key.iter().all(|&column| self.models.has_value(row, column))
    }

    /// Whether its rows get their keys from the key table or the database, and not from a parent.
    pub fn has_issued_ids(&self) -> bool {
        (self.is_keyed() || self.schema.is_auto_increment) && !self.schema.has_foreign_primary_key()
    }

    /// Whether its entity is known to draw ids.
    pub fn is_keyed(&self) -> bool {
        self.entity.as_ref().is_some_and(|(entity, _)| entity.ids.is_some())
    }

    /// Whether the model has come from the database. It then has every column, and unlike a `reference` it
    /// has more that is `Unchanged` than its key.
    pub fn is_loaded(&self, row: RowIdx) -> bool {
        let mut columns = self.schema.columns.indices().filter(|it| !self.schema.key.contains(it));
        self.has_every_column(row)
            && columns.any(|column| self.models.get(row, column).is_unchanged())
    }

    pub fn has_every_column(&self, row: RowIdx) -> bool {
        self.schema.columns.indices().all(|column| self.models.has_value(row, column))
    }

    pub fn gives_fixed(&self, row: RowIdx) -> bool {
        self.schema.fixed.iter().any(|&column| self.models.has_value(row, column))
    }

    pub fn placed_in(&self, row: RowIdx) -> impl Iterator<Item = (ColumnIdx, &Placed)> {
        let cells = (row, ColumnIdx::new(0))..(row + 1, ColumnIdx::new(0));
        self.placed.range(cells).map(|(&(_, column), placed)| (column, placed))
    }

    pub fn has_inherited(&self, row: RowIdx) -> bool {
        self.placed_in(row).any(|(_, placed)| matches!(placed, Placed::Inherited))
    }

    pub fn is_misplaced(&self, row: RowIdx) -> bool {
        self.placed_in(row).any(|(_, placed)| matches!(placed, Placed::Also(_)))
    }

    /// Whether a stored row has the mention's values in those fixed columns that are not
    /// [sought](super::Column::is_sought).
    pub fn agrees_in_rust(&self, row: RowIdx, stored: &Image) -> bool {
        let mut columns =
            self.schema.fixed.iter().filter(|&&it| !self.schema.columns[it].is_sought());
        columns.all(|&it| {
            self.before(row, it).is_none_or(|own| Some(own) == stored.get(&self.schema, it))
        })
    }

    /// Whether its ids come from its key column's own sequence.
    pub fn has_sequence(&self) -> bool {
        let ids = self.entity.as_ref().and_then(|(entity, _)| entity.ids);
        self.schema.hooks.has_sequence || ids.is_some_and(|ids| ids.counter.has_sequence)
    }

    /// Whether an update of the row writes the column.
    pub fn changes(&self, row: RowIdx, column: ColumnIdx) -> bool {
        self.schema.is_writable(column)
            // `get` clones the value.
            && self.models.has_value(row, column)
            && self.models.get(row, column).is_set()
    }

    pub fn changes_any(&self, row: RowIdx, columns: &[ColumnIdx]) -> bool {
        columns.iter().any(|&column| self.changes(row, column))
    }

    pub fn changed_columns(&self, row: RowIdx) -> impl Iterator<Item = ColumnIdx> {
        self.schema.columns.indices().filter(move |&column| self.changes(row, column))
    }

    /// Whether an update of the row gives the column another value than its `stored` one. Another spelling is
    /// another value, until the database has told otherwise.
    pub fn moves(&self, row: RowIdx, column: ColumnIdx, stored: Option<Key>) -> bool {
        self.changes(row, column)
            && self.key_in(row, &[column]) != stored
            && !self.snapshot.respelt.contains(&(row, column))
    }

    /// What a stored row has in the database before the save, if that is known.
    pub fn old(&self, row: RowIdx, column: ColumnIdx) -> Option<Value> {
        let is_key = self.schema.key.contains(&column);
        if let Some(value) = self.snapshot.image(row).and_then(|it| it.get(&self.schema, column)) {
            return Some(value);
        }
        // A row that is gone holds no unique value and points at no row, just as if it had NULL there.
        if self.snapshot.is_absent(row) && !is_key {
            return Some(Value::Int(None));
        }
        match (self.snapshot.pointers.get(&(row, column)), self.models.get(row, column)) {
            (Some(value), _) => Some(value.clone()),
            (None, ActiveValue::Unchanged(value)) => Some(value),
            (None, other) => other.into_value().filter(|_| is_key),
        }
    }

    /// What a mention says of its stored row: its own value, or that of a target before the save renames it.
    pub fn before(&self, row: RowIdx, column: ColumnIdx) -> Option<Value> {
        self.snapshot.renamed.get(&(row, column)).cloned().or_else(|| self.get(row, column))
    }

    pub fn key_before(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.before(row, column)))
    }

    /// What a row has after the save, if that is known.
    pub fn after(&self, row: RowIdx, column: ColumnIdx) -> Option<Value> {
        match self.snapshot.image(row).filter(|_| !self.changes(row, column)) {
            Some(_) if self.rows[row].want != Want::Insert => {
                self.old(row, column).or_else(|| self.get(row, column))
            }
            _ => self.get(row, column),
        }
    }

    pub fn key_after(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.after(row, column)))
    }

    /// Whether an update sets some of `columns`, and only the stored row can tell the others.
    pub fn sets_part_of(&self, row: RowIdx, columns: &[ColumnIdx]) -> bool {
        columns.iter().any(|&it| self.schema.is_writable(it) && !self.changes(row, it))
            && self.changes_any(row, columns)
    }

    /// The values by which a row points at another after the save. `None` if it points nowhere by `key`.
    pub fn pointer(&self, row: RowIdx, key: &ForeignKey) -> Option<Vec<Value>> {
        // Under a condition, an equal value may mean a row of another table. In doubt it means this one.
        let loose = |value: Value| Key::of(value).map(Key::loosened);
        let is_meant = key.constants().iter().all(|(column, constant)| {
            self.after(row, *column).is_none_or(|it| loose(it) == loose(constant.clone()))
        });
        key.columns
            .iter()
            .map(|&column| self.after(row, column).filter(|it| is_meant && it.is_some()))
            .collect()
    }

    pub fn old_values_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Vec<Value>> {
        columns.iter().map(|&column| self.old(row, column)).collect()
    }

    pub fn old_key_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.old(row, column)))
    }

    /// The primary key as the database spells it, if the row has been read; else as its model does.
    pub fn stored_key(&self, row: RowIdx) -> Option<Key> {
        let image = self.snapshot.image(row);
        image.and_then(|it| it.key_in(&self.schema, &self.schema.key)).or_else(|| self.key(row))
    }

    pub fn sort_by_key(&self, rows: &mut [RowIdx]) {
        rows.sort_by_cached_key(|&row| self.key(row).map(|key| key.rank()));
    }

    /// Puts a stored row in the place of a model, or after the last. A whole row is all `Unchanged`.
    pub fn load(&mut self, row: RowIdx, image: &Image) {
        match (image, &self.entity) {
            (Image::Whole(whole), Some((entity, _))) => {
                (entity.load)(&mut *self.models, row, &**lock(whole))
            }
            _ => {
                let key =
                    self.schema.key.iter().filter_map(|&column| image.get(&self.schema, column));
                self.models.push_key(&self.schema.key, &Vec::from_iter(key));
            }
        }
    }

    /// What a column of the mention `row` adds to what an earlier one has there. A value that is only
    /// `Unchanged` counts if the row `is_new`, since an insert writes it. A message names the row by `naming`.
    pub fn addition(
        &self,
        earlier: ActiveValue<Value>,
        (row, column): (RowIdx, ColumnIdx),
        is_new: bool,
        naming: &[ColumnIdx],
    ) -> Result<Option<Value>, Error> {
        match (earlier, self.models.get(row, column)) {
            (ActiveValue::Set(earlier), ActiveValue::Set(later)) if earlier != later => {
                Err(self.disagreement(row, column, naming))
            }
            (ActiveValue::Set(_), _) => Ok(None),
            (_, ActiveValue::Set(value)) => Ok(Some(value)),
            (ActiveValue::NotSet, ActiveValue::Unchanged(value)) if is_new => Ok(Some(value)),
            _ => Ok(None),
        }
    }

    /// Gives the update `first` the columns that another update of its row sets.
    pub fn absorb(&mut self, first: RowIdx, row: RowIdx) -> Result<(), Error> {
        self.rows[first].as_found = AsFound::Unknown;
        for column in
            Vec::from_iter(self.changed_columns(row).filter(|&it| Some(it) != self.schema.version))
        {
            let added = self.addition(
                self.models.get(first, column),
                (row, column),
                false,
                &self.schema.key,
            )?;
            added.map_or(Ok(()), |value| self.set(first, column, value))?;
        }
        Ok(())
    }

    /// Sets a column to a value that was taken from another row.
    pub fn set(&mut self, row: RowIdx, column: ColumnIdx, value: Value) -> Result<(), Error> {
        if self.rows[row].as_found == AsFound::Same {
            let (found, given) = (self.get(row, column), Some(value.clone()));
            if !self.schema.columns[column].is_same(&found, &given) {
                self.rows[row].as_found =
                    if found == given { AsFound::Unknown } else { AsFound::Different };
            }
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
}

impl Clone for Table {
    fn clone(&self) -> Self {
        Self {
            schema: self.schema.clone(),
            models: self.models.share(),
            rows: self.rows.clone(),
            placed: self.placed.clone(),
            crossings: self.crossings.clone(),
            natural_key: self.natural_key.clone(),
            snapshot: self.snapshot.clone(),
            writes: self.writes.clone(),
            entity: self.entity.clone(),
        }
    }
}
