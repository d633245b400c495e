//! The entities' hooks: every `before_` hook ahead of the first write, and every `after_` hook after
//! the last, each in the order of the plan.

use super::{StoredRows, refused};
use crate::{
    Error,
    graph::{
        connection::InGraph,
        model::{HookCall, Operation, Origin, RowIdx, Table, Tables},
        plan::Plan,
    },
};

/// Runs the `before_` hooks, and tells whether there were any.
pub(crate) async fn run_before(
    tables: &mut Tables<'_>,
    plan: &Plan,
    db: InGraph<'_>,
) -> Result<bool, Error> {
    let is_hooked = |table: &Table| table.rows.indices().any(|row| before(table, row).is_some());
    if !tables.iter().any(is_hooked) {
        return Ok(false);
    }
    for id in plan.rows() {
        if let Some(hook) = before(&tables[id.table], id.row) {
            let table = &mut tables[id.table];
            let key = (table.write(id.row) != Some(Operation::Insert)).then(|| table.key(id.row));
            let tenant = table
                .schema
                .tenant
                .filter(|_| key.is_some())
                .and_then(|it| Some((it, table.get(id.row, it)?)));
            // With no hook of the user's, only the generated one can give a key.
            table.rows[id.row].has_drawn_id |=
                key.is_none() && !table.schema.hooks.before_save && !table.has_key(id.row);
            let result = table.models.run_hook(id.row, hook, db).await;
            result.map_err(|error| refused(table, &[id.row], error))?;
            // A stored row keeps its tenant whatever a hook sets, and its links are checked against that one.
            if let Some((column, tenant)) =
                tenant.filter(|(it, tenant)| table.get(id.row, *it).as_ref() != Some(tenant))
            {
                table.set(id.row, column, tenant)?;
            }
            // The save has locked and compared the row with the old key, and no other.
            if key.is_some_and(|key| key != table.key(id.row)) {
                let problem = "a hook has changed the key of a stored row, or left it with no key; a primary key is never updated";
                return Err(table.refuse(id.row, problem));
            }
        }
    }
    Ok(true)
}

/// Runs the `after_` hooks. Each stored row is replaced by what its hook returns.
pub(crate) async fn run_after(
    tables: &mut Tables<'_>,
    plan: &Plan,
    stored: &mut StoredRows,
    db: InGraph<'_>,
) -> Result<(), Error> {
    if !tables.iter().any(|table| table.schema.hooks.after_save || table.schema.hooks.after_delete)
    {
        return Ok(());
    }
    for id in plan.rows() {
        let (hooks, write, origin) =
            (tables[id.table].schema.hooks, tables.write(id), tables.row(id).origin);
        let result = match stored.place(id) {
            _ if write == Some(Operation::Delete)
                && hooks.after_delete
                && origin != Origin::CascadedLink =>
            {
                tables[id.table].models.run_hook(id.row, HookCall::AfterDelete, db).await
            }
            Some(place) if hooks.after_save => match place.take() {
                Some(row) => row
                    .after_save(write == Some(Operation::Insert), db)
                    .await
                    .map(|row| *place = Some(row)),
                None => Ok(()),
            },
            _ => Ok(()),
        };
        result.map_err(|error| refused(&tables[id.table], &[id.row], error))?;
    }
    Ok(())
}

/// The hook to run ahead of a row's write, unless it is known to do nothing.
fn before(table: &Table, row: RowIdx) -> Option<HookCall> {
    let (hooks, origin) = (table.schema.hooks, table.rows[row].origin);
    match table.write(row)? {
        // The generated hook gives a pushed row its id.
        Operation::Insert if hooks.before_save || !table.has_key(row) => {
            Some(HookCall::BeforeSave { insert: true })
        }
        Operation::Update if hooks.before_save => Some(HookCall::BeforeSave { insert: false }),
        Operation::Delete if hooks.before_delete && origin != Origin::CascadedLink => {
            Some(HookCall::BeforeDelete)
        }
        _ => None,
    }
}
