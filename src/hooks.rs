//! The generated hook, and what it tells a graph about the user's own hooks.

use std::any::TypeId;

use sea_orm::{ConnectionTrait, DbErr};

use crate::{KeyedActiveModel, registry::Registry};

/// Generic code cannot ask whether a trait's method was overridden, but the macro sees it. So the
/// generated `before_save` declares it here, by entity. A graph runs that hook before it asks.
static DECLARED: Registry<Hooks> = Registry::new();

/// Which hooks of an entity hold code of the user's.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// Whether `before_save` does more than assign the id.
    pub before_save: bool,
    /// Whether there is an `after_save`, which needs the rows read back.
    pub after_save: bool,
}

impl Hooks {
    /// The hooks that the entity with this id may have.
    pub(crate) fn of(entity: TypeId) -> Self {
        DECLARED.get(entity).copied().unwrap_or(Self { before_save: true, after_save: true })
    }

    /// The start of every generated `before_save`.
    pub async fn assign_id<A, C>(self, model: &mut A, db: &C, insert: bool) -> Result<(), DbErr>
    where
        A: KeyedActiveModel,
        C: ConnectionTrait,
    {
        let entity = TypeId::of::<A::Entity>();
        if DECLARED.get(entity).is_none() {
            DECLARED.insert(entity, self);
        }
        if insert {
            model.assign_id(db).await?;
        }
        Ok(())
    }
}

/// Marks an active model whose `ActiveModelBehavior` carries `#[key_table]`.
#[diagnostic::on_unimplemented(
    message = "`custom_hooks` leaves out the hook that assigns the id, and nothing else adds it",
    label = "`{Self}` has no `#[key_table]` hook",
    note = "put `#[key_table]` on your `impl ActiveModelBehavior for ActiveModel`"
)]
pub trait HasHook {}
