//! What a save changed, row by row.

use std::{
    any::Any,
    fmt,
    ops::Deref,
    slice,
    sync::{Arc, Mutex, OnceLock},
    vec,
};

use foldhash::HashMap;
use sea_orm::{EntityTrait, Value};

use super::{
    Saved,
    execute::StoredRows,
    model::{Key, Operation, RowId, SharedRow, Table, Tables},
};
use crate::support::lock;

/// What [`Graph::save_with_changes`](crate::Graph::save_with_changes) changed, in the order of the
/// [positions](Change::position), but with a delete ahead of the insert that takes its key. It derefs to a slice.
#[derive(Debug)]
pub struct Changes {
    saved: Saved,
    changes: Vec<Change>,
}

impl Changes {
    pub(super) fn new(saved: Saved, changes: Vec<Change>) -> Self {
        Self { saved, changes }
    }

    /// The counts. An update to the same values counts there, though it is no change.
    pub fn saved(&self) -> Saved {
        self.saved
    }
}

impl Deref for Changes {
    type Target = [Change];

    fn deref(&self) -> &[Change] {
        &self.changes
    }
}

impl IntoIterator for Changes {
    type Item = Change;
    type IntoIter = vec::IntoIter<Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.changes.into_iter()
    }
}

impl<'a> IntoIterator for &'a Changes {
    type Item = &'a Change;
    type IntoIter = slice::Iter<'a, Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.changes.iter()
    }
}

/// What happened to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeKind {
    /// It is new.
    Insert,
    /// It has other values.
    Update,
    /// It is gone.
    Delete,
}

/// One column of a [`Change`]. SQL's NULL is a `Value`; `None` stands for no row.
#[derive(Clone, PartialEq)]
pub struct ColumnChange {
    /// The column's name in the database.
    pub name: &'static str,
    /// The value that the row had, unless it is new.
    pub before: Option<Value>,
    /// The value that is stored, unless the row is deleted.
    pub after: Option<Value>,
}

/// Shows the name, and no value.
impl fmt::Debug for ColumnChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnChange").field("name", &self.name).finish_non_exhaustive()
    }
}

/// One row that a save inserted, deleted, or updated to other values.
pub struct Change {
    table: &'static str,
    key: Vec<Value>,
    position: usize,
    columns: Vec<ColumnChange>,
    before: Option<Image>,
    after: Option<Image>,
}

impl Change {
    /// Whether the row was inserted, updated or deleted.
    pub fn kind(&self) -> ChangeKind {
        match (&self.before, &self.after) {
            (None, _) => ChangeKind::Insert,
            (_, None) => ChangeKind::Delete,
            _ => ChangeKind::Update,
        }
    }

    /// The name of the row's table.
    pub fn table(&self) -> &str {
        self.table
    }

    /// The row's primary key, as it is stored.
    pub fn key(&self) -> &[Value] {
        &self.key
    }

    /// Which of the models that were handed to the graph brought the row, as for an
    /// [error](crate::Error::position). A removed child has the position of its owner.
    pub fn position(&self) -> usize {
        self.position
    }

    /// In the entity's order: for an update the columns that differ, and else all.
    pub fn columns(&self) -> &[ColumnChange] {
        &self.columns
    }

    /// The whole row as it was. `None` if it is new, or not a row of `E`.
    pub fn before<E: EntityTrait<Model: Sync>>(&self) -> Option<&E::Model> {
        self.before.as_ref()?.as_model()
    }

    /// The whole row as it is stored. `None` if it is deleted, or not a row of `E`.
    pub fn after<E: EntityTrait<Model: Sync>>(&self) -> Option<&E::Model> {
        self.after.as_ref()?.as_model()
    }

    /// For a graph whose first model has the position `first`.
    pub(super) fn counted_from(self, first: usize) -> Self {
        Self { position: self.position + first, ..self }
    }

    /// `None` if the two rows are equal.
    fn between(
        table: &Table,
        position: usize,
        before: Option<SharedRow>,
        after: Option<SharedRow>,
    ) -> Option<Self> {
        let (key, columns) = {
            let [old, new] = [&before, &after].map(|row| row.as_deref().map(lock));
            let columns = table.schema.columns.iter_enumerated().filter_map(|(at, column)| {
                let [before, after] = [&old, &new].map(|row| row.as_ref()?.get(at));
                (!column.is_same(&before, &after)).then_some(ColumnChange {
                    name: column.name,
                    before,
                    after,
                })
            });
            let (columns, row) = (Vec::from_iter(columns), new.as_ref().or(old.as_ref())?);

            (table.schema.key.iter().filter_map(|&column| row.get(column)).collect(), columns)
        };
        let [before, after] =
            [before, after].map(|row| Some(Image { row: row?, model: OnceLock::new() }));
        let table = table.schema.name;
        (!columns.is_empty()).then_some(Self { table, key, position, columns, before, after })
    }
}

/// Shows no value, not even the key.
impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change")
            .field("kind", &self.kind())
            .field("table", &self.table)
            .field("position", &self.position)
            .field("columns", &Vec::from_iter(self.columns.iter().map(|column| column.name)))
            .finish_non_exhaustive()
    }
}

/// A row, which comes out from behind its lock once a caller names its type, and shows that it is `Sync`.
struct Image {
    row: SharedRow,
    model: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Image {
    fn as_model<M: Any + Clone + Send + Sync>(&self) -> Option<&M> {
        if self.model.get().is_none() {
            let model = lock(&self.row).as_any().downcast_ref::<M>()?.clone();
            self.model.get_or_init(|| Box::new(model));
        }
        self.model.get()?.downcast_ref()
    }
}

/// The changes of a graph that has been written. It leaves in `stored` what the hooks still need.
pub(super) fn collect(tables: &Tables<'_>, stored: &mut StoredRows) -> Vec<Change> {
    let [deletes, updates, inserts] =
        [Operation::Delete, Operation::Update, Operation::Insert].map(|it| tables.rows_to(it));
    let turn = |id: RowId| (tables.row(id).position, tables.row(id).arrival);
    let name = |id: RowId| (id.table, tables[id.table].stored_key(id.row).map(Key::loosened));
    // A row that is deleted comes before the new one that takes its key, so that the changes can be replayed.
    let successors = inserts.iter().filter(|_| !deletes.is_empty());
    let successors = HashMap::from_iter(successors.rev().map(|&id| (name(id), turn(id))));
    let deletes = deletes
        .into_iter()
        .map(|id| (successors.get(&name(id)).map_or(turn(id), |&it| turn(id).min(it)), id));
    let mut written =
        Vec::from_iter(deletes.chain(updates.into_iter().chain(inserts).map(|id| (turn(id), id))));
    written.sort_by_key(|&(turn, _)| turn);

    let change = |(_, id): (_, RowId)| {
        let (table, row) = (&tables[id.table], tables.row(id));
        let after = stored.place(id).and_then(|place| match table.schema.hooks.after_save {
            true => place.as_ref().map(|row| row.duplicate()),
            false => place.take(),
        });
        let before = table
            .snapshot
            .whole(id.row)
            .filter(|_| tables.write(id) != Some(Operation::Insert))
            .cloned();
        Change::between(table, row.position, before, after.map(|row| Arc::new(Mutex::new(row))))
    };
    written.into_iter().filter_map(change).collect()
}
