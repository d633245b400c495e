//! What happens under a mention concerns every mention whose list it is in, at any depth.

use crate::graph::model::{IndexVec, RowId, RowIdx, TableIdx, Tables};

/// A set of mentions that has, with each one, the owner of its list, and the owners that it is a part of.
#[derive(Default)]
pub(super) struct Marks(IndexVec<TableIdx, IndexVec<RowIdx, bool>>);

impl Marks {
    /// The mentions that are `chosen`, and all above them.
    pub fn new(tables: &Tables<'_>, chosen: impl Fn(RowId) -> bool) -> Self {
        let mut marks =
            Self(tables.iter().map(|it| it.rows.iter().map(|_| false).collect()).collect());
        tables.ids().filter(|&id| chosen(id)).for_each(|id| marks.add(tables, id));
        marks
    }

    /// The same, with the owners of the lists that are replaced.
    pub fn of_requests(tables: &Tables<'_>, chosen: impl Fn(RowId) -> bool) -> Self {
        let mut marks = Self::new(tables, chosen);
        tables.replaced_lists().for_each(|list| marks.add(tables, list.owner));
        marks
    }

    pub fn add(&mut self, tables: &Tables<'_>, id: RowId) {
        let (mut next, mut others) = (Some(id), Vec::new());
        while let Some(id) = next.take().or_else(|| others.pop()) {
            if !std::mem::replace(&mut self.0[id.table][id.row], true) {
                next = tables.list_of(id).map(|list| list.owner);
                others.extend(tables.owners.by_part.get(&id).into_iter().flatten());
            }
        }
    }

    pub fn has(&self, id: RowId) -> bool {
        self.0.get(id.table).and_then(|rows| rows.get(id.row)) == Some(&true)
    }
}
