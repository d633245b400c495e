//! What the models ask for that only the database can turn into rows.

use super::table::RowId;

#[derive(Default)]
pub(crate) struct Requests {
    /// Stored rows, each with a relation that is to hold only what the graph gives it.
    pub replacements: Vec<(RowId, usize)>,
    /// Deleted rows that take along what hangs on them.
    pub cascades: Vec<RowId>,
    /// Links between two stored rows, each with the junction's two foreign keys.
    pub unsure_links: Vec<(RowId, [usize; 2])>,
    /// Stored rows that the graph gives a parent, each with that foreign key. Neither a replacement
    /// nor a cascade removes such a row, whoever its stored parent is.
    pub adopted: Vec<(RowId, usize)>,
}

impl Requests {
    pub fn needs_reads(&self) -> bool {
        !(self.replacements.is_empty() && self.cascades.is_empty() && self.unsure_links.is_empty())
    }
}
