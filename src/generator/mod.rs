//! The generator: ids in memory, and when to reserve more.

mod block_size;
mod builder;
mod cache;
mod consumer;
mod counter;
mod current;
mod draw;
mod entity_counter;
mod key_generator;
mod lease;
mod refill;
mod runtime;
mod series;
mod tasks;

use std::{
    any::TypeId,
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
};

use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend};

pub use builder::KeyTableBuilder;
pub(crate) use consumer::KeySpec;
pub(crate) use entity_counter::EntityCounter;
pub use key_generator::KeyGenerator;
pub use series::Series;

use self::{consumer::Consumer, counter::CachedCounter, refill::Refiller};
use crate::{
    Counter, Error,
    layout::NAME_LIMIT,
    store::{Counters, check_name},
    support::lock,
};

/// Reserves blocks of ids in the key table, and hands them out from memory.
///
/// Make one per database, and [`install`](Self::install) it or put it in a [`scope`](Self::scope).
/// Clones share their caches. When the last clone is dropped, its tasks end and its connections
/// close; the ids that it had not handed out become a gap.
///
/// # Which connection it uses
///
/// Every call takes the connection or transaction that the caller is working in.
///
/// On **PostgreSQL and MySQL** that serves only to read `MAX(id)`, once per table. The committed
/// rows are read, and blocks are reserved, on up to four connections of the `KeyTable`'s own. So a
/// reservation never waits for the application's pool, and no rollback undoes it. Those connections
/// open on demand with the application's options, and close when its pool closes.
///
/// **SQLite** has one writer. A caller that passes the pool refills the cache through it. A caller
/// in a transaction gets cached ids while there are any, and then reserves exactly what it needs
/// inside that transaction. Those ids go back with a rollback, as a rowid does.
///
/// # Which runtime it uses
///
/// A block is reserved in a task, which finishes even if the call is dropped. It runs on the
/// caller's runtime if that is multi-threaded. A current-thread runtime may stop at any time, so
/// its reservations run on one helper thread, named `key-table`, which lasts as long as the process.
#[derive(Clone)]
pub struct KeyTable {
    shared: Arc<Shared>,
}

struct Shared {
    options: KeyTableBuilder,
    mode: Mode,
    counters: Mutex<BTreeMap<String, Arc<CachedCounter>>>,
    entities: Mutex<BTreeMap<TypeId, Arc<Consumer>>>,
}

/// Where ids come from.
enum Mode {
    /// Committed blocks, which are cached.
    Blocks(Refiller),
    /// The caller's connection, call by call.
    Transactional,
    InMemory,
}

impl KeyTable {
    /// A `KeyTable` with the default options, once the key table has passed its checks.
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

    /// A `KeyTable` with no cache and no connection. Each call reads `MAX(id)`, and reserves exactly
    /// what it needs on the caller's connection. For migrations, and for tests with a database each.
    /// For numbers without gaps, use a [`Series`].
    ///
    /// A transaction **holds the counter's lock until it ends**, so writers take turns, and its
    /// ids go back with a rollback. Nothing is retried, the start-up checks are not run, and a
    /// reservation is only as durable as the caller's commit.
    pub fn transactional() -> Self {
        Self::builder().transactional()
    }

    /// A `KeyTable` that counts up from each entity's `START`, and sends no SQL. **Only for tests**
    /// on a `MockDatabase`: two of them issue the same ids.
    pub fn in_memory() -> Self {
        Self::new(Self::builder(), Mode::InMemory)
    }

    /// Starts a `KeyTable` with other options than the default.
    pub fn builder() -> KeyTableBuilder {
        KeyTableBuilder::new()
    }

    /// The ids of the counter `name`, which is created on first use.
    ///
    /// A name has 1 to 255 characters, none of them NUL. Any other fails each call with
    /// [`Error::InvalidName`].
    pub fn generator(&self, name: impl AsRef<str>) -> KeyGenerator {
        KeyGenerator::new(self.clone(), self.shared.consumer(name.as_ref(), KeySpec::UNBOUNDED))
    }

    /// Every counter in the key table, by name. This writes nothing.
    pub async fn counters<C: ConnectionTrait>(&self, db: &C) -> Result<Vec<Counter>, Error> {
        let shared = &*self.shared;
        shared.check_backend(db)?;
        if let Mode::InMemory = shared.mode {
            let row = |counter: &Arc<CachedCounter>| Counter {
                name: counter.name.clone(),
                next_id: counter.cache.position().0,
            };
            return Ok(lock(&shared.counters).values().map(row).collect());
        }
        let list =
            async { Counters::borrowed(&shared.options.layout, false, db).await?.list(db).await };
        shared.within_timeout(list).await
    }

    /// Moves the counter `name` up to `next_id`, creating it if need be, and drops the ids that
    /// this `KeyTable` has cached under it. Other processes keep theirs until they are used up.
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
        if next_id < 1 {
            return Err(Error::invalid_option(format!("the next id is {next_id}; use at least 1")));
        }
        let current = shared.within_timeout(shared.advance(name, next_id, db)).await?;
        if current > next_id {
            return Err(Error::WouldMoveDown { name: name.into(), current, requested: next_id });
        }
        shared.counter(name).cache.raise_floor(next_id);
        Ok(())
    }

    fn new(options: KeyTableBuilder, mode: Mode) -> Self {
        let shared =
            Shared { options, mode, counters: Mutex::default(), entities: Mutex::default() };
        Self { shared: Arc::new(shared) }
    }
}

impl Shared {
    /// The only backend that this `KeyTable` serves, if it is tied to one.
    fn backend(&self) -> Option<DbBackend> {
        match &self.mode {
            Mode::Blocks(refiller) => Some(refiller.store.backend()),
            Mode::Transactional | Mode::InMemory => None,
        }
    }

    fn counter(&self, name: &str) -> Arc<CachedCounter> {
        let new = || Arc::new(CachedCounter::new(name));
        lock(&self.counters).entry(name.into()).or_insert_with(new).clone()
    }

    fn consumer(&self, name: &str, spec: KeySpec) -> Arc<Consumer> {
        Arc::new(Consumer::new(self.counter(name), spec, self.options.block_size))
    }

    fn prefetch(&self, consumer: &Arc<Consumer>) {
        if let Mode::Blocks(refiller) = &self.mode {
            refiller.prefetch(consumer);
        }
    }
}

/// Leaves out the connection, whose options hold the password.
impl fmt::Debug for KeyTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = match self.shared.mode {
            Mode::Blocks(_) => "blocks",
            Mode::Transactional => "transactional",
            Mode::InMemory => "in memory",
        };
        f.debug_struct("KeyTable")
            .field("mode", &mode)
            .field("backend", &self.shared.backend())
            .field("options", &self.shared.options)
            .finish_non_exhaustive()
    }
}
