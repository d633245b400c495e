//! Which records of an import to try next.
//!
//! A try that fails has looked up and sent its records in vain. So a try takes fewer records than have
//! come between two failures so far, and a failed one is halved until one record is left.

use std::ops::Range;

/// How many good records in a row are expected, until failures teach better.
const EXPECTED_RUN: usize = 192;

pub(super) struct Search {
    /// The records that are neither stored nor refused yet.
    left: Range<usize>,
    /// A try that has failed ended here.
    suspects_end: Option<usize>,
    /// The record that its error has named.
    named: Option<usize>,
    /// How many failures have been settled, and where the last one was.
    failures: usize,
    last_failure: usize,
    has_failed: bool,
}

impl Search {
    pub fn new(records: usize) -> Self {
        Self {
            left: 0..records,
            suspects_end: None,
            named: None,
            failures: 0,
            last_failure: 0,
            has_failed: false,
        }
    }

    pub fn next(&self) -> Option<Range<usize>> {
        let Range { start, end } = self.left;
        let usual = (start + EXPECTED_RUN) / (self.failures + 1) / 3;
        let most = if self.has_failed { usual.max(start - self.last_failure) } else { usize::MAX };
        let count = match (self.named, self.suspects_end) {
            (Some(named), _) => named - start,
            (None, Some(suspects_end)) => most.min((suspects_end - start) / 2),
            (None, None) => most.min(end - start),
        };
        (start < end).then(|| start..start + count.max(1))
    }

    /// The records before `end` are stored.
    pub fn pass(&mut self, end: usize) {
        self.left.start = end;
        // If a suspect is fine by itself, it has only disagreed with an earlier record.
        if self.suspects_end.is_some_and(|it| it <= end) || self.named.is_some_and(|it| it < end) {
            self.settle();
        }
    }

    /// A try of several records that ends at `end` has failed.
    pub fn fail(&mut self, end: usize, named: Option<usize>) {
        (self.suspects_end, self.has_failed) = (Some(end), true);
        self.named = named.filter(|it| (self.left.start..end).contains(it));
    }

    /// The next record has failed by itself.
    pub fn refuse(&mut self) {
        (self.left.start, self.has_failed) = (self.left.start + 1, true);
        self.settle();
    }

    fn settle(&mut self) {
        (self.suspects_end, self.named) = (None, None);
        (self.failures, self.last_failure) = (self.failures + 1, self.left.start);
    }
}

#[cfg(test)]
mod tests {
    use super::Search;

    /// Gives the records that are refused, and how many were sent.
    fn run(records: usize, is_bad: impl Fn(usize) -> bool) -> (Vec<usize>, usize) {
        let (mut search, mut refused, mut sent) = (Search::new(records), Vec::new(), 0);
        while let Some(range) = search.next() {
            sent += range.len();
            match range.clone().any(&is_bad) {
                false => search.pass(range.end),
                true if range.len() > 1 => search.fail(range.end, None),
                true => {
                    refused.push(range.start);
                    search.refuse();
                }
            }
        }
        (refused, sent)
    }

    #[test]
    fn each_bad_record_is_found_and_the_work_is_linear() {
        assert_eq!(run(5000, |_| false), (Vec::new(), 5000));
        for every in [1, 2, 7, 200, 4999] {
            let is_bad = |record: usize| record % every == every - 1;
            let (refused, sent) = run(5000, is_bad);
            assert!(refused.into_iter().eq((0..5000).filter(|&it| is_bad(it))));
            assert!(sent < 4 * 5000, "{sent} records for one in {every}");
        }
    }
}
