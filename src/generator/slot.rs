//! One counter in one generator: its cache, and the single reservation that may be in flight.

use std::{
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU8, Ordering::Relaxed},
    },
    time::Instant,
};

use sea_orm::{DbBackend, DbErr, RuntimeErr};
use tokio::{
    sync::OwnedMutexGuard,
    task::{AbortHandle, JoinError, JoinHandle, JoinSet},
};
use tracing::instrument::{Instrument, WithSubscriber};

use super::{
    cache::{Cache, Demand},
    pace::Pace,
    series::Terms,
};
use crate::{
    Error,
    store::{Claim, Handle},
    support::lock,
};

/// From this share of the key's range on, each further percent is logged as a warning.
const WARN_AT_PERCENT: u8 = 75;

#[derive(Debug)]
pub(super) struct Slot {
    pub name: String,
    pub cache: Cache,
    /// Held for the length of a reservation. It is fair, so no caller starves.
    turn: Arc<tokio::sync::Mutex<Pace>>,
    /// Whether a caller has found the cache dry since the last block arrived.
    starved: AtomicBool,
    warned_at_percent: AtomicU8,
    task: Mutex<Option<AbortHandle>>,
}

/// Ids on their way to one caller. If the caller fails or goes away, they return to the cache.
#[must_use]
pub(super) struct Lease {
    slot: Arc<Slot>,
    runs: Vec<Range<i64>>,
}

impl Slot {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            cache: Cache::new(),
            turn: Arc::default(),
            starved: AtomicBool::new(false),
            warned_at_percent: AtomicU8::new(WARN_AT_PERCENT - 1),
            task: Mutex::new(None),
        }
    }

    /// A request for the block that follows all that this generator has seen.
    pub fn claim(&self, terms: Terms, want: i64, need: i64) -> Claim<'_> {
        let (floor, reached) = self.cache.position();
        Claim { name: &self.name, floor, max: terms.max, want, need, reached }
    }

    /// Reserves the next block in the background, unless one is on its way.
    pub fn prefetch(self: &Arc<Self>, handle: &Arc<Handle>, terms: Terms) {
        if terms.block_size.is_none()
            && let Ok(turn) = self.turn.clone().try_lock_owned()
            && self.cache.is_low()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            self.spawn(handle, terms, Demand { count: 0, contiguous: false }, turn);
        }
    }

    /// Ends the reservation in flight, if there is one.
    pub fn abort(&self) {
        if let Some(task) = lock(&self.task).take() {
            task.abort();
        }
    }

    /// Logs a reservation, and warns if the counter is running out.
    pub fn report(&self, block: &Range<i64>, max: i64, started: Instant, waited: bool) {
        let (counter, size, elapsed) = (&self.name, block.end - block.start, started.elapsed());
        tracing::debug!(counter, first = block.start, size, ?elapsed, waited, "reserved ids");
        let percent_used = (i128::from(block.end - 1) * 100 / i128::from(max)) as u8;
        if self.warned_at_percent.fetch_max(percent_used, Relaxed) < percent_used {
            tracing::warn!(counter, percent_used, max, "the counter is running out of ids");
        }
    }

    /// Reserves in a task of its own, which a cancelled caller cannot strand.
    fn spawn(
        self: &Arc<Self>,
        handle: &Arc<Handle>,
        terms: Terms,
        demand: Demand,
        turn: OwnedMutexGuard<Pace>,
    ) -> JoinHandle<Result<Lease, Error>> {
        let (slot, handle) = (self.clone(), handle.clone());
        let mut current = lock(&self.task);
        let task = tokio::spawn(traced(async move {
            let result = slot.reserve(&handle, terms, demand, turn).await;
            if let (Err(error), 0) = (&result, demand.count) {
                tracing::warn!(counter = slot.name, %error, "could not reserve ahead");
            }
            result
        }));
        *current = Some(task.abort_handle());
        task
    }

    /// Reserves a block. What `demand` asks for never enters the cache, where others could take it.
    async fn reserve(
        self: &Arc<Self>,
        handle: &Handle,
        terms: Terms,
        demand: Demand,
        mut pace: OwnedMutexGuard<Pace>,
    ) -> Result<Lease, Error> {
        let started = Instant::now();
        let mut claim = self.claim(terms, 0, demand.count.max(1));
        let size = match terms.block_size {
            Some(size) => size.into(),
            None => pace.next_size(started, terms.max.saturating_sub(claim.floor)),
        };
        claim.want = size.max(demand.count);
        let block = handle.reserve(claim).await?;
        pace.record(started, size);

        // On SQLite a background write would break a caller's read-then-write transaction.
        let reserves_ahead = terms.block_size.is_none() && handle.backend() != DbBackend::Sqlite;
        let low_water = if reserves_ahead && block.end <= terms.max { size / 2 } else { 0 };
        let kept = self.cache.add_block(block.clone(), demand.count, low_water);
        let lease = Lease { slot: self.clone(), runs: vec![kept] };
        let waited = self.starved.swap(false, Relaxed) || demand.count > 0;
        self.report(&block, terms.max, started, waited);
        Ok(lease)
    }
}

impl Lease {
    pub fn new(slot: &Arc<Slot>) -> Self {
        Self { slot: slot.clone(), runs: Vec::new() }
    }

    /// Takes what the cache has towards `demand`, and returns what is still missing.
    pub fn take_cached(&mut self, demand: Demand, max: i64) -> Option<Demand> {
        self.slot.cache.take_many(self.missing(demand)?, max, &mut self.runs);
        self.missing(demand)
    }

    /// Reserves blocks until `demand` is met.
    ///
    /// The waiting is done by a task, which ends with the caller. A caller's own future may go
    /// unpolled, as in a buffered stream, and would then keep its turn from everyone.
    pub async fn fill(
        mut self,
        handle: &Arc<Handle>,
        terms: Terms,
        demand: Demand,
    ) -> Result<Self, Error> {
        if self.take_cached(demand, terms.max).is_some() {
            let mut waiter = JoinSet::new();
            waiter.spawn(traced(self.wait_for(handle.clone(), terms, demand)));
            self = joined(waiter.join_next().await.expect("a task was spawned"))?;
        }
        self.slot.prefetch(handle, terms);
        Ok(self)
    }

    async fn wait_for(
        mut self,
        handle: Arc<Handle>,
        terms: Terms,
        demand: Demand,
    ) -> Result<Self, Error> {
        while self.take_cached(demand, terms.max).is_some() {
            self.slot.starved.store(true, Relaxed);
            let turn = self.slot.turn.clone().lock_owned().await;
            // The reservation that went before may have brought enough.
            let Some(missing) = self.take_cached(demand, terms.max) else { break };
            let mut reserved = if handle.backend() == DbBackend::Sqlite {
                // This waits for the application's pool, with the turn. But only callers who
                // passed that pool get here, so none of those behind it holds a connection.
                self.slot.reserve(&handle, terms, missing, turn).await?
            } else {
                joined(self.slot.spawn(&handle, terms, missing, turn).await)?
            };
            let is_useful = |run: &mut Range<i64>| run.end - run.start >= missing.shortest_run();
            self.runs.extend(reserved.runs.pop_if(is_useful));
        }
        Ok(self)
    }

    /// Hands the ids to the caller.
    pub fn deliver(mut self) -> Vec<Range<i64>> {
        std::mem::take(&mut self.runs)
    }

    fn missing(&self, demand: Demand) -> Option<Demand> {
        let count = demand.count - self.runs.iter().map(|run| run.end - run.start).sum::<i64>();
        (count > 0).then_some(Demand { count, ..demand })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for run in self.runs.drain(..) {
            self.slot.cache.put_back(run);
        }
    }
}

/// Keeps a task's events with those of the call that caused it.
fn traced<F: Future>(task: F) -> impl Future<Output = F::Output> {
    task.in_current_span().with_current_subscriber()
}

/// A task fails to join only when its runtime shuts down.
fn joined(result: Result<Result<Lease, Error>, JoinError>) -> Result<Lease, Error> {
    result.map_err(|error| DbErr::Conn(RuntimeErr::Internal(error.to_string())))?
}
