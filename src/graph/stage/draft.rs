//! The rows of one call, while it can still fail.

use super::only_children::OnlyChild;
use crate::graph::model::{Operation, Origin, Row, RowId, Tables};

/// One row of a nested model. The same row may be mentioned many times.
pub(super) struct Mention {
    pub id: RowId,
    /// Whether the model says that the row is there already.
    pub exists: bool,
    /// Whether the row waits for an id.
    pub needs_id: bool,
    /// How many of its foreign keys have been filled in.
    pub pointers: usize,
}

/// A foreign key of one mention, which is to point at another, or at nothing.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub holder: usize,
    pub target: Option<usize>,
    pub foreign_key: usize,
}

/// The rows go straight to the ends of the graph's tables. If the draft is dropped before it is
/// [kept](Self::keep), it takes them out again.
pub(super) struct Draft<'a> {
    pub tables: &'a mut Tables<'static>,
    /// In the order of the walk, which has a row ahead of those that are nested in it.
    pub mentions: Vec<Mention>,
    /// The pointers from a row to one that is nested in it.
    pub upward: Vec<Pointer>,
    /// The pointers from a row to the one that it is nested in, and those of links.
    pub downward: Vec<Pointer>,
    /// The links between two rows that exist, each with the junction's two foreign keys.
    pub unsure_links: Vec<(RowId, [usize; 2])>,
    /// Each junction that has links here, with its two foreign keys.
    pub junctions: Vec<[usize; 2]>,
    pub only_children: Vec<OnlyChild>,
    /// Those of them that are new, and whose owner exists.
    pub replacing_children: Vec<OnlyChild>,
    pub first_arrival: usize,
    /// The position of the model that is being walked.
    pub position: usize,
}

impl<'a> Draft<'a> {
    pub fn new(tables: &'a mut Tables<'static>, first_arrival: usize, position: usize) -> Self {
        Self {
            tables,
            mentions: Vec::new(),
            upward: Vec::new(),
            downward: Vec::new(),
            unsure_links: Vec::new(),
            junctions: Vec::new(),
            only_children: Vec::new(),
            replacing_children: Vec::new(),
            first_arrival,
            position,
        }
    }

    /// Records the model that has just been appended to `table`, and gives its mention.
    pub fn mention(&mut self, table: usize, origin: Origin) -> usize {
        let (arrival, position) = (self.first_arrival + self.mentions.len(), self.position);
        let rows = &mut self.tables[table];
        let id = RowId { table, row: rows.rows.len() };
        let has_key = rows.has_key(id.row);
        let is_unchanged = |&column: &usize| rows.models.get(id.row, column).is_unchanged();
        let exists = has_key && rows.schema.key.iter().all(is_unchanged);
        let operation = if exists { Operation::None } else { Operation::Insert };
        rows.rows.push(Row { operation, origin, arrival, position });
        self.mentions.push(Mention { id, exists, needs_id: !has_key, pointers: 0 });
        self.mentions.len() - 1
    }

    /// Leaves the rows in the graph, and gives their number.
    pub fn keep(mut self) -> usize {
        std::mem::take(&mut self.mentions).len()
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        for mention in &self.mentions {
            self.tables[mention.id.table].truncate(mention.id.row);
        }
    }
}
