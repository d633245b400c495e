//! The statements that all engines understand.

use sea_orm::{
    Condition, DbBackend, Statement, Values,
    sea_query::{
        Asterisk, DeleteStatement, Expr, ExprTrait, InsertStatement, IntoIden, Query,
        ReturningClause, SelectStatement, TableRef, UnionType, UpdateStatement,
    },
};

use super::{Dialect, Insert, Lookup, Output, Update};
use crate::{
    graph::{
        batch::Cells,
        connection::Sql,
        model::{ColumnIdx, Table, value_tuple},
    },
    support::as_bigint,
};

/// The alias of the given rows.
pub(super) const GIVEN: &str = "graph_rows";

/// The column of a lookup's result that tells which of the sought values found the row.
pub(crate) const SOUGHT: &str = "graph_sought";

/// Rows of values as a table, which a statement joins with.
pub(crate) struct Given {
    pub table: TableRef,
    pub columns: Vec<Expr>,
}

/// The name that a `VALUES` list gives to a column.
pub(super) fn given_name(place: usize) -> String {
    format!("column{}", place + 1)
}

pub(super) fn given_column(place: usize) -> Expr {
    Expr::col((GIVEN, given_name(place)))
}

/// `(VALUES (?, ?), (?, ?))`, or a union where a cell is more than a value.
pub(super) fn values_list(cells: Cells) -> Given {
    if !cells.exprs.is_empty() {
        return union(cells);
    }
    let columns = (0..cells.width).map(|at| cells.cast(at, given_column(at))).collect();
    let mut values = cells.values.into_iter();
    let rows = (0..cells.rows).map(|_| value_tuple(values.by_ref().take(cells.width).collect()));
    Given { table: TableRef::ValuesList(rows.collect(), GIVEN.into_iden()), columns }
}

/// `(SELECT ?, ? UNION ALL SELECT ?, ?)`.
fn union(cells: Cells) -> Given {
    let (width, mut exprs, mut all) = (cells.width, cells.into_exprs(), Query::select());
    for (at, expr) in exprs.by_ref().take(width).enumerate() {
        all.expr_as(expr, given_name(at));
    }
    while exprs.len() > 0 {
        all.union(UnionType::All, Query::select().exprs(exprs.by_ref().take(width)).take());
    }
    let columns = (0..width).map(given_column).collect();
    Given { table: TableRef::SubQuery(Box::new(all), GIVEN.into_iden()), columns }
}

/// An INSERT that lacks only its rows.
pub(super) fn insert_into(insert: &Insert<'_>) -> InsertStatement {
    let schema = &insert.table.schema;
    let mut statement = Query::insert();
    statement.into_table(schema.table.clone());
    match insert.columns {
        [] => statement.or_default_values(),
        columns => statement.columns(columns.iter().map(|&column| schema.columns[column].name)),
    };
    if insert.returns_rows {
        statement
            .returning(returning(insert.table, |column| Expr::col(schema.columns[column].name)));
    }
    statement
}

/// `INSERT INTO t (a, b) VALUES (?, ?), (?, ?)`.
pub(super) fn insert(insert: Insert<'_>) -> InsertStatement {
    let mut statement = insert_into(&insert);
    let (width, mut exprs) = (insert.cells.width, insert.cells.into_exprs());
    while exprs.len() > 0 {
        statement.values_panic(exprs.by_ref().take(width));
    }
    statement
}

/// [`insert`] for an engine whose placeholders have no numbers. If the rows are bare values,
/// sea-query writes the first, and the others repeat it.
pub(super) fn insert_by_repeating(
    mut rows: Insert<'_>,
    backend: DbBackend,
    takes_text: bool,
) -> Sql {
    let (width, count) = (rows.cells.width, rows.cells.rows);
    if !takes_text
        || rows.returns_rows
        || count == 1
        || rows.cells.exprs.range(width..).next().is_some()
    {
        return super::as_sql(insert(rows), backend, takes_text);
    }
    let mut values = std::mem::take(&mut rows.cells.values);
    rows.cells.values = values[..width].to_vec();
    let Statement { sql, values: first_row, .. } = backend.build(&insert(rows));
    values.splice(..width, first_row.into_iter().flatten());
    let sql = sql + &format!(", (?{})", ", ?".repeat(width - 1)).repeat(count - 1);
    Sql::Text(Statement { sql, values: Some(Values(values)), db_backend: backend })
}

/// `UPDATE t SET b = given.b FROM given WHERE t.a = given.a`; for one row, a plain UPDATE.
pub(super) fn update(dialect: &(impl Dialect + ?Sized), update: Update<'_>) -> UpdateStatement {
    let Update { table, columns, pinned, cells, returns_rows } = update;
    let (schema, mut statement) = (&table.schema, Query::update());
    let mut key = if cells.rows == 1 {
        cells.into_exprs().collect()
    } else {
        let given = dialect.given(table, &schema.key, &[&schema.key, columns].concat(), cells);
        statement.from(given.table);
        given.columns
    };
    for (&column, value) in columns.iter().zip(key.split_off(schema.key.len())) {
        statement.value(schema.columns[column].name, value);
    }
    for &column in pinned {
        statement.value(schema.columns[column].name, qualified(table, column));
    }
    if returns_rows {
        statement.returning(returning(table, |column| qualified(table, column)));
    }
    statement.table(schema.table.clone()).cond_where(equal(table, &schema.key, key)).take()
}

/// `DELETE FROM t WHERE a IN (?, ?)`, or `… WHERE (a, b) IN (SELECT a, b FROM given)`.
pub(super) fn delete(
    dialect: &(impl Dialect + ?Sized),
    table: &Table,
    keys: Cells,
) -> DeleteStatement {
    let condition = match table.schema.key[..] {
        [column] => dialect.is_among(table, column, keys),
        ref key => {
            let given = dialect.given(table, key, key, keys);
            let rows = Query::select().exprs(given.columns).from(given.table).take();
            Expr::tuple(key.iter().map(|&column| qualified(table, column))).in_subquery(rows)
        }
    };
    Query::delete().from_table(table.schema.table.clone()).and_where(condition).take()
}

/// The rows that equal a row of `cells`, so it is the database that says what is equal. The last cell is
/// their [`SOUGHT`]; or if `cells` are a plain list of integers, the integer itself is.
pub(crate) fn select(
    dialect: &dyn Dialect,
    lookup: &Lookup<'_>,
    backend: DbBackend,
    cells: Cells,
    is_list: bool,
) -> SelectStatement {
    let (table, columns, mut select) = (lookup.table, lookup.columns, Query::select());
    let output = match lookup.output {
        Output::Nothing => Vec::new(),
        Output::Keys => table.schema.key.clone(),
        Output::Rows => table.schema.columns.indices().collect(),
    };
    for column in output {
        select.expr_as(
            table.models.select_as(column, qualified(table, column)),
            table.schema.columns[column].name,
        );
    }
    let sought = if is_list {
        select
            .from(table.schema.table.clone())
            .and_where(dialect.is_among(table, columns[0], cells));
        qualified(table, columns[0])
    } else {
        let given = dialect.given(table, columns, columns, cells);
        let sought = given.columns[columns.len()].clone();
        select.from(given.table).join(
            super::engine(backend).join,
            table.schema.table.clone(),
            equal(table, columns, given.columns),
        );
        sought
    };
    if let Some(limit) = lookup.limit {
        select.limit(limit as u64);
    }
    for &column in lookup.nulls {
        select.and_where(qualified(table, column).is_null());
    }
    dialect.lock(table, lookup.lock, &mut select);
    select
        .expr_as(as_bigint(sought, backend), SOUGHT)
        .and_where_option(lookup.filter.clone())
        .take()
}

/// Runs `select`, and spares the driver its rows.
pub(crate) fn count(select: SelectStatement) -> SelectStatement {
    Query::select().expr(Expr::col(Asterisk).count()).from_subquery(select, "graph_counted").take()
}

/// The table's column is on the left, because SQLite compares by the collation of that side.
pub(super) fn equal(
    table: &Table,
    columns: &[ColumnIdx],
    values: impl IntoIterator<Item = Expr>,
) -> Condition {
    let pairs = columns.iter().zip(values);
    pairs
        .fold(Condition::all(), |all, (&column, value)| all.add(qualified(table, column).eq(value)))
}

pub(super) fn qualified(table: &Table, column: ColumnIdx) -> Expr {
    Expr::col((table.schema.name, table.schema.columns[column].name))
}

fn returning(table: &Table, name: impl Fn(ColumnIdx) -> Expr) -> ReturningClause {
    let columns = table.schema.columns.indices();
    Query::returning().exprs(columns.map(|column| table.models.select_as(column, name(column))))
}
