//! The generator: ids in memory, and when to reserve more.

mod builder;
mod cache;
mod current;
mod draw;
mod named;
mod pace;
mod series;
mod slot;
mod stock;
mod window;

use std::{
    any::TypeId,
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::{Arc, Mutex},
};

use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend};

pub use builder::KeyTableBuilder;
pub use named::KeyGenerator;
pub(crate) use series::Rules;

use self::{series::Series, slot::Slot};
use crate::{
    Counter, Error,
    layout::NAME_LIMIT,
    registry::Registry,
    store::{Counters, Handle, check_name},
    support::lock,
};

/// The generator: it reserves blocks of ids in the key table, and hands them out from memory.
///
/// Make one per database, and [`install`](Self::install) it or put it in a [`scope`](Self::scope).
/// Clones share their caches. When the last clone is dropped, its tasks end and its connections
/// close; the ids that it had not handed out become a gap.
///
/// # Which connection it uses
///
/// Every call takes the connection or transaction that the caller is working in.
///
/// On **PostgreSQL and MySQL** that serves only to read `MAX(id)`, once per table. Blocks are
/// reserved on up to four connections of the generator's own, so a reservation never waits for the
/// application's pool, and no rollback undoes it. They open on demand with the application's
/// options, and close when its pool closes.
///
/// **SQLite** has one writer. A caller that passes the pool refills the cache through it. A caller
/// in a transaction gets cached ids while there are any, and then reserves exactly what it needs
/// inside that transaction. Those ids go back with a rollback, as a rowid does.
#[derive(Clone)]
pub struct KeyTable {
    shared: Arc<Shared>,
}

struct Shared {
    options: KeyTableBuilder,
    source: Source,
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
    entities: Registry<Series>,
}

/// Where ids come from.
enum Source {
    /// Committed blocks, which are cached.
    Blocks(Arc<Handle>),
    /// The caller's connection, call by call.
    Caller,
    Memory,
}

/// An entity, as the generator knows it.
#[derive(Clone, Copy)]
pub(crate) struct EntityCounter {
    pub id: TypeId,
    /// The name of its counter, and its rules.
    pub describe: fn() -> Result<(&'static str, Rules), Error>,
}

impl KeyTable {
    /// A generator with the default options, once the key table has passed its checks.
    ///
    /// # Errors
    ///
    /// [`Error::MissingTable`] before the migration has run. [`Error::UnsafeTable`] or
    /// [`Error::BadCounter`] for a set-up that could issue an id twice. [`Error::Denied`] for a
    /// user or a replica that cannot write. [`Error::UnsupportedConnection`] for a mock, or a
    /// driver whose feature is off.
    pub async fn connect(db: &DatabaseConnection) -> Result<Self, Error> {
        Self::builder().connect(db).await
    }

    /// Like [`connect`](Self::connect), with no I/O: the table is checked at the first
    /// reservation. For start-up code that runs before the migrations.
    ///
    /// # Errors
    ///
    /// [`Error::UnsupportedConnection`] for a mock, or a driver whose feature is off.
    pub fn connect_lazy(db: &DatabaseConnection) -> Result<Self, Error> {
        Self::builder().connect_lazy(db)
    }

    /// A generator with no cache and no connection. Each call reads `MAX(id)`, and reserves exactly
    /// what it needs on the caller's connection. For migrations, for tests with a database each,
    /// and for ids without gaps.
    ///
    /// A transaction **holds the counter's lock until it ends**, so writers take turns, and its
    /// ids go back with a rollback. Nothing is retried, the start-up checks are not run, and a
    /// reservation is only as durable as the caller's commit.
    pub fn transactional() -> Self {
        Self::builder().transactional()
    }

    /// A generator that counts up from each entity's `START`, and sends no SQL. **Only for tests**
    /// on a `MockDatabase`: two of them issue the same ids.
    pub fn in_memory() -> Self {
        Self::new(Self::builder(), Source::Memory)
    }

    /// Starts a generator with other options than the default.
    pub fn builder() -> KeyTableBuilder {
        KeyTableBuilder::new()
    }

    /// The ids of the counter `name`, which is created on first use.
    ///
    /// A name has 1 to 255 characters, none of them NUL. Any other fails each call with
    /// [`Error::InvalidName`].
    pub fn generator(&self, name: impl AsRef<str>) -> KeyGenerator {
        KeyGenerator::new(self.clone(), self.shared.series(name.as_ref(), Rules::UNBOUNDED))
    }

    /// Every counter in the key table, by name. This writes nothing.
    pub async fn counters<C: ConnectionTrait>(&self, db: &C) -> Result<Vec<Counter>, Error> {
        let shared = &*self.shared;
        shared.check_backend(db)?;
        if let Source::Memory = shared.source {
            let counter = |slot: &Arc<Slot>| Counter {
                name: slot.name.clone(),
                next_id: slot.cache.position().0,
            };
            return Ok(lock(&shared.slots).values().map(counter).collect());
        }
        let list =
            async { Counters::borrowed(&shared.options.layout, false, db).await?.list(db).await };
        shared.bounded(list).await
    }

    /// Moves the counter `name` up to `next_id`, creating it if need be, and drops the ids that
    /// this generator has cached under it. Other processes keep theirs until they are used up.
    ///
    /// # Errors
    ///
    /// [`Error::WouldMoveDown`] if the counter is past `next_id`. Then nothing changes.
    pub async fn advance_to<C: ConnectionTrait>(
        &self,
        name: impl AsRef<str> + Send,
        next_id: i64,
        db: &C,
    ) -> Result<(), Error> {
        let (shared, name) = (&*self.shared, name.as_ref());
        shared.check_backend(db)?;
        check_name(name, NAME_LIMIT)?;
        let current = match next_id {
            ..1 => {
                return Err(Error::invalid_option(format!(
                    "the next id is {next_id}; use at least 1"
                )));
            }
            _ => shared.bounded(shared.advance(name, next_id, db)).await?,
        };
        if current > next_id {
            return Err(Error::WouldMoveDown { name: name.into(), current, requested: next_id });
        }
        shared.slot(name).cache.raise_floor(next_id);
        Ok(())
    }

    fn new(options: KeyTableBuilder, source: Source) -> Self {
        let shared = Shared { options, source, slots: Mutex::default(), entities: Registry::new() };
        Self { shared: Arc::new(shared) }
    }
}

impl EntityCounter {
    /// An id from the current generator's cache, if it has one for a connection to `backend`.
    #[inline]
    pub(crate) fn cached_id(self, backend: DbBackend) -> Option<i64> {
        current::peek(|shared| {
            let series = shared.entities.get(self.id)?;
            if !series.is_seeded() || shared.backend() != Some(backend) {
                return None;
            }
            let id = series.slot.cache.take(|| shared.prefetch(series))?;
            if id > series.terms.max {
                // It was reserved for a wider key on the same counter.
                series.slot.cache.put_back(id..id + 1);
                return None;
            }
            Some(id)
        })
    }

    /// `count` ids from the current generator, as runs.
    pub(crate) async fn draw<C: ConnectionTrait>(
        self,
        count: usize,
        db: &C,
    ) -> Result<Vec<Range<i64>>, Error> {
        let keys = KeyTable::current()?;
        keys.shared.draw(self.series(&keys.shared)?, count, false, db).await
    }

    pub(crate) async fn reseed<C: ConnectionTrait>(self, db: &C) -> Result<(), Error> {
        let keys = KeyTable::current()?;
        keys.shared.reseed(self.series(&keys.shared)?, db).await
    }

    fn series(self, shared: &Shared) -> Result<&Series, Error> {
        if let Some(series) = shared.entities.get(self.id) {
            return Ok(series);
        }
        let (name, rules) = (self.describe)()?;
        Ok(shared.entities.insert(self.id, shared.series(name, rules)))
    }
}

impl Shared {
    /// The only backend that this generator serves, if it is tied to one.
    #[inline]
    fn backend(&self) -> Option<DbBackend> {
        match &self.source {
            Source::Blocks(handle) => Some(handle.backend()),
            Source::Caller | Source::Memory => None,
        }
    }

    fn slot(&self, name: &str) -> Arc<Slot> {
        lock(&self.slots).entry(name.into()).or_insert_with(|| Arc::new(Slot::new(name))).clone()
    }

    fn series(&self, name: &str, rules: Rules) -> Series {
        Series::new(self.slot(name), rules, self.options.block_size)
    }

    fn prefetch(&self, series: &Series) {
        if let Source::Blocks(handle) = &self.source {
            series.slot.prefetch(handle, series.terms);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Source::Blocks(handle) = &self.source {
            handle.retire();
            lock(&self.slots).values().for_each(|slot| slot.abort());
        }
    }
}

/// Leaves out the connection, whose options hold the password.
impl fmt::Debug for KeyTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = match self.shared.source {
            Source::Blocks(_) => "blocks",
            Source::Caller => "transactional",
            Source::Memory => "in memory",
        };
        f.debug_struct("KeyTable")
            .field("mode", &mode)
            .field("backend", &self.shared.backend())
            .field("options", &self.shared.options)
            .finish_non_exhaustive()
    }
}
