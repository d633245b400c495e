//! Throw-away database servers and a faulty proxy, for the tests, the fault run and the benchmark.
//! Everything listens on loopback only, and stops when it is dropped.

mod process;
pub mod proxy;
pub mod servers;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection, EntityTrait, Schema};
use tokio::signal::unix::{SignalKind, signal};

pub use process::Process;

/// Opens a pool that logs nothing.
pub async fn connect(url: &str, connections: u32) -> Result<DatabaseConnection> {
    let mut options = ConnectOptions::new(url);
    options.max_connections(connections).sqlx_logging(false);
    Ok(Database::connect(options).await?)
}

/// Creates an entity's table, with its foreign keys.
pub async fn create_table(entity: impl EntityTrait, db: &DatabaseConnection) -> Result<()> {
    db.execute(&Schema::new(db.get_database_backend()).create_table_from_entity(entity)).await?;
    Ok(())
}

/// Tries `attempt` until it succeeds, for at most a minute.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() > deadline => {
                bail!("gave up waiting for {what}: {error:#}")
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// Runs `work`, and drops it on SIGINT, SIGTERM or SIGHUP, so that its servers stop.
pub async fn until_signal<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let [mut interrupt, mut terminate, mut hangup] = [
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    ];
    tokio::select! {
        result = work => result,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        _ = hangup.recv() => bail!("hung up"),
    }
}

/// Polls `future` until it has suspended `polls` times, and then drops it. `None` if it was dropped.
pub async fn drop_after<F: Future>(mut polls: usize, future: F) -> Option<F::Output> {
    use std::task::Poll;

    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if polls == 0 => Poll::Ready(None),
        Poll::Pending => {
            polls -= 1;
            Poll::Pending
        }
    })
    .await
}
