//! The slow path: deciding on which connection ids are reserved, and waiting for them.

use std::{ops::Range, sync::Arc, time::Instant};

use sea_orm::{ConnectionTrait, DbBackend};

use super::{Shared, Source, cache::Demand, series::Series, slot::Lease};
use crate::{
    Error,
    store::{Claim, Counters, Handle, within},
    support::{BoxFuture, is_pool, lock},
};

const CALLERS_CONNECTION_IS_SLOW: &str = "another transaction holds a lock on the counter, or the \
    pool has no free connection; inside a transaction, pass that transaction in place of the pool";

impl Shared {
    /// Draws `count` ids, as runs; as one run if `contiguous`.
    pub(super) async fn draw<C: ConnectionTrait>(
        &self,
        series: &Series,
        count: usize,
        contiguous: bool,
        db: &C,
    ) -> Result<Vec<Range<i64>>, Error> {
        self.check_backend(db)?;
        let demand = series.admit(count, contiguous)?;
        if count == 0 {
            return Ok(Vec::new());
        }
        match &self.source {
            Source::Blocks(handle) => {
                self.bounded(self.draw_blocks(handle, series, demand, db)).await
            }
            Source::Caller => Ok(vec![self.bounded(self.draw_exactly(series, demand, db)).await?]),
            Source::Memory => Ok(vec![self.draw_from_memory(series, demand)?]),
        }
    }

    /// Moves the counter, and this generator's cache, past the rows of `series`.
    pub(super) async fn reseed<C: ConnectionTrait>(
        &self,
        series: &Series,
        db: &C,
    ) -> Result<(), Error> {
        self.check_backend(db)?;
        series.admit(0, false)?;
        if matches!(self.source, Source::Memory) || series.rules.seed.is_none() {
            return Ok(());
        }
        self.bounded(async {
            let floor = self.read_floor(series, db).await?;
            series.seed(floor);
            self.advance(&series.slot.name, floor, db).await.map(drop)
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
        match &self.source {
            Source::Memory => Ok(self.slot(name).cache.position().0.max(next_id)),
            Source::Blocks(handle) if !self.borrows::<C>() => handle.advance(name, next_id).await,
            _ => self.borrow(db).await?.advance(name, next_id, db).await,
        }
    }

    async fn draw_blocks<C: ConnectionTrait>(
        &self,
        handle: &Arc<Handle>,
        series: &Series,
        demand: Demand,
        db: &C,
    ) -> Result<Vec<Range<i64>>, Error> {
        // Callers that race here each read the floor. Were they to wait for one of them, that one
        // might be waiting for a connection that they hold.
        if !series.is_seeded() {
            let floor = self.read_floor(series, db).await?;
            if !series.is_seeded() {
                series.seed(floor);
            }
        }
        let (slot, terms) = (&series.slot, series.terms);
        let mut lease = Lease::new(slot);
        if !self.borrows::<C>() {
            return Ok(lease.fill(handle, terms, demand).await?.deliver());
        }
        let Some(Demand { count, .. }) = lease.take_cached(demand, terms.max) else {
            return Ok(lease.deliver());
        };
        // The caller's transaction may roll back, so these ids must never reach the cache.
        let run = self.reserve_on_caller(series, slot.claim(terms, count, count), db).await?;
        let mut runs = lease.deliver();
        runs.push(run);
        Ok(runs)
    }

    async fn draw_exactly<C: ConnectionTrait>(
        &self,
        series: &Series,
        demand: Demand,
        db: &C,
    ) -> Result<Range<i64>, Error> {
        let claim = Claim {
            name: &series.slot.name,
            floor: self.read_floor(series, db).await?,
            max: series.terms.max,
            want: demand.count,
            need: demand.count,
            reached: None,
        };
        self.reserve_on_caller(series, claim, db).await
    }

    fn draw_from_memory(&self, series: &Series, demand: Demand) -> Result<Range<i64>, Error> {
        let (slot, max) = (&series.slot, series.terms.max);
        let _one_at_a_time = lock(&self.slots);
        let start = slot.cache.position().0.max(series.rules.start);
        if demand.count > max - start + 1 {
            return Err(Error::Exhausted { name: slot.name.clone(), max });
        }
        slot.cache.raise_floor(start + demand.count);
        Ok(start..start + demand.count)
    }

    /// The lowest id that `series` may be given.
    async fn read_floor<C: ConnectionTrait>(&self, series: &Series, db: &C) -> Result<i64, Error> {
        let start = series.rules.start;
        if self.borrows::<C>() {
            // A write comes first: see `Counters::create`.
            self.borrow(db).await?.create(&series.slot.name, start, db).await?;
        }
        match &series.rules.seed {
            Some(rows) => Ok(rows.first_free(series.terms.max, db).await?.max(start)),
            None => Ok(start),
        }
    }

    async fn reserve_on_caller<C: ConnectionTrait>(
        &self,
        series: &Series,
        claim: Claim<'_>,
        db: &C,
    ) -> Result<Range<i64>, Error> {
        let started = Instant::now();
        let run = self.borrow(db).await?.reserve(claim, db).await?;
        series.slot.report(&run, claim.max, started, true);
        Ok(run)
    }

    /// Whether a write to the key table goes through the caller's connection, of type `C`. On
    /// SQLite it must if that may be a transaction, which any other connection would wait for.
    fn borrows<C>(&self) -> bool {
        match &self.source {
            Source::Blocks(handle) => handle.backend() == DbBackend::Sqlite && !is_pool::<C>(),
            Source::Caller => true,
            Source::Memory => false,
        }
    }

    async fn borrow<C: ConnectionTrait>(&self, db: &C) -> Result<Counters, Error> {
        let exists = matches!(&self.source, Source::Blocks(handle) if handle.is_checked());
        Counters::borrowed(&self.options.layout, self.options.create_if_missing && !exists, db)
            .await
    }

    /// Runs `work` under the timeout. Boxed, it also keeps the callers' futures small and shallow.
    pub(super) fn bounded<'a, T: 'a>(
        &'a self,
        work: impl Future<Output = Result<T, Error>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T, Error>> {
        let likely_cause = || match &self.source {
            Source::Blocks(handle) => handle.likely_cause(),
            _ => CALLERS_CONNECTION_IS_SLOW.into(),
        };
        Box::pin(within(self.options.timeout, likely_cause, work))
    }

    pub(super) fn check_backend(&self, db: &impl ConnectionTrait) -> Result<(), Error> {
        let found = match &self.source {
            Source::Memory => return Ok(()),
            _ => db.get_database_backend(),
        };
        match self.backend() {
            Some(expected) if expected != found => Err(Error::WrongBackend { expected, found }),
            _ => Ok(()),
        }
    }
}
