//! Sizing blocks by the rate of use.

use std::time::{Duration, Instant};

/// The first block, and the smallest: what a restart wastes on a quiet table.
const SMALLEST: i64 = 32;
const LARGEST: i64 = 100_000_000;
/// How long a block should last. The next is reserved half-way, which leaves it a second.
const LIFETIME: Duration = Duration::from_secs(2);
/// A block is at most this many times the last, so that a short burst wastes little.
const GROWTH: i64 = 8;
/// A block is at most this fraction of the ids that are left.
const SHARE: i64 = 1000;

/// When the last block was reserved, and its size.
#[derive(Debug, Default)]
pub(super) struct BlockSizer(Option<(Instant, i64)>);

impl BlockSizer {
    /// The size of a block that is reserved `now`, with `left` ids to go.
    pub fn next_size(&self, now: Instant, left: i64) -> i64 {
        let size = self.0.map_or(SMALLEST, |(then, last)| {
            let speed = LIFETIME.div_duration_f64(now.saturating_duration_since(then));
            ((last as f64 * speed) as i64).clamp(last / 2, last * GROWTH)
        });
        size.clamp(SMALLEST, LARGEST).min(left / SHARE).max(1)
    }

    pub fn record(&mut self, now: Instant, size: i64) {
        self.0 = Some((now, size));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size that blocks settle at, when ids go at `rate` a second.
    fn settle(sizer: &mut BlockSizer, now: &mut Instant, rate: f64) -> i64 {
        let mut size = 0;
        for _ in 0..40 {
            size = sizer.next_size(*now, i64::MAX);
            sizer.record(*now, size);
            *now += Duration::from_secs_f64(size as f64 / rate);
        }
        size
    }

    #[test]
    fn blocks_follow_the_rate_up_and_down() {
        let (mut sizer, mut now) = (BlockSizer::default(), Instant::now());
        assert!((19_000..=21_000).contains(&settle(&mut sizer, &mut now, 10_000.0)));
        assert_eq!(settle(&mut sizer, &mut now, 1e12), LARGEST);
        assert_eq!(settle(&mut sizer, &mut now, 1.0), SMALLEST);
    }

    #[test]
    fn a_block_is_at_most_a_thousandth_of_what_is_left() {
        let (mut sizer, now) = (BlockSizer::default(), Instant::now());
        sizer.record(now, 1_000_000);
        assert_eq!(sizer.next_size(now, 32_767), 32);
        assert_eq!(sizer.next_size(now, 5), 1);
    }
}
