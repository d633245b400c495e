//! Taking turns, and reporting ratios.

use std::time::Duration;

use anyhow::{Context, Result};

/// No turn takes nearly this long, with its set-up and its check, unless something hangs.
const TURN_LIMIT: Duration = Duration::from_secs(300);

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Target {
    TimesFaster(f64),
    AtMost(f64),
    None,
}

/// A comparison that has been made.
pub struct Line {
    pub work: String,
    pub beside: String,
    /// This crate's time over the alternative's; the median.
    pub ratio: f64,
}

pub struct Report {
    pub rounds: usize,
    pub lines: Vec<Line>,
}

/// The results of each of `N` contenders, round by round. Each round starts with the next
/// contender. A first round warms the caches and is not counted, unless there are only a few: turns
/// so long that they get few rounds warm them themselves.
pub async fn take_turns<C: Copy, const N: usize>(
    rounds: usize,
    contenders: [C; N],
    mut run: impl AsyncFnMut(C) -> Result<f64>,
) -> Result<[Vec<f64>; N]> {
    let mut results = [const { Vec::new() }; N];
    for round in usize::from(rounds <= 3)..=rounds {
        for turn in (0..N).map(|turn| (turn + round) % N) {
            let result = within("a turn", TURN_LIMIT, run(contenders[turn])).await?;
            results[turn].extend((round > 0).then_some(result));
        }
    }
    Ok(results)
}

pub async fn within<T>(
    what: &str,
    limit: Duration,
    step: impl Future<Output = Result<T>>,
) -> Result<T> {
    let result = tokio::time::timeout(limit, Box::pin(step)).await;
    result.with_context(|| format!("{what} took more than {limit:?}"))?
}

impl Report {
    pub fn new(rounds: usize) -> Self {
        println!("| Work | Beside | This crate | The other | Ratio (middle half) | Target |");
        println!("|---|---|--:|--:|---|---|");
        Self { rounds, lines: Vec::new() }
    }

    /// The rounds for a race whose turns take seconds.
    pub fn few_rounds(&self) -> usize {
        self.rounds.div_ceil(4)
    }

    /// Prints a comparison of times, in seconds, and keeps it for the chart.
    pub fn times(
        &mut self,
        work: &str,
        beside: &str,
        ours: &[f64],
        theirs: &[f64],
        target: Target,
    ) {
        let ratio = print(work, beside, [ours, theirs], seconds, target);
        self.lines.push(Line { work: work.into(), beside: beside.into(), ratio });
    }
}

/// Prints a line of the table, and returns the median of the ratios within each round.
pub fn print(
    work: &str,
    beside: &str,
    [ours, theirs]: [&[f64]; 2],
    unit: fn(f64) -> String,
    target: Target,
) -> f64 {
    let ratios: Vec<_> = ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs).collect();
    let [low, ratio, high] = quartiles(&ratios);
    let mut shown = match target {
        Target::TimesFaster(_) | Target::None if ratio < 0.5 => {
            let digits = usize::from(ratio > 0.1);
            format!(
                "**{:.digits$}× faster** ({:.digits$}–{:.digits$})",
                1.0 / ratio,
                1.0 / high,
                1.0 / low
            )
        }
        _ => format!("**{ratio:.2}×** ({low:.2}–{high:.2})"),
    };
    if ratios.len() == 1 {
        shown.replace_range(shown.find('(').unwrap_or(0).., "(one round)");
    }
    let target = match target {
        Target::TimesFaster(least) => {
            format!("≥ {least}× faster: {}", verdict(1.0 / ratio >= least))
        }
        Target::AtMost(most) => format!("≤ {most}×: {}", verdict(ratio <= most)),
        Target::None => String::new(),
    };
    let [ours, theirs] = [ours, theirs].map(|results| unit(quartiles(results)[1]));
    println!("| {work} | {beside} | {ours} | {theirs} | {shown} | {target} |");
    ratio
}

pub fn verdict(holds: bool) -> &'static str {
    if holds { "met" } else { "**missed**" }
}

pub fn seconds(time: f64) -> String {
    match time {
        1.0.. => format!("{time:.2} s"),
        1e-3.. => format!("{:.1} ms", time * 1e3),
        1e-6.. => format!("{:.1} µs", time * 1e6),
        _ => format!("{:.1} ns", time * 1e9),
    }
}

fn quartiles(results: &[f64]) -> [f64; 3] {
    let mut sorted = results.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    [last / 4, last / 2, last - last / 4].map(|at| sorted[at])
}
