//! Skipping the updates whose values are stored already.

use crate::graph::model::{Operation, RowId, RowIdx, Table, Tables};

/// Skips the rows that a natural key has found with these very values. They need no second read.
pub(super) fn skip_as_found(tables: &mut Tables<'_>) {
    skip(tables, |table, row| table.rows[row].is_as_found);
}

/// The updates of which only a read can tell. One that a natural key has found is known to differ.
pub(super) fn undecided(tables: &Tables<'_>) -> Vec<RowId> {
    let mut updates = tables.rows_to(Operation::Update);
    updates.retain(|&id| tables.row(id).found.is_none());
    updates
}

/// Skips the rows that have been read under a lock, and have these values.
pub(super) fn skip_as_read(tables: &mut Tables<'_>) {
    skip(tables, |table, row| {
        let mut columns = table.changed_columns(row).filter(|&it| Some(it) != table.schema.version);
        table.is_held(row) && columns.all(|column| table.get(row, column) == table.old(row, column))
    });
}

fn skip(tables: &mut Tables<'_>, is_stored: impl Fn(&Table, RowIdx) -> bool) {
    for id in tables.rows_to(Operation::Update) {
        if is_stored(&tables[id.table], id.row) {
            tables.row_mut(id).operation = Operation::Skipped;
        }
    }
}
