//! The ids that this process owns and has not put in the window: plain arithmetic.

use std::{collections::VecDeque, ops::Range};

/// Disjoint runs of ids in ascending order, none of them under the floor.
#[derive(Debug, Default)]
pub(super) struct FreeIds {
    runs: VecDeque<Range<i64>>,
    floor: i64,
}

impl FreeIds {
    pub fn floor(&self) -> i64 {
        self.floor
    }

    pub fn len(&self) -> i64 {
        self.runs.iter().map(|run| run.end - run.start).sum()
    }

    /// Adds ids, joining them to their neighbours so that long runs can be drawn.
    pub fn put(&mut self, ids: Range<i64>) {
        let mut ids = ids.start.max(self.floor)..ids.end;
        if ids.is_empty() {
            return;
        }
        let at = self.runs.partition_point(|run| run.end < ids.start);
        while let Some(run) = self.runs.get(at).filter(|run| run.start <= ids.end) {
            ids = ids.start.min(run.start)..ids.end.max(run.end);
            self.runs.remove(at);
        }
        self.runs.insert(at, ids);
    }

    /// Takes the lowest run that has `at_least` ids up to `max`, or its first `at_most` ids.
    pub fn take(&mut self, at_least: i64, at_most: i64, max: i64) -> Option<Range<i64>> {
        let usable = |run: &Range<i64>| run.end.min(max.saturating_add(1)) - run.start;
        let at = self.runs.iter().position(|run| usable(run) >= at_least)?;
        let run = &mut self.runs[at];
        let taken = run.start..run.start + usable(run).min(at_most);
        run.start = taken.end;
        if run.is_empty() {
            self.runs.remove(at);
        }
        Some(taken)
    }

    /// Drops the ids under `floor`, now and whenever they arrive.
    pub fn raise_floor(&mut self, floor: i64) {
        self.floor = self.floor.max(floor);
        self.runs.retain_mut(|run| {
            run.start = run.start.max(floor);
            !run.is_empty()
        });
    }
}
