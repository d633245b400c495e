//! Outside strict mode, an insert of many rows stores 0 or `''` for a NULL in a NOT NULL column,
//! where an insert of one row is refused.
//!
//! Asking for the mode would cost every graph a round trip. So strict mode is presumed, and a
//! statement with a NULL is written to fail without it. From then on each column's first NULL goes
//! in a statement of its own, which proves that the column takes it.

use std::any::TypeId;

use foldhash::HashSet;
use sea_orm::{
    DbErr,
    sea_query::{Expr, Func},
};

use crate::{
    error::Fault,
    graph::{
        batch::Cells,
        model::{ColumnIdx, RowIdx, Table, integer},
    },
};

pub(super) enum StrictMode {
    Presumed,
    /// With the entities and columns that have been sent a NULL.
    Off(HashSet<(TypeId, ColumnIdx)>),
}

impl StrictMode {
    /// Makes a statement of many rows that holds a NULL fail outside strict mode.
    pub fn demand(&self, cells: &mut Cells) {
        if matches!(self, Self::Off(_)) || cells.rows == 1 {
            return;
        }
        let Some(null) = cells.values.iter().position(|value| !value.is_some()) else { return };
        // `IF` changes neither an integer nor a NULL. The first integer is mostly the id, which keeps
        // the statement's text the same wherever the NULLs are.
        let at =
            cells.values[..null].iter().position(|value| integer(value).is_some()).unwrap_or(null);
        let (is_strict, fail) = ("@@sql_mode LIKE '%STRICT%'", "(SELECT 1 UNION ALL SELECT 2)");
        let choice = [Expr::cust(is_strict), cells.values[at].clone().into(), Expr::cust(fail)];
        cells.exprs.insert(at, Func::cust("IF").args(choice).into());
    }

    /// Whether `error` is the failure that [`demand`](Self::demand) provokes.
    pub fn is_refuted_by(&mut self, error: &DbErr) -> bool {
        let is_refuted = matches!(self, Self::Presumed) && Fault::of(error) == Fault::TooManyRows;
        if is_refuted {
            *self = Self::Off(HashSet::default());
        }
        is_refuted
    }

    pub fn may_share_insert(&mut self, table: &Table, rows: &[RowIdx]) -> usize {
        let Self::Off(proven) = self else { return rows.len() };
        let nulls = |row: RowIdx| {
            table
                .schema
                .columns
                .indices()
                .filter(move |&column| table.get(row, column).is_some_and(|value| !value.is_some()))
                .map(|column| (table.schema.entity, column))
        };
        match rows.iter().position(|&row| nulls(row).any(|column| !proven.contains(&column))) {
            Some(0) => {
                proven.extend(nulls(rows[0]));
                1
            }
            unproven => unproven.unwrap_or(rows.len()),
        }
    }
}
