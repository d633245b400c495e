//! This crate beside its alternatives, taking turns in one run. See docs/performance.md.

mod chart;
mod graphs;
mod ids;
mod measure;
mod orders;
mod scale;

use std::{fs, path::PathBuf};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use sea_orm_key_table_testbed::{servers::Server, until_signal};

use crate::measure::Report;

#[derive(Parser)]
struct Arguments {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many turns each contender gets
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Where to draw the chart
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg"))]
    chart: PathBuf,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
    /// Makes this process one measurement of `scale`.
    #[arg(long, hide = true, num_args = 2)]
    insert: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// 1,000 orders of 10 lines, on each engine
    Large,
    /// 200 graphs of one order, on PostgreSQL
    Small,
    /// Both, with 1 ms added to each round trip
    Remote,
    /// Single ids
    Ids,
    /// Ten times the rows
    Scale,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    match arguments.insert.as_deref() {
        Some([url, orders]) => scale::insert(url, orders.parse()?).await,
        _ => until_signal(Box::pin(compare(&arguments))).await,
    }
}

async fn compare(arguments: &Arguments) -> Result<()> {
    let runs = |part| arguments.parts.is_empty() || arguments.parts.contains(&part);
    let (postgres, mariadb) = (Server::postgres().await?, Server::mariadb().await?);
    let folder = tempfile::tempdir()?;
    let sqlite = format!("sqlite://{}?mode=rwc", folder.path().join("bench.sqlite").display());
    let engines = [
        ("PostgreSQL", postgres.create_database("bench").await?),
        ("MariaDB", mariadb.create_database("bench").await?),
        ("SQLite", sqlite),
    ];
    for (_, url) in &engines {
        orders::create_tables(url).await?;
    }

    let mut report = Report::new(arguments.rounds.into());
    if runs(Part::Large) {
        for (engine, url) in &engines {
            graphs::large(engine, url, &mut report).await?;
        }
    }
    if runs(Part::Small) {
        graphs::small(&engines[0].1, &mut report).await?;
    }
    if runs(Part::Remote) {
        graphs::remote(&postgres, &mariadb, &mut report).await?;
    }
    if runs(Part::Ids) {
        ids::compare(&postgres, &mut report).await?;
    }
    if runs(Part::Scale) {
        for (engine, url) in &engines {
            scale::compare(engine, url, &mut report).await?;
        }
    }
    fs::write(&arguments.chart, chart::draw(&report.lines))?;
    println!("\nThe chart is in {}", arguments.chart.display());
    Ok(())
}
