//! Ids that have left the cache and have not yet reached their caller.

use std::{mem, ops::Range, sync::Arc};

use super::{cache::Demand, consumer::Consumer};

/// Ids on their way to one caller. If the caller fails or goes away, they return to the cache.
#[must_use]
pub(super) struct Lease {
    consumer: Arc<Consumer>,
    demand: Demand,
    runs: Vec<Range<i64>>,
}

impl Lease {
    pub fn new(consumer: &Arc<Consumer>, demand: Demand) -> Self {
        Self { consumer: consumer.clone(), demand, runs: Vec::new() }
    }

    /// Takes what the cache has towards the demand, and returns what is still missing.
    pub fn take_cached(&mut self) -> Option<Demand> {
        self.consumer.counter.cache.take_many(self.missing()?, self.consumer.max, &mut self.runs);
        self.missing()
    }

    /// Adds a run of a new block. One that is too short for a contiguous demand goes to the cache.
    pub fn add(&mut self, run: Range<i64>) {
        if run.end - run.start >= self.demand.shortest_run() {
            self.runs.push(run);
        } else {
            self.consumer.counter.cache.put_back(run);
        }
    }

    /// Hands the ids to the caller.
    pub fn deliver(mut self) -> Vec<Range<i64>> {
        mem::take(&mut self.runs)
    }

    fn missing(&self) -> Option<Demand> {
        let held: i64 = self.runs.iter().map(|run| run.end - run.start).sum();
        let count = self.demand.count - held;
        (count > 0).then_some(Demand { count, ..self.demand })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for run in self.runs.drain(..) {
            self.consumer.counter.cache.put_back(run);
        }
    }
}
