//! A read of the rows that have given values, and what it reads of them.

use sea_orm::{QueryResult, sea_query::Expr};

use crate::{
    Error,
    graph::model::{ColumnIdx, Image, Lock, Output, Table},
};

/// A search for the rows of `table` that have certain values in `columns`.
#[derive(Clone)]
pub(crate) struct Lookup<'a> {
    pub table: &'a Table,
    pub columns: &'a [ColumnIdx],
    /// The columns in which they have NULL.
    pub nulls: &'a [ColumnIdx],
    pub output: Output,
    pub lock: Lock,
    /// What else the rows must satisfy.
    pub filter: Option<Expr>,
    /// The most rows that one statement gives.
    pub limit: Option<usize>,
}

impl<'a> Lookup<'a> {
    pub fn new(table: &'a Table, columns: &'a [ColumnIdx], output: Output) -> Self {
        Self { table, columns, nulls: &[], output, lock: Lock::None, filter: None, limit: None }
    }

    /// A search by primary key, which only tells which rows are there.
    pub fn by_key(table: &'a Table, lock: Lock) -> Self {
        Self { lock, ..Self::new(table, &table.schema.key, Output::Nothing) }
    }

    /// Decodes one of its results.
    pub fn image(&self, result: &QueryResult) -> Result<Image, Error> {
        let image = match self.output {
            Output::Nothing => Ok(Image::Bare),
            Output::Keys => self
                .table
                .models
                .decode_key(result)
                .map(|key| Image::Key(key.into_iter().collect())),
            Output::Rows => self.table.models.decode(result).map(Image::whole),
        };
        image.map_err(|error| self.table.unreadable(error))
    }
}
