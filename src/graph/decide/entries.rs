//! Which mentions are one row, and what is to become of each stored row.

use foldhash::HashMap;

use super::Decision;
use crate::graph::model::{IndexVec, Key, Origin, RowId, RowIdx, Table, TableIdx, Tables, Want};

/// A stored row, however often it is mentioned.
pub(super) struct Entry {
    pub fate: Fate,
    /// Its version in the database, if that has been read.
    pub version: Option<Key>,
    /// The position of the first model that may write it, or raise its version.
    pub first_writer: usize,
}

/// All but the first name the mention whose model is written, and is given to the hooks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    /// An update was asked for, but its values are stored already.
    Spared(RowIdx),
    Updated(RowIdx),
    Deleted(RowIdx),
}

/// The stored rows of one table that the graph concerns.
#[derive(Default)]
pub(super) struct Entries {
    pub all: Vec<Entry>,
    by_key: HashMap<Key, usize>,
    by_mention: IndexVec<RowIdx, Option<usize>>,
}

impl Entries {
    /// The entry with this stored key, which is added if need be.
    pub fn with_key(&mut self, key: Key) -> &mut Entry {
        let at = self.place_of(key);
        &mut self.all[at]
    }

    pub fn fate_of_key(&self, key: &Key) -> Fate {
        self.by_key.get(key).map_or(Fate::Kept, |&at| self.all[at].fate)
    }

    /// The number of a mention's entry. A new row has none, nor has one that is absent.
    pub fn number(&self, row: RowIdx) -> Option<usize> {
        *self.by_mention.get(row)?
    }

    pub fn of(&self, row: RowIdx) -> Option<&Entry> {
        Some(&self.all[self.number(row)?])
    }

    /// The same as [`with_key`](Self::with_key), for a mention of that row.
    fn of_mention(&mut self, row: RowIdx, key: Key) -> &mut Entry {
        let at = self.place_of(key);
        self.by_mention[row] = Some(at);
        &mut self.all[at]
    }

    fn place_of(&mut self, key: Key) -> usize {
        *self.by_key.entry(key).or_insert_with(|| {
            self.all.push(Entry { fate: Fate::Kept, version: None, first_writer: usize::MAX });
            self.all.len() - 1
        })
    }
}

impl Entry {
    pub fn note_writer(&mut self, position: usize) {
        self.first_writer = self.first_writer.min(position);
    }

    /// Takes the version from a mention that has been read whole.
    pub fn note_version(&mut self, table: &Table, row: RowIdx) {
        if let Some(version) = table.schema.version.filter(|_| table.snapshot.whole(row).is_some())
        {
            self.version = table.old_key_in(row, &[version]);
        }
    }
}

impl Decision {
    /// Makes the entries of each table in which a stored row may be written or compared.
    pub fn enter_all(&mut self, tables: &mut Tables<'_>) {
        for at in tables.indices() {
            let is_owner = |&row: &RowIdx| tables[at].rows[row].origin == Origin::Owner;
            let owners = Vec::from_iter(tables[at].rows.indices().filter(is_owner));
            if owners.is_empty() && !self.stored_mentions(tables, at).any(|id| self.asking.has(id))
            {
                continue;
            }
            let entries = self.entries(tables, at);
            entries.by_mention.resize(tables[at].rows.len(), None);
            for row in owners.into_iter().filter(|&row| tables[at].snapshot.whole(row).is_some()) {
                let Some(key) = tables[at].stored_key(row) else { continue };
                let entry = entries.of_mention(row, key);
                entry.note_version(&tables[at], row);
                entry.note_writer(tables[at].rows[row].position);
            }
        }
    }

    /// The entries of a table. They start with what the caller has asked of each row itself.
    pub(super) fn entries(&mut self, tables: &mut Tables<'_>, at: TableIdx) -> &mut Entries {
        if !self.entries.contains_key(&at) {
            let entries = self.enter(tables, at);
            self.entries.insert(at, entries);
        }
        self.entries.entry(at).or_default()
    }

    fn enter(&mut self, tables: &mut Tables<'_>, at: TableIdx) -> Entries {
        let (mut entries, mut respelt, table) = (Entries::default(), Vec::new(), &tables[at]);
        entries.by_mention.resize(table.rows.len(), None);
        for id @ RowId { row, .. } in self.stored_mentions(tables, at) {
            let Some(key) = table.stored_key(row).filter(|_| !table.snapshot.is_absent(row)) else {
                continue;
            };
            let entry = entries.of_mention(row, key);
            entry.note_version(table, row);
            if self.asking.has(id) {
                entry.note_writer(table.rows[row].position);
            }
            match (entry.fate, table.rows[row].request()) {
                (Fate::Deleted(_), _) => {}
                (_, _) if table.rows[row].want.deletes() => entry.fate = Fate::Deleted(row),
                (Fate::Updated(first), Want::Update) => respelt.push((first, row)),
                (_, Want::Update) => entry.fate = Fate::Updated(row),
                _ => {}
            }
        }
        // The intent has folded the mentions whose keys are equal in Rust, and these are the others.
        for (first, row) in respelt {
            tables[at].absorb(first, row).unwrap_or_else(|error| self.contradict(error));
        }
        for entry in &mut entries.all {
            if let Fate::Updated(row) = entry.fate
                && self.is_spared(tables, RowId { table: at, row })
            {
                entry.fate = Fate::Spared(row);
            }
        }
        entries
    }
}
