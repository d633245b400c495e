//! One row of a nested model, on its way into a graph.

use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, EntityName, EntityTrait, IdenStatic, Iterable,
    PrimaryKeyToColumn, Value,
    sea_query::{Expr, TableRef, ValueTuple},
};

use super::route::Keyer;
use crate::{
    Error, Graph,
    graph::{
        key::{in_every_type, integer},
        table::Row,
    },
};

pub(super) struct Node {
    pub row: Box<dyn Staged>,
    /// Set while the row waits for an id.
    pub keyer: Option<Keyer>,
    /// Whether it is in the database already, and only linked to.
    pub exists: bool,
    pub is_junction: bool,
    /// The foreign keys that have been filled in.
    pub ties: usize,
}

impl Node {
    pub fn new<A: Row>(model: A, keyer: Option<Keyer>) -> Result<Self, Error> {
        let exists = key_columns::<A>().all(|column| model.get(column).is_unchanged());
        if exists && model.is_changed() {
            let problem = "a row whose key is `Unchanged` exists already, so its `Set` columns are \
                           an update; update it on its own";
            return Err(Error::inexpressible(model.table(), problem));
        }
        let keyer = keyer.filter(|_| !model.has_key());
        Ok(Self { row: Box::new(model), keyer, exists, is_junction: false, ties: 0 })
    }

    pub fn set_id(&mut self, id: i64) -> Result<(), Error> {
        match self.keyer.take() {
            Some(keyer) => self.row.set(keyer.column, (keyer.value)(id)?),
            None => Ok(()),
        }
    }

    pub fn lacks_key(&self) -> Error {
        let problem = "a nested row has no key, and only the database could give it one; set its \
                       key, or put `#[key_table]` on its entity";
        Error::inexpressible(self.row.table(), problem)
    }
}

/// An active model, by column name.
pub(super) trait Staged: Send {
    fn table(&self) -> &'static str;
    fn key(&self) -> Option<ValueTuple>;
    fn has_key(&self) -> bool;
    fn get(&self, column: &str) -> Option<Value>;
    fn set(&mut self, column: &str, value: Value) -> Result<(), Error>;
    /// The column's NULL, if it is nullable.
    fn null(&self, column: &str) -> Option<Value>;
    /// The condition that a stored row has this one's value in `column`.
    fn matches(&self, column: &str) -> Option<Expr>;
    fn table_ref(&self) -> TableRef;
    fn move_to(self: Box<Self>, graph: &mut Graph);
}

impl<A: Row> Staged for A {
    fn table(&self) -> &'static str {
        A::Entity::default().table_name()
    }

    fn key(&self) -> Option<ValueTuple> {
        self.get_primary_key_value()
    }

    fn has_key(&self) -> bool {
        key_columns::<A>().all(|column| !self.is_not_set(column))
    }

    fn get(&self, column: &str) -> Option<Value> {
        ActiveModelTrait::get(self, named::<A>(column)?).into_value()
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), Error> {
        let number = integer(&value);
        let is_set = named::<A>(name).is_some_and(|column| {
            // A foreign key may be a wider or a narrower integer than its target.
            self.try_set(column, value).is_ok()
                || number
                    .into_iter()
                    .flat_map(in_every_type)
                    .any(|value| self.try_set(column, value).is_ok())
        });
        if is_set {
            return Ok(());
        }
        let problem = format!(
            "`{name}` cannot hold the value that it must point at; give both columns one type"
        );
        Err(Error::inexpressible(self.table(), problem))
    }

    fn null(&self, column: &str) -> Option<Value> {
        match ActiveModelTrait::get(&A::default_values(), named::<A>(column)?) {
            ActiveValue::Set(value) if !value.is_some() => Some(value),
            _ => None,
        }
    }

    fn matches(&self, column: &str) -> Option<Expr> {
        Some(named::<A>(column)?.eq(Staged::get(self, column)?))
    }

    fn table_ref(&self) -> TableRef {
        A::Entity::default().table_ref()
    }

    fn move_to(self: Box<Self>, graph: &mut Graph) {
        graph.push(*self);
    }
}

fn key_columns<A: Row>() -> impl Iterator<Item = <A::Entity as EntityTrait>::Column> {
    <A::Entity as EntityTrait>::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column)
}

fn named<A: Row>(name: &str) -> Option<<A::Entity as EntityTrait>::Column> {
    <A::Entity as EntityTrait>::Column::iter().find(|column| column.as_str() == name)
}
