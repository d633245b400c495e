//! The errors of a graph, and where they happened.

use std::fmt::Display;

use sea_orm::DbErr;

use super::Error;

impl Error {
    pub(crate) fn inexpressible(table: &str, problem: impl Into<String>) -> Self {
        Self::Inexpressible { table: table.into(), problem: problem.into(), position: None }
    }

    pub(crate) fn duplicate_key(
        table: &str,
        key: impl Display,
        problem: impl Into<String>,
    ) -> Self {
        let (table, key, problem) = (table.into(), key.to_string(), problem.into());
        Self::DuplicateKey { table, key, problem, position: None }
    }

    pub(crate) fn insert(table: &str, source: DbErr) -> Self {
        Self::Insert { table: table.into(), source: Box::new(source), position: None }
    }

    pub(crate) fn statement(action: &'static str, table: &str, source: DbErr) -> Self {
        Self::Statement { action, table: table.into(), source: Box::new(source), position: None }
    }

    /// Says which of the models that were handed to the graph is at fault, if that is known.
    pub(crate) fn at(mut self, known: Option<usize>) -> Self {
        if let Self::Cycle { position, .. }
        | Self::DuplicateKey { position, .. }
        | Self::Inexpressible { position, .. }
        | Self::RowsLost { position, .. }
        | Self::Insert { position, .. }
        | Self::Statement { position, .. } = &mut self
        {
            *position = known.or(*position);
        }
        self
    }
}
