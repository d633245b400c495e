//! The active models of one entity. They stay typed, for its hooks, behind an interface that is not.

use std::any::Any;

use sea_orm::{
    ActiveModelBehavior, ActiveModelTrait, ActiveValue, ColumnTrait, DbErr, EntityTrait,
    FromQueryResult, IdenStatic, Iterable, ModelTrait, PrimaryKeyToColumn, QueryResult, Value,
    sea_query::{Expr, IntoValueTuple, ValueTuple},
};

use super::key::{Key, in_every_type, integer};
use crate::{Id, connection::InGraph, support::BoxFuture};

type ColumnOf<A> = <<A as ActiveModelTrait>::Entity as EntityTrait>::Column;
type ModelOf<A> = <<A as ActiveModelTrait>::Entity as EntityTrait>::Model;

/// An active model with no nested rows, which a graph can hold.
#[diagnostic::on_unimplemented(
    message = "this call takes a flat `ActiveModel`, not `{Self}`",
    note = "for a nested `ActiveModelEx`, use `Graph::add`, `merge` or `cascade_delete`; or drop its \
            relations with `ActiveModel::from(model)`",
    note = "for a `Model`, call `into_active_model()`"
)]
pub trait FlatModel: ActiveModelBehavior + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<A: ActiveModelBehavior + Send + Sync + 'static> FlatModel for A {}

/// A hook that takes the active model.
#[derive(Clone, Copy)]
pub(crate) enum Hook {
    BeforeSave { insert: bool },
    BeforeDelete,
    AfterDelete,
}

/// Rows and columns are positions: in order of arrival, and in the entity's `Column`.
pub(crate) trait Models: Any + Send + Sync {
    fn get(&self, row: usize, column: usize) -> ActiveValue<Value>;

    /// The row's values in `columns`; `None` if one is unset or NULL.
    fn key_in(&self, row: usize, columns: &[usize]) -> Option<Key>;

    /// Whether the column is `Set` or `Unchanged`.
    fn has_value(&self, row: usize, column: usize) -> bool;

    /// Whether two rows have values in the same columns.
    fn have_same_columns(&self, a: usize, b: usize) -> bool;

    /// Makes the column `Set`, unless its type cannot hold the value.
    fn set(&mut self, row: usize, column: usize, value: Value) -> bool;

    fn unset(&mut self, row: usize, column: usize);

    fn copy(&mut self, from: usize, to: usize);

    /// The column's NULL, if it is nullable.
    fn null(&self, column: usize) -> Option<Value>;

    /// Appends what `ActiveModelBehavior::new` gives.
    fn push_new(&mut self);

    /// Appends a model that has only its key, whose columns are `key`.
    fn push_key(&mut self, key: &[usize], values: &[Value]);

    fn truncate(&mut self, len: usize);

    fn clone_all(&self) -> Box<dyn Models>;

    /// A value as SeaORM would send it.
    fn save_as(&self, column: usize, value: Value) -> Expr;

    /// A column as SeaORM would read it.
    fn select_as(&self, column: usize, expr: Expr) -> Expr;

    fn decode(&self, result: &QueryResult) -> Result<Box<dyn StoredRow>, DbErr>;

    /// Decodes the primary key of a result.
    fn decode_key(&self, result: &QueryResult) -> Result<ValueTuple, DbErr>;

    /// Runs the hook, and keeps the model that it returns.
    fn run_hook<'a>(
        &'a mut self,
        row: usize,
        hook: Hook,
        db: InGraph<'a>,
    ) -> BoxFuture<'a, Result<(), DbErr>>;
}

/// A `Model`: a row as the database has it.
pub(crate) trait StoredRow: Send {
    fn get(&self, column: usize) -> Option<Value>;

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
    pub fn key_in(&self, columns: &[usize]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(column)))
    }
}

pub(crate) struct ModelsOf<A: FlatModel> {
    columns: Vec<ColumnOf<A>>,
    key_names: Vec<String>,
    pub models: Vec<A>,
}

impl<A: FlatModel> ModelsOf<A> {
    pub fn new(models: Vec<A>) -> Self {
        let key = <A::Entity as EntityTrait>::PrimaryKey::iter();
        let key_names = key.map(|key| key.into_column().as_str().to_owned()).collect();
        Self { columns: ColumnOf::<A>::iter().collect(), key_names, models }
    }
}

impl dyn Models {
    /// The models as their own type, which the caller knows from the table's entity.
    pub fn typed<A: FlatModel>(&mut self) -> &mut Vec<A> {
        let models = (self as &mut dyn Any).downcast_mut::<ModelsOf<A>>();
        &mut models.expect("a table is found by the type of its models").models
    }
}

impl<A: FlatModel> Models for ModelsOf<A> {
    fn get(&self, row: usize, column: usize) -> ActiveValue<Value> {
        self.models[row].get(self.columns[column])
    }

    fn key_in(&self, row: usize, columns: &[usize]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(row, column).into_value()))
    }

    fn has_value(&self, row: usize, column: usize) -> bool {
        !self.models[row].is_not_set(self.columns[column])
    }

    fn have_same_columns(&self, a: usize, b: usize) -> bool {
        let (a, b) = (&self.models[a], &self.models[b]);
        self.columns.iter().all(|&column| a.is_not_set(column) == b.is_not_set(column))
    }

    fn set(&mut self, row: usize, column: usize, value: Value) -> bool {
        let number = integer(&value);
        let mut set = |value| self.models[row].try_set(self.columns[column], value).is_ok();
        // A foreign key may be a wider or a narrower integer than its target.
        set(value) || number.into_iter().flat_map(in_every_type).any(set)
    }

    fn unset(&mut self, row: usize, column: usize) {
        self.models[row].not_set(self.columns[column]);
    }

    fn copy(&mut self, from: usize, to: usize) {
        self.models[to] = self.models[from].clone();
    }

    fn null(&self, column: usize) -> Option<Value> {
        A::default_values().get(self.columns[column]).into_value().filter(|value| !value.is_some())
    }

    fn push_new(&mut self) {
        self.models.push(A::new());
    }

    fn push_key(&mut self, key: &[usize], values: &[Value]) {
        self.models.push(A::default());
        for (&column, value) in key.iter().zip(values) {
            self.set(self.models.len() - 1, column, value.clone());
        }
    }

    fn truncate(&mut self, len: usize) {
        self.models.truncate(len);
    }

    fn clone_all(&self) -> Box<dyn Models> {
        Box::new(Self::new(self.models.clone()))
    }

    fn save_as(&self, column: usize, value: Value) -> Expr {
        self.columns[column].save_as(Expr::Value(value))
    }

    fn select_as(&self, column: usize, expr: Expr) -> Expr {
        self.columns[column].select_as(expr)
    }

    fn decode(&self, result: &QueryResult) -> Result<Box<dyn StoredRow>, DbErr> {
        Ok(Box::new(StoredModel::<A>(ModelOf::<A>::from_query_result(result, "")?)))
    }

    fn decode_key(&self, result: &QueryResult) -> Result<ValueTuple, DbErr> {
        let key: Id<A::Entity> = result.try_get_many("", &self.key_names)?;
        Ok(key.into_value_tuple())
    }

    fn run_hook<'a>(
        &'a mut self,
        row: usize,
        hook: Hook,
        db: InGraph<'a>,
    ) -> BoxFuture<'a, Result<(), DbErr>> {
        Box::pin(async move {
            // A hook that fails keeps its argument, and `check` needs the row for another attempt.
            let model = self.models[row].clone();
            self.models[row] = match hook {
                Hook::BeforeSave { insert } => model.before_save(&db, insert).await?,
                Hook::BeforeDelete => model.before_delete(&db).await?,
                Hook::AfterDelete => model.after_delete(&db).await?,
            };
            Ok(())
        })
    }
}

struct StoredModel<A: FlatModel>(ModelOf<A>);

impl<A: FlatModel> StoredRow for StoredModel<A> {
    fn get(&self, column: usize) -> Option<Value> {
        ColumnOf::<A>::iter().nth(column).map(|column| self.0.get(column))
    }

    fn as_any(&self) -> &dyn Any {
        &self.0
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        Box::new(self.0)
    }

    fn after_save<'a>(
        self: Box<Self>,
        insert: bool,
        db: InGraph<'a>,
    ) -> BoxFuture<'a, Result<Box<dyn StoredRow>, DbErr>> {
        Box::pin(async move {
            Ok(Box::new(Self(A::after_save(self.0, &db, insert).await?)) as Box<dyn StoredRow>)
        })
    }
}
