//! One counter's ids in memory. This knows neither Tokio nor SQL: it hands out what it was given,
//! and says when it wants more.

mod free_ids;
#[cfg(test)]
mod tests;
mod window;

#[cfg(not(test))]
use std::sync::{Mutex, MutexGuard};
use std::{collections::VecDeque, ops::Range, sync::PoisonError};

#[cfg(test)]
use shuttle::sync::{Mutex, MutexGuard};

use self::{
    free_ids::FreeIds,
    window::{Span, Ticket, Window},
};

/// How many windows a thread can sleep through between drawing a ticket and redeeming it. After
/// more, its id is a gap.
const REMEMBERED_WINDOWS: usize = 32;

#[derive(Debug)]
pub(super) struct Cache {
    window: Window,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    free: FreeIds,
    /// The latest windows, the current one first.
    spans: VecDeque<Span>,
    /// The end of the highest block so far.
    reached: Option<i64>,
    /// With this many ids left, it is time to reserve ahead; 0 for never.
    low_water: i64,
}

/// How many ids a caller wants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    pub count: i64,
    /// Whether they must form one run.
    pub contiguous: bool,
}

impl Demand {
    /// The shortest run that is of use.
    pub fn shortest_run(self) -> i64 {
        if self.contiguous { self.count } else { 1 }
    }
}

impl Cache {
    pub fn new() -> Self {
        let state = State {
            free: FreeIds::default(),
            spans: VecDeque::with_capacity(REMEMBERED_WINDOWS),
            reached: None,
            low_water: 0,
        };
        Self { window: Window::default(), state: Mutex::new(state) }
    }

    /// Takes one id, and calls `on_low` if it is time to reserve ahead.
    #[inline]
    pub fn take(&self, on_low: impl FnOnce()) -> Option<i64> {
        match self.window.take() {
            Ok(id) => Some(id),
            Err(ticket) => self.take_past_window(ticket, on_low),
        }
    }

    #[cold]
    #[inline(never)]
    fn take_past_window(&self, ticket: Ticket, on_low: impl FnOnce()) -> Option<i64> {
        let mut state = self.lock();
        // Another thread may have opened a window since this ticket missed. None can open while
        // the lock is held, so one more try settles it.
        let redeemed = state.spans.iter().find_map(|span| span.redeem(&ticket));
        if let Some(id) = redeemed.or_else(|| self.window.take().ok()) {
            return Some(id);
        }
        // A window ends at the low-water mark, and below it at each half of what is left. So the
        // fast path needs no test of its own, and a prefetch that failed is tried again.
        let left = state.free.len();
        let is_low = left <= state.low_water;
        let length = if is_low { (left + 1) / 2 } else { left - state.low_water };
        let ids = state.free.take(1, length, i64::MAX)?;
        state.spans.truncate(REMEMBERED_WINDOWS - 1);
        state.spans.push_front(self.window.open(ids.start + 1..ids.end));
        drop(state);
        if is_low {
            on_low();
        }
        Some(ids.start)
    }

    /// Takes as much of `demand` as there is up to `max`, and appends it to `runs`.
    pub fn take_many(&self, demand: Demand, max: i64, runs: &mut Vec<Range<i64>>) {
        let state = &mut *self.lock();
        if let Some(span) = state.spans.front()
            && self.window.peek(span).end - 1 <= max
            && let Some(run) = self.window.take_run(span, demand.count)
        {
            return runs.push(run);
        }
        self.close_window(state);
        let mut missing = demand.count;
        while missing > 0
            && let Some(run) = state.free.take(demand.shortest_run(), missing, max)
        {
            missing -= run.end - run.start;
            runs.push(run);
        }
    }

    /// Takes in a committed block, but for its first `keep` usable ids, which it returns. If a
    /// floor rose while the block was being reserved, those may be fewer.
    pub fn add_block(&self, block: Range<i64>, keep: i64, low_water: i64) -> Range<i64> {
        let mut state = self.lock();
        state.reached = state.reached.max(Some(block.end));
        state.low_water = low_water;
        let start = block.start.max(state.free.floor()).min(block.end);
        let kept = start..start + keep.min(block.end - start);
        state.free.put(kept.end..block.end);
        kept
    }

    /// Takes back ids that were drawn and never shown to anyone.
    pub fn put_back(&self, ids: Range<i64>) {
        self.lock().free.put(ids);
    }

    /// Drops the ids under `floor`, now and whenever they arrive.
    pub fn raise_floor(&self, floor: i64) {
        let state = &mut *self.lock();
        if state.spans.front().is_some_and(|span| self.window.peek(span).start < floor) {
            self.close_window(state);
        }
        state.free.raise_floor(floor);
    }

    /// The lowest id of the next block, and the end of the highest block so far.
    pub fn position(&self) -> (i64, Option<i64>) {
        let state = self.lock();
        (state.free.floor().max(state.reached.unwrap_or(1)), state.reached)
    }

    /// Whether it is time to reserve ahead.
    pub fn is_low(&self) -> bool {
        let state = self.lock();
        let window = state.spans.front().map_or(0..0, |span| self.window.peek(span));
        state.low_water > 0 && state.free.len() + (window.end - window.start) <= state.low_water
    }

    fn close_window(&self, state: &mut State) {
        if let Some(span) = state.spans.front_mut() {
            state.free.put(self.window.close(span));
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
