//! The traits of the models that a graph takes.

use std::any::Any;

use sea_orm::{
    ActiveModelTrait, ConnectionTrait, EntityName, EntityTrait, TransactionTrait,
    sea_query::FromValueTuple,
};

use super::{
    attempt::Job,
    execute::Wanted,
    intent::{
        Call, FlatModel, Intent, Roots,
        describe::{Mergeable, Nested},
        field::{Convertible, NestedQueue},
    },
    model::{EntityType, IdSource, RowId, value_tuple},
    reassemble::reassemble,
    save,
};
use crate::{Error, Id, KeyedEntity, connection::in_turn};

type NestedModelOf<M> = <<M as ActiveModelTrait>::Entity as EntityTrait>::ActiveModelEx;

/// What [`Graph::add`](crate::Graph::add) takes: the `ActiveModel` of a [`KeyedEntity`], or its
/// nested `ActiveModelEx`. The compiler infers `Shape`, which tells the two apart.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`Graph::add` cannot take `{Self}`",
    label = "not the model of a keyed entity, or nested without `nested(..)`",
    note = "if `#[key_table]` is on the entity's `impl ActiveModelBehavior`, list the relation fields there to \
            take its nested model: `#[key_table(nested(lines, customer))]`, or `#[key_table(nested())]` if it has none",
    note = "else put `#[key_table]` on its `Model`; for a row whose key is its own, use `Graph::merge` or `Graph::push`"
)]
pub trait GraphModel<Shape>:
    ActiveModelTrait<Entity: KeyedEntity> + Send + sealed::Sealed<Shape>
{
    #[doc(hidden)]
    fn add_to<C: ConnectionTrait>(
        self,
        intent: &mut Intent,
        db: &C,
    ) -> impl Future<Output = Result<Id<Self::Entity>, Error>> + Send;
}

#[diagnostic::do_not_recommend]
impl<A: FlatModel<Entity: KeyedEntity>> GraphModel<sealed::Flat> for A {
    async fn add_to<C: ConnectionTrait>(
        self,
        intent: &mut Intent,
        db: &C,
    ) -> Result<Id<A::Entity>, Error> {
        intent
            .add(self, db)
            .await
            .map_err(|error| error.drawing_for(A::Entity::default().table_name()))
    }
}

#[diagnostic::do_not_recommend]
impl<M> GraphModel<sealed::Deep> for M
where
    M: Nested<Entity: KeyedEntity + Convertible<ActiveModelEx = M>>,
{
    async fn add_to<C: ConnectionTrait>(
        self,
        intent: &mut Intent,
        db: &C,
    ) -> Result<Id<M::Entity>, Error> {
        let entity = EntityType::new::<M::Entity>(Some(IdSource::of::<M::Entity>()), M::relations);
        let models = Box::new(NestedQueue::<M::Entity>(vec![self].into_iter()));
        let (roots, _) = intent.take_in(Roots { entity, models }, Call::Add, db).await?;
        Ok(id_of::<M::Entity>(intent, roots[0]))
    }
}

/// The `ActiveModel` or the nested `ActiveModelEx` of an entity that has
/// [`#[key_table]`](crate::key_table): all that [`Graph::merge`](crate::Graph::merge) takes.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a graph cannot merge `{Self}`",
    label = "not the active model of an entity with `#[key_table]`, or nested without `nested(..)`",
    note = "if `#[key_table]` is on the entity's `impl ActiveModelBehavior`, list the relation fields there to \
            take its nested model: `#[key_table(nested(lines, customer))]`, or `#[key_table(nested())]` if it has none",
    note = "else put `#[key_table]` on its `Model`, or `#[key_table(assign = false)]` if its key is its own"
)]
pub trait SaveGraph: ActiveModelTrait + Send + 'static + sealed::Sealed<sealed::Any> {
    /// Saves this model with all that is nested in it, as a [`Graph`](crate::Graph) of its own.
    ///
    /// Like SeaORM's `save`, it gives the model back, with each row that was written as the database
    /// stored it and `Unchanged`. If nothing is set, nothing is written; only many-to-many links are
    /// looked up, since a loaded one looks like a new one.
    ///
    /// # Errors
    ///
    /// Those of [`merge`](crate::Graph::merge) and of [`save`](crate::Graph::save).
    fn save_graph<T>(self, db: &T) -> impl Future<Output = Result<Self, Error>> + Send
    where
        T: ConnectionTrait + TransactionTrait,
    {
        async move {
            let mut intent = Intent::default();
            let (_, outline) = intent.take_in(Self::roots(vec![self]), Call::SaveGraph, db).await?;
            let stored =
                in_turn(db, save::run(&intent, Job::Save(Wanted::Models), db)).await?.stored;
            intent.forget_inherited();
            let model = reassemble(&intent.tables, &outline, &stored).and_then(Self::from_nested);
            Ok(model.expect("a model is put together from the types that it was taken apart into"))
        }
    }

    #[doc(hidden)]
    fn roots(models: Vec<Self>) -> Roots;

    #[doc(hidden)]
    fn from_nested(model: Box<dyn Any + Send>) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<M> SaveGraph for M
where
    M: Mergeable<Entity: Convertible> + From<NestedModelOf<M>> + Into<NestedModelOf<M>>,
{
    fn roots(models: Vec<Self>) -> Roots {
        let nested: Vec<_> = models.into_iter().map(Into::into).collect();
        Roots {
            entity: M::entity(),
            models: Box::new(NestedQueue::<M::Entity>(nested.into_iter())),
        }
    }

    fn from_nested(model: Box<dyn Any + Send>) -> Option<Self> {
        Some(Self::from(*model.downcast::<NestedModelOf<M>>().ok()?))
    }
}

/// The key of a row of `E` that the intent has required to have one.
pub(super) fn id_of<E: EntityTrait>(intent: &Intent, RowId { table, row }: RowId) -> Id<E> {
    let table = &intent.tables[table];
    let key = table.values_in(row, &table.schema.key).expect("the intent requires this row's key");
    FromValueTuple::from_value_tuple(value_tuple(key))
}

mod sealed {
    pub enum Flat {}
    pub enum Deep {}
    pub enum Any {}

    pub trait Sealed<Shape> {}

    impl<M> Sealed<Flat> for M {}
    impl<M> Sealed<Deep> for M {}
    impl<M> Sealed<Any> for M {}
}
