//! Batching: the rows of a step as commands, and a command's values cut into statements. What an
//! engine can take arrives here as numbers.

mod cells;
mod sizes;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use sea_orm::sea_query::Expr;

pub(crate) use self::{cells::Cells, sizes::*};
use super::{
    model::{ColumnIdx, RowIdx, Table},
    plan::Nulls,
};
use crate::Error;

/// Up to this many runs of rows that set the same columns get statements of their own. More share
/// one, with the defaults spelled out.
const MOST_RUNS: usize = 4;

/// Rows of one table that are written alike: with one operation, and one list of columns.
#[derive(Debug, PartialEq)]
pub(crate) struct Command {
    pub rows: Vec<RowIdx>,
    pub columns: Vec<ColumnIdx>,
    /// What stands in an inserted row for a column that only other rows set.
    pub defaults: Defaults,
}

/// By column, an expression that has the effect of leaving the column out of an insert.
pub(crate) type Defaults = BTreeMap<ColumnIdx, Expr>;

/// A command for each run of rows that set the same columns. `None` if that makes too many.
pub(crate) fn plain_inserts(table: &Table, rows: &[RowIdx]) -> Option<Vec<Command>> {
    let mut runs = rows.chunk_by(|&a, &b| table.models.have_same_columns(a, b));
    let command = |run: &[RowIdx]| Command {
        rows: run.to_vec(),
        columns: columns_where(table, |column| table.models.has_value(run[0], column)),
        defaults: Defaults::new(),
    };
    let commands = runs.by_ref().take(MOST_RUNS).map(command).collect();
    runs.next().is_none().then_some(commands)
}

/// The columns that some of `rows` set, and others do not.
pub(crate) fn mixed_columns(table: &Table, rows: &[RowIdx]) -> Vec<ColumnIdx> {
    let has_value = |row, column| table.models.has_value(row, column);
    columns_where(table, |column| {
        rows.iter().any(|&row| has_value(row, column) != has_value(rows[0], column))
    })
}

/// Commands for rows that set different columns.
///
/// Rows that differ in a column with no entry in `defaults` cannot share a statement. They are then
/// sorted by such columns if they `may_move`, and else cut wherever one changes.
pub(crate) fn mixed_inserts(
    table: &Table,
    rows: &[RowIdx],
    defaults: &Defaults,
    may_move: bool,
) -> Vec<Command> {
    let mut dividing = mixed_columns(table, rows);
    dividing.retain(|column| !defaults.contains_key(column));
    let kind = |&row: &RowIdx| -> Vec<bool> {
        dividing.iter().map(|&column| table.models.has_value(row, column)).collect()
    };
    let mut rows = rows.to_vec();
    if may_move && rows.chunk_by(|a, b| kind(a) == kind(b)).nth(MOST_RUNS).is_some() {
        rows.sort_by_cached_key(kind);
    }
    let command = |rows: &[RowIdx]| {
        let mut columns = columns_where(table, |column| {
            rows.iter().any(|&row| table.models.has_value(row, column))
        });
        // A default may be computed from other columns, and then sees only those to its left.
        columns.sort_by_key(|column| defaults.contains_key(column));
        Command { rows: rows.to_vec(), columns, defaults: defaults.clone() }
    };
    rows.chunk_by(|a, b| kind(a) == kind(b)).map(command).collect()
}

/// The updates of rows that each name their own columns: a command per list, with rows in the order
/// in which they came.
pub(crate) fn updates<C: IntoIterator<Item = ColumnIdx>>(
    rows: impl Iterator<Item = (RowIdx, C)>,
) -> Vec<Command> {
    let (mut by_columns, mut list) = (BTreeMap::<Vec<_>, Vec<_>>::new(), Vec::new());
    for (row, columns) in rows {
        list.splice(.., columns);
        match by_columns.get_mut(&list) {
            Some(rows) => rows.push(row),
            None => _ = by_columns.insert(list.clone(), vec![row]),
        }
    }
    let command = |(columns, rows)| Command { rows, columns, defaults: Defaults::new() };
    by_columns.into_iter().map(command).collect()
}

impl Command {
    /// The values for an insert of as many of `rows` as fit one statement.
    pub fn cut_insert(
        &self,
        table: &Table,
        rows: &[RowIdx],
        set_late: &Nulls,
        limits: Limits,
    ) -> Result<Cells, Error> {
        Cells::cut(self.columns.len(), rows.len(), limits, |cells, at| {
            let row = rows[at];
            let set_late = set_late.get(&row).map_or(&[][..], Vec::as_slice);
            for column in &self.columns {
                let pushed = match table.get(row, *column) {
                    Some(value) if set_late.contains(column) => {
                        cells.push(table, *column, value.as_null())
                    }
                    Some(value) => cells.push(table, *column, value),
                    None => {
                        cells.push_expr(self.defaults[column].clone());
                        Ok(())
                    }
                };
                pushed.map_err(|error| error.at(table.position_of(&[row])))?;
            }
            Ok(())
        })
    }
}

fn columns_where(table: &Table, holds: impl Fn(ColumnIdx) -> bool) -> Vec<ColumnIdx> {
    table.schema.columns.indices().filter(|&column| holds(column)).collect()
}
