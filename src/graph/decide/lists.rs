//! Which stored children the `Replace` lists of a graph keep.

use foldhash::{HashMap, HashSet};

use super::{Decision, entries::Fate};
use crate::Error;
use crate::graph::model::{
    Child, ColumnIdx, FieldKind, ForeignKey, ForeignKeyIdx, Key, Path, Placed, RowId, RowIdx,
    TableIdx, Tables,
};

/// The stored children of one foreign key, by their primary key.
pub(super) struct Listed {
    listed: HashMap<Key, Listing>,
    /// Those that a search has found and that their parent's list does not keep, each with that parent.
    released: HashMap<Key, Option<Key>>,
}

struct Listing {
    row: RowIdx,
    /// The table and the stored key of the list's owner.
    owner: (TableIdx, Option<Key>),
}

impl Decision {
    /// Those of the stored `children` that no list keeps, and the owners that lose a child.
    pub(super) fn unlisted_children(
        &mut self,
        tables: &Tables<'_>,
        key: ForeignKeyIdx,
        mut children: Vec<Child>,
    ) -> (Vec<Child>, Vec<RowId>) {
        let key = tables.foreign_key(key);
        let name_of = |owner: RowId| (owner.table, tables[owner.table].stored_key(owner.row));
        let (name, mut losers) = ((key.holder, key.columns.clone()), Vec::new());
        if !self.removals.listed.contains_key(&name) {
            let listings =
                self.listed(tables, key.holder).filter(|(_, _, by)| by.columns == key.columns);
            let listings = listings.filter_map(|(row, owner, _)| {
                Some((tables[key.holder].stored_key(row)?, Listing { row, owner: name_of(owner) }))
            });
            let listed = Listed { listed: listings.collect(), released: HashMap::default() };
            self.removals.listed.insert(name.clone(), listed);
        }
        let Listed { listed, released } =
            self.removals.listed.get_mut(&name).expect("it was added above");
        children.retain(|child| {
            let listing = listed.get(&child.key);
            match listing.filter(|it| it.owner == name_of(child.owner)) {
                Some(it) => {
                    _ = self.removals.in_place.insert(RowId { table: key.holder, row: it.row })
                }
                // It is a loss to its owner also if it only moves.
                None => {
                    losers.push(child.owner);
                    released.insert(
                        child.key.clone(),
                        tables[key.target].old_key_in(child.owner.row, &key.target_columns),
                    );
                }
            }
            listing.is_none()
        });
        (children, losers)
    }

    /// Whether a `Replace` or a cascade has found `child` under this `parent`, and no list keeps it there.
    pub(super) fn was_searched_under(
        &self,
        key: &ForeignKey,
        child: Option<Key>,
        parent: &Key,
    ) -> bool {
        let listed = self.removals.listed.get(&(key.holder, key.columns.clone()));
        let searched =
            listed.zip(child).and_then(|(listed, child)| listed.released.get(&child)?.clone());
        searched.map(Key::loosened) == Some(parent.clone().loosened())
    }

    /// Each stored row of a table that a `Replace` lists, with the list's owner and its foreign key.
    fn listed<'a>(
        &self,
        tables: &'a Tables<'_>,
        at: TableIdx,
    ) -> impl Iterator<Item = (RowIdx, RowId, &'a ForeignKey)> {
        self.stored_mentions(tables, at).filter_map(|id| {
            let list = tables.list_of(id).filter(|list| list.replaces)?;
            let Path::Children(key) = list.path else { return None };
            Some((id.row, list.owner, tables.foreign_key(key)))
        })
    }

    /// Refuses to move a row out of a `Replace` that lists it.
    pub(super) fn check_listed(&self, tables: &Tables<'_>) -> Result<(), Error> {
        for (at, table) in tables.enumerate().filter(|_| !self.removals.listed.is_empty()) {
            for (row, owner, key) in self.listed(tables, at) {
                let entry = self.entries.get(&at).and_then(|entries| entries.of(row));
                let Some(Fate::Updated(writer)) = entry.map(|entry| entry.fate) else { continue };
                let differs = |&(&column, &target): &(&ColumnIdx, &ColumnIdx)| {
                    let listed = match table.placed.get(&(row, column)) {
                        // Another mention's value has taken the place of the one that the list gave.
                        Some(Placed::Folded) => tables[owner.table].key_in(owner.row, &[target]),
                        _ => table.key_in(row, &[column]),
                    };
                    table.changes(writer, column) && table.key_in(writer, &[column]) != listed
                };
                let moved =
                    key.columns.iter().zip(&key.target_columns).find(differs).map(|it| it.0);
                let mut kind = tables.kind_of(key);
                let other_kind =
                    kind.find(|(it, own)| table.moves(writer, *it, Key::of(own.clone())));
                if let Some(&column) = moved.or(other_kind.map(|(column, _)| column)) {
                    return Err(table.disagreement(writer.max(row), column, &table.schema.key));
                }
            }
        }
        Ok(())
    }
}

/// Refuses two `Replace` lists with different rows for one field of one row. The intent has done that as far
/// as Rust can tell, and by now the database has told which spellings are equal.
pub(super) fn check_replaces(tables: &Tables<'_>) -> Result<(), Error> {
    let (mut firsts, mut pairs) = (HashMap::default(), Vec::new());
    for (number, list) in tables.lists.iter().enumerate().filter(|(_, it)| it.is_exclusive) {
        let Some(owner) = tables[list.owner.table].stored_key(list.owner.row) else { continue };
        let first = *firsts.entry((list.owner.table, list.relation, owner)).or_insert(number);
        pairs.extend((first != number).then_some((first, number)));
    }
    if pairs.is_empty() {
        return Ok(());
    }
    let mut members = vec![HashSet::default(); tables.lists.len()];
    for id in tables.ids() {
        tables.row(id).list.inspect(|list| _ = members[list.index()].insert(tables.member_key(id)));
    }
    for (first, later) in pairs {
        let (list, first, later) = (&tables.lists[later], &members[first], &members[later]);
        let kind = tables.relations(list.owner.table).seen[list.relation].field.kind();
        // One mention may empty a `has_one`, and another fill it.
        let is_refilled = kind == FieldKind::HasOne && (first.is_empty() || later.is_empty());
        if !is_refilled && (first != later || later.contains(&None)) {
            return Err(tables.different_lists(list));
        }
    }
    Ok(())
}
