//! The entities' hooks: every `before_` hook ahead of the first write, and every `after_` hook after
//! the last, each in the order of the plan.

use super::{StoredRows, refused_insert};
use crate::{
    Error,
    graph::{
        connection::Connection,
        model::{Hook, Operation, Table, Tables},
        plan::Plan,
    },
};

/// Runs the `before_` hooks, and tells whether there were any.
pub(crate) async fn run_before(
    tables: &mut Tables<'_>,
    plan: &Plan,
    db: Connection<'_>,
) -> Result<bool, Error> {
    let is_hooked = |table: &Table| (0..table.rows.len()).any(|row| before(table, row).is_some());
    if !tables.iter().any(is_hooked) {
        return Ok(false);
    }
    for id in plan.rows() {
        if let Some(hook) = before(&tables[id.table], id.row) {
            let result = tables[id.table].models.run_hook(id.row, hook, db).await;
            result.map_err(|error| refused_insert(&tables[id.table], &[id.row], error))?;
        }
    }
    Ok(true)
}

/// Runs the `after_` hooks. Each stored row is replaced by what its hook returns.
pub(crate) async fn run_after(
    tables: &Tables<'_>,
    plan: &Plan,
    stored: &mut StoredRows,
    db: Connection<'_>,
) -> Result<(), Error> {
    if !tables.iter().any(|table| table.schema.hooks.after_save) {
        return Ok(());
    }
    for id in plan.rows() {
        let table = &tables[id.table];
        if let Some(place) = stored.place(id)
            && let Some(row) = place.take_if(|_| table.schema.hooks.after_save)
        {
            let result = row.after_save(true, db).await;
            *place = Some(result.map_err(|error| refused_insert(table, &[id.row], error))?);
        }
    }
    Ok(())
}

/// The hook to run ahead of a row's write, unless it is known to do nothing.
fn before(table: &Table, row: usize) -> Option<Hook> {
    match table.rows[row].operation {
        // The generated hook gives a pushed row its id.
        Operation::Insert if table.schema.hooks.before_save || !table.has_key(row) => {
            Some(Hook::BeforeSave { insert: true })
        }
        _ => None,
    }
}
