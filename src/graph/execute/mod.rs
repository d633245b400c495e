//! Executing: sending a plan's commands inside a transaction, with the hooks around them.

mod at_once;
mod delete;
pub(super) mod hooks;
mod insert;
mod links;
mod stored;
mod update;

use sea_orm::DbErr;

pub(super) use self::{
    at_once::whole_graph,
    stored::{StoredRows, Wanted},
};
use super::{
    Saved,
    database::Database,
    dialect::Knots,
    model::{Operation, RowIdx, Table, Tables},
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
    /// The counts of updates and deletes so far.
    saved: Saved,
}

/// Why a plan could not be written.
pub(super) struct Failure {
    pub error: Error,
    /// The step that failed, if one did.
    pub step: Option<usize>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, step: None }
    }
}

/// Sends the plan, and collects in `stored` the rows that it wants. After a failure the transaction
/// must be rolled back.
pub(super) async fn write(
    tables: &Tables<'_>,
    plan: &Plan,
    knots: Knots,
    stored: &mut StoredRows,
    database: &mut Database<'_>,
) -> Result<Saved, Failure> {
    let mut writer =
        Writer { database, tables, plan, stored, has_written: false, saved: Saved::NOTHING };
    update::open_cycles(&mut writer).await?;
    for (at, step) in plan.steps.iter().enumerate() {
        let written = match step {
            Step::Rows(group) => match group.operation {
                Operation::Insert => insert::insert(&mut writer, group).await,
                Operation::Update => update::update(&mut writer, group).await,
                Operation::Delete => delete::delete(&mut writer, group).await,
            },
            Step::Knots(Operation::Delete, rows) => {
                at_once::delete_knots(&mut writer, rows, knots).await
            }
            Step::Knots(_, rows) => at_once::insert_knots(&mut writer, rows, knots).await,
        };
        written.map_err(|error| Failure { error, step: Some(at) })?;
    }
    update::close_cycles(&mut writer).await?;
    links::check_conditions(tables, writer.database).await?;
    writer.stored.read_missing(tables, writer.database).await?;
    Ok(writer.saved)
}

/// Refuses a plan with knots that the engine cannot store.
pub(super) fn check_knots(tables: &Tables<'_>, plan: &Plan, knots: Knots) -> Result<(), Error> {
    let first = plan.steps.iter().find_map(|step| match step {
        Step::Knots(Operation::Insert, knots) => knots.first(),
        _ => None,
    });
    match (first, knots) {
        (Some(knot), Knots::Refused(reason)) => Err(at_once::cycle(tables, knot, reason)),
        _ => Ok(()),
    }
}

/// The error for a write of `rows` that the database or a hook refused.
fn refused(table: &Table, rows: &[RowIdx], error: DbErr) -> Error {
    let error =
        refused_in(table.schema.name, table.write(rows[0]), error).at(table.position_of(rows));
    let (column, is_drawn) = (table.schema.columns[table.schema.key[0]].name, |&it: &RowIdx| {
        table.rows[it].has_drawn_id
    });
    let error = if rows.iter().all(is_drawn) { error.of_drawn_ids(column) } else { error };
    if rows.iter().any(is_drawn) && !table.has_sequence() {
        error.with_advice_on_ids(column)
    } else {
        error
    }
}

fn refused_in(table: &str, operation: Option<Operation>, error: DbErr) -> Error {
    match operation {
        Some(Operation::Update) => Error::statement("update", table, error),
        Some(Operation::Delete) => Error::statement("delete from", table, error),
        _ => Error::insert(table, error),
    }
}

/// Fails the graph unless the database stored each of the rows that it was sent.
fn check_count(table: &Table, rows: &[RowIdx], stored: u64) -> Result<(), Error> {
    match rows.len() as u64 {
        sent if sent == stored => Ok(()),
        sent => {
            let (table, position) = (table.schema.name.into(), table.position_of(rows));
            Err(Error::RowsLost { table, sent, stored, position })
        }
    }
}
