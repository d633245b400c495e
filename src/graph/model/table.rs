//! The rows of one entity, and what is to happen to each.

use std::sync::Arc;

use sea_orm::Value;

use super::{
    key::Key,
    models::{FlatModel, Models, ModelsOf},
    relation::{EntityType, Relations},
    schema::Schema,
};
use crate::{Error, hooks::Hooks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    /// The row is only pointed at, or another mention of it does the writing.
    None,
}

/// One mention of a row. Its columns are in the table's models, at the same position.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub operation: Operation,
    pub origin: Origin,
    /// Its number among the rows of all tables.
    pub arrival: usize,
    /// Which of the models that were handed to the graph brought it.
    pub position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is one of the caller's models.
    Model,
    /// It is the junction row for an entry in a many-to-many field.
    Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId {
    pub table: usize,
    pub row: usize,
}

pub(crate) struct Table {
    pub schema: Arc<Schema>,
    pub models: Box<dyn Models>,
    pub rows: Vec<Row>,
    /// `None` while the rows came only by calls that know nothing of the attribute, such as `push`.
    pub entity: Option<(EntityType, Arc<Relations>)>,
}

/// The parts of an empty table for the models `A`.
pub(crate) fn new_table<A: FlatModel>() -> (Schema, Box<dyn Models>) {
    (Schema::of::<A::Entity>(Hooks::of::<A>()), Box::new(ModelsOf::<A>::new(Vec::new())))
}

impl Table {
    pub fn new((schema, models): (Schema, Box<dyn Models>)) -> Self {
        Self { schema: Arc::new(schema), models, rows: Vec::new(), entity: None }
    }

    pub fn truncate(&mut self, len: usize) {
        self.rows.truncate(len);
        self.models.truncate(len);
    }

    /// The rows that have this operation, in order of arrival.
    pub fn rows_to(&self, operation: Operation) -> impl Iterator<Item = usize> + Clone {
        (0..self.rows.len()).filter(move |&row| self.rows[row].operation == operation)
    }

    /// `None` if the column is unset.
    pub fn get(&self, row: usize, column: usize) -> Option<Value> {
        self.models.get(row, column).into_value()
    }

    pub fn values_in(&self, row: usize, columns: &[usize]) -> Option<Vec<Value>> {
        columns.iter().map(|&column| self.get(row, column)).collect()
    }

    pub fn key_in(&self, row: usize, columns: &[usize]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(row, column)))
    }

    pub fn key(&self, row: usize) -> Option<Key> {
        self.key_in(row, &self.schema.key)
    }

    pub fn has_key(&self, row: usize) -> bool {
        self.schema.key.iter().all(|&column| self.models.has_value(row, column))
    }

    /// Whether the model has the column `Set`.
    pub fn sets(&self, row: usize, column: usize) -> bool {
        self.models.get(row, column).is_set()
    }

    /// Sets a column to a value that was taken from another row.
    pub fn set(&mut self, row: usize, column: usize, value: Value) -> Result<(), Error> {
        if self.models.set(row, column, value) {
            return Ok(());
        }
        let name = self.schema.columns[column].name;
        let problem = format!(
            "`{name}` cannot hold the value that it must point at; give both columns one type"
        );
        Err(self.refuse(row, problem))
    }

    /// The error for a row that a graph cannot take as it is.
    pub fn refuse(&self, row: usize, problem: impl Into<String>) -> Error {
        Error::inexpressible(self.schema.name, problem).at(self.position_of(&[row]))
    }

    /// The model that brought all of `rows`, if one did.
    pub fn position_of(&self, rows: &[usize]) -> Option<usize> {
        let position = self.rows[*rows.first()?].position;
        rows.iter().all(|&row| self.rows[row].position == position).then_some(position)
    }
}

impl Clone for Table {
    fn clone(&self) -> Self {
        Self {
            schema: self.schema.clone(),
            models: self.models.clone_all(),
            rows: self.rows.clone(),
            entity: self.entity.clone(),
        }
    }
}
