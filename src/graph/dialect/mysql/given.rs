//! Rows of values as a table to join with.
//!
//! It is a union, because MariaDB cuts the strings of a bound `VALUES` list to the first one's
//! length, and plans a list of tuples in quadratic time. But the server stores a union in a temporary
//! table, whose types it guesses, and a wrong guess cuts a long string or loses a date. So of the
//! values that are written, only integers go through it, and of those that are compared, only short
//! ones. For the others it holds the row's number, which picks the value from a list.

use sea_orm::{
    Value,
    sea_query::{Expr, Func, IntoIden, Query, TableRef, UnionType},
};

use crate::graph::{
    batch::Cells,
    dialect::{
        is_variant,
        standard::{GIVEN, Given, given_column, given_name, qualified},
    },
    model::Table,
};

/// See [`Dialect::given`](crate::graph::dialect::Dialect::given).
pub(super) fn given(table: &Table, matched: &[usize], all: &[usize], cells: Cells) -> Given {
    let (width, rows) = (cells.width, cells.rows);
    let is_text = |at: &usize| {
        matches!(cells.values[*at], Value::String(_) | Value::Char(_) | Value::Enum(_))
    };
    let texts: Vec<_> = (0..width).filter(is_text).collect();
    let list = |at: usize| {
        let is_written = (matched.len()..all.len()).contains(&at);
        let is_listed = match is_written {
            true => !table.schema.columns[all[at]].is_integer(),
            false => cells.values[at..].iter().step_by(width).any(is_long),
        };
        is_listed.then(Vec::new)
    };
    let mut lists: Vec<_> = (0..width).map(list).collect();
    let is_numbered = lists.iter().any(Option::is_some);

    // Bound text has the connection's collation, which may clash with the column's or defeat its
    // index, and MySQL takes bound bytes for such text. In a union with the column itself, both take on
    // the column's.
    let mut union = Query::select();
    for at in (0..width).filter(|&at| lists[at].is_none()) {
        let column = matched
            .get(at)
            .filter(|_| texts.contains(&at) || is_variant(&cells.values[at], &["Bytes", "Uuid"]));
        let expr = column.map_or(Expr::null(), |&column| qualified(table, column));
        union.expr_as(expr, given_name(at));
    }
    if is_numbered {
        union.expr_as(Expr::null(), given_name(width));
    }
    union.from(table.schema.table.clone()).and_where(Expr::cust("FALSE"));

    let mut exprs = cells.into_exprs();
    for number in 1..=rows {
        let mut row = Query::select();
        for (list, expr) in lists.iter_mut().zip(exprs.by_ref()) {
            match list {
                Some(list) => list.push(expr),
                None => _ = row.expr(expr),
            }
        }
        row.exprs(is_numbered.then(|| Expr::cust(number.to_string())));
        union.union(UnionType::All, row);
    }

    let column = |(at, list)| match list {
        Some(values) => pick(given_column(width), values, texts.contains(&at)),
        None => given_column(at),
    };
    let columns = lists.into_iter().enumerate().map(column).collect();
    Given { table: TableRef::SubQuery(Box::new(union), GIVEN.into_iden()), columns }
}

/// Whether the value may overflow a `VARCHAR`, which is what the server guesses for it.
fn is_long(value: &Value) -> bool {
    const MOST_BYTES: usize = 16_000;
    match value {
        Value::String(Some(text)) => text.len() > MOST_BYTES,
        Value::Bytes(Some(bytes)) => bytes.len() > MOST_BYTES,
        _ => false,
    }
}

/// The one of `values` that has this number, counted from 1. `ELT` goes straight to it, but turns it
/// into text. `CASE` keeps its type, but tries each number.
fn pick(number: Expr, values: Vec<Expr>, are_text: bool) -> Expr {
    if are_text && values.iter().all(|value| matches!(value, Expr::Value(_))) {
        return Func::cust("ELT").args([number].into_iter().chain(values)).into();
    }
    let cases: String = (1..=values.len()).map(|number| format!(" WHEN {number} THEN ?")).collect();
    Expr::cust_with_exprs(format!("CASE ?{cases} END"), [number].into_iter().chain(values))
}
