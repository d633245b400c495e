//! The rows of one entity. They stay typed, for its hooks, behind an interface that is not.

use std::any::Any;

use sea_orm::{
    ActiveModelBehavior, ColumnTrait, DbErr, EntityTrait, FromQueryResult, Iterable, ModelTrait,
    PrimaryKeyToColumn, QueryResult, Value, sea_query::Expr,
};

use super::{connection::Connection, key::Key, schema::Schema};
use crate::support::BoxFuture;

type ColumnOf<A> = <<A as sea_orm::ActiveModelTrait>::Entity as EntityTrait>::Column;
type ModelOf<A> = <<A as sea_orm::ActiveModelTrait>::Entity as EntityTrait>::Model;

/// An active model that a graph can hold.
pub trait Row: ActiveModelBehavior + Send + Sync + 'static {}

impl<A: ActiveModelBehavior + Send + Sync + 'static> Row for A {}

/// Rows and columns are positions: in order of arrival, and in [`Schema::columns`].
pub(super) trait Table: Any + Send + Sync {
    fn schema(&self) -> &Schema;

    fn len(&self) -> usize;

    /// `None` if the column is unset.
    fn get(&self, row: usize, column: usize) -> Option<Value>;

    fn is_set(&self, row: usize, column: usize) -> bool;

    /// Whether two rows set the same columns.
    fn set_alike(&self, a: usize, b: usize) -> bool;

    /// A value as SeaORM would send it.
    fn save_as(&self, column: usize, value: Value) -> Expr;

    /// Every column as SeaORM would read it.
    fn select_all(&self) -> Vec<Expr>;

    fn decode(&self, row: &QueryResult) -> Result<Box<dyn Stored>, DbErr>;

    /// A copy for hooks to change, so that the next attempt starts from the same rows.
    fn copy(&self) -> Box<dyn Table>;

    fn before_save<'a>(
        &'a mut self,
        row: usize,
        db: Connection<'a>,
    ) -> BoxFuture<'a, Result<(), DbErr>>;

    fn key_in(&self, row: usize, columns: &[usize]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(row, column)))
    }

    fn key(&self, row: usize) -> Option<Key> {
        self.key_in(row, &self.schema().key)
    }

    fn has_key(&self, row: usize) -> bool {
        self.schema().key.iter().all(|&column| self.is_set(row, column))
    }
}

/// A row as the database stored it.
pub(super) trait Stored: Send {
    fn key(&self) -> Option<Key>;

    fn after_save<'a>(self: Box<Self>, db: Connection<'a>) -> BoxFuture<'a, Result<(), DbErr>>;
}

pub(super) struct Rows<A: Row> {
    schema: Schema,
    columns: Vec<ColumnOf<A>>,
    pub models: Vec<A>,
}

impl<A: Row> Rows<A> {
    pub fn new(models: Vec<A>) -> Self {
        Self { schema: Schema::of::<A::Entity>(), columns: ColumnOf::<A>::iter().collect(), models }
    }
}

impl<A: Row> Table for Rows<A> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn len(&self) -> usize {
        self.models.len()
    }

    fn get(&self, row: usize, column: usize) -> Option<Value> {
        self.models[row].get(self.columns[column]).into_value()
    }

    fn is_set(&self, row: usize, column: usize) -> bool {
        !self.models[row].is_not_set(self.columns[column])
    }

    fn set_alike(&self, a: usize, b: usize) -> bool {
        let (a, b) = (&self.models[a], &self.models[b]);
        self.columns.iter().all(|&column| a.is_not_set(column) == b.is_not_set(column))
    }

    fn save_as(&self, column: usize, value: Value) -> Expr {
        self.columns[column].save_as(Expr::Value(value))
    }

    fn select_all(&self) -> Vec<Expr> {
        self.columns.iter().map(|column| column.select_as(Expr::col(*column))).collect()
    }

    fn decode(&self, row: &QueryResult) -> Result<Box<dyn Stored>, DbErr> {
        let model = ModelOf::<A>::from_query_result(row, "")?;
        let keys = <A::Entity as EntityTrait>::PrimaryKey::iter();
        let key: Vec<_> = keys.map(|key| Some(model.get(key.into_column()))).collect();
        Ok(Box::new(StoredModel::<A> { key: Key::new(key.into_iter()), model }))
    }

    fn copy(&self) -> Box<dyn Table> {
        Box::new(Self::new(self.models.clone()))
    }

    fn before_save<'a>(
        &'a mut self,
        row: usize,
        db: Connection<'a>,
    ) -> BoxFuture<'a, Result<(), DbErr>> {
        Box::pin(async move {
            let model = std::mem::replace(&mut self.models[row], A::default());
            self.models[row] = model.before_save(&db, true).await?;
            Ok(())
        })
    }
}

struct StoredModel<A: Row> {
    key: Option<Key>,
    model: ModelOf<A>,
}

impl<A: Row> Stored for StoredModel<A> {
    fn key(&self) -> Option<Key> {
        self.key.clone()
    }

    fn after_save<'a>(self: Box<Self>, db: Connection<'a>) -> BoxFuture<'a, Result<(), DbErr>> {
        Box::pin(async move { A::after_save(self.model, &db, true).await.map(drop) })
    }
}
