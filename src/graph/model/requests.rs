//! What the models ask for that only the database can turn into rows.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{
    indexes::{ForeignKeyIdx, RelationIdx, RowIdx, TableIdx},
    table::RowId,
};

#[derive(Default)]
pub(crate) struct Requests {
    /// Stored rows, each with a relation that is to hold only what the graph gives it.
    pub replacements: Vec<(RowId, RelationIdx)>,
    /// Deleted rows that take along what hangs on them.
    pub cascades: Vec<RowId>,
    /// Links between two stored rows, which may be stored too.
    pub unsure_links: Vec<LinkRow>,
    /// Those that `add` has looked for. Another writer may store one before the save.
    pub added_links: Vec<LinkRow>,
    /// Links that must satisfy a relation's condition.
    pub conditional_links: Vec<LinkRow>,
    /// The stored children that a `Replace` or a `has_one` lists.
    pub listed_children: Vec<ListedChild>,
    /// The links that a `Replace` lists, each with its foreign key to that field's owner.
    pub listed_links: Vec<(RowId, ForeignKeyIdx)>,
    /// The rows that are saved through a stored row with a version, each with the nearest such row.
    pub guarded_by: Vec<(RowId, RowId)>,
    /// Whether a model sets a fixed column of a stored row. That is compared even if nothing is written.
    pub sets_fixed: bool,
    /// Whether an update is left out if its values are stored already.
    pub skips_unchanged: bool,
    /// For the rows that were deleted more than once, when the last delete arrived.
    pub last_deletes: HashMap<RowId, usize>,
}

/// A junction row, with the junction's foreign keys to the owner of the field and to the listed row.
pub(crate) type LinkRow = (RowId, [ForeignKeyIdx; 2]);

#[derive(Clone, Copy)]
pub(crate) struct ListedChild {
    pub child: RowId,
    pub foreign_key: ForeignKeyIdx,
    pub owner: RowId,
}

impl Requests {
    pub fn extend(&mut self, other: Self) {
        self.replacements.extend(other.replacements);
        self.cascades.extend(other.cascades);
        self.unsure_links.extend(other.unsure_links);
        self.added_links.extend(other.added_links);
        self.conditional_links.extend(other.conditional_links);
        self.listed_children.extend(other.listed_children);
        self.listed_links.extend(other.listed_links);
        self.guarded_by.extend(other.guarded_by);
        self.sets_fixed |= other.sets_fixed;
        self.last_deletes.extend(other.last_deletes);
    }

    pub fn needs_reads(&self) -> bool {
        !(self.replacements.is_empty() && self.cascades.is_empty() && self.unsure_links.is_empty())
    }
}

/// Rows that each name a relation, by their table and that relation.
pub(crate) fn by_relation(
    owners: &[(RowId, RelationIdx)],
) -> BTreeMap<(TableIdx, RelationIdx), Vec<RowIdx>> {
    let mut sorted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    owners
        .iter()
        .for_each(|&(id, relation)| sorted.entry((id.table, relation)).or_default().push(id.row));
    sorted
}
