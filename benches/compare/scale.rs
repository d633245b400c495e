//! Ten times the rows. Each measurement is a process of its own, for the sake of its peak memory.

use std::{env, fs, time::Instant};

use anyhow::{Context, Result, ensure};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::connect;

use crate::{
    measure::{Report, Target, print, seconds, take_turns},
    orders::{check_and_clear, keyed},
};

const ORDERS: [usize; 2] = [100_000, 10_000];

pub async fn compare(engine: &str, url: &str, report: &mut Report) -> Result<()> {
    let db = connect(url, 1).await?;
    let mut memory = [Vec::new(), Vec::new()];
    let [large, small] = take_turns(report.rounds.min(3), [0, 1], async |size| {
        let mut child = tokio::process::Command::new(env::current_exe()?);
        let output = child
            .args(["--insert", url, &ORDERS[size].to_string()])
            .kill_on_drop(true)
            .output()
            .await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        check_and_clear("keyed", ORDERS[size], &db).await?;
        let [time, bytes] = serde_json::from_slice(&output.stdout)?;
        memory[size].push(bytes);
        Ok(time)
    })
    .await?;
    let (work, megabytes) =
        (format!("1,100,000 rows, {engine}"), |bytes| format!("{:.0} MB", bytes / 1e6));
    print(
        &format!("{work}: time"),
        "110,000 rows",
        [&large, &small],
        seconds,
        Target::AtMost(12.0),
    );
    print(
        &format!("{work}: memory"),
        "110,000 rows",
        [&memory[0], &memory[1]],
        megabytes,
        Target::AtMost(11.0),
    );
    Ok(())
}

/// Saves one graph, and prints its time and how far it raised the peak of resident memory.
pub async fn insert(url: &str, orders: usize) -> Result<()> {
    let db = connect(url, 1).await?;
    KeyTable::connect(&db).await?.install()?;
    let (before, started) = (peak_memory()?, Instant::now());
    let mut graph = Graph::new();
    for number in 0..orders {
        graph.add(keyed::nested(number), &db).await?;
    }
    graph.insert(&db).await?;
    println!("[{}, {}]", started.elapsed().as_secs_f64(), peak_memory()? - before);
    Ok(())
}

fn peak_memory() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}
