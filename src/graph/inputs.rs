//! The traits of the models that a graph takes.

use sea_orm::{ActiveModelTrait, ConnectionTrait, sea_query::FromValueTuple};

use super::{
    model::{EntityType, FlatModel, IdSource, value_tuple},
    stage::{
        Stage,
        describe::Nested,
        field::{Convertible, NestedQueue},
    },
};
use crate::{Error, Id, KeyedActiveModel, KeyedEntity};

/// What [`Graph::add`](crate::Graph::add) takes: the `ActiveModel` of a [`KeyedEntity`], or its
/// nested `ActiveModelEx`. The compiler infers `Shape`, which tells the two apart.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`Graph::add` cannot take `{Self}`",
    label = "not a model that `#[key_table]` has seen",
    note = "put `#[key_table]` on the entity's `Model`; for a row whose key is its own, use `Graph::push`",
    note = "for a generated entity, write `impl KeyedEntity for Entity {{}}`, and list the relation fields of \
            its nested model: `#[key_table(nested(lines, customer))] impl ActiveModelBehavior for ActiveModel {{}}`"
)]
pub trait GraphModel<Shape>:
    ActiveModelTrait<Entity: KeyedEntity> + Send + sealed::Sealed<Shape>
{
    #[doc(hidden)]
    fn add_to<C: ConnectionTrait>(
        self,
        stage: &mut Stage,
        db: &C,
    ) -> impl Future<Output = Result<Id<Self::Entity>, Error>> + Send;
}

#[diagnostic::do_not_recommend]
impl<A: FlatModel<Entity: KeyedEntity>> GraphModel<sealed::Flat> for A {
    async fn add_to<C: ConnectionTrait>(
        mut self,
        stage: &mut Stage,
        db: &C,
    ) -> Result<Id<A::Entity>, Error> {
        let id = self.assign_id(db).await?;
        stage.push(self);
        Ok(id)
    }
}

#[diagnostic::do_not_recommend]
impl<M> GraphModel<sealed::Deep> for M
where
    M: Nested<Entity: KeyedEntity + Convertible<ActiveModelEx = M>>,
{
    async fn add_to<C: ConnectionTrait>(
        self,
        stage: &mut Stage,
        db: &C,
    ) -> Result<Id<M::Entity>, Error> {
        let entity = EntityType::new::<M::Entity>(Some(IdSource::of::<M::Entity>()), M::relations);
        let models = Box::new(NestedQueue::<M::Entity>(vec![self].into_iter()));
        let root = stage.take_in(entity, models, db).await?[0];
        let table = &stage.tables[root.table];
        let key =
            table.values_in(root.row, &table.schema.key).expect("staging requires a root's key");
        Ok(FromValueTuple::from_value_tuple(value_tuple(key)))
    }
}

mod sealed {
    pub enum Flat {}
    pub enum Deep {}

    pub trait Sealed<Shape> {}

    impl<M> Sealed<Flat> for M {}
    impl<M> Sealed<Deep> for M {}
}
