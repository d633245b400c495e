//! The stored children that the `Replace` lists of a graph keep.

use foldhash::{HashMap, HashSet};

use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{ForeignKeyIdx, Key, ListedChild, Operation, Requests, RowId, Tables},
        read::{Child, Database},
    },
};

/// The rows that are listed under the columns of one foreign key, by their primary key.
pub(super) struct Listed {
    entries: HashMap<Key, Entry>,
    /// The further listings of those rows.
    repeats: Vec<ListedChild>,
}

struct Entry {
    listed: ListedChild,
    is_with_its_owner: bool,
}

impl Listed {
    pub fn new(tables: &Tables<'_>, requests: &Requests, foreign_key: ForeignKeyIdx) -> Self {
        let (key, mut entries, mut repeats) =
            (tables.foreign_key(foreign_key), HashMap::default(), Vec::new());
        for alike in requests.listed_children.chunk_by(|a, b| a.foreign_key == b.foreign_key) {
            let other = tables.foreign_key(alike[0].foreign_key);
            if (other.holder, &other.columns) == (key.holder, &key.columns) {
                entries.reserve(alike.len());
                for &listed in alike {
                    let Some(child) = tables[key.holder].stored_key(listed.child.row) else {
                        continue;
                    };
                    let earlier = entries.insert(child, Entry { listed, is_with_its_owner: false });
                    repeats.extend(earlier.map(|earlier| earlier.listed));
                }
            }
        }
        Self { entries, repeats }
    }

    /// The owner whose list keeps this stored child, if there is one.
    pub fn keeper(&mut self, child: &Child) -> Option<RowId> {
        let entry = self.entries.get_mut(&child.key)?;
        entry.is_with_its_owner |= entry.listed.owner == child.owner;
        Some(entry.listed.owner)
    }

    /// Once [`keeper`](Self::keeper) has seen every stored child: the rows that are not with the owner that
    /// lists them, although their models say so. Nothing would write them, and it would be without them.
    pub async fn missing(
        &self,
        tables: &Tables<'_>,
        foreign_key: ForeignKeyIdx,
        database: &mut Database<'_>,
    ) -> Result<Vec<RowId>, Error> {
        let key = tables.foreign_key(foreign_key);
        let table = &tables[key.holder];
        let unseen = self.entries.values().filter(|it| !it.is_with_its_owner).map(|it| &it.listed);
        let unseen = unseen.chain(&self.repeats).filter(|it| it.foreign_key == foreign_key);
        let mut rows: Vec<_> = unseen.map(|listed| listed.child.row).collect();
        rows.retain(|&row| !table.changes_any(row, &key.columns));
        if rows.is_empty() || database.db.0.is_mock() {
            return Ok(Vec::new());
        }
        let new: HashSet<_> = table.rows_to(Operation::Insert).map(|row| table.key(row)).collect();
        rows.retain(|&row| !new.contains(&table.key(row)));
        rows.sort_unstable();

        // The first read may have had an old snapshot, or a condition that these rows do not meet.
        let columns = [&table.schema.key[..], &key.columns].concat();
        let lookup = Lookup { lock: Lock::Latest, ..Lookup::new(table, &columns, Output::Nothing) };
        let missing = database.missing(&lookup, &rows).await?;
        Ok(missing.into_iter().map(|row| RowId { table: key.holder, row }).collect())
    }
}
