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
    model::{ColumnIdx, Table, integer},
};

/// See [`Dialect::given`](crate::graph::dialect::Dialect::given).
pub(super) fn given(
    table: &Table,
    matched: &[ColumnIdx],
    all: &[ColumnIdx],
    mut cells: Cells,
) -> Given {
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

    let compared: Vec<_> = (0..matched.len()).filter(|&at| lists[at].is_none()).collect();
    let limit = pad_without_nulls(&mut cells, &compared);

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
    if let Some(rows) = limit {
        union.limit(rows as u64);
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

/// Beside a bound NULL, MySQL's union cuts the fraction off every time in that column. So padding
/// repeats the first row's times and numbers instead. Gives the rows to limit the union to, if so.
fn pad_without_nulls(cells: &mut Cells, compared: &[usize]) -> Option<usize> {
    let (width, real_rows, mut limit) = (cells.width, cells.rows - cells.padding, None);
    for &at in compared {
        let first = cells.values[at].clone();
        if integer(&first).is_none() && !is_variant(&first, &["String", "Bytes", "Uuid"]) {
            let padding = cells.values.iter_mut().skip(real_rows * width + at).step_by(width);
            padding.for_each(|value| value.clone_from(&first));
            limit = Some(real_rows);
        }
    }
    limit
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
