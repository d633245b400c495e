//! Rows of several tables that are written together: knots, and the graph of `insert_at_once`.

use sea_orm::{DbErr, Statement};

use super::{
    Writer, check_count,
    delete::{delete, make_sure},
    insert::insert,
    refused_in,
};
use crate::{
    Error,
    graph::{
        batch::{self, BINDS_PER_EXPRESSION, Cells, Limits},
        connection::Sql,
        database::Database,
        dialect::{Insert, Knots},
        model::{Operation, RowId, Tables},
        plan::{Group, Nulls, Order, Plan},
    },
};

/// Knots share a statement up to this many rows.
const KNOTTED_ROWS_PER_STATEMENT: usize = 1000;

pub(super) async fn insert_knots(
    writer: &mut Writer<'_, '_>,
    mut knots: &[Vec<RowId>],
    how: Knots,
) -> Result<(), Error> {
    let tables = writer.tables;
    if let Knots::After(sql) = how {
        let groups = by_table(tables, &knots.concat());
        defer_checks(writer, sql, &groups).await?;
        for group in &groups {
            insert(writer, group).await?;
        }
        return Ok(());
    }
    let mut most_rows = KNOTTED_ROWS_PER_STATEMENT;
    while !knots.is_empty() {
        let mut rows = 0;
        let fitting = knots.iter().take_while(|knot| {
            rows += knot.len();
            rows <= most_rows
        });
        let (pack, rest) = knots.split_at(fitting.count().max(1));
        let groups = by_table(tables, &pack.concat());
        match (statement(tables, &groups, Some(writer.plan), writer.database).await?, pack) {
            (Some(sql), _) => {
                for (group, count) in groups.iter().zip(send_counting(writer, sql, &groups).await?)
                {
                    check_count(&tables[group.table], &group.rows, count)?;
                }
                knots = rest;
            }
            (None, [knot]) => {
                let reason = "is too large for one statement; make one of its links nullable";
                return Err(cycle(tables, knot, reason));
            }
            (None, _) => most_rows = pack.iter().map(Vec::len).sum::<usize>() / 2,
        }
    }
    Ok(())
}

/// Where the engine has no way to delete a knot, its rows are sent all the same. The database may
/// have no constraint for it, or one that cascades.
pub(super) async fn delete_knots(
    writer: &mut Writer<'_, '_>,
    knots: &[Vec<RowId>],
    how: Knots,
) -> Result<(), Error> {
    let tables = writer.tables;
    let groups = by_table(tables, &knots.concat());
    if let Knots::After(sql) = how {
        defer_checks(writer, sql, &groups).await?;
    }
    let uncut = Limits { binds: usize::MAX, bytes: usize::MAX, ..writer.database.dialect.limits() };
    let mut deletes = Vec::new();
    for Group { table, rows, .. } in &groups {
        let (table, key) = (&tables[*table], &tables[*table].schema.key);
        let push_row = |cells: &mut Cells, at: usize| cells.push_row(table, rows[at], key, &[]);
        let mut cells = Cells::cut(key.len(), rows.len(), uncut, push_row)?;
        writer.database.cast_text(table, key, &mut cells).await?;
        deletes.push((table, cells));
    }
    if let Some(sql) = writer.database.dialect.delete_at_once(deletes) {
        for (group, count) in groups.iter().zip(send_counting(writer, sql, &groups).await?) {
            make_sure(writer, &tables[group.table], &group.rows, count).await?;
        }
        return Ok(());
    }
    for group in &groups {
        delete(writer, group).await?;
    }
    Ok(())
}

async fn defer_checks(
    writer: &mut Writer<'_, '_>,
    sql: &str,
    groups: &[Group],
) -> Result<(), Error> {
    let db = writer.database.db;
    let result = db.0.run(Sql::Text(Statement::from_string(db.0.backend(), sql))).await;
    result.map(drop).map_err(|error| refused_together(writer.tables, groups, error))
}

/// The statement for a whole graph, which fails unless it stores every row. `None` if the graph
/// is empty, or needs a transaction: for its hooks, its size or its engine.
pub(crate) async fn whole_graph(
    tables: &Tables<'_>,
    database: &mut Database<'_>,
) -> Result<Option<Sql>, Error> {
    let written = tables.requested();
    let has_hooks = written.iter().any(|(table, _)| {
        let lacks_keys = table.rows_to(Operation::Insert).any(|row| !table.has_key(row));
        table.schema.hooks.before_save || table.schema.hooks.after_save || lacks_keys
    });
    let cells: usize = written.iter().map(|(table, rows)| rows * table.schema.columns.len()).sum();
    if written.is_empty()
        || has_hooks
        || !matches!(database.engine.knots, Knots::InOneStatement)
        || cells * BINDS_PER_EXPRESSION > database.dialect.limits().binds
    {
        return Ok(None);
    }
    let groups = by_table(tables, &Plan::new(tables, true, Order::Batched).rows());
    statement(tables, &groups, None, database).await
}

pub(super) fn cycle(tables: &Tables<'_>, knot: &[RowId], reason: &'static str) -> Error {
    let position = tables.row(knot[0]).position;
    let position = knot.iter().all(|&id| tables.row(id).position == position).then_some(position);
    let names =
        by_table(tables, knot).into_iter().map(|group| tables[group.table].schema.name.into());
    Error::Cycle { tables: names.collect(), reason, position }
}

/// `plan` is that of the transaction around the statement, if there is one.
async fn statement(
    tables: &Tables<'_>,
    groups: &[Group],
    plan: Option<&Plan>,
    database: &mut Database<'_>,
) -> Result<Option<Sql>, Error> {
    let mut commands = Vec::new();
    for &Group { table: at, ref rows, .. } in groups {
        let (table, mixed) = (&tables[at], batch::mixed_columns(&tables[at], rows));
        let defaults = database.dialect.defaults(tables, at, rows, &mixed, database.db).await?;
        commands.extend(
            batch::mixed_inserts(table, rows, &defaults, false)
                .into_iter()
                .map(|command| (at, command)),
        );
    }
    // Only the dialect can tell whether the whole fits.
    let uncut = Limits { binds: usize::MAX, bytes: usize::MAX, ..database.dialect.limits() };
    let (mut inserts, nothing_late) = (Vec::new(), Nulls::new());
    for (at, command) in &commands {
        let (table, columns) = (&tables[*at], &command.columns);
        let set_late = plan.map_or(&nothing_late, |plan| &plan.set_late[*at]);
        let cells = command.cut_insert(table, &command.rows, set_late, uncut)?;
        inserts.push(Insert { table, columns, cells, returns_rows: false });
    }
    Ok(database.dialect.insert_at_once(inserts, plan.is_some()))
}

/// Sends a statement, and gives the count that it reports for each of `groups`.
async fn send_counting(
    writer: &mut Writer<'_, '_>,
    sql: Sql,
    groups: &[Group],
) -> Result<Vec<u64>, Error> {
    let failed = |error| refused_together(writer.tables, groups, error);
    let results = writer.database.db.0.fetch(sql).await.map_err(failed)?;
    let count = |at| results.first().map_or(Ok(0), |row| row.try_get_by_index::<i64>(at));
    (0..groups.len()).map(|at| Ok(count(at).map_err(failed)?.cast_unsigned())).collect()
}

/// `rows` by table, in the order in which the tables first occur.
fn by_table(tables: &Tables<'_>, rows: &[RowId]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for &id in rows {
        match groups.iter_mut().find(|group| group.table == id.table) {
            Some(group) => group.rows.push(id.row),
            None => {
                let operation = tables.write(id).unwrap_or(Operation::Insert);
                groups.push(Group {
                    table: id.table,
                    operation,
                    rows: vec![id.row],
                    is_chained: false,
                });
            }
        }
    }
    groups
}

fn refused_together(tables: &Tables<'_>, groups: &[Group], error: DbErr) -> Error {
    let names: Vec<_> = groups.iter().map(|group| tables[group.table].schema.name).collect();
    refused_in(&names.join(", "), Some(groups[0].operation), error)
}
