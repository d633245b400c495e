//! Skipping the updates whose values are stored already.

use foldhash::HashSet;

use crate::graph::{
    dialect::Engine,
    model::{Operation, RowId, RowIdx, Table, Tables},
};

/// Skips the rows that a natural key has found with these very values. They need no second read.
pub(super) fn skip_as_found(tables: &mut Tables<'_>) {
    skip(tables, |table, row| table.rows[row].is_as_found && !table.rows[row].has_another_form);
}

/// The updates of which only a read can tell. The others were found by a natural key, and differ.
pub(super) fn undecided(tables: &Tables<'_>) -> Vec<RowId> {
    let mut updates = tables.rows_to(Operation::Update);
    updates.retain(|&id| tables.row(id).found.is_none() || tables.row(id).is_as_found);
    updates
}

/// Skips the rows that have been read under a lock, and have these values.
pub(super) fn skip_as_read(tables: &mut Tables<'_>, engine: &Engine) {
    skip(tables, |table, row| {
        let is_stored = |column| {
            let (given, old) = (table.get(row, column), table.old(row, column));
            let column = &table.schema.columns[column];
            let stores_form = column.is_float()
                || (engine.stores_offsets && column.has_offset())
                || (engine.stores_scales && column.has_free_scale());
            if stores_form { column.is_same(&given, &old) } else { given == old }
        };
        let mut columns = table.changed_columns(row).filter(|&it| Some(it) != table.schema.version);
        table.is_held(row) && columns.all(is_stored)
    });
}

fn skip(tables: &mut Tables<'_>, is_stored: impl Fn(&Table, RowIdx) -> bool) {
    let repointed = pointing_at_successors(tables);
    for id in tables.rows_to(Operation::Update) {
        if is_stored(&tables[id.table], id.row) && !repointed.contains(&id) {
            tables.row_mut(id).operation = Operation::Skipped;
        }
    }
}

/// The updates that set a foreign key to a value which the graph gives to a row. If that is stored already,
/// it points at the value's last holder, and `ON DELETE` or `ON UPDATE` may change it during the save.
fn pointing_at_successors(tables: &Tables<'_>) -> HashSet<RowId> {
    let mut rows = HashSet::default();
    for key in tables.foreign_keys() {
        let (holder, target, columns) =
            (&tables[key.holder], &tables[key.target], &key.target_columns);
        let mut setting = holder
            .rows_to(Operation::Update)
            .filter(|&row| holder.changes_any(row, &key.columns))
            .peekable();
        if setting.peek().is_none() {
            continue;
        }
        let renamed = target.rows_to(Operation::Update).filter(|&row| {
            target.changes_any(row, columns)
                && target.old_key_in(row, columns) != target.key_in(row, columns)
        });
        let successors = target.rows_to(Operation::Insert).chain(renamed);
        let given: HashSet<_> = successors.filter_map(|row| target.key_in(row, columns)).collect();
        let pointing = setting
            .filter(|&row| holder.key_in(row, &key.columns).is_some_and(|it| given.contains(&it)));
        rows.extend(pointing.map(|row| RowId { table: key.holder, row }));
    }
    rows
}
