//! The generated hook, and what it tells a graph about the user's own hooks.

use std::{any::TypeId, marker::PhantomData, sync::LazyLock};

use foldhash::HashMap;
use sea_orm::{
    ActiveModelTrait, ConnectionTrait, DbErr, EntityName, EntityTrait, IdenStatic, Iterable,
    PrimaryKeyToColumn,
};

use crate::{Error, KeyedActiveModel, KeyedEntity, store::zero};

/// Which hooks of an entity hold code of the user's.
#[derive(Clone, Copy, Debug)]
pub struct Hooks {
    /// Whether `before_save` does more than assign the id.
    pub before_save: bool,
    /// Whether there is an `after_save`, which needs the rows read back.
    pub after_save: bool,
    /// Whether there is a `before_delete`.
    pub before_delete: bool,
    /// Whether there is an `after_delete`.
    pub after_delete: bool,
    /// Whether the entity's ids come from its sequence, to which the generated hook leaves an unset one.
    pub has_sequence: bool,
}

/// Generic code cannot ask whether a trait's method was overridden, but the macro sees it. No bound
/// of `Graph::push` could carry that, so the macro registers it at link time.
pub struct Registration {
    /// The type of the active model.
    pub model: fn() -> TypeId,
    /// Its hooks.
    pub hooks: Hooks,
}

inventory::collect!(Registration);

impl Hooks {
    pub(crate) fn any(self) -> bool {
        self.before_save || self.after_save || self.before_delete || self.after_delete
    }

    /// The hooks that the active model `A` may have: all of them, if the macro has not seen it.
    pub(crate) fn of<A: 'static>() -> Self {
        static REGISTERED: LazyLock<HashMap<TypeId, Hooks>> = LazyLock::new(|| {
            let all = inventory::iter::<Registration>();
            all.map(|registration| ((registration.model)(), registration.hooks)).collect()
        });
        let unknown = Self {
            before_save: true,
            after_save: true,
            before_delete: true,
            after_delete: true,
            has_sequence: false,
        };
        REGISTERED.get(&TypeId::of::<A>()).copied().unwrap_or(unknown)
    }
}

/// The start of every generated `before_save`, for an entity whose ids are `ASSIGNED` or not.
pub struct Hook<const ASSIGNED: bool>;

impl Hook<true> {
    /// See [`Hooks::has_sequence`].
    pub const fn has_sequence<A: KeyedActiveModel>() -> bool {
        <A::Entity as KeyedEntity>::SEQUENCE
    }

    /// Gives a new row its id. A sequence would take a statement for that, so unless the user's own hook
    /// follows and `needs_id`, it is left to give the id in the insert.
    pub async fn assign_id<A, C>(
        model: &mut A,
        db: &C,
        insert: bool,
        needs_id: bool,
    ) -> Result<(), DbErr>
    where
        A: KeyedActiveModel,
        C: ConnectionTrait,
    {
        Hook::<false>::assign_id(model, db, insert, needs_id).await?;
        if insert && (needs_id || !Self::has_sequence::<A>()) {
            model.assign_id(db).await?;
        }
        Ok(())
    }
}

impl Hook<false> {
    /// It has none.
    pub const fn has_sequence<A>() -> bool {
        false
    }

    /// Assigns nothing, and refuses a new row whose key the database would replace.
    pub async fn assign_id<A, C>(model: &mut A, db: &C, insert: bool, _: bool) -> Result<(), DbErr>
    where
        A: ActiveModelTrait + Send,
        C: ConnectionTrait,
    {
        if !insert || !zero::may_be_replaced(db) {
            return Ok(());
        }
        let keys = <A::Entity as EntityTrait>::PrimaryKey::iter().map(|key| key.into_column());
        let is_zero = |&key: &_| model.get(key).into_value().as_ref().is_some_and(zero::is_zero);
        for key in Vec::from_iter(keys.filter(is_zero)) {
            let table = A::Entity::default().table_ref();
            if let Some(problem) = Box::pin(zero::problem(&table, key.as_str(), db)).await? {
                return Err(Error::WrongCall { problem }.into());
            }
        }
        Ok(())
    }
}

/// Marks an entity whose `Model` says `assign = false`.
pub trait OwnKey {}

/// Tells the attribute on an `impl` what the one on the `Model` says. An inherent constant comes
/// before a trait's, so `KeyOf::<E>::IS_ASSIGNED` is false just if `E` is marked.
pub struct KeyOf<E>(PhantomData<E>);

impl<E: OwnKey> KeyOf<E> {
    /// See the type.
    pub const IS_ASSIGNED: bool = false;
}

/// See [`KeyOf`].
pub trait IsAssigned {
    /// See [`KeyOf`].
    const IS_ASSIGNED: bool = true;
}

impl<E> IsAssigned for KeyOf<E> {}

/// Marks an active model whose `ActiveModelBehavior` carries `#[key_table]`.
#[diagnostic::on_unimplemented(
    message = "`custom_hooks` leaves out the hook that assigns the id, and nothing else adds it",
    label = "`{Self}` has no `#[key_table]` hook",
    note = "put `#[key_table]` on your `impl ActiveModelBehavior for ActiveModel`"
)]
pub trait HasHook {}
