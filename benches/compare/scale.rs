//! Ten times the rows. Each measurement is a process of its own, for the sake of its peak memory.

use std::{env, fs, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use sea_orm_key_table::prelude::*;

use crate::{
    feed,
    measure::{Target, print, seconds, take_turns},
    orders::{self, State, keyed},
    products::{self, Day},
    site::Site,
};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Job {
    /// New orders, in one graph.
    Orders,
    /// By `import`.
    BusyFeed,
    /// With `skip_unchanged`.
    QuietFeed,
}

impl Job {
    fn day(self) -> Option<Day> {
        match self {
            Self::Orders => None,
            Self::BusyFeed => Some(Day::Busy),
            Self::QuietFeed => Some(Day::Quiet),
        }
    }
}

pub async fn compare(job: Job, site: &Site) -> Result<()> {
    let (work, beside, size, most_memory) = match job {
        Job::Orders => ("100,000 new orders", "10,000 orders", 10_000, 11.0),
        Job::BusyFeed => ("An `import` of 500,000 products", "50,000 products", 50_000, 1.2),
        Job::QuietFeed => ("A feed of 200,000 in which 1% differs", "20,000 products", 20_000, 1.2),
    };
    let (sizes, mut memory) = ([size * 10, size], [Vec::new(), Vec::new()]);
    let [large, small] = take_turns(1, [0, 1], async |which| {
        let size = sizes[which];
        if let Some(day) = job.day() {
            feed::store(size, day, site).await?;
        }
        let mut child = tokio::process::Command::new(env::current_exe()?);
        let name = job.to_possible_value().context("a job has no name")?;
        child.args(["measure", name.get_name(), &site.url, &size.to_string()]);
        let output = child.kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        match job.day() {
            None => orders::check_and_clear("keyed", size, State::New, site).await?,
            Some(day) => {
                products::check(size, day, site).await?;
                site.clear(&products::TABLES).await?;
            }
        }
        let [time, bytes] = serde_json::from_slice(&output.stdout)?;
        memory[which].push(bytes);
        Ok(time)
    })
    .await?;
    let (work, megabytes) =
        (format!("{work}, {}", site.engine), |bytes| format!("{:.0} MB", bytes / 1e6));
    print(&format!("{work}: time"), beside, [&large, &small], seconds, Target::AtMost(12.0));
    let memory = [&memory[0][..], &memory[1]];
    print(&format!("{work}: memory"), beside, memory, megabytes, Target::AtMost(most_memory));
    Ok(())
}

/// Does the job, and prints its time and how far it raised the peak of resident memory.
pub async fn measure(job: Job, url: &str, size: usize) -> Result<()> {
    let site = Site::open("", url).await?;
    site.keys.install()?;
    let (before, started) = (peak_memory()?, Instant::now());
    let time = match job {
        Job::Orders => {
            let mut graph = Graph::new();
            for number in 0..size {
                graph.add(keyed::nested(number), &site.db).await?;
            }
            graph.insert(&site.db).await?;
            started.elapsed()
        }
        Job::BusyFeed => feed::by_graph(size, Day::Busy, feed::Way::Import, &site).await?,
        Job::QuietFeed => feed::by_graph(size, Day::Quiet, feed::Way::SkippingGraph, &site).await?,
    };
    println!("[{}, {}]", time.as_secs_f64(), peak_memory()? - before);
    Ok(())
}

fn peak_memory() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}
