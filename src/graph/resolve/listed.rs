//! The stored children that the `Replace` lists of a graph keep.

use foldhash::{HashMap, HashSet};

use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{ForeignKeyIdx, Key, ListedChild, Operation, Requests, Tables},
        read::{Child, Database},
    },
};

/// The rows that are listed under the columns of one foreign key, by their primary key.
pub(super) struct Listed(HashMap<Key, Entry>);

struct Entry {
    listed: ListedChild,
    is_with_its_owner: bool,
}

impl Listed {
    pub fn new(tables: &Tables<'_>, requests: &Requests, foreign_key: ForeignKeyIdx) -> Self {
        let (key, mut entries) = (tables.foreign_key(foreign_key), HashMap::default());
        for alike in requests.listed_children.chunk_by(|a, b| a.foreign_key == b.foreign_key) {
            let other = tables.foreign_key(alike[0].foreign_key);
            if (other.holder, &other.columns) == (key.holder, &key.columns) {
                entries.reserve(alike.len());
                entries.extend(alike.iter().filter_map(|&listed| {
                    let entry = Entry { listed, is_with_its_owner: false };
                    Some((tables[key.holder].stored_key(listed.child.row)?, entry))
                }));
            }
        }
        Self(entries)
    }

    /// Whether a list keeps this stored child.
    pub fn keeps(&mut self, child: &Child) -> bool {
        let entry = self.0.get_mut(&child.key);
        entry.map(|entry| entry.is_with_its_owner |= entry.listed.owner == child.owner).is_some()
    }

    /// Once [`keeps`](Self::keeps) has seen every stored child: fails if a row is not with the owner that
    /// lists it, although its model says so. Nothing would write it, and the owner would be without it.
    pub async fn require_all(
        &self,
        tables: &Tables<'_>,
        foreign_key: ForeignKeyIdx,
        database: &mut Database<'_>,
    ) -> Result<(), Error> {
        let key = tables.foreign_key(foreign_key);
        let table = &tables[key.holder];
        let unseen = self
            .0
            .values()
            .filter(|it| !it.is_with_its_owner && it.listed.foreign_key == foreign_key);
        let mut rows: Vec<_> = unseen.map(|entry| entry.listed.child.row).collect();
        rows.retain(|&row| !table.changes_any(row, &key.columns));
        if rows.is_empty() || database.db.0.is_mock() {
            return Ok(());
        }
        let new: HashSet<_> = table.rows_to(Operation::Insert).map(|row| table.key(row)).collect();
        rows.retain(|&row| !new.contains(&table.key(row)));
        rows.sort_unstable();

        // The first read may have had an old snapshot, or a condition that these rows do not meet.
        let columns = [&table.schema.key[..], &key.columns].concat();
        let lookup = Lookup { lock: Lock::Latest, ..Lookup::new(table, &columns, Output::Nothing) };
        database
            .missing(&lookup, &rows)
            .await?
            .first()
            .map_or(Ok(()), |&row| Err(table.missing(row)))
    }
}
