//! Which stored children and links the `Replace` lists of a graph keep.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Decision, entries::Fate};
use crate::Error;
use crate::graph::model::{
    Child, ColumnIdx, ForeignKey, ForeignKeyIdx, Key, Origin, Path, Placed, RowId, RowIdx, Seen,
    TableIdx, Tables, Want,
};

/// The stored children of one foreign key, by their primary key.
pub(super) struct Listed {
    listed: HashMap<Key, Listing>,
    /// Those that a search has found and that their parent's list does not keep, each with that parent.
    released: HashMap<Key, Option<Key>>,
}

struct Listing {
    row: RowIdx,
    /// The stored key of the list's owner.
    owner: Option<Key>,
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
        let (name, mut losers) = ((key.holder, key.columns.clone()), Vec::new());
        if !self.removals.listed.contains_key(&name) {
            let listings =
                self.listed(tables, key.holder).filter(|(_, _, by)| by.columns == key.columns);
            let listings = listings.filter_map(|(row, owner, _)| {
                let owner = tables[owner.table].stored_key(owner.row);
                Some((tables[key.holder].stored_key(row)?, Listing { row, owner }))
            });
            let listed = Listed { listed: listings.collect(), released: HashMap::default() };
            self.removals.listed.insert(name.clone(), listed);
        }
        let Listed { listed, released } =
            self.removals.listed.get_mut(&name).expect("it was added above");
        children.retain(|child| {
            let listing = listed.get(&child.key);
            match listing.filter(|it| it.owner == tables[key.target].stored_key(child.owner.row)) {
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
                if let Some((&column, _)) =
                    key.columns.iter().zip(&key.target_columns).find(differs)
                {
                    return Err(table.disagreement(writer.max(row), column, &table.schema.key));
                }
            }
        }
        Ok(())
    }

    /// The links that may be stored and have not been seen, by the junction's two foreign keys. They are
    /// those of a `Replace` if `of_replaced`, and else the others.
    pub fn unsure_links(
        &self,
        tables: &Tables<'_>,
        of_replaced: bool,
    ) -> BTreeMap<[ForeignKeyIdx; 2], Vec<RowIdx>> {
        let mut links = BTreeMap::<_, Vec<_>>::new();
        for id in tables.ids().filter(|&id| tables.row(id).may_be_stored) {
            let (table, first) = (&tables[id.table], tables[id.table].first(id.row));
            if let Some(list) = tables.list_of(id).filter(|list| list.replaces == of_replaced)
                && let Path::Links { own, other } = list.path
                && (of_replaced || first == id.row)
                && table.rows[first].origin == Origin::Link
                && table.snapshot.is_unread(first)
            {
                links.entry([own.min(other), own.max(other)]).or_default().push(first);
            }
        }
        links
    }
}

/// Those of the `stored` links that no `Replace` lists. The others are noted in the snapshot, and so are not
/// inserted again.
pub(super) fn unlisted_links(
    tables: &mut Tables<'_>,
    keys: [ForeignKeyIdx; 2],
    mut stored: Vec<Child>,
) -> Vec<Child> {
    let (at, columns) = (tables.foreign_key(keys[0]).holder, tables.columns_of_link(keys));
    let is_listed = |&row: &RowIdx| {
        let list = tables.list_of(RowId { table: at, row }).filter(|list| list.replaces);
        list.is_some_and(|list| matches!(list.path, Path::Links { own, .. } if own == keys[0]))
    };
    let mut listed = HashMap::<Key, Vec<RowIdx>>::default();
    for row in tables[at].rows.indices().filter(is_listed).map(|row| tables[at].first(row)) {
        // A link that has been looked up is known by its stored spelling.
        let values =
            columns.iter().map(|&it| tables[at].old(row, it).or_else(|| tables[at].get(row, it)));
        Key::new(values).into_iter().for_each(|link| listed.entry(link).or_default().push(row));
    }
    let junction = &mut tables[at];
    stored.retain(|link| {
        let Some(rows) =
            link.image.key_in(&junction.schema, &columns).and_then(|it| listed.get(&it))
        else {
            return true;
        };
        for &row in rows {
            if (junction.rows[row].origin, junction.rows[row].want) == (Origin::Link, Want::Insert)
            {
                junction.snapshot.see(row, Seen::There(link.image.clone()));
            }
        }
        false
    });
    stored
}
