//! The relation fields of SeaORM's `ActiveModelEx`.
//!
//! SeaORM exempts that type from its semver promise. Only this file and the code that the macro
//! generates touch it.

use std::{any::Any, mem::take, vec};

use sea_orm::{
    ActiveBelongsTo, ActiveHasMany, ActiveHasOne, ActiveModelTrait, EntityTrait, IntoActiveModel,
    Iterable,
};

use super::typed::{FlatModel, ModelsOf};
use crate::graph::model::{Content, Field, FieldKind, ModelQueue, Models, RowIdx, StoredRow};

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

    /// The field that holds these models.
    fn from_models(models: Vec<R::ActiveModelEx>, replaces: bool) -> Self;
}

impl<R: EntityTrait> FieldType<R> for ActiveBelongsTo<R> {
    const KIND: FieldKind = FieldKind::BelongsTo;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        take(self).into_option().map(|model| (vec![model], true))
    }

    fn from_models(mut models: Vec<R::ActiveModelEx>, _: bool) -> Self {
        models.pop().map_or(Self::NotSet, |model| Self::Set(Box::new(model)))
    }
}

impl<R: EntityTrait> FieldType<R> for ActiveBelongsTo<Option<R>> {
    const KIND: FieldKind = FieldKind::BelongsTo;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        self.is_set().then(|| (Vec::from_iter(take(self).into_option()), true))
    }

    fn from_models(mut models: Vec<R::ActiveModelEx>, _: bool) -> Self {
        Self::Set(models.pop().map(Box::new))
    }
}

impl<R: EntityTrait> FieldType<R> for ActiveHasOne<R> {
    const KIND: FieldKind = FieldKind::HasOne;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        self.is_set().then(|| (Vec::from_iter(take(self).into_option()), true))
    }

    fn from_models(mut models: Vec<R::ActiveModelEx>, _: bool) -> Self {
        Self::Set(models.pop().map(Box::new))
    }
}

impl<R: EntityTrait> FieldType<R> for ActiveHasMany<R> {
    const KIND: FieldKind = FieldKind::HasMany;

    fn take_models(&mut self) -> Option<(Vec<R::ActiveModelEx>, bool)> {
        let replaces = self.is_replace();
        Option::from(take(self)).map(|models| (models, replaces))
    }

    fn from_models(models: Vec<R::ActiveModelEx>, replaces: bool) -> Self {
        if replaces { Self::Replace(models) } else { Self::Append(models) }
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

    fn put(&self, owner: &mut dyn Any, models: Vec<Box<dyn Any + Send>>, replaces: bool) {
        let models = models.into_iter().filter_map(|model| Some(*model.downcast().ok()?));
        if let Some(owner) = owner.downcast_mut() {
            *(self.access)(owner) = F::from_models(models.collect(), replaces);
        }
    }
}

pub(crate) struct NestedQueue<E: EntityTrait>(pub vec::IntoIter<E::ActiveModelEx>);

impl<E: Convertible> ModelQueue for NestedQueue<E> {
    fn peek(&mut self) -> Option<&mut dyn Any> {
        Some(self.0.as_mut_slice().first_mut()?)
    }

    fn move_next(&mut self, models: &mut dyn Models) {
        if let Some(model) = self.0.next() {
            ModelsOf::of(models).push(E::ActiveModel::from(model));
        }
    }

    fn drop_next(&mut self) {
        self.0.next();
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

/// How many relation fields the nested model `M` has. Only its `Debug` output shows them, a line each: SeaORM has
/// no list of them, and a many-to-many field is not even in `Relation`.
/// `None` if that output is not a list of fields that has every column.
pub(super) fn count_relation_fields<M: ActiveModelTrait>() -> Option<usize> {
    let is_field = |line: &&str| {
        line.strip_prefix("    ")
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '_'))
    };
    let output = format!("{:#?}", M::default());
    let (first, last) = (output.lines().next()?, output.lines().next_back()?);
    let is_whole = first.ends_with(" {") && last == "}" && !output.contains("\n    ..");
    let fields = output.lines().filter(is_field).count();
    fields.checked_sub(<M::Entity as EntityTrait>::Column::iter().len()).filter(|_| is_whole)
}

/// See [`EntityType::load`](crate::graph::model::EntityType::load).
pub(super) fn load<E: Convertible>(models: &mut dyn Models, row: RowIdx, stored: &dyn StoredRow) {
    let stored: &E::Model = stored.as_any().downcast_ref().expect("a table decodes its own rows");
    ModelsOf::<E::ActiveModel>::of(models).put(row, stored.clone().into_active_model());
}

/// See [`Nest`](crate::graph::model::Nest).
pub(super) fn nest<E: Convertible>(
    models: &dyn Models,
    row: RowIdx,
    stored: Option<&dyn StoredRow>,
) -> Option<Box<dyn Any + Send>> {
    let flat = match stored {
        Some(stored) => stored.as_any().downcast_ref::<E::Model>()?.clone().into_active_model(),
        None => (models as &dyn Any).downcast_ref::<ModelsOf<E::ActiveModel>>()?.model(row).clone(),
    };
    Some(Box::new(E::ActiveModelEx::from(flat)))
}
