//! Executing: sending a plan's commands inside a transaction, with the hooks around them.

mod at_once;
mod cancel;
pub(super) mod hooks;
mod insert;
mod stored;
mod transaction;
mod update;

use sea_orm::DbErr;

pub(super) use self::{
    at_once::whole_graph,
    stored::StoredRows,
    transaction::{Session, Transaction},
};
use super::{
    dialect::{Database, Knots},
    model::{Table, Tables},
    plan::{Plan, Step},
};
use crate::Error;

/// What every step needs.
struct Writer<'a, 'db> {
    database: &'a mut Database<'db>,
    tables: &'a Tables<'a>,
    plan: &'a Plan,
    stored: &'a mut StoredRows,
    has_written: bool,
}

/// Sends the plan, and collects in `stored` the rows that it wants. After an error the transaction
/// must be rolled back.
pub(super) async fn write(
    tables: &Tables<'_>,
    plan: &Plan,
    knots: Knots,
    stored: &mut StoredRows,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut writer = Writer { database, tables, plan, stored, has_written: false };
    for step in &plan.steps {
        match step {
            Step::Rows(group) => insert::insert(&mut writer, group).await?,
            Step::Knots(rows) => at_once::write_knots(&mut writer, rows, knots).await?,
        }
    }
    update::close_cycles(&mut writer).await?;
    writer.stored.read_missing(tables, writer.database).await
}

/// Refuses a plan with knots that the engine cannot store.
pub(super) fn check_knots(tables: &Tables<'_>, plan: &Plan, knots: Knots) -> Result<(), Error> {
    let first = plan.steps.iter().find_map(|step| match step {
        Step::Knots(knots) => knots.first(),
        Step::Rows(_) => None,
    });
    match (first, knots) {
        (Some(knot), Knots::Refused(reason)) => Err(at_once::cycle(tables, knot, reason)),
        _ => Ok(()),
    }
}

/// The error for an insert of `rows` that the database or a hook refused.
fn refused_insert(table: &Table, rows: &[usize], error: DbErr) -> Error {
    Error::insert(table.schema.name, error).at(table.position_of(rows))
}

/// Fails the graph unless the database stored each of the rows that it was sent.
fn check_count(table: &Table, rows: &[usize], stored: u64) -> Result<(), Error> {
    match rows.len() as u64 {
        sent if sent == stored => Ok(()),
        sent => {
            let (table, position) = (table.schema.name.into(), table.position_of(rows));
            Err(Error::RowsLost { table, sent, stored, position })
        }
    }
}
