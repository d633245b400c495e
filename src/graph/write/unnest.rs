//! One array per column, on PostgreSQL: a short statement, prepared once for any number of rows.
//!
//! Nothing is cast. Each array is bound with the type that its elements would have on their own,
//! so the server assigns them to the column exactly as it would from `VALUES`, and refuses an
//! over-long string where a cast would cut it.

use sea_orm::sea_query::{Expr, SelectStatement};

use super::defaults::Shape;
use crate::graph::schema::Schema;

/// A SELECT that yields `cells`; or the cells back, if they cannot go in arrays.
#[cfg(not(feature = "sqlx-postgres"))]
pub(super) fn select(
    _: &Schema,
    _: &Shape,
    cells: Vec<Expr>,
) -> Result<SelectStatement, Vec<Expr>> {
    Err(cells)
}

/// A SELECT that yields `cells`; or the cells back, if they cannot go in arrays.
#[cfg(feature = "sqlx-postgres")]
pub(super) fn select(
    schema: &Schema,
    shape: &Shape,
    cells: Vec<Expr>,
) -> Result<SelectStatement, Vec<Expr>> {
    use std::mem::discriminant;

    use sea_orm::{
        ColumnType::{Binary, Blob, Char, Json, JsonBinary, String, Text, VarBinary},
        Value,
        sea_query::{Func, Query},
    };

    use super::chunk::is_small;

    let width = shape.columns.len();
    let is_scalar = |&column: &usize| match &schema.columns[column].column_type {
        Char(_) | String(_) | Text | Json | JsonBinary | Binary(_) | VarBinary(_) | Blob => true,
        other => is_small(other),
    };
    let is_like_first_row = |row: &[Expr]| {
        row.iter().zip(&cells).all(|pair| match pair {
            // An array of arrays would be flattened, and an enum needs its cast.
            (_, Expr::Value(Value::Array(..) | Value::Enum(_))) => false,
            (Expr::Value(value), Expr::Value(first)) => discriminant(value) == discriminant(first),
            _ => false,
        })
    };
    if !shape.columns.iter().all(is_scalar) || !cells.chunks(width).all(is_like_first_row) {
        return Err(cells);
    }

    let mut columns: Vec<Vec<Value>> =
        (0..width).map(|_| Vec::with_capacity(cells.len() / width)).collect();
    for (cell, position) in cells.into_iter().zip((0..width).cycle()) {
        if let Expr::Value(value) = cell {
            columns[position].push(value);
        }
    }
    let unnest = |values: Vec<Value>| {
        Func::cust("unnest").arg(Value::Array(values[0].array_type(), Some(Box::new(values))))
    };
    let (mut arrays, mut select) = (Query::select(), Query::select());
    for (position, mut values) in columns.into_iter().enumerate() {
        let (name, is_present) = (format!("c{position}"), format!("p{position}"));
        let Some(sample) = values.iter().find(|value| value.is_some()) else {
            select.expr(values.swap_remove(0));
            continue;
        };
        if values.iter().all(Value::is_some) {
            select.column(name.clone());
        } else {
            // The driver cannot bind a NULL inside an array. A short, valid value fills its place,
            // and a second array tells which are real.
            let column_type = &schema.columns[shape.columns[position]].column_type;
            let is_short = is_small(column_type) || matches!(sample, Value::Char(_));
            let filler = if is_short { sample.clone() } else { sample.dummy_value() };
            let presence = values.iter().map(|value| value.is_some().into()).collect();
            arrays.expr_as(unnest(presence), is_present.clone());
            values
                .iter_mut()
                .filter(|value| !value.is_some())
                .for_each(|value| value.clone_from(&filler));
            select.expr(Expr::case(Expr::col(is_present), Expr::col(name.clone())));
        }
        arrays.expr_as(unnest(values), name);
    }
    Ok(select.from_subquery(arrays, "arrays").take())
}
