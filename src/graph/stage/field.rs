//! The relation fields of SeaORM's `ActiveModelEx`.
//!
//! SeaORM exempts that type from its semver promise. Only this file and the code that the macro
//! generates touch it.

use std::{any::Any, mem::take, vec};

use sea_orm::{
    ActiveBelongsTo, ActiveHasMany, ActiveHasOne, ActiveModelTrait, EntityTrait, IntoActiveModel,
    Iterable,
};

use crate::graph::model::{Content, Field, FieldKind, FlatModel, ModelQueue, Models};

/// An entity whose nested and flat models convert into each other, as all derived ones do.
pub trait Convertible:
    EntityTrait<
        ActiveModel: FlatModel + From<Self::ActiveModelEx>,
        ActiveModelEx: From<Self::ActiveModel> + Send + 'static,
        Model: IntoActiveModel<Self::ActiveModel>,
    >
{
}

impl<E> Convertible for E where
    E: EntityTrait<
            ActiveModel: FlatModel + From<E::ActiveModelEx>,
            ActiveModelEx: From<E::ActiveModel> + Send + 'static,
            Model: IntoActiveModel<E::ActiveModel>,
        >
{
}

/// The type of a field that leads to the entity `R`.
pub trait FieldType<R: EntityTrait>: 'static {
    /// Which of SeaORM's three types it is.
    const KIND: FieldKind;

    /// Takes the models, and whether they replace the related rows. `None` if the field is not set.
    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)>;
}

impl<R: EntityTrait> FieldType<R> for ActiveBelongsTo<R> {
    const KIND: FieldKind = FieldKind::BelongsTo;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        take(self).into_option().map(|model| (vec![model], true))
    }
}

impl<R: EntityTrait> FieldType<R> for ActiveBelongsTo<Option<R>> {
    const KIND: FieldKind = FieldKind::BelongsTo;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        self.is_set().then(|| (Vec::from_iter(take(self).into_option()), true))
    }
}

impl<R: EntityTrait> FieldType<R> for ActiveHasOne<R> {
    const KIND: FieldKind = FieldKind::HasOne;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        self.is_set().then(|| (Vec::from_iter(take(self).into_option()), true))
    }
}

impl<R: EntityTrait> FieldType<R> for ActiveHasMany<R> {
    const KIND: FieldKind = FieldKind::HasMany;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        let replaces = self.is_replace();
        Option::from(take(self)).map(|models| (models, replaces))
    }
}

/// The field that `access` finds in a nested model `M`.
pub(super) struct FieldOf<M, F, R> {
    pub access: fn(&mut M) -> &mut F,
    pub related: std::marker::PhantomData<fn() -> R>,
}

impl<M: 'static, F: FieldType<R>, R: Convertible> Field for FieldOf<M, F, R> {
    fn kind(&self) -> FieldKind {
        F::KIND
    }

    fn take(&self, owner: &mut dyn Any) -> Option<Content> {
        let (models, replaces) = (self.access)(owner.downcast_mut()?).take_models()?;
        Some(Content { models: Box::new(NestedQueue::<R>(models.into_iter())), replaces })
    }
}

pub(crate) struct NestedQueue<E: EntityTrait>(pub vec::IntoIter<E::ActiveModelEx>);

impl<E: Convertible> ModelQueue for NestedQueue<E> {
    fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    fn peek_nested(&mut self) -> Option<&mut dyn Any> {
        Some(self.0.as_mut_slice().first_mut()?)
    }

    fn move_next(&mut self, models: &mut dyn Models) {
        models.typed().extend(self.0.next().map(E::ActiveModel::from));
    }
}

/// Whether any relation field of `model`, an `M`, is set. Nothing lists those fields, so this clears
/// the columns of a copy, and sees whether it is then empty.
pub(super) fn is_any_set<M: ActiveModelTrait + PartialEq + 'static>(model: &dyn Any) -> bool {
    let without_columns = |mut model: M| {
        <M::Entity as EntityTrait>::Column::iter().for_each(|column| model.not_set(column));
        model
    };
    // The default has whatever columns `ActiveModelBehavior::new` sets.
    let empty = without_columns(M::default());
    model.downcast_ref::<M>().is_some_and(|model| without_columns(model.clone()) != empty)
}
