//! The active models of one entity, and its stored rows, in their own types, which its hooks need.

use std::{
    any::{Any, TypeId},
    sync::Arc,
};

use sea_orm::{
    ActiveModelBehavior, ActiveModelTrait, ActiveValue, ColumnTrait, DbErr, EntityTrait,
    FromQueryResult, IdenStatic, Iterable, ModelTrait, PrimaryKeyToColumn, QueryResult, Value,
    sea_query::{Enum, Expr, IntoValueTuple, OptionEnum, ValueTuple},
};

use crate::{
    Id,
    connection::InGraph,
    graph::model::{
        ColumnIdx, HookCall, IndexVec, Key, Models, RowIdx, Schema, StoredRow, TableIdx, Tables,
        in_every_type, integer,
    },
    guards::{Guards, called_by_a_graph},
    hooks::Hooks,
    support::BoxFuture,
};

type ColumnOf<A> = <<A as ActiveModelTrait>::Entity as EntityTrait>::Column;
type ModelOf<A> = <<A as ActiveModelTrait>::Entity as EntityTrait>::Model;

/// An `ActiveModel`, which has no nested rows: all that [`Graph::push`](crate::Graph::push), `update` and
/// `delete` take. Every one implements this.
#[diagnostic::on_unimplemented(
    message = "this call takes a flat `ActiveModel`, not `{Self}`",
    note = "for a nested `ActiveModelEx`, use `Graph::add`, `merge` or `cascade_delete`; or drop its \
            relations with `ActiveModel::from(model)`",
    note = "for a `Model`, call `into_active_model()`"
)]
pub trait FlatModel: ActiveModelBehavior + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<A: ActiveModelBehavior + Send + Sync + 'static> FlatModel for A {}

/// The parts of an empty table for the models `A`.
pub(crate) fn new_table<A: FlatModel>() -> (Schema, Box<dyn Models>) {
    let key = <A::Entity as EntityTrait>::PrimaryKey::iter();
    let models = ModelsOf::<A> {
        columns: ColumnOf::<A>::iter().collect(),
        key_names: key.map(|key| key.into_column().as_str().to_owned()).collect(),
        shared: Arc::default(),
        added: Vec::new(),
    };
    (Schema::of::<A::Entity>(Hooks::of::<A>(), Guards::of::<A>()), Box::new(models))
}

/// The table for the models `A`, which is added if need be.
pub(super) fn table_of<A: FlatModel>(tables: &mut Tables<'_>) -> TableIdx {
    tables.of_models(TypeId::of::<ModelsOf<A>>(), new_table::<A>)
}

#[derive(Clone)]
pub(crate) struct ModelsOf<A: FlatModel> {
    columns: IndexVec<ColumnIdx, ColumnOf<A>>,
    key_names: Vec<String>,
    /// The models that a graph has been given. A save only shares them, unless it changes one.
    shared: Arc<Vec<A>>,
    /// Those that a save has added after them.
    added: Vec<A>,
}

impl<A: FlatModel> ModelsOf<A> {
    /// `models` in their own type, which the caller knows from the table's entity.
    pub fn of(models: &mut dyn Models) -> &mut Self {
        (models as &mut dyn Any).downcast_mut().expect("a table is found by the type of its models")
    }

    pub fn model(&self, row: RowIdx) -> &A {
        self.shared.get(row.index()).unwrap_or_else(|| &self.added[row.index() - self.shared.len()])
    }

    pub fn push(&mut self, model: A) {
        match Arc::get_mut(&mut self.shared) {
            Some(models) if self.added.is_empty() => models.push(model),
            _ => self.added.push(model),
        }
    }

    /// Puts `model` in the place of `row`, which may be the next.
    pub fn put(&mut self, row: RowIdx, model: A) {
        if row == self.shared.len() + self.added.len() {
            self.push(model)
        } else {
            *self.model_mut(row) = model
        }
    }

    fn model_mut(&mut self, row: RowIdx) -> &mut A {
        match row.index().checked_sub(self.shared.len()) {
            Some(added) => &mut self.added[added],
            None => &mut Arc::make_mut(&mut self.shared)[row.index()],
        }
    }
}

impl<A: FlatModel> Models for ModelsOf<A> {
    fn get(&self, row: RowIdx, column: ColumnIdx) -> ActiveValue<Value> {
        self.model(row).get(self.columns[column])
    }

    fn key_in(&self, row: RowIdx, columns: &[ColumnIdx]) -> Option<Key> {
        Key::new(columns.iter().map(|&column| self.get(row, column).into_value()))
    }

    fn has_value(&self, row: RowIdx, column: ColumnIdx) -> bool {
        !self.model(row).is_not_set(self.columns[column])
    }

    fn have_same_columns(&self, a: RowIdx, b: RowIdx) -> bool {
        let (a, b) = (self.model(a), self.model(b));
        self.columns.iter().all(|&column| a.is_not_set(column) == b.is_not_set(column))
    }

    fn set(&mut self, row: RowIdx, column: ColumnIdx, value: Value) -> bool {
        let (number, column) = (integer(&value), self.columns[column]);
        let as_enum = match (&value, column.enum_type_name()) {
            (Value::String(Some(text)), Some(name)) => {
                let it = Enum { type_name: name.into(), value: text.clone().into() };
                Some(Value::Enum(OptionEnum::Some(Box::new(it))))
            }
            _ => None,
        };
        let model = self.model_mut(row);
        let mut set = |value| model.try_set(column, value).is_ok();
        // A foreign key may be a wider or a narrower integer than its target, and a condition may give an enum as text.
        set(value)
            || number.into_iter().flat_map(in_every_type).any(&mut set)
            || as_enum.is_some_and(set)
    }

    fn unset(&mut self, row: RowIdx, column: ColumnIdx) {
        let column = self.columns[column];
        self.model_mut(row).not_set(column);
    }

    fn null(&self, column: ColumnIdx) -> Option<Value> {
        A::default_values().get(self.columns[column]).into_value().filter(|value| !value.is_some())
    }

    fn push_new(&mut self) {
        self.push(A::new());
    }

    fn push_key(&mut self, key: &[ColumnIdx], values: &[Value]) {
        self.push(A::default());
        for (&column, value) in key.iter().zip(values) {
            self.set(RowIdx::new(self.shared.len() + self.added.len() - 1), column, value.clone());
        }
    }

    fn truncate(&mut self, len: usize) {
        Arc::make_mut(&mut self.shared).truncate(len);
    }

    fn share(&self) -> Box<dyn Models> {
        Box::new(self.clone())
    }

    fn save_as(&self, column: ColumnIdx, value: Value) -> Expr {
        self.columns[column].save_as(Expr::Value(value))
    }

    fn select_as(&self, column: ColumnIdx, expr: Expr) -> Expr {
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
        row: RowIdx,
        hook: HookCall,
        db: InGraph<'a>,
    ) -> BoxFuture<'a, Result<(), DbErr>> {
        Box::pin(async move {
            // A hook that fails keeps its argument, and `check` needs the row for another attempt.
            let model = self.model(row).clone();
            *self.model_mut(row) = match hook {
                HookCall::BeforeSave { insert } => {
                    called_by_a_graph::<A, _>(model.before_save(&db, insert)).await?
                }
                HookCall::BeforeDelete => {
                    called_by_a_graph::<A, _>(model.before_delete(&db)).await?
                }
                HookCall::AfterDelete => model.after_delete(&db).await?,
            };
            Ok(())
        })
    }
}

pub(crate) struct StoredModel<A: FlatModel>(pub ModelOf<A>);

impl<A: FlatModel> StoredRow for StoredModel<A> {
    fn get(&self, column: ColumnIdx) -> Option<Value> {
        ColumnOf::<A>::iter().nth(column.index()).map(|column| self.0.get(column))
    }

    fn duplicate(&self) -> Box<dyn StoredRow> {
        Box::new(Self(self.0.clone()))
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
