//! One array per column: a short statement, prepared once for any number of rows.
//!
//! No array is cast. Each is bound with the type that its elements would have on their own, so the
//! server assigns them to the column exactly as it would a single value, and refuses an over-long
//! string where a cast would cut it.

use std::mem::{discriminant, take};

use sea_orm::{
    ColumnType, Value,
    sea_query::{Expr, Func, IntoIden, Query, TableRef},
};

use crate::graph::{
    batch::Cells,
    dialect::{
        is_variant,
        standard::{GIVEN, Given, given_column, given_name},
    },
    model::{Column, ColumnIdx, Table},
};

/// Fewer rows are faster as a list.
const FEWEST_ROWS: usize = 32;

/// Whether `cells`, whose rows start with values of `columns`, should go in arrays.
pub(super) fn can_hold(table: &Table, columns: &[ColumnIdx], cells: &Cells) -> bool {
    if cells.rows < FEWEST_ROWS || cells.width == 0 || !cells.exprs.is_empty() {
        return false;
    }
    let first_row = &cells.values[..cells.width];
    let is_like_first =
        |row: &[Value]| row.iter().map(discriminant).eq(first_row.iter().map(discriminant));
    columns
        .iter()
        .zip(first_row)
        .all(|(&column, value)| is_scalar(&table.schema.columns[column], value))
        && cells.values.chunks(cells.width).all(is_like_first)
}

/// `(SELECT unnest($1) AS column1, unnest($2) AS column2)`.
pub(super) fn unnest(mut cells: Cells) -> Given {
    let mut by_column: Vec<_> = (0..cells.width).map(|_| Vec::with_capacity(cells.rows)).collect();
    for (value, place) in take(&mut cells.values).into_iter().zip((0..cells.width).cycle()) {
        by_column[place].push(value);
    }
    let (mut arrays, mut columns) = (Query::select(), Vec::new());
    let mut unnest = |values, name| {
        arrays.expr_as(Func::cust("unnest").arg(array(values)), name);
    };
    for (place, mut values) in by_column.into_iter().enumerate() {
        let mut column = given_column(place);
        if !values.iter().all(Value::is_some) {
            // The driver cannot bind a NULL inside an array. A short, valid value fills its place,
            // and a second array tells which are real.
            let is_real = format!("is_real{place}");
            unnest(values.iter().map(|value| value.is_some().into()).collect(), is_real.clone());
            let Some(filler) = values.iter().find(|value| value.is_some()).map(filler) else {
                // A lone NULL has its type, and the second array gives the number of rows.
                columns.push(cells.cast(place, values.swap_remove(0).into()));
                continue;
            };
            values
                .iter_mut()
                .filter(|value| !value.is_some())
                .for_each(|value| value.clone_from(&filler));
            column = Expr::case(Expr::col((GIVEN, is_real)), column).into();
        }
        unnest(values, given_name(place));
        columns.push(cells.cast(place, column));
    }
    Given { table: TableRef::SubQuery(Box::new(arrays), GIVEN.into_iden()), columns }
}

/// `values`, of which none is NULL, as one.
pub(super) fn array(mut values: Vec<Value>) -> Value {
    // The driver sends one `u8` as a `smallint`, but takes an array of them for bytes, and panics.
    if let Value::TinyUnsigned(_) = values[0] {
        for value in &mut values {
            if let Value::TinyUnsigned(n) = *value {
                *value = Value::SmallInt(n.map(i16::from));
            }
        }
    }
    Value::Array(values[0].array_type(), Some(Box::new(values)))
}

/// The sample itself, unless it may be long: the dummies of some dates and of `char` are refused.
fn filler(sample: &Value) -> Value {
    if is_variant(sample, &["String", "Bytes", "Json"]) {
        sample.dummy_value()
    } else {
        sample.clone()
    }
}

/// An array of arrays would be flattened, and the driver has no arrays of some other types.
fn is_scalar(column: &Column, value: &Value) -> bool {
    use ColumnType::{Binary, Blob, Char, Enum, Json, JsonBinary, String, Text, VarBinary};

    let is_plain = matches!(
        column.column_type,
        Char(_)
            | String(_)
            | Text
            | Json
            | JsonBinary
            | Binary(_)
            | VarBinary(_)
            | Blob
            | Enum { .. }
    );
    (is_plain || column.is_small()) && !matches!(value, Value::Array(..) | Value::Enum(_))
}
