//! The slow path: deciding on which connection ids are reserved, and waiting for them.

use std::{
    ops::{Range, RangeInclusive},
    sync::Arc,
    time::Instant,
};

use sea_orm::{ConnectionTrait, DbBackend};

use super::{
    Mode, Shared, cache::Demand, consumer::Consumer, counter::CachedCounter, lease::Lease,
    refill::Refiller,
};
use crate::{
    Error,
    connection::watched,
    store::{Claim, Counters},
    support::{BoxFuture, is_pool, lock},
};

const CALLERS_CONNECTION_IS_SLOW: &str = "another transaction holds a lock on the counter, or the \
    pool has no free connection; inside a transaction, pass that transaction in place of the pool";

impl Shared {
    /// Draws `count` ids, as runs; as one run if `contiguous`.
    pub(super) async fn draw<C: ConnectionTrait>(
        &self,
        consumer: &Arc<Consumer>,
        count: usize,
        contiguous: bool,
        db: &C,
    ) -> Result<Vec<Range<i64>>, Error> {
        self.check_backend(db)?;
        let demand = consumer.admit(count, contiguous)?;
        if count == 0 {
            return Ok(Vec::new());
        }
        match &self.mode {
            Mode::Blocks(refiller) => {
                self.within_timeout(self.draw_blocks(refiller, consumer, demand, db)).await
            }
            Mode::Transactional => {
                Ok(vec![self.within_timeout(self.draw_exactly(consumer, demand, db)).await?])
            }
            Mode::InMemory => Ok(vec![self.draw_from_memory(
                &consumer.counter,
                consumer.spec.start..=consumer.max,
                demand.count,
            )?]),
        }
    }

    /// Moves the counter, and this `KeyTable`'s cache, past the rows of `consumer`.
    pub(super) async fn reseed<C: ConnectionTrait>(
        &self,
        consumer: &Consumer,
        db: &C,
    ) -> Result<(), Error> {
        self.check_backend(db)?;
        consumer.admit(0, false)?;
        if matches!(self.mode, Mode::InMemory) || consumer.spec.seed.is_none() {
            return Ok(());
        }
        self.within_timeout(async {
            let floor = self.seed(consumer, db).await?;
            self.advance(&consumer.counter.name, floor, db).await.map(drop)
        })
        .await
    }

    /// Moves a counter up to `next_id`, and returns where it is then.
    pub(super) async fn advance<C: ConnectionTrait>(
        &self,
        name: &str,
        next_id: i64,
        db: &C,
    ) -> Result<i64, Error> {
        match &self.mode {
            Mode::InMemory => Ok(self.counter(name).cache.position().0.max(next_id)),
            Mode::Blocks(refiller) if !self.reserves_on_caller::<C>() => {
                let (store, name) = (refiller.store.clone(), name.to_owned());
                refiller.tasks.run(async move { store.advance(&name, next_id).await }).await
            }
            _ => {
                watched(db, async {
                    self.callers_counters(db).await?.advance(name, next_id, db).await
                })
                .await
            }
        }
    }

    async fn draw_blocks<C: ConnectionTrait>(
        &self,
        refiller: &Refiller,
        consumer: &Arc<Consumer>,
        demand: Demand,
        db: &C,
    ) -> Result<Vec<Range<i64>>, Error> {
        // The floor is read on the caller's connection, so callers that race here each read it.
        // If they waited for the first, it might need the pool's connection that one of them holds.
        if !consumer.is_seeded() {
            self.seed(consumer, db).await?;
        }
        let mut lease = Lease::new(consumer, demand);
        let reserved = match lease.take_cached() {
            None => Vec::new(),
            Some(missing) if self.reserves_on_caller::<C>() => {
                // The caller's transaction may roll back, so these ids must never reach the cache.
                let claim = consumer.counter.claim(missing.count, consumer.max);
                vec![self.reserve_on_caller(consumer, claim, db).await?]
            }
            Some(missing) => refiller.fill(consumer, missing).await?.deliver(),
        };
        refiller.prefetch(consumer);
        let mut runs = lease.deliver();
        runs.extend(reserved);
        Ok(runs)
    }

    async fn draw_exactly<C: ConnectionTrait>(
        &self,
        consumer: &Consumer,
        demand: Demand,
        db: &C,
    ) -> Result<Range<i64>, Error> {
        let claim = Claim {
            name: &consumer.counter.name,
            floor: self.read_floor(consumer, db).await?,
            max: consumer.max,
            want: demand.count,
            need: demand.count,
            reached: None,
        };
        self.reserve_on_caller(consumer, claim, db).await
    }

    pub(super) fn draw_from_memory(
        &self,
        counter: &CachedCounter,
        bounds: RangeInclusive<i64>,
        count: i64,
    ) -> Result<Range<i64>, Error> {
        let _one_at_a_time = lock(&self.counters);
        let (start, max) = (counter.cache.position().0.max(*bounds.start()), *bounds.end());
        if count > max - start + 1 {
            return Err(Error::Exhausted { name: counter.name.clone(), max });
        }
        counter.cache.raise_floor(start + count);
        Ok(start..start + count)
    }

    /// Moves the cache past the rows of `consumer`, and returns the lowest id that it may be given.
    ///
    /// The cache outlives the caller's transaction, so the floor must hold whether that commits or rolls
    /// back. While the committed rows cannot be read, the consumer stays unseeded, and each draw comes here.
    async fn seed<C: ConnectionTrait>(&self, consumer: &Consumer, db: &C) -> Result<i64, Error> {
        let (floor, is_final) = match (&self.mode, &consumer.spec.seed) {
            (Mode::Blocks(refiller), Some(rows)) => {
                self.lock_counter(consumer, db).await?;
                let (store, max) = (refiller.store.clone(), consumer.max);
                let ((seen, rows), is_pool) = (rows.find(max, db).await?, is_pool::<C>());
                let read = async move { store.first_free(&rows, max, is_pool).await };
                let committed = refiller.tasks.run(read).await?;
                (seen.max(committed.unwrap_or(1)).max(consumer.spec.start), committed.is_some())
            }
            _ => (self.read_floor(consumer, db).await?, true),
        };
        consumer.counter.cache.raise_floor(floor);
        if is_final {
            consumer.mark_seeded();
        }
        Ok(floor)
    }

    /// The lowest id that `consumer` may be given, by the rows that the caller sees.
    async fn read_floor<C: ConnectionTrait>(
        &self,
        consumer: &Consumer,
        db: &C,
    ) -> Result<i64, Error> {
        let start = consumer.spec.start;
        self.lock_counter(consumer, db).await?;
        match &consumer.spec.seed {
            Some(rows) => Ok(rows.first_free(consumer.max, db).await?.max(start)),
            None => Ok(start),
        }
    }

    /// Where the caller reserves, writing first takes the counter's lock, so the rows are read after
    /// earlier writers have committed. `Counters::create` has the engines' further reasons.
    async fn lock_counter<C: ConnectionTrait>(
        &self,
        consumer: &Consumer,
        db: &C,
    ) -> Result<(), Error> {
        if !self.reserves_on_caller::<C>() {
            return Ok(());
        }
        let (name, start) = (&consumer.counter.name, consumer.spec.start);
        watched(db, async { self.callers_counters(db).await?.create(name, start, db).await }).await
    }

    async fn reserve_on_caller<C: ConnectionTrait>(
        &self,
        consumer: &Consumer,
        claim: Claim<'_>,
        db: &C,
    ) -> Result<Range<i64>, Error> {
        let started = Instant::now();
        let run = watched(db, async { self.callers_counters(db).await?.reserve(claim, db).await })
            .await?;
        consumer.counter.report(&run, claim.max, started, true);
        Ok(run)
    }

    /// Whether a write to the key table goes through the caller's connection, of type `C`. On
    /// SQLite it must if that may be a transaction, which any other connection would wait for.
    fn reserves_on_caller<C>(&self) -> bool {
        match &self.mode {
            Mode::Blocks(refiller) => {
                refiller.store.backend() == DbBackend::Sqlite && !is_pool::<C>()
            }
            Mode::Transactional => true,
            Mode::InMemory => false,
        }
    }

    pub(super) async fn callers_counters<C: ConnectionTrait>(
        &self,
        db: &C,
    ) -> Result<Counters, Error> {
        let exists = matches!(&self.mode, Mode::Blocks(refiller) if refiller.store.is_checked());
        Counters::borrowed(&self.options.layout, self.options.create_if_missing && !exists, db)
            .await
    }

    /// The one timeout of a call. The box keeps the callers' futures small and shallow.
    pub(super) fn within_timeout<'a, T: 'a>(
        &'a self,
        work: impl Future<Output = Result<T, Error>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T, Error>> {
        let after = self.options.timeout;
        let timed_out = move |_| match &self.mode {
            Mode::Blocks(refiller) => refiller.store.timed_out(),
            _ => Error::Timeout { after, likely_cause: CALLERS_CONNECTION_IS_SLOW.into() },
        };
        Box::pin(async move { tokio::time::timeout(after, work).await.map_err(timed_out)? })
    }

    pub(super) fn check_backend(&self, db: &impl ConnectionTrait) -> Result<(), Error> {
        let found = match &self.mode {
            Mode::InMemory => return Ok(()),
            _ => db.get_database_backend(),
        };
        match self.backend() {
            Some(expected) if expected != found => Err(Error::WrongBackend { expected, found }),
            _ => Ok(()),
        }
    }
}
