//! The values of one statement, row by row.

use std::{
    collections::BTreeMap,
    fmt::{self, Write},
};

use sea_orm::{
    Value,
    sea_query::{DynIden, Expr},
};

use super::sizes::{BINDS_PER_EXPRESSION, Limits, MOST_BYTES};
use crate::{
    Error,
    graph::model::{Column, ColumnIdx, RowIdx, Table, integer},
};

pub(crate) struct Cells {
    pub width: usize,
    pub rows: usize,
    /// A value for each cell. An `Expr` for each would be several times the size.
    pub values: Vec<Value>,
    /// The cells that are more than a bare value. Their entries in `values` mean nothing.
    pub exprs: BTreeMap<usize, Expr>,
    /// By place in the row, the type that each bare value is cast to.
    pub casts: BTreeMap<usize, DynIden>,
    pub bytes: usize,
    /// Whether more rows would have fitted, but for their bytes.
    pub is_cut_by_bytes: bool,
    limits: Limits,
}

impl Cells {
    /// As many of `rows` rows as fit `limits`, and at least one. `push_row` appends a row's cells.
    pub fn cut(
        width: usize,
        rows: usize,
        limits: Limits,
        push_row: impl FnMut(&mut Self, usize) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut cells = Self {
            width,
            rows: 0,
            values: Vec::new(),
            exprs: BTreeMap::new(),
            casts: BTreeMap::new(),
            bytes: 0,
            is_cut_by_bytes: false,
            limits,
        };
        cells.fill(rows, push_row)?;
        Ok(cells)
    }

    /// Goes on with [`cut`](Self::cut), up to `rows` rows in all.
    pub fn fill(
        &mut self,
        rows: usize,
        mut push_row: impl FnMut(&mut Self, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.values.reserve(
            (rows.saturating_sub(self.rows) * self.width)
                .min(self.limits.binds.saturating_add(self.width)),
        );
        for row in self.rows..rows {
            push_row(self, row)?;
            self.rows += 1;
            if self.bytes > self.limits.bytes || self.binds() > self.limits.binds {
                self.is_cut_by_bytes = self.bytes > self.limits.bytes;
                self.truncate(row.max(1));
                break;
            }
        }
        Ok(())
    }

    /// Appends a row's values in `columns`, but NULL in those of `nulls`.
    pub fn push_row(
        &mut self,
        table: &Table,
        row: RowIdx,
        columns: &[ColumnIdx],
        nulls: &[ColumnIdx],
    ) -> Result<(), Error> {
        columns.iter().try_for_each(|&column| {
            let value = if nulls.contains(&column) {
                table.models.null(column)
            } else {
                table.get(row, column)
            };
            let pushed = self.push(table, column, value.unwrap_or(Value::Int(None)));
            pushed.map_err(|error| error.at(table.position_of(&[row])))
        })
    }

    /// Appends a value of a column, as SeaORM would send it.
    pub fn push(&mut self, table: &Table, column: ColumnIdx, value: Value) -> Result<(), Error> {
        let described = &table.schema.columns[column];
        if let Some(what) = (self.limits.unbindable)(&value, described) {
            let problem = format!("`{}` holds {what}", described.name);
            return Err(Error::inexpressible(table.schema.name, problem));
        }
        self.bytes += size(&value, described);
        // The sizes of other values are estimates from above.
        let is_exact = matches!(value, Value::String(_) | Value::Bytes(_));
        if let Some(packet) =
            self.limits.packet.filter(|&it| self.rows == 0 && is_exact && self.bytes > it)
        {
            let problem = format!(
                "a row is larger than the {packet} bytes of `max_allowed_packet`; raise that setting"
            );
            return Err(Error::inexpressible(table.schema.name, problem));
        }
        match table.models.save_as(column, value) {
            Expr::AsEnum(name, value) if matches!(*value, Expr::Value(_)) => {
                self.casts.entry(self.values.len() % self.width).or_insert(name);
                self.push_expr(*value);
            }
            expr => self.push_expr(expr),
        }
        Ok(())
    }

    #[inline]
    pub fn push_expr(&mut self, expr: Expr) {
        match expr {
            Expr::Value(value) => self.values.push(value),
            expr => {
                self.exprs.insert(self.values.len(), expr);
                self.values.push(Value::Bool(Some(false)));
            }
        }
    }

    /// The most values that the cells can bind.
    pub fn binds(&self) -> usize {
        self.values.len() + self.exprs.len() * (BINDS_PER_EXPRESSION - 1)
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.values.truncate(self.rows * self.width);
        self.exprs.split_off(&self.values.len());
    }

    /// Appends rows of NULL, which match no key, until there are `rows` or no more fit.
    pub fn pad(&mut self, rows: usize) {
        if self.exprs.is_empty() {
            let nulls: Vec<_> = self.values[..self.width].iter().map(Value::as_null).collect();
            while self.rows < rows.min(self.limits.binds / self.width) {
                self.values.extend_from_slice(&nulls);
                self.rows += 1;
            }
        }
    }

    /// `expr`, which stands for a value at `place` in a row, with that value's cast.
    pub fn cast(&self, place: usize, expr: Expr) -> Expr {
        match self.casts.get(&place) {
            Some(name) => Expr::AsEnum(name.clone(), Box::new(expr)),
            None => expr,
        }
    }

    /// Each cell as an expression.
    pub fn into_exprs(mut self) -> impl ExactSizeIterator<Item = Expr> {
        let values = std::mem::take(&mut self.values).into_iter().enumerate();
        values.map(move |(at, value)| match self.exprs.remove(&at) {
            Some(expr) => expr,
            None => self.cast(at % self.width, Expr::Value(value)),
        })
    }
}

/// About the bytes that `value` takes on the wire.
#[inline]
fn size(value: &Value, column: &Column) -> usize {
    const HEADER: usize = 12;
    match value {
        Value::String(Some(text)) => HEADER + text.len(),
        Value::Bytes(Some(bytes)) => HEADER + bytes.len(),
        _ if integer(value).is_some() => HEADER,
        _ if column.is_small() || !value.is_some() => HEADER + 16,
        // JSON and arrays. Their variants depend on SeaORM's features, but all can be printed.
        _ => {
            let mut length = Length(HEADER);
            write!(length, "{value:?}").map_or(MOST_BYTES, |()| length.0)
        }
    }
}

struct Length(usize);

impl Write for Length {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.len();
        Ok(())
    }
}
