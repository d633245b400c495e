//! Entities that draw their primary keys from the key table.

use std::any::TypeId;

use sea_orm::{
    ActiveModelTrait, ActiveValue, ConnectionTrait, DatabaseConnection, EntityTrait, Iterable,
    PrimaryKeyToColumn, PrimaryKeyTrait, TryFromU64, Value,
    sea_query::{FromValueTuple, IntoIden, IntoValueTuple, ValueTuple},
};

use crate::{
    Error,
    generator::{EntityCounter, KeySpec},
    store::KeyColumn,
};

/// The type of an entity's primary key.
pub type Id<E> = <<E as EntityTrait>::PrimaryKey as PrimaryKeyTrait>::ValueType;

/// An entity whose ids come from the key table. [`#[key_table]`](crate::key_table) implements it,
/// and its options are the constants.
///
/// For a generated entity, write `impl KeyedEntity for Entity {}`. The primary key must be one
/// integer column, or a newtype of one.
///
/// Each method uses the `KeyTable` of the enclosing [`scope`](crate::KeyTable::scope), else the
/// [installed](crate::KeyTable::install) one. `db` is the connection or transaction that the caller
/// is working in. Dropping a future can leave a gap, never a duplicate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not take its ids from the key table",
    note = "put `#[key_table]` on its `Model`, or write `impl KeyedEntity for Entity {{}}`",
    note = "for a row whose key is its own, such as a junction row, write `#[key_table(assign = false)]`"
)]
pub trait KeyedEntity: EntityTrait {
    /// The counter's name; by default the table's. Entities that share a counter share no id.
    const NAME: Option<&'static str> = None;

    /// The lowest id to issue; at least 1.
    const START: i64 = 1;

    /// The highest id to issue, if the key type goes higher. Rows above it are ignored when the
    /// counter is seeded.
    const MAX: i64 = i64::MAX;

    /// A fixed block size, in place of the [`KeyTable`'s](crate::KeyTableBuilder::block_size).
    const BLOCK_SIZE: Option<u32> = None;

    /// Whether to move past `MAX(id)` before a `KeyTable`'s first id. Turn it off for a user who may
    /// insert but not select.
    const SEED: bool = true;

    /// Whether ids come from where a plain INSERT gets them, and not from a counter: the column's identity
    /// or sequence on PostgreSQL, and its `AUTOINCREMENT` on SQLite. MySQL has no such source.
    ///
    /// That needs no `KeyTable`, and excludes the other constants. An id is yours only once a row with it
    /// is committed.
    const SEQUENCE: bool = false;

    /// An id, with no row written.
    fn next_id<C: ConnectionTrait>(db: &C) -> impl Future<Output = Result<Id<Self>, Error>> + Send {
        draw_one::<Self, C>(db)
    }

    /// `count` ids, which need not be consecutive.
    ///
    /// # Errors
    ///
    /// [`Error::TooMany`] for more than 100,000,000, or more than the key type holds.
    fn next_ids<C: ConnectionTrait>(
        count: usize,
        db: &C,
    ) -> impl Future<Output = Result<Vec<Id<Self>>, Error>> + Send {
        async move {
            let runs = Box::pin(counter::<Self>().draw(count, db)).await?;
            runs.into_iter().flatten().map(typed::<Self>).collect()
        }
    }

    /// Gives an id to each model that has none, ready for `insert_many`, which runs no hooks.
    fn assign_ids<A, C>(models: &mut [A], db: &C) -> impl Future<Output = Result<(), Error>> + Send
    where
        A: ActiveModelTrait<Entity = Self> + Send,
        C: ConnectionTrait,
    {
        async move {
            let column = key_column::<Self>()?;
            let count = models.iter().filter(|model| model.is_not_set(column)).count();
            if count == 0 {
                return Ok(());
            }
            let ids = Self::next_ids(count, db).await?;
            for (model, id) in models.iter_mut().filter(|model| model.is_not_set(column)).zip(ids) {
                model.try_set(column, id_value::<Self>(id)?)?;
            }
            Ok(())
        }
    }

    /// Moves the counter, and this `KeyTable`'s cache, past rows that were loaded with their own
    /// ids since its first id. Other processes keep the blocks that they hold. With
    /// [`SEED`](Self::SEED) off, it does nothing.
    ///
    /// A [sequence](Self::SEQUENCE) moves only if `MAX(id)` is ahead of it, and nobody may draw meanwhile.
    fn reseed<C: ConnectionTrait>(db: &C) -> impl Future<Output = Result<(), Error>> + Send {
        Box::pin(counter::<Self>().reseed(db))
    }
}

/// An active model of a [`KeyedEntity`]. Every one implements this.
pub trait KeyedActiveModel: ActiveModelTrait<Entity: KeyedEntity> + Send {
    /// Sets the id unless one is set, and returns it. The generated `before_save` calls this.
    ///
    /// SeaORM's `save` takes a model with an id for an update, so store it with `insert` or a
    /// [`Graph`](crate::Graph).
    fn assign_id<C: ConnectionTrait>(
        &mut self,
        db: &C,
    ) -> impl Future<Output = Result<Id<Self::Entity>, Error>> + Send {
        async move {
            let column = key_column::<Self::Entity>()?;
            let value = match self.get(column) {
                ActiveValue::Set(value) | ActiveValue::Unchanged(value) => value,
                ActiveValue::NotSet => {
                    let value = id_value::<Self::Entity>(Self::Entity::next_id(db).await?)?;
                    self.try_set(column, value.clone())?;
                    value
                }
            };
            Ok(FromValueTuple::from_value_tuple(ValueTuple::One(value)))
        }
    }
}

impl<A: ActiveModelTrait<Entity: KeyedEntity> + Send> KeyedActiveModel for A {}

/// What [`KeyedEntity::next_id`] does, unless an entity overrides it.
async fn draw_one<E: KeyedEntity, C: ConnectionTrait>(db: &C) -> Result<Id<E>, Error> {
    let counter = counter::<E>();
    match counter.cached_id(db.get_database_backend()) {
        Some(id) => typed::<E>(id),
        // Boxed, so that the future of a cached id stays a few words long.
        None => typed::<E>(Box::pin(counter.draw(1, db)).await?[0].start),
    }
}

/// Whether `E` has a `next_id` of its own. If not, that method returns the very type of future that
/// [`draw_one`] does.
pub(crate) fn overrides_next_id<E: KeyedEntity>() -> bool {
    fn output<F>(_: impl FnOnce(&'static DatabaseConnection) -> F) -> TypeId {
        typeid::of::<F>()
    }
    output(E::next_id) != output(draw_one::<E, _>)
}

#[inline]
pub(crate) fn counter<E: KeyedEntity>() -> EntityCounter {
    EntityCounter { id: TypeId::of::<E>(), describe: describe::<E>, has_sequence: E::SEQUENCE }
}

/// A drawn id, as the value of its column.
pub(crate) fn column_value<E: EntityTrait>(id: i64) -> Result<Value, Error> {
    id_value::<E>(typed::<E>(id)?)
}

fn describe<E: KeyedEntity>() -> Result<(&'static str, KeySpec), Error> {
    let column = key_column::<E>()?.into_iden();
    let type_max = match column_value::<E>(1)? {
        Value::TinyInt(_) => i8::MAX.into(),
        Value::SmallInt(_) => i16::MAX.into(),
        Value::Int(_) => i32::MAX.into(),
        Value::TinyUnsigned(_) => u8::MAX.into(),
        Value::SmallUnsigned(_) => u16::MAX.into(),
        Value::Unsigned(_) => u32::MAX.into(),
        Value::BigInt(_) | Value::BigUnsigned(_) => i64::MAX,
        _ => return Err(not_an_integer::<E>()),
    };
    let entity = E::default();
    if E::SEQUENCE
        && (E::NAME, E::START, E::MAX, E::BLOCK_SIZE, E::SEED) != (None, 1, i64::MAX, None, true)
    {
        let problem = format!(
            "{:?} has `SEQUENCE`, so no counter for its other constants to apply to",
            entity.table_name()
        );
        return Err(Error::invalid_option(problem));
    }
    let spec = KeySpec {
        start: E::START,
        max: E::MAX,
        type_max,
        block_size: E::BLOCK_SIZE,
        seed: E::SEED.then(|| KeyColumn { table: entity.table_ref(), column }),
    };
    Ok((E::NAME.unwrap_or(entity.table_name()), spec))
}

#[inline]
fn typed<E: EntityTrait>(id: i64) -> Result<Id<E>, Error> {
    Id::<E>::try_from_u64(id.cast_unsigned()).map_err(|_| not_an_integer::<E>())
}

pub(crate) fn id_value<E: EntityTrait>(id: Id<E>) -> Result<Value, Error> {
    match id.into_value_tuple() {
        ValueTuple::One(value) => Ok(value),
        _ => Err(not_an_integer::<E>()),
    }
}

pub(crate) fn key_column<E: EntityTrait>() -> Result<E::Column, Error> {
    let mut keys = E::PrimaryKey::iter();
    match (keys.next(), keys.next()) {
        (Some(key), None) => Ok(key.into_column()),
        _ => Err(not_an_integer::<E>()),
    }
}

#[cold]
fn not_an_integer<E: EntityTrait>() -> Error {
    Error::invalid_option(format!(
        "the primary key of {:?} must be one integer column, or a newtype of one that implements \
         `TryFromU64`",
        E::default().table_name()
    ))
}
