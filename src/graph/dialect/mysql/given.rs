//! Rows of values as a table to join with.
//!
//! It is a union, because MariaDB cuts the strings of a bound `VALUES` list to the first one's
//! length, and plans a list of tuples in quadratic time. But the server stores a union in a temporary
//! table, whose types it guesses, and a wrong guess cuts a long string. So only short values go
//! through it. For the others it holds the row's number, which picks the value from a list.

use sea_orm::{
    Value,
    sea_query::{Expr, Func, IntoIden, Query, TableRef, UnionType},
};

use super::nulls;
use crate::graph::{
    batch::Cells,
    dialect::{
        is_variant,
        standard::{GIVEN, Given, given_column, given_name, qualified},
    },
    model::{ColumnIdx, Table},
};

/// See [`Dialect::given`](crate::graph::dialect::Dialect::given). No value of `cells` is written.
pub(super) fn given(table: &Table, matched: &[ColumnIdx], cells: Cells) -> Given {
    let (width, rows) = (cells.width, cells.rows);
    let is_text = |at: &usize| {
        matches!(cells.values[*at], Value::String(_) | Value::Char(_) | Value::Enum(_))
    };
    let texts: Vec<_> = (0..width).filter(is_text).collect();
    let list = |at: usize| cells.values[at..].iter().step_by(width).any(is_long).then(Vec::new);
    let mut lists: Vec<_> = (0..width).map(list).collect();
    let is_numbered = lists.iter().any(Option::is_some);

    // In a union with the column itself, bound values take on its character set and collation. MySQL needs
    // that for bytes, which it would take for text. MariaDB needs it for text, whose collation may clash with
    // the column's or defeat its index. But MySQL 8.0 would then turn each character that the column's set
    // lacks into `?`, and so find another row. Only MariaDB reads what is in a `/*M!` comment.
    let mut union = Query::select();
    for at in (0..width).filter(|&at| lists[at].is_none()) {
        let expr = match matched.get(at).map(|&column| qualified(table, column)) {
            Some(column) if texts.contains(&at) => {
                Func::coalesce([Expr::cust("NULL /*M!"), column, Expr::cust("NULL */")]).into()
            }
            Some(column) if is_variant(&cells.values[at], &["Bytes", "Uuid"]) => column,
            _ => Expr::null(),
        };
        union.expr_as(expr, given_name(at));
    }
    if is_numbered {
        union.expr_as(Expr::null(), given_name(width));
    }
    union.from(table.schema.table.clone()).and_where(Expr::cust("FALSE"));

    // A row with a NULL equals no stored row, so the limit can leave it out.
    let mut exprs = Vec::from_iter(cells.into_exprs());
    let complete = nulls::repeat_instead(&mut exprs, width);
    if complete < rows {
        union.limit(complete as u64);
    }
    let mut exprs = exprs.into_iter();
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
