//! What one attempt has read of a table. It dies with that attempt.

use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use sea_orm::Value;

use super::{
    indexes::{ColumnIdx, IndexVec, RowIdx},
    key::Key,
    models::StoredRow,
    schema::Schema,
};
use crate::support::lock;

/// The lock is needed because SeaORM does not promise that a model is `Sync`.
pub(crate) type SharedRow = Arc<Mutex<Box<dyn StoredRow>>>;

/// As much of a stored row as a read has asked for.
#[derive(Clone)]
pub(crate) enum Image {
    Bare,
    Key(Vec<Value>),
    Whole(SharedRow),
}

impl Image {
    pub fn whole(row: Box<dyn StoredRow>) -> Self {
        Self::Whole(Arc::new(Mutex::new(row)))
    }

    /// `None` if the column was not read.
    pub fn get(&self, schema: &Schema, column: ColumnIdx) -> Option<Value> {
        match self {
            Self::Bare => None,
            Self::Key(values) => {
                values.get(schema.key.iter().position(|&it| it == column)?).cloned()
            }
            Self::Whole(row) => lock(row).get(column),
        }
    }

    pub fn key_in(&self, schema: &Schema, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(schema, column)))
    }
}

/// What is known of the stored row that one mention names.
#[derive(Clone, Default)]
pub(crate) enum Seen {
    #[default]
    Unread,
    /// There is no such row, or it differs from the mention in a fixed column.
    Absent,
    There(Image),
}

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// By mention, what was seen, and whether a lock keeps it so. It ends with the last that was read.
    rows: IndexVec<RowIdx, (Seen, bool)>,
    /// For the rows that the save removes, the foreign key by which it has found them.
    pub pointers: HashMap<(RowIdx, ColumnIdx), Value>,
    /// Where a relation gives a cell the new value of a renamed target, the value that this replaces.
    pub renamed: HashMap<(RowIdx, ColumnIdx), Value>,
    /// The cells that an update sets to another spelling of the value that is stored.
    pub respelt: HashSet<(RowIdx, ColumnIdx)>,
    /// Whether the stored keys of all the caller's rows have been read.
    pub has_spellings: bool,
}

impl Snapshot {
    pub fn seen(&self, row: RowIdx) -> &Seen {
        self.rows.get(row).map_or(&Seen::Unread, |(seen, _)| seen)
    }

    pub fn image(&self, row: RowIdx) -> Option<&Image> {
        let Seen::There(image) = self.seen(row) else { return None };
        Some(image)
    }

    pub fn whole(&self, row: RowIdx) -> Option<&SharedRow> {
        let Image::Whole(whole) = self.image(row)? else { return None };
        Some(whole)
    }

    pub fn is_unread(&self, row: RowIdx) -> bool {
        matches!(self.seen(row), Seen::Unread)
    }

    pub fn is_absent(&self, row: RowIdx) -> bool {
        matches!(self.seen(row), Seen::Absent)
    }

    /// Whether no other writer can change the row until the transaction ends.
    pub fn is_held(&self, row: RowIdx) -> bool {
        self.rows.get(row).is_some_and(|&(_, is_held)| is_held)
    }

    /// Whether a write may rest on any of the row's stored values.
    pub fn holds_whole(&self, row: RowIdx) -> bool {
        self.is_held(row) && self.whole(row).is_some()
    }

    pub fn see(&mut self, row: RowIdx, seen: Seen) {
        self.place(row).0 = seen;
    }

    pub fn hold(&mut self, row: RowIdx) {
        self.place(row).1 = true;
    }

    fn place(&mut self, row: RowIdx) -> &mut (Seen, bool) {
        if row >= self.rows.len() {
            self.rows.resize(row.index() + 1, Default::default());
        }
        &mut self.rows[row]
    }
}
