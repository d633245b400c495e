//! A read of the rows that have given values, and what it reads of them.

use sea_orm::{QueryResult, Value, sea_query::Expr};

use crate::{
    Error,
    graph::model::{ColumnIdx, Key, Table},
};

/// A search for the rows of `table` that have certain values in `columns`.
#[derive(Clone)]
pub(crate) struct Lookup<'a> {
    pub table: &'a Table,
    pub columns: &'a [ColumnIdx],
    pub output: Output,
    pub lock: Lock,
    /// What else the rows must satisfy.
    pub filter: Option<Expr>,
    /// The most rows that one statement gives.
    pub limit: Option<usize>,
}

impl<'a> Lookup<'a> {
    pub fn new(table: &'a Table, columns: &'a [ColumnIdx], output: Output) -> Self {
        Self { table, columns, output, lock: Lock::None, filter: None, limit: None }
    }

    /// A search by primary key, which only tells which rows are there.
    pub fn by_key(table: &'a Table, lock: Lock) -> Self {
        Self { lock, ..Self::new(table, &table.schema.key, Output::Nothing) }
    }
}

/// What a look-up asks for the rows that it finds, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lock {
    None,
    /// To see them as they are committed now. An engine that reads a snapshot takes a lock for that.
    Latest,
    /// That nobody else changes them.
    ForUpdate,
    /// Also that nobody points another row at them.
    ForDelete,
}

/// What a lookup reads of each row that it finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Output {
    Nothing,
    Keys,
    Rows,
}

impl Output {
    /// The primary key in a result, which must have it.
    pub fn key(self, table: &Table, result: &QueryResult) -> Result<Option<Key>, Error> {
        let key = match self {
            Self::Rows => table.models.decode(result).map(|row| row.key_in(&table.schema.key)),
            _ => table.models.decode_key(result).map(Key::of_tuple),
        };
        key.map_err(|error| table.unreadable(error))
    }

    /// The values of `columns` in a result, which must have them.
    pub fn values(
        self,
        table: &Table,
        result: &QueryResult,
        columns: &[ColumnIdx],
    ) -> Result<Vec<Value>, Error> {
        let failed = |error| table.unreadable(error);
        if self == Self::Rows {
            let row = table.models.decode(result).map_err(failed)?;
            return Ok(columns.iter().filter_map(|&column| row.get(column)).collect());
        }
        let key = Vec::from_iter(table.models.decode_key(result).map_err(failed)?);
        if columns == table.schema.key {
            return Ok(key);
        }
        let part = |column: &ColumnIdx| table.schema.key.iter().position(|part| part == column);
        Ok(columns.iter().filter_map(|column| Some(key[part(column)?].clone())).collect())
    }
}
