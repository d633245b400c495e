//! The errors that name a row of a table, and the model that has brought it.

use sea_orm::DbErr;

use super::{
    indexes::{ColumnIdx, RowIdx},
    table::Table,
};
use crate::Error;

impl Table {
    /// The error for a row that a graph cannot take as it is.
    pub fn refuse(&self, row: RowIdx, problem: impl Into<String>) -> Error {
        Error::inexpressible(self.schema.name, problem).at(self.position_of(&[row]))
    }

    /// The error for a row that is not where its model says.
    pub fn missing(&self, row: RowIdx) -> Error {
        // Only the model decides the advice, so that it tells nothing about the stored row.
        let advice = match &self.schema.fixed[..] {
            [] => String::new(),
            fixed => format!("; the stored row must have the model's {}", self.schema.names(fixed)),
        };
        self.missing_with(row, advice)
    }

    pub fn missing_with(&self, row: RowIdx, advice: String) -> Error {
        let (key, position) = (self.key_text(row, &self.schema.key), self.position_of(&[row]));
        Error::MissingRow { table: self.schema.name.into(), key, advice, position }
    }

    /// The error for a model that leaves out what a guard needs.
    pub fn unguarded(&self, row: RowIdx, problem: String) -> Error {
        Error::Unguarded {
            table: self.schema.name.into(),
            problem,
            position: self.position_of(&[row]),
        }
    }

    /// The error for a row at another version. `positions` are those of all stale models.
    pub fn stale(&self, row: RowIdx, positions: Vec<usize>) -> Error {
        let key = self.key_text(row, &self.schema.key);
        Error::Stale { table: self.schema.name.into(), key, positions }
    }

    /// The error for a read of this table that failed.
    pub fn unreadable(&self, error: DbErr) -> Error {
        Error::statement("read", self.schema.name, error)
    }

    /// The error for a mention that sets `column` to another value than an earlier one of its row.
    pub fn disagreement(&self, row: RowIdx, column: ColumnIdx, naming: &[ColumnIdx]) -> Error {
        let (key, name) = (self.key_text(row, naming), self.schema.columns[column].name);
        let problem = format!("its mentions give `{name}` different values; make them agree");
        Error::duplicate_key(self.schema.name, key, problem).at(self.position_of(&[row]))
    }

    /// The model that brought all of `rows`, if one did.
    pub fn position_of(&self, rows: &[RowIdx]) -> Option<usize> {
        let position = self.rows[*rows.first()?].position;
        rows.iter().all(|&row| self.rows[row].position == position).then_some(position)
    }

    /// The row's values in `columns`, for a message.
    pub fn key_text(&self, row: RowIdx, columns: &[ColumnIdx]) -> String {
        self.key_in(row, columns).map(|key| key.to_string()).unwrap_or_default()
    }
}
