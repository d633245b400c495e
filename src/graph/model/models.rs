//! The active models of one entity, behind an interface that does not name their type.

use std::any::Any;

use sea_orm::{
    ActiveValue, DbErr, QueryResult, Value,
    sea_query::{Expr, ValueTuple},
};

use super::{
    indexes::{ColumnIdx, RowIdx},
    key::Key,
};
use crate::{connection::InGraph, support::BoxFuture};

/// A hook that takes the active model.
#[derive(Clone, Copy)]
pub(crate) enum HookCall {
    BeforeSave { insert: bool },
    BeforeDelete,
    AfterDelete,
}

pub(crate) trait Models: Any + Send + Sync {
    fn get(&self, row: RowIdx, column: ColumnIdx) -> ActiveValue<Value>;

    /// The row's values in `columns`; `None` if one is unset or NULL.
    fn key_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key>;

    /// Whether the column is `Set` or `Unchanged`.
    fn has_value(&self, row: RowIdx, column: ColumnIdx) -> bool;

    /// Whether two rows have values in the same columns.
    fn have_same_columns(&self, a: RowIdx, b: RowIdx) -> bool;

    /// Makes the column `Set`, unless its type cannot hold the value.
    fn set(&mut self, row: RowIdx, column: ColumnIdx, value: Value) -> bool;

    fn unset(&mut self, row: RowIdx, column: ColumnIdx);

    /// The column's NULL, if it is nullable.
    fn null(&self, column: ColumnIdx) -> Option<Value>;

    /// Appends what `ActiveModelBehavior::new` gives.
    fn push_new(&mut self);

    /// Appends a model that has only its key, whose columns are `key`.
    fn push_key(&mut self, key: &[ColumnIdx], values: &[Value]);

    fn truncate(&mut self, len: usize);

    /// Another handle to these models. Adding to it copies none of them, and changing one copies all.
    fn share(&self) -> Box<dyn Models>;

    /// A value as SeaORM would send it.
    fn save_as(&self, column: ColumnIdx, value: Value) -> Expr;

    /// A column as SeaORM would read it.
    fn select_as(&self, column: ColumnIdx, expr: Expr) -> Expr;

    fn decode(&self, result: &QueryResult) -> Result<Box<dyn StoredRow>, DbErr>;

    /// Decodes the primary key of a result.
    fn decode_key(&self, result: &QueryResult) -> Result<ValueTuple, DbErr>;

    /// Runs the hook, and keeps the model that it returns.
    fn run_hook<'a>(
        &'a mut self,
        row: RowIdx,
        hook: HookCall,
        db: InGraph<'a>,
    ) -> BoxFuture<'a, Result<(), DbErr>>;
}

/// A `Model`: a row as the database has it.
pub(crate) trait StoredRow: Send {
    fn get(&self, column: ColumnIdx) -> Option<Value>;

    fn duplicate(&self) -> Box<dyn StoredRow>;

    fn as_any(&self) -> &dyn Any;

    fn into_any(self: Box<Self>) -> Box<dyn Any>;

    /// Runs `after_save`, and gives the model that it returns.
    fn after_save<'a>(
        self: Box<Self>,
        insert: bool,
        db: InGraph<'a>,
    ) -> BoxFuture<'a, Result<Box<dyn StoredRow>, DbErr>>;
}

impl dyn StoredRow {
    /// The row's values in `columns`; `None` if one is NULL.
    pub fn key_in(&self, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(column)))
    }
}
