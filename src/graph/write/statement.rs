//! The INSERT for a chunk of rows.

use sea_orm::{
    DbBackend, Values,
    sea_query::{Expr, Func, InsertStatement, Query},
};

use super::{chunk::Chunk, defaults::Shape};
use crate::graph::{
    connection::{Connection, Sql},
    key::integer,
    schema::Schema,
};

// Only PostgreSQL's driver brings arrays, which need `db` and change `chunk`.
#[cfg_attr(not(feature = "sqlx-postgres"), allow(unused_variables, unused_mut))]
pub(super) fn insert(
    schema: &Schema,
    shape: &Shape,
    mut chunk: Chunk,
    db: Connection<'_>,
) -> InsertStatement {
    let width = shape.columns.len();
    let mut insert = Query::insert();
    insert.into_table(schema.table.clone());
    if width == 0 {
        insert.or_default_values();
        return insert;
    }
    insert.columns(shape.columns.iter().map(|&column| schema.columns[column].name));
    #[cfg(feature = "sqlx-postgres")]
    if db.0.backend() == DbBackend::Postgres
        && !db.0.is_mock()
        && let Some(select) = super::unnest::select(schema, shape, &mut chunk)
    {
        insert.select_from(select).expect("the SELECT has an expression per column");
        return insert;
    }
    let mut cells = chunk.into_cells();
    while cells.len() > 0 {
        insert.values_panic(cells.by_ref().take(width));
    }
    insert
}

/// Like [`insert`], but already as text where the connection takes that. If placeholders have no
/// numbers and the rows are bare values, sea-query writes the first, and the others repeat it.
pub(super) fn fast_insert(
    schema: &Schema,
    shape: &Shape,
    mut chunk: Chunk,
    db: Connection<'_>,
) -> Sql {
    let (backend, width) = (db.0.backend(), shape.columns.len());
    if !db.0.takes_text() {
        return Sql::Insert(insert(schema, shape, chunk, db));
    }
    if backend == DbBackend::Postgres
        || chunk.rows == 1
        || chunk.exprs.range(width..).next().is_some()
    {
        return Sql::Text(backend.build(&insert(schema, shape, chunk, db)));
    }
    let mut values = std::mem::take(&mut chunk.values);
    chunk.values = values[..width].to_vec();
    let more_rows = format!(", (?{})", ", ?".repeat(width - 1)).repeat(chunk.rows - 1);
    let mut statement = backend.build(&insert(schema, shape, chunk, db));
    statement.sql += &more_rows;
    values.splice(..width, statement.values.into_iter().flatten());
    statement.values = Some(Values(values));
    Sql::Text(statement)
}

/// Makes a statement that holds a NULL fail outside MySQL's strict mode, where it would store 0 or
/// `''` in a NOT NULL column. Asking for the mode first would cost every graph a round trip.
pub(super) fn demand_strict_mode(chunk: &mut Chunk) {
    let Some(null) = chunk.first_null else { return };
    // `IF` changes neither an integer nor a NULL. The first integer is mostly the id, which keeps
    // the statement's text the same from chunk to chunk.
    let at = chunk.values[..null].iter().position(|value| integer(value).is_some()).unwrap_or(null);
    let cell = chunk.exprs.remove(&at).unwrap_or_else(|| Expr::Value(chunk.values[at].clone()));
    let (is_strict, fail) = ("@@sql_mode LIKE '%STRICT%'", "(SELECT 1 UNION ALL SELECT 2)");
    chunk
        .exprs
        .insert(at, Func::cust("IF").args([Expr::cust(is_strict), cell, Expr::cust(fail)]).into());
}
