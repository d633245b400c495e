//! What a graph reports once it is stored.

use std::{
    any::{Any, TypeId},
    fmt,
    sync::{Mutex, OnceLock},
};

use foldhash::HashMap;
use sea_orm::{EntityTrait, sea_query::IntoValueTuple};

use super::model::{Key, StoredRow, StoredTable};
use crate::{Error, Id, support::lock};

/// What [`Graph::insert`](crate::Graph::insert) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inserted {
    rows: usize,
    statements: usize,
}

impl Inserted {
    pub(super) fn new(saved: Saved) -> Self {
        Self { rows: saved.inserted, statements: saved.statements }
    }

    /// The rows stored.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The statements sent, not counting BEGIN, COMMIT and the hooks' own.
    pub fn statements(&self) -> usize {
        self.statements
    }
}

/// What [`Graph::save`](crate::Graph::save) did. The counts include junction rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Saved {
    pub(super) inserted: usize,
    pub(super) updated: usize,
    pub(super) deleted: usize,
    pub(super) unchanged: usize,
    pub(super) statements: usize,
}

impl Saved {
    pub(super) const NOTHING: Self =
        Self { inserted: 0, updated: 0, deleted: 0, unchanged: 0, statements: 0 };

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            inserted: self.inserted + other.inserted,
            updated: self.updated + other.updated,
            deleted: self.deleted + other.deleted,
            unchanged: self.unchanged + other.unchanged,
            statements: self.statements + other.statements,
        }
    }

    /// The new rows.
    pub fn inserted(&self) -> usize {
        self.inserted
    }

    /// The stored rows in which a column was set, and the children whose foreign key became NULL.
    pub fn updated(&self) -> usize {
        self.updated
    }

    /// The rows that the database reported as deleted. One that was gone already does not count.
    pub fn deleted(&self) -> usize {
        self.deleted
    }

    /// The rows whose update [`skip_unchanged`](crate::Graph::skip_unchanged) has spared.
    pub fn unchanged(&self) -> usize {
        self.unchanged
    }

    /// The statements sent, reads too, not counting BEGIN, COMMIT and the hooks' own.
    pub fn statements(&self) -> usize {
        self.statements
    }
}

/// What [`Graph::import`](crate::Graph::import) did with each record.
#[must_use = "some records may have been refused"]
pub struct Imported<E: EntityTrait> {
    pub(super) records: Vec<Result<Id<E>, Error>>,
    pub(super) saved: Saved,
}

impl<E: EntityTrait> Imported<E> {
    /// For each model in order, the key of its row, or why it was refused. An error's
    /// [`position`](Error::position) is its index here.
    pub fn records(&self) -> &[Result<Id<E>, Error>] {
        &self.records
    }

    /// The counts of what was stored.
    pub fn saved(&self) -> Saved {
        self.saved
    }
}

/// Shows the counts, and none of the records' values.
impl<E: EntityTrait> fmt::Debug for Imported<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused = self.records.iter().filter(|record| record.is_err()).count();
        f.debug_struct("Imported")
            .field("saved", &self.saved)
            .field("refused", &refused)
            .finish_non_exhaustive()
    }
}

/// The rows that [`Graph::save_with_returning`](crate::Graph::save_with_returning) inserted and
/// updated, as the database stored them. Of an entity with an `after_save`, each is what that hook
/// returned.
pub struct Returned {
    saved: Saved,
    tables: Vec<ReturnedTable>,
}

/// SeaORM does not promise that a model is `Sync`. So the rows wait behind a lock until a caller
/// names their type, and shows that it is.
struct ReturnedTable {
    entity: TypeId,
    by_key: HashMap<Key, usize>,
    untyped: Mutex<Vec<Box<dyn StoredRow>>>,
    typed: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Returned {
    pub(super) fn new(saved: Saved, tables: Vec<StoredTable>) -> Self {
        let table = |StoredTable { schema, rows }| {
            let rows: Vec<Box<dyn StoredRow>> =
                Vec::from_iter(rows.into_iter().map(|(_, stored)| stored));
            let by_key = rows
                .iter()
                .enumerate()
                .filter_map(|(at, stored)| Some((stored.key_in(&schema.key)?, at)))
                .collect();
            ReturnedTable {
                entity: schema.entity,
                by_key,
                untyped: rows.into(),
                typed: OnceLock::new(),
            }
        };
        Self { saved, tables: tables.into_iter().map(table).collect() }
    }

    /// The rows of `E`, in order of arrival.
    pub fn rows<E: EntityTrait<Model: Sync>>(&self) -> &[E::Model] {
        let Some(table) = self.table::<E>() else { return &[] };
        let typed = table.typed.get_or_init(|| {
            let rows = std::mem::take(&mut *lock(&table.untyped)).into_iter();
            let models = rows.filter_map(|row| Some(*row.into_any().downcast::<E::Model>().ok()?));
            Box::new(models.collect::<Vec<_>>())
        });
        typed.downcast_ref::<Vec<E::Model>>().map_or(&[], Vec::as_slice)
    }

    /// The row of `E` with this key, if it was inserted or updated.
    pub fn get<E: EntityTrait<Model: Sync>>(&self, id: Id<E>) -> Option<&E::Model> {
        let key = Key::of_tuple(id.into_value_tuple())?;
        self.rows::<E>().get(*self.table::<E>()?.by_key.get(&key)?)
    }

    /// The counts.
    pub fn saved(&self) -> Saved {
        self.saved
    }

    fn table<E: EntityTrait>(&self) -> Option<&ReturnedTable> {
        self.tables.iter().find(|table| table.entity == TypeId::of::<E>())
    }
}

/// Shows the counts, and none of the rows' values.
impl fmt::Debug for Returned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Returned").field("saved", &self.saved).finish_non_exhaustive()
    }
}
