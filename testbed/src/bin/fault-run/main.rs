//! The fault run: real processes draw ids and save graphs while faults strike, and a checker then
//! compares their logs with each other and with the database.

mod change;
mod check;
mod client;
mod log;
mod lost_draw;
mod orders;
mod setup;
mod tickets;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use fastrand::Rng;
use sea_orm_key_table_testbed::{Process, eventually, until_signal};

use crate::{
    log::Log,
    setup::{Deployment, Fault, Setup},
};

/// A client for each; 0 stands for the default, which adapts and reserves ahead.
const BLOCK_SIZES: [u32; 4] = [0, 7, 60, 500];
/// For the clients that only draw. It is small, so that their reservations often meet those of others.
const DRAWERS_BLOCK: u32 = 60;

#[derive(Parser)]
struct Arguments {
    /// The set-ups to run [default: all]
    setups: Vec<Setup>,
    /// Decides the order and timing of the faults, and what the clients do
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How often each fault strikes
    #[arg(long, default_value_t = 4)]
    rounds: usize,
    /// The least number of ids to check in each set-up
    #[arg(long, default_value_t = 200_000)]
    ids: usize,
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(clap::Subcommand)]
enum Role {
    #[command(hide = true)]
    Client(client::Arguments),
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = Arguments::parse();
    if let Some(Role::Client(client)) = arguments.role.take() {
        return client::run(client).await;
    }
    let setups =
        if arguments.setups.is_empty() { Setup::value_variants() } else { &arguments.setups };
    println!(
        "| Set-up | Faults | Dropped futures | Calls told to retry | Ids checked | Orders checked | Edits and deletes | Ids from a sequence | Numbers from a series | Slowest recovery | Violations |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut violations = Vec::new();
    for &setup in setups {
        let folder = tempfile::Builder::new().prefix("fault-run-").tempdir()?;
        let found = until_signal(run(setup, &arguments, folder.path())).await;
        if !found.as_ref().is_ok_and(Vec::is_empty) {
            eprintln!("The clients' logs of {setup:?} are kept in {}", folder.keep().display());
        }
        let found = found.with_context(|| format!("{setup:?}"))?;
        violations.extend(found.iter().map(|violation| format!("{setup:?}: {violation}")));
    }
    ensure!(
        violations.is_empty(),
        "the fault run FAILED (seed {})\n{}",
        arguments.seed,
        violations.join("\n")
    );
    println!("\nThe fault run passed (seed {}).", arguments.seed);
    Ok(())
}

/// Runs one set-up, prints its line of the table, and returns the violations.
async fn run(setup: Setup, arguments: &Arguments, folder: &Path) -> Result<Vec<String>> {
    let mut random = Rng::with_seed(arguments.seed);
    let mut deployment = Deployment::start(setup, BLOCK_SIZES.len(), folder).await?;
    let option = (setup == Setup::Pgbouncer).then_some("--pooled");
    let savers =
        BLOCK_SIZES.iter().enumerate().map(|(at, &it)| (deployment.url_for(at), it, option));
    let drawers = deployment.other_nodes().map(|url| (url, DRAWERS_BLOCK, Some("--only-draws")));
    let (mut clients, mut logs) = (Vec::new(), Vec::new());
    for (client, (url, block_size, option)) in savers.chain(drawers).enumerate() {
        logs.push(folder.join(format!("{client}.log")));
        let mut command = Command::new(env::current_exe()?);
        command.arg("client").arg(url).arg(&logs[client]);
        command.args([random.u32(..), block_size].map(|number| number.to_string())).args(option);
        // With one worker, no other thread polls the sockets while a dropped future is finished.
        command.env("TOKIO_WORKER_THREADS", if client < 3 { "1" } else { "2" });
        clients.push(Process::start(command)?);
    }

    let mut faults = setup.faults().repeat(arguments.rounds);
    random.shuffle(&mut faults);
    let middle = faults.len() / 2;
    faults.splice(middle..middle, setup.failover());
    let mut slowest = wait_for_service(&logs).await.map(|_| Duration::ZERO)?;
    for &fault in &faults {
        tokio::time::sleep(Duration::from_millis(random.u64(..200))).await;
        let victim = random.usize(..BLOCK_SIZES.len());
        match fault {
            Fault::KillClient => {
                clients[victim].kill();
                clients[victim].revive()?;
            }
            Fault::KillServer => deployment.kill_server().await?,
            Fault::Cut(marker, cut) => deployment.cut(victim, marker, cut).await?,
            Fault::Stall => deployment.stall().await?,
            Fault::LoseNode => deployment.lose_node().await?,
        }
        slowest =
            slowest.max(wait_for_service(&logs).await.with_context(|| format!("after {fault:?}"))?);
    }
    while read(&logs)?.ids.len() < arguments.ids {
        wait_for_service(&logs).await?;
    }
    drop(clients);

    let log = read(&logs)?;
    let mut violations = check::violations(&log, &deployment.connect().await?).await?;
    if setup == Setup::Postgres {
        violations.extend(lost_draw::violations(&mut deployment).await?);
    }
    let edits = log.stored.values().sum::<i64>() as usize + log.deleted.len();
    let counts = [
        faults.len(),
        log.dropped_futures,
        log.unavailable,
        log.ids.len(),
        log.stored.len(),
        edits,
        log.tickets.len(),
        log.receipts.len(),
    ];
    let counts = counts.map(|count| count.to_string()).join(" | ");
    println!("| {setup:?} | {counts} | {:.1} s | {} |", slowest.as_secs_f64(), violations.len());
    Ok(violations)
}

/// Waits until every client has drawn more ids than its block holds, and stored a graph if it saves any.
async fn wait_for_service(logs: &[PathBuf]) -> Result<Duration> {
    let started = Instant::now();
    let lengths: Vec<_> =
        logs.iter().map(|path| fs::metadata(path).map_or(0, |file| file.len() as usize)).collect();
    for (client, (path, from)) in logs.iter().zip(lengths).enumerate() {
        let (block_size, saves) =
            BLOCK_SIZES.get(client).map_or((DRAWERS_BLOCK, false), |&it| (it, true));
        eventually("service to resume", async || {
            let mut log = Log::default();
            log.read(path, from)?;
            let has_resumed = log.ids.len() > block_size as usize && log.stored.is_empty() != saves;
            ensure!(
                has_resumed,
                "{} shows no progress; errors: {:?}",
                path.display(),
                log.unexpected.first()
            );
            Ok(())
        })
        .await?;
    }
    Ok(started.elapsed())
}

fn read(logs: &[PathBuf]) -> Result<Log> {
    let mut log = Log::default();
    logs.iter().try_for_each(|path| log.read(path, 0))?;
    Ok(log)
}
