//! Which mentions are one row, and what is to become of each stored row.

use foldhash::{HashMap, HashSet};

use super::{Decision, members::key_of};
use crate::{
    Error,
    graph::model::{IndexVec, Key, Origin, Placed, RowId, RowIdx, Table, TableIdx, Tables, Want},
};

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
    /// The tables in which it matters whether two keys that differ in Rust name one row.
    pub fn tables_to_spell(&self, tables: &Tables<'_>) -> Vec<TableIdx> {
        let matters = |&at: &TableIdx| {
            let table = &tables[at];
            let is_versioned = || {
                table.schema.version.is_some()
                    && table.rows.indices().any(|it| table.snapshot.is_held(it))
            };
            table.rows.len() > 1
                && !table.schema.compares_exactly(&table.schema.key)
                && (is_versioned()
                    || table.rows.iter().any(|row| row.want.deletes())
                    || has_rival_lists(tables, at)
                    || has_similar_updates(table))
        };
        tables.indices().filter(matters).collect()
    }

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

/// Whether one mention of the table replaces a list, and another has a list too.
fn has_rival_lists(tables: &Tables<'_>, at: TableIdx) -> bool {
    let lists = Vec::from_iter(tables.lists.iter().filter(|it| it.owner.table == at));
    lists.iter().any(|it| it.replaces) && lists.iter().any(|it| it.owner != lists[0].owner)
}

/// Whether a common collation may find the keys of two updates equal. To ask the database about all others
/// would cost every plain edit a read.
fn has_similar_updates(table: &Table) -> bool {
    let (mut seen, updates) = (HashSet::default(), table.wanting(Want::Update));
    let mut keys = updates.clone().filter_map(|row| table.key(row));
    updates.count() > 1 && keys.any(|key| !key.is_ascii() || !seen.insert(key.loosened()))
}

/// Finds the mentions that only point at a new row. A new row gets its guarded columns from any mention, and
/// its parent from any list that holds it.
pub(super) fn join_new_rows(tables: &mut Tables<'_>) -> Result<HashSet<RowId>, Error> {
    let mut pointing = HashSet::default();
    for at in tables.indices() {
        let table = &tables[at];
        let is_by_key = |&row: &RowIdx| {
            let row = &table.rows[row];
            let may_be_new =
                row.want == Want::Update || (row.want == Want::Point && row.repeats.is_none());
            may_be_new && row.origin == Origin::Model && row.found.is_none()
        };
        let mentions = Vec::from_iter(table.rows.indices().filter(is_by_key));
        let new = table.wanting(Want::Insert).filter(|_| !mentions.is_empty());
        let new = HashMap::from_iter(new.filter_map(|row| Some((table.key(row)?, row))));
        for row in mentions.into_iter().filter(|_| !new.is_empty()) {
            let Some(&first) = tables[at].key(row).and_then(|key| new.get(&key)) else { continue };
            // An update that the intent has not folded is of the stored row, beside one that was pushed later.
            if tables[at].rows[row].request() == Want::Update {
                continue;
            }
            pointing.insert(RowId { table: at, row });
            let to_its_owner =
                key_of(tables, RowId { table: at, row }).map_or(&[][..], |key| &key.columns);
            for column in
                Vec::from_iter(tables[at].schema.guarded().chain(to_its_owner.iter().copied()))
            {
                let table = &tables[at];
                let is_inherited =
                    matches!(table.placed.get(&(row, column)), Some(Placed::Inherited));
                match (table.get(first, column), table.get(row, column)) {
                    (None, Some(value)) => tables[at].set(first, column, value)?,
                    (Some(own), Some(other)) if own != other && !is_inherited => {
                        return Err(table.disagreement(row, column, &table.schema.key));
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(pointing)
}
