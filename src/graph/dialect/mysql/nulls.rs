//! Keeping bound NULLs away from the values of other rows.
//!
//! MySQL takes a bound NULL for text, and gives one type to all the values of a union's column, a
//! `CASE` or a list. Beside a NULL, a BIGINT would then be compared as a double, a time would lose its
//! fraction, and 5 would go into a `BIT` column as the character "5".

use sea_orm::sea_query::Expr;

use crate::graph::dialect::is_variant;

/// Moves the rows of `cells` that hold no NULL to the front, in their order, and gives their number.
/// The places after them repeat the last one, so that the statement's text stays the same.
pub(super) fn repeat_instead(cells: &mut [Expr], width: usize) -> usize {
    let is_null = |cell: &Expr| matches!(cell, Expr::Value(value) if !value.is_some());
    let mut end = 0;
    for start in (0..cells.len()).step_by(width) {
        if !cells[start..start + width].iter().any(is_null) {
            (0..width).for_each(|at| cells.swap(end + at, start + at));
            end += width;
        }
    }
    if 0 < end && end < cells.len() {
        let last = Vec::from_iter(cells[end - width..end].iter().map(repetition));
        cells[end..].chunks_mut(width).for_each(|row| row.clone_from_slice(&last));
    }
    end / width
}

/// Values that may be long are not repeated. They are sent as strings, which a NULL does not change.
fn repetition(cell: &Expr) -> Expr {
    match cell {
        Expr::Value(value) if is_variant(value, &["String", "Bytes", "Json"]) => {
            value.as_null().into()
        }
        cell => cell.clone(),
    }
}
