//! Rows of several tables that go in together: knots, and the graph of `insert_at_once`.

use sea_orm::Statement;

use super::{Writer, check_count, insert::insert};
use crate::{
    Error,
    graph::{
        batch::{self, BINDS_PER_EXPRESSION, Limits},
        connection::Sql,
        dialect::{Database, Insert, Knots},
        model::{Operation, RowId, Tables},
        plan::{Group, Nulls, Plan},
    },
};

/// Knots share a statement up to this many rows.
const KNOTTED_ROWS_PER_STATEMENT: usize = 1000;

pub(super) async fn write_knots(
    writer: &mut Writer<'_, '_>,
    mut knots: &[Vec<RowId>],
    how: Knots,
) -> Result<(), Error> {
    let tables = writer.tables;
    if let Knots::After(sql) = how {
        let (db, groups) = (writer.database.db, by_table(tables, &knots.concat()));
        let defer = Sql::Text(Statement::from_string(db.0.backend(), sql));
        db.0.run(defer).await.map_err(|error| Error::insert(&names(tables, &groups), error))?;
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
                send_counting(writer, sql, &groups).await?;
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

/// The statement for a whole graph, which fails unless it stores every row. `None` if the graph
/// is empty, or needs a transaction: for its hooks, its size or its engine.
pub(crate) async fn whole_graph(
    tables: &Tables<'_>,
    database: &mut Database<'_>,
) -> Result<Option<Sql>, Error> {
    let written = tables.written();
    let has_hooks = written.iter().any(|(table, _)| {
        let lacks_keys = table.rows_to(Operation::Insert).any(|row| !table.has_key(row));
        table.schema.hooks.before_save || table.schema.hooks.after_save || lacks_keys
    });
    let cells: usize = written.iter().map(|(table, rows)| rows * table.schema.columns.len()).sum();
    if written.is_empty()
        || has_hooks
        || !matches!(database.dialect.knots(false), Knots::InOneStatement)
        || cells * BINDS_PER_EXPRESSION > database.dialect.limits().binds
    {
        return Ok(None);
    }
    let groups = by_table(tables, &Plan::new(tables, true).rows());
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
    let (mut inserts, nothing_withheld) = (Vec::new(), Nulls::new());
    for (at, command) in &commands {
        let (table, columns) = (&tables[*at], &command.columns);
        let withheld = plan.map_or(&nothing_withheld, |plan| &plan.withheld[*at]);
        let cells = command.cut_insert(table, &command.rows, withheld, uncut)?;
        inserts.push(Insert { table, columns, cells, returns_rows: false });
    }
    Ok(database.dialect.insert_at_once(inserts, plan.is_some()))
}

/// Sends a statement that gives the count for each of `groups`.
async fn send_counting(
    writer: &mut Writer<'_, '_>,
    sql: Sql,
    groups: &[Group],
) -> Result<(), Error> {
    let failed = |error| Error::insert(&names(writer.tables, groups), error);
    let counts = writer.database.db.0.fetch(sql).await.map_err(failed)?;
    for (at, group) in groups.iter().enumerate() {
        let stored = counts.first().map(|row| row.try_get_by_index::<i64>(at)).transpose();
        let stored = stored.map_err(failed)?.unwrap_or(0).cast_unsigned();
        check_count(&writer.tables[group.table], &group.rows, stored)?;
    }
    Ok(())
}

/// `rows` by table, in the order in which the tables first occur.
fn by_table(tables: &Tables<'_>, rows: &[RowId]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for &id in rows {
        match groups.iter_mut().find(|group| group.table == id.table) {
            Some(group) => group.rows.push(id.row),
            None => {
                let operation = tables.row(id).operation;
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

fn names(tables: &Tables<'_>, groups: &[Group]) -> String {
    let names: Vec<_> = groups.iter().map(|group| tables[group.table].schema.name).collect();
    names.join(", ")
}
