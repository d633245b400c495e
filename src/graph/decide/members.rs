//! A list takes no other parent's child, unless the caller shows that they mean to move it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Decision, marks::Marks};
use crate::graph::model::{
    ColumnIdx, ForeignKey, Found, IndexVec, Key, Lock, Need, Output, Path, Placed, RowId, RowIdx,
    Table, TableIdx, Tables,
};

impl Decision {
    /// The stored children in lists whose parent matters, and is not known yet.
    pub fn unplaced_members(&self, tables: &Tables<'_>) -> Vec<RowId> {
        let stored = tables.indices().flat_map(|at| self.stored_mentions(tables, at));
        let mut members = Vec::from_iter(stored.filter(|&id| {
            let (table, row) = (&tables[id.table], tables.row(id));
            row.list.is_some()
                && !row.has_left
                && !table.snapshot.is_absent(id.row)
                && !self.removals.in_place.contains(&id)
        }));
        if members.is_empty() {
            return members;
        }
        let may_change = Marks::of_requests(tables, |id| self.may_write(tables, id));
        members.retain(|&id| {
            let (Some(list), Some(key)) = (tables.list_of(id), key_of(tables, id)) else {
                return false;
            };
            let schema = &tables[id.table].schema;
            let is_compared = || tables.columns_of(key).iter().all(|&it| !schema.is_writable(it));
            list.replaces
                || (may_change.has(id)
                    && !is_compared()
                    && tables.row(id).found != Some(Found::Reused))
        });
        members
    }

    /// Those of the `members`, which have been read by now, that have another parent and may not leave it. They
    /// come by table and foreign key.
    pub fn strays(
        &self,
        tables: &Tables<'_>,
        members: &[RowId],
    ) -> BTreeMap<(TableIdx, Vec<ColumnIdx>), Vec<RowIdx>> {
        let (mut strays, mut releases) = (BTreeMap::<_, Vec<_>>::new(), HashMap::default());
        for &id in members {
            let (table, row) = (&tables[id.table], id.row);
            let Some(key) = key_of(tables, id).filter(|_| table.snapshot.whole(row).is_some())
            else {
                continue;
            };
            let columns = tables.columns_of(key);
            let is_taken =
                |&it: &ColumnIdx| table.old_key_in(row, &[it]) != table.key_before(row, &[it]);
            if !columns.iter().any(is_taken) {
                continue;
            }
            let consents =
                |it: &ColumnIdx| former(table, row, *it) == table.old_key_in(row, &[*it]);
            let mut may_leave = || {
                let Some(parent) = table.old_key_in(row, &key.columns) else {
                    // By a column that it shares with another foreign key, it may have a parent all the same.
                    let shared = key.columns.iter().filter(|&&it| tables.shares(key, it));
                    return shared.filter(|it| is_taken(it)).all(consents);
                };
                let name = (key.holder, key.columns.clone(), key.target);
                let Release { moved, deleted } =
                    releases.entry(name).or_insert_with(|| self.release(tables, key));
                let is_of_this_kind = !columns[key.columns.len()..].iter().any(is_taken);
                let child = table.stored_key(row);
                columns.iter().all(consents)
                    || moved.contains(&child)
                    || (is_of_this_kind && deleted.contains(&parent))
                    || self.was_searched_under(key, child, &parent)
            };
            // A model that says that it is with the list's owner does not write that, and so cannot move.
            if !table.changes_any(row, &columns) || !may_leave() {
                strays.entry((id.table, columns)).or_default().push(row);
            }
        }
        strays
    }

    fn release(&self, tables: &Tables<'_>, key: &ForeignKey) -> Release {
        let (children, parents) = (&tables[key.holder], &tables[key.target]);
        let moves_by_itself = |id: &RowId| {
            let is_listed = key_of(tables, *id).is_some_and(|it| it.columns == key.columns)
                && !tables.row(*id).has_left;
            let is_its_own = |&it: &ColumnIdx| {
                children.changes(id.row, it)
                    && !matches!(children.placed.get(&(id.row, it)), Some(Placed::Folded))
            };
            !is_listed && key.columns.iter().any(is_its_own)
        };
        let moved = self.stored_mentions(tables, key.holder).filter(moves_by_itself);
        let is_deleted =
            |id: &RowId| tables.row(*id).want.deletes() && !parents.snapshot.is_absent(id.row);
        let deleted = self.stored_mentions(tables, key.target).filter(is_deleted);
        Release {
            moved: moved.map(|id| children.stored_key(id.row)).collect(),
            deleted: deleted
                .filter_map(|id| parents.old_key_in(id.row, &key.target_columns))
                .collect(),
        }
    }
}

/// What else in the graph lets children leave their parents by one foreign key.
struct Release {
    /// The children that are also saved by themselves, with that key set.
    moved: HashSet<Option<Key>>,
    /// The parents that are deleted.
    deleted: HashSet<Key>,
}

/// The whole rows of `members`, under their locks.
pub(crate) fn needs_of_members(tables: &Tables<'_>, members: &[RowId]) -> IndexVec<TableIdx, Need> {
    let mut needs = tables.for_each_table(Need::default());
    for id in members.iter().filter(|id| !tables[id.table].snapshot.holds_whole(id.row)) {
        needs[id.table].add(id.row, Lock::ForUpdate, Some(Output::Rows));
    }
    needs
}

/// The foreign key to the owner of the list that a child is in.
pub(super) fn key_of<'a>(tables: &'a Tables<'_>, id: RowId) -> Option<&'a ForeignKey> {
    match tables.list_of(id)?.path {
        Path::Children(key) | Path::Links { own: key, .. } => Some(tables.foreign_key(key)),
        Path::Parent(_) => None,
    }
}

/// What the model had as `Unchanged` in a column, before its place gave it another value.
fn former(table: &Table, row: RowIdx, column: ColumnIdx) -> Option<Key> {
    Key::of(match table.placed.get(&(row, column)) {
        Some(Placed::From(value)) => value.clone(),
        _ => table.get(row, column).filter(|_| !table.changes(row, column))?,
    })
}
