//! Outside strict mode, an insert of many rows stores 0 or `''` for a NULL in a NOT NULL column,
//! where an insert of one row is refused.
//!
//! Asking for the mode would cost every graph a round trip. So strict mode is presumed, and a
//! statement with a NULL is written to fail without it. From then on the catalog tells which
//! columns are NOT NULL, and a row with a NULL in one of them goes in a statement of its own.

use std::any::TypeId;

use foldhash::HashMap;
use sea_orm::{
    DbErr,
    sea_query::{Expr, Func},
};

use super::defaults;
use crate::{
    error::Fault,
    graph::{
        batch::Cells,
        connection::Connection,
        model::{ColumnIdx, RowIdx, Table, integer},
    },
};

pub(super) enum StrictMode {
    Presumed,
    /// By entity, the columns that are not known to take a NULL.
    Off(HashMap<TypeId, Vec<ColumnIdx>>),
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
            *self = Self::Off(HashMap::default());
        }
        is_refuted
    }

    pub async fn learn_columns(&mut self, table: &Table, db: Connection<'_>) -> Result<(), DbErr> {
        if let Self::Off(not_null) = self
            && !not_null.contains_key(&table.schema.entity)
        {
            not_null.insert(table.schema.entity, defaults::not_null(table, db).await?);
        }
        Ok(())
    }

    pub fn may_share_insert(&self, table: &Table, rows: &[RowIdx]) -> usize {
        let Self::Off(not_null) = self else { return rows.len() };
        let goes_alone = |&row: &RowIdx| {
            let mut columns = not_null.get(&table.schema.entity).into_iter().flatten();
            columns.any(|&column| table.get(row, column).is_some_and(|value| !value.is_some()))
        };
        rows.iter().position(goes_alone).map_or(rows.len(), |before| before.max(1))
    }
}
