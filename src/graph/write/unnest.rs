//! One array per column, on PostgreSQL: a short statement, prepared once for any number of rows.
//!
//! Nothing is cast. Each array is bound with the type that its elements would have on their own,
//! so the server assigns them to the column exactly as it would from `VALUES`, and refuses an
//! over-long string where a cast would cut it.

use std::mem::{discriminant, take};

use sea_orm::{
    ColumnType, Value,
    sea_query::{Expr, Func, Query, SelectStatement},
};

use super::{
    chunk::{Chunk, is_small},
    defaults::Shape,
};
use crate::graph::schema::Schema;

/// Fewer rows are faster as `VALUES`.
const FEWEST_ROWS: usize = 32;

/// A SELECT that yields the rows of `chunk`, which it empties; `None` if they cannot go in arrays.
pub(super) fn select(schema: &Schema, shape: &Shape, chunk: &mut Chunk) -> Option<SelectStatement> {
    let width = shape.columns.len();
    let column_type = |position: usize| &schema.columns[shape.columns[position]].column_type;
    let first_row = &chunk.values[..width];
    let is_like_first =
        |row: &[Value]| row.iter().map(discriminant).eq(first_row.iter().map(discriminant));
    let fits = chunk.rows >= FEWEST_ROWS
        && chunk.exprs.is_empty()
        && (0..width).all(|position| is_scalar(column_type(position), &first_row[position]))
        && chunk.values.chunks(width).all(is_like_first);
    if !fits {
        return None;
    }

    let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(chunk.rows)).collect();
    for (value, position) in take(&mut chunk.values).into_iter().zip((0..width).cycle()) {
        columns[position].push(value);
    }
    let (mut arrays, mut select) = (Query::select(), Query::select());
    for (position, mut values) in columns.into_iter().enumerate() {
        let (name, is_present) = (format!("c{position}"), format!("p{position}"));
        let Some(sample) = values.iter().find(|value| value.is_some()) else {
            // The NULL has its type, and its array only gives the number of rows.
            select.expr(values.swap_remove(0));
            arrays.expr_as(unnest(vec![false.into(); chunk.rows]), is_present);
            continue;
        };
        if values.iter().all(Value::is_some) {
            select.column(name.clone());
        } else {
            // The driver cannot bind a NULL inside an array. A short, valid value fills its place,
            // and a second array tells which are real.
            let is_short = is_small(column_type(position)) || matches!(sample, Value::Char(_));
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
    Some(select.from_subquery(arrays, "arrays").take())
}

/// An array of arrays would be flattened, and an enum needs its cast.
fn is_scalar(column_type: &ColumnType, value: &Value) -> bool {
    use ColumnType::{Binary, Blob, Char, Json, JsonBinary, String, Text, VarBinary};

    let is_plain = matches!(
        column_type,
        Char(_) | String(_) | Text | Json | JsonBinary | Binary(_) | VarBinary(_) | Blob
    );
    (is_plain || is_small(column_type)) && !matches!(value, Value::Array(..) | Value::Enum(_))
}

fn unnest(values: Vec<Value>) -> Expr {
    Func::cust("unnest").arg(Value::Array(values[0].array_type(), Some(Box::new(values)))).into()
}
