//! What one `KeyTable` keeps in memory for one row of the key table.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, Ordering::Relaxed},
    },
    time::Instant,
};

use super::{block_size::BlockSizer, cache::Cache};
use crate::store::Claim;

/// From this share of the key's range on, each further percent is logged as a warning.
const WARN_AT_PERCENT: u8 = 75;

#[derive(Debug)]
pub(super) struct CachedCounter {
    pub name: String,
    pub cache: Cache,
    /// The right to reserve a block, so that callers who find the cache dry together share one
    /// block. Tokio's lock is fair, so none of them starves.
    pub turn: Arc<tokio::sync::Mutex<BlockSizer>>,
    /// Whether a caller has found the cache dry since the last block arrived.
    pub is_awaited: AtomicBool,
    warned_at_percent: AtomicU8,
}

impl CachedCounter {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            cache: Cache::new(),
            turn: Arc::default(),
            is_awaited: AtomicBool::new(false),
            warned_at_percent: AtomicU8::new(WARN_AT_PERCENT - 1),
        }
    }

    /// A request for `count` ids up to `max`, above all that this `KeyTable` has seen.
    pub fn claim(&self, count: i64, max: i64) -> Claim<'_> {
        let (floor, reached) = self.cache.position();
        Claim { name: &self.name, floor, max, want: count, need: count, reached }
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
}
