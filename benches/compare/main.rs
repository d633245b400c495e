//! This crate beside its alternatives, taking turns in one run. See docs/performance.md.

mod chart;
mod edits;
mod feed;
mod growth;
mod ids;
mod inserts;
mod measure;
mod orders;
mod products;
mod put;
mod scale;
mod site;

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use sea_orm::DbBackend;
use sea_orm_key_table_testbed::{servers::Server, until_signal};

use crate::{
    measure::{Report, within},
    scale::Job,
    site::Site,
};

/// For a part on one engine, and each round that it is asked for. A turn has a limit of its own.
const LIMIT_PER_ROUND: Duration = Duration::from_secs(60);
const LEAST_LIMIT: Duration = Duration::from_secs(600);

#[derive(Parser)]
struct Arguments {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Runs on this engine alone
    #[arg(long, value_parser = ["PostgreSQL", "MariaDB", "MySQL", "SQLite"], ignore_case = true)]
    engine: Option<String>,
    /// How many turns each contender gets; fewer for slow work, and more for quick
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Where to draw the chart
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg"))]
    chart: PathBuf,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Makes this process one measurement of `scale`.
    #[command(hide = true)]
    Measure { job: Job, url: String, size: usize },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// 1,000 new orders of 10 lines
    Large,
    /// 200 graphs of one order, on PostgreSQL
    Small,
    /// 200 orders by `save_graph`, on the servers
    Returning,
    /// 1,000 edited orders
    Edits,
    /// A feed of 100,000 products
    Feed,
    /// The same, when all are stored and 1% of them differ
    Quiet,
    /// A feed of 10,000 products by `import`, with and without bad records
    Import,
    /// The guarded `PUT` of one order, with 1 ms added to each round trip
    Put,
    /// New orders, with 1 ms added to each round trip; on PostgreSQL
    Remote,
    /// Ten times the orders, and ten times the feed; on PostgreSQL, unless --engine is given
    Scale,
    /// Ten times the refused merges and records, and ten times the depth; on SQLite
    Growth,
    /// Single ids
    Ids,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    match &arguments.role {
        Some(Role::Measure { job, url, size }) => scale::measure(*job, url, *size).await,
        None => until_signal(Box::pin(compare(&arguments))).await,
    }
}

async fn compare(arguments: &Arguments) -> Result<()> {
    let started = Instant::now();
    let (postgres, mariadb) = (Server::postgres().await?, Server::mariadb().await?);
    let mysql = Server::mysql().await?;
    let folder = tempfile::tempdir()?;
    let sqlite = format!("sqlite://{}?mode=rwc", folder.path().join("bench.sqlite").display());
    let mut sites = Vec::new();
    for (engine, server) in [
        ("PostgreSQL", Some(&postgres)),
        ("MariaDB", Some(&mariadb)),
        ("MySQL", Some(&mysql)),
        ("SQLite", None),
    ] {
        if arguments.engine.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(engine)) {
            let site = within("the set-up", LEAST_LIMIT, set_up(engine, server, &sqlite)).await?;
            sites.push((site, server));
        }
    }

    let mut report = Report::new(arguments.rounds.into());
    let limit = LEAST_LIMIT.max(LIMIT_PER_ROUND * arguments.rounds.into());
    let parts = if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts };
    for &part in parts {
        for (site, server) in &sites {
            // It takes minutes on each engine.
            if matches!(part, Part::Scale)
                && arguments.engine.is_none()
                && site.backend() != DbBackend::Postgres
            {
                continue;
            }
            let what = format!("{part:?} on {}", site.engine);
            within(&what, limit, run(part, site, *server, &mut report)).await?;
        }
    }
    fs::write(&arguments.chart, chart::draw(&report.lines))?;
    let minutes = started.elapsed().as_secs_f64() / 60.0;
    println!("\nThat took {minutes:.1} minutes. The chart is in {}", arguments.chart.display());
    Ok(())
}

async fn set_up(engine: &str, server: Option<&Server>, sqlite: &str) -> Result<Site> {
    let url = match server {
        Some(server) => server.create_database("bench").await?,
        None => sqlite.into(),
    };
    let site = Site::open(engine, &url).await?;
    orders::create_tables(&site.db).await?;
    products::create_tables(&site.db).await?;
    Ok(site)
}

async fn run(part: Part, site: &Site, server: Option<&Server>, report: &mut Report) -> Result<()> {
    let is_postgres = site.backend() == DbBackend::Postgres;
    match (part, server) {
        (Part::Large, _) => inserts::large(site, report).await,
        (Part::Small, _) if is_postgres => inserts::small(site, report).await,
        (Part::Returning, Some(_)) => inserts::returning(site, report).await,
        (Part::Edits, _) => edits::compare(site, report).await,
        (Part::Feed, _) => feed::compare_busy(site, report).await,
        (Part::Quiet, _) => feed::compare_quiet(site, report).await,
        (Part::Import, _) => feed::compare_import(site, report).await,
        (Part::Put, Some(server)) => put::compare(site, &site.remote(server).await?, report).await,
        (Part::Remote, Some(server)) if is_postgres => {
            inserts::remote(&site.remote(server).await?, report).await
        }
        (Part::Scale, _) => {
            scale::compare(Job::Orders, site).await?;
            scale::compare(Job::BusyFeed, site).await?;
            scale::compare(Job::QuietFeed, site).await
        }
        (Part::Growth, None) => growth::compare(site, report).await,
        (Part::Ids, Some(server)) if is_postgres => ids::compare(server, report).await,
        (
            Part::Small | Part::Returning | Part::Put | Part::Remote | Part::Growth | Part::Ids,
            _,
        ) => Ok(()),
    }
}
