//! Runs cases until one fails, and shrinks that one.

use std::{
    collections::BTreeMap,
    env,
    time::{Duration, Instant},
};

use super::{
    case::Case,
    generate,
    judge::{Observed, judge},
    shrink::smaller,
};

pub const EVERY_KIND: [&str; 10] = [
    "saved",
    "saved after a failed call",
    "MissingRow",
    "Stale",
    "DuplicateKey",
    "Inexpressible",
    "Unguarded",
    "Restricted",
    "Unique",
    "Constraint",
];

fn variable(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// How many cases of each kind have passed.
#[derive(Debug, Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    /// Asserts that the cases were of every kind, and that a quarter were saved. A short run need not be.
    pub fn assert_variety(&self, kinds: &[&str]) {
        let total: u64 = self.0.values().sum();
        if total >= 200 {
            for kind in kinds {
                assert!(self.0.contains_key(*kind), "no case ended as {kind}: {self:#?}");
            }
            let saved = self.0.iter().filter(|(kind, _)| kind.starts_with("saved"));
            assert!(
                saved.map(|(_, count)| count).sum::<u64>() * 4 > total,
                "too few cases are saved: {self:#?}"
            );
        }
    }
}

/// Judges what `run` observes for each seed. It may run a case in several ways, which it gives back.
pub async fn search(
    default_cases: u64,
    mut run: impl AsyncFnMut(&Case) -> Vec<(Case, Observed)>,
) -> Tally {
    let first = variable("MODEL_SEED").unwrap_or(0);
    let limit = variable("MODEL_SECONDS").map(Duration::from_secs);
    let cases = variable("MODEL_CASES").unwrap_or(limit.map_or(default_cases, |_| u64::MAX));
    let (start, mut tally, mut failures) = (Instant::now(), Tally::default(), Vec::new());
    let mut check = async |case: &Case| -> Result<Vec<String>, String> {
        let judged = run(case).await.into_iter().map(|(case, observed)| {
            judge(&case, &observed).map_err(|fault| format!("{fault}\n{case}"))
        });
        judged.collect()
    };
    for seed in first..first.saturating_add(cases) {
        let mut case = generate::case(seed);
        match check(&case).await {
            Ok(kinds) => kinds.into_iter().for_each(|kind| *tally.0.entry(kind).or_default() += 1),
            Err(mut fault) => {
                let mut has_shrunk = true;
                while std::mem::take(&mut has_shrunk) {
                    let (mut next, mut candidates) = (0, smaller(&case));
                    while let Some(candidate) = candidates.get(next) {
                        match check(candidate).await {
                            // A report's first word tells the kind of the fault.
                            Err(other) if other.split(' ').next() == fault.split(' ').next() => {
                                (case, fault, has_shrunk) = (candidate.clone(), other, true);
                                candidates = smaller(&case);
                            }
                            _ => next += 1,
                        }
                    }
                }
                println!("MODEL_SEED={seed}: {fault}");
                failures.push(seed);
            }
        }
        let has_enough = failures.len() as u64 >= variable("MODEL_FAILURES").unwrap_or(1);
        if has_enough || limit.is_some_and(|limit| start.elapsed() > limit) {
            break;
        }
    }
    println!("{tally:?} in {:.1?}", start.elapsed());
    assert!(failures.is_empty(), "the crate and the model disagree on the seeds {failures:?}");
    tally
}
