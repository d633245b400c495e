//! The relation fields of SeaORM's `ActiveModelEx`.

use sea_orm::{
    ActiveBelongsTo, ActiveHasMany, ActiveHasOne, ActiveModelTrait, EntityTrait, Iterable,
};

/// What a relation field asks for.
pub enum Content<M> {
    Nothing,
    /// That there be no related row.
    Clear,
    Link(Vec<M>),
    /// That these be the only related rows.
    Replace(Vec<M>),
}

/// Which side of a field's relation holds the foreign key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Owner,
    Related,
    /// `HasOne` serves both `has_one` and `belongs_to`, so the relation must tell.
    Either,
}

/// A field that leads to the entity `R`.
pub trait Field<R: EntityTrait> {
    /// Which side holds the foreign key.
    const HOLDER: Holder;

    /// Takes the content, and leaves the field unset.
    fn take_content(&mut self) -> Content<R::ActiveModelEx>;
}

impl<R: EntityTrait> Field<R> for ActiveBelongsTo<R> {
    const HOLDER: Holder = Holder::Owner;

    fn take_content(&mut self) -> Content<R::ActiveModelEx> {
        match std::mem::take(self) {
            Self::NotSet => Content::Nothing,
            Self::Set(model) => Content::Link(vec![*model]),
        }
    }
}

impl<R: EntityTrait> Field<R> for ActiveBelongsTo<Option<R>> {
    const HOLDER: Holder = Holder::Owner;

    fn take_content(&mut self) -> Content<R::ActiveModelEx> {
        match std::mem::take(self) {
            Self::NotSet => Content::Nothing,
            Self::Set(model) => optional(model),
        }
    }
}

impl<R: EntityTrait> Field<R> for ActiveHasOne<R> {
    const HOLDER: Holder = Holder::Either;

    fn take_content(&mut self) -> Content<R::ActiveModelEx> {
        match std::mem::take(self) {
            Self::NotSet => Content::Nothing,
            Self::Set(model) => optional(model),
        }
    }
}

impl<R: EntityTrait> Field<R> for ActiveHasMany<R> {
    const HOLDER: Holder = Holder::Related;

    fn take_content(&mut self) -> Content<R::ActiveModelEx> {
        match self.take() {
            Self::NotSet => Content::Nothing,
            Self::Append(models) if models.is_empty() => Content::Nothing,
            Self::Append(models) => Content::Link(models),
            // Also whatever SeaORM adds later, so that it is refused and not misread.
            other => Content::Replace(other.into_vec()),
        }
    }
}

fn optional<M>(model: Option<Box<M>>) -> Content<M> {
    model.map_or(Content::Clear, |model| Content::Link(vec![*model]))
}

/// Whether any relation field of `model` is set. Nothing lists those fields, so this clears the
/// columns of a copy, and sees whether it is then empty.
pub(super) fn has_relations<M: ActiveModelTrait + PartialEq>(model: &M) -> bool {
    let without_columns = |mut model: M| {
        <M::Entity as EntityTrait>::Column::iter().for_each(|column| model.not_set(column));
        model
    };
    // The default has whatever columns `ActiveModelBehavior::new` sets.
    without_columns(model.clone()) != without_columns(M::default())
}
