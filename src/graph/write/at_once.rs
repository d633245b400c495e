//! Rows of several tables in one statement, through PostgreSQL's data-modifying CTEs. It checks
//! foreign keys when the statement ends, so the rows may point at each other in any way.

use std::collections::BTreeMap;

use sea_orm::{
    DbBackend,
    sea_query::{Asterisk, CommonTableExpression, Expr, ExprTrait, Query, WithClause, WithQuery},
};

use super::{
    Source,
    chunk::{BINDS_PER_EXPRESSION, Chunk, Limits},
    defaults::Shape,
    statement,
};
use crate::{
    Error,
    graph::{
        connection::Connection,
        plan::{Plan, RowId},
        table::Table,
    },
    hooks::Hooks,
};

/// The statement for a whole graph, which fails unless it stores every row. `None` if the graph
/// is empty, or needs a transaction: for its hooks, its size or its engine.
pub(in crate::graph) fn whole_graph(
    tables: &[&dyn Table],
    plan: &Plan,
    db: Connection<'_>,
) -> Result<Option<WithQuery>, Error> {
    let nothing_withheld = BTreeMap::new();
    let source = |table: usize| Source { table: tables[table], withheld: &nothing_withheld };
    let has_hooks = |table: &&dyn Table| {
        let hooks = Hooks::of(table.schema().entity);
        hooks.before_save || hooks.after_save
    };
    let backend = db.0.backend();
    if tables.is_empty() || backend != DbBackend::Postgres || tables.iter().any(has_hooks) {
        return Ok(None);
    }
    let rows = plan.rows();
    if rows.iter().any(|id| !tables[id.table].has_key(id.row))
        || most_binds(&rows, source) > Limits::new(backend).binds
    {
        return Ok(None);
    }
    // With no transaction to roll back, a missing row must fail the statement: by a division by 0.
    let check =
        |stored: Expr, sent: usize| Expr::cust("1").div(stored.eq(sent as i64).cast_as("int"));
    build(&rows, source, db, check).map(Some)
}

/// The statement for `rows`, which gives the count stored in each of their tables.
pub(super) fn counting<'a>(
    rows: &[RowId],
    source: impl Fn(usize) -> Source<'a>,
    db: Connection<'_>,
) -> Result<WithQuery, Error> {
    build(rows, source, db, |stored, _| stored)
}

fn build<'a>(
    rows: &[RowId],
    source: impl Fn(usize) -> Source<'a>,
    db: Connection<'_>,
    result: impl Fn(Expr, usize) -> Expr,
) -> Result<WithQuery, Error> {
    let (mut with, mut results) = (WithClause::new(), Query::select());
    for (table, rows) in by_table(rows) {
        let (source, name) = (source(table), format!("inserted_{table}"));
        let shape = Shape::covering(source.table, rows);
        let mut chunk = Chunk::default();
        shape
            .rows
            .iter()
            .try_for_each(|&row| chunk.push(source, &shape, row, DbBackend::Postgres))?;
        let mut insert = statement::insert(source.table.schema(), &shape, chunk, db);
        insert.returning(Query::returning().expr(Expr::cust("1")));
        let mut inserted = CommonTableExpression::new();
        inserted.table_name(name.clone()).query(insert);
        with.cte(inserted);
        // A CTE runs when it is first read, so the tables are written in this order.
        let stored = Query::select().expr(Expr::col(Asterisk).count()).from(name).take();
        results.expr(result(stored.into(), shape.rows.len()));
    }
    Ok(results.with(with))
}

/// Each table of `rows` with its rows, in the order in which they first occur.
pub(super) fn by_table(rows: &[RowId]) -> Vec<(usize, Vec<usize>)> {
    let mut tables: Vec<(usize, Vec<usize>)> = Vec::new();
    for id in rows {
        match tables.iter_mut().find(|(table, _)| *table == id.table) {
            Some((_, rows)) => rows.push(id.row),
            None => tables.push((id.table, vec![id.row])),
        }
    }
    tables
}

pub(super) fn most_binds<'a>(rows: &[RowId], source: impl Fn(usize) -> Source<'a>) -> usize {
    rows.iter().map(|id| source(id.table).table.schema().columns.len() * BINDS_PER_EXPRESSION).sum()
}
