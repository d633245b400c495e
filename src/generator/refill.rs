//! Refilling the cache with committed blocks: for a caller who waits, or ahead of time.
//!
//! A counter has one reservation at a time, and the others queue for its turn. Both the queueing
//! and the reservation happen in a task, never in a caller's future: that may be dropped or go
//! unpolled, as in a buffered stream, and would then keep the turn from everyone.

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use sea_orm::DbBackend;

use super::{
    block_size::BlockSizer,
    cache::Demand,
    consumer::Consumer,
    lease::Lease,
    tasks::{Reply, Tasks},
};
use crate::{Error, store::Store};

/// The source of a `KeyTable`'s blocks.
pub(super) struct Refiller {
    pub store: Arc<Store>,
    pub tasks: Tasks,
}

impl Refiller {
    pub fn new(store: Store) -> Self {
        Self { store: Arc::new(store), tasks: Tasks::default() }
    }

    /// Waits for the turn, and reserves blocks until `demand` is met.
    pub async fn fill(&self, consumer: &Arc<Consumer>, demand: Demand) -> Result<Lease, Error> {
        consumer.counter.is_awaited.store(true, Relaxed);
        let (store, consumer) = (self.store.clone(), consumer.clone());
        let task = |reply: Reply<Lease>| async move {
            let result = async {
                // On SQLite the turn is held while waiting for the application's pool. That cannot
                // deadlock: a caller who holds one of its connections reserves on that, not here.
                let mut sizer = consumer.counter.turn.lock().await;
                let mut lease = Lease::new(&consumer, demand);
                // While this task queued, its caller may have gone or enough ids may have arrived.
                while !reply.is_closed()
                    && let Some(missing) = lease.take_cached()
                {
                    lease.add(reserve(&store, &consumer, missing.count, &mut sizer).await?);
                }
                Ok(lease)
            }
            .await;
            reply.send(result).ok();
        };
        self.tasks.ask(task).await
    }

    /// Reserves the next block in the background if the cache is low, unless one is on its way.
    pub fn prefetch(&self, consumer: &Arc<Consumer>) {
        if consumer.block_size.is_none()
            && let Ok(mut sizer) = consumer.counter.turn.clone().try_lock_owned()
            && consumer.counter.cache.is_low()
        {
            let (store, consumer) = (self.store.clone(), consumer.clone());
            self.tasks.spawn(async move {
                if let Err(error) = reserve(&store, &consumer, 0, &mut sizer).await {
                    let counter = &consumer.counter.name;
                    tracing::warn!(counter, %error, "could not reserve ahead");
                }
            });
        }
    }
}

impl Drop for Refiller {
    fn drop(&mut self) {
        self.store.site.leave();
        // The pool must close before the tasks end, or it would wait for their statements.
        self.store.close_connections();
        // SQLite's pool is the application's. sqlx closes a connection whose checkout is
        // cancelled, and a database in memory would go with it.
        if self.store.backend() == DbBackend::Sqlite {
            self.tasks.detach();
        }
    }
}

/// Reserves a block, and caches all but its first `keep` ids. Those it returns, so that no other
/// caller can take them.
async fn reserve(
    store: &Store,
    consumer: &Consumer,
    keep: i64,
    sizer: &mut BlockSizer,
) -> Result<Range<i64>, Error> {
    let Consumer { ref counter, max, block_size, .. } = *consumer;
    let started = Instant::now();
    let mut claim = counter.claim(keep.max(1), max);
    let size = match block_size {
        Some(size) => size.into(),
        None => sizer.next_size(started, max.saturating_sub(claim.floor)),
    };
    claim.want = size.max(keep);
    let block = store.reserve(claim).await?;
    sizer.record(started, size);

    // SQLite fails a transaction that reads and then writes if another connection wrote in
    // between, so nothing may write there in the background.
    let reserves_ahead = block_size.is_none() && store.backend() != DbBackend::Sqlite;
    let low_water = if reserves_ahead && block.end <= max { size / 2 } else { 0 };
    let kept = counter.cache.add_block(block.clone(), keep, low_water);
    let waited = counter.is_awaited.swap(false, Relaxed) || keep > 0;
    counter.report(&block, max, started, waited);
    Ok(kept)
}
