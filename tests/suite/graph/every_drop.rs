//! A save is dropped at each of its await points in turn. Any Ok that follows must be true.

use std::time::Duration;

use sea_orm::DatabaseExecutor;
use sea_orm_key_table_testbed::{connect, drop_after, proxy::Cut};
use tokio::{
    runtime::Builder,
    time::{sleep, timeout},
};

use super::transactions::{graph_of, item};
use crate::{entities::item, harness::*};

run_on!(shared: on_the_pool, in_a_transaction_on_a_multi_threaded_runtime);
run_on!(sequences: in_a_transaction_on_a_current_thread_runtime);
run_on!(postgres: on_a_dying_connection, in_a_stall, a_second_save_does_not_hide_the_first);
run_on!(servers: sea_orms_dropped_savepoint_takes_the_callers_transaction);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Threads {
    One,
    Many,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Passed {
    Pool,
    WrappedPool,
    Transaction,
    WrappedTransaction,
}

/// Runs `work` on a runtime of its own, with a pool of one. Its connection is new, so that statements are
/// also dropped while they are prepared.
async fn on_a_runtime<T: Send + 'static>(
    threads: Threads,
    url: &str,
    work: impl AsyncFnOnce(DatabaseConnection) -> Result<T> + Send + 'static,
) -> Result<T> {
    let url = url.to_owned();
    let run = move || {
        let mut builder = match threads {
            Threads::One => Builder::new_current_thread(),
            Threads::Many => Builder::new_multi_thread(),
        };
        builder.worker_threads(1).enable_all().build()?.block_on(async {
            timeout(Duration::from_secs(40), work(connect(&url, 1).await?)).await?
        })
    };
    tokio::task::spawn_blocking(run).await?
}

/// Two statements, so that a part of it can be stored: item 1 is renamed, and item 2 is new.
fn two_writes() -> Graph {
    let mut graph = graph_of(2);
    graph.update(item::ActiveModel { id: Set(1), label: Set("renamed".into()) });
    graph
}

/// Drops a save after `polls`, beside a write of item 3 by the caller. Tells whether the save has
/// finished, and whether the caller was told that item 3 is stored.
async fn drop_a_save(passed: Passed, polls: usize, db: DatabaseConnection) -> Result<(bool, bool)> {
    let graph = two_writes();
    if let Passed::Pool | Passed::WrappedPool = passed {
        let saved = match passed {
            Passed::Pool => drop_after(polls, graph.save(&db)).await,
            _ => drop_after(polls, graph.save(&DatabaseExecutor::from(&db))).await,
        };
        item(3).insert(&db).await?;
        return Ok((saved.transpose()?.is_some(), true));
    }
    let transaction = db.begin().await?;
    item(3).insert(&transaction).await?;
    let saved = match passed {
        Passed::Transaction => drop_after(polls, graph.save(&transaction)).await,
        _ => drop_after(polls, graph.save(&DatabaseExecutor::from(&transaction))).await,
    };
    Ok((saved.transpose()?.is_some(), transaction.commit().await.is_ok()))
}

/// Gives how many commits have failed.
async fn at_every_await_point(t: &Test, threads: Threads, passed: Passed) -> Result<usize> {
    // A delay makes every round trip an await point.
    let proxy = if t.backend == DbBackend::Sqlite { None } else { Some(t.proxied().await?.0) };
    proxy.iter().for_each(|proxy| proxy.set_delay(Duration::from_millis(1)));
    let url = proxy.as_ref().map_or(t.url.clone(), |proxy| t.url_at(proxy.port));
    let (mut polls, mut drops, mut failures) = (0, 0, 0);
    for _ in 0..500 {
        t.sql("DELETE FROM item; INSERT INTO item VALUES (1, 'old')").await?;
        let work = async move |db| drop_a_save(passed, polls, db).await;
        let (has_finished, is_stored) = on_a_runtime(threads, &url, work).await?;

        let rows = t.rows::<(i64, String)>("SELECT id, label FROM item ORDER BY id").await?;
        let rows =
            Vec::from_iter(rows.iter().map(|(id, label)| format!("{id} {label}"))).join(", ");
        let allowed: &[&str] = match (has_finished, is_stored) {
            (true, _) => &["1 renamed, 2 new, 3 new"],
            (false, true) => &["1 renamed, 2 new, 3 new", "1 old, 3 new"],
            (false, false) => &["1 old"],
        };
        assert!(allowed.contains(&&*rows), "{threads:?}, {passed:?}, {polls} polls: {rows}");
        failures += usize::from(!is_stored);
        if has_finished && drops > 0 {
            return Ok(failures);
        }
        // SQLite's thread can answer so fast that a whole sweep drops nothing. Then it starts anew.
        (polls, drops) = if has_finished { (0, 0) } else { (polls + 1, drops + 1) };
    }
    anyhow::bail!("nothing was dropped")
}

async fn on_the_pool(t: &Test) -> Result<()> {
    tables!(t: item);
    for threads in [Threads::One, Threads::Many] {
        for passed in [Passed::Pool, Passed::WrappedPool] {
            at_every_await_point(t, threads, passed).await?;
        }
    }
    Ok(())
}

async fn in_a_transaction_on_a_multi_threaded_runtime(t: &Test) -> Result<()> {
    tables!(t: item);
    for passed in [Passed::Transaction, Passed::WrappedTransaction] {
        assert_eq!(at_every_await_point(t, Threads::Many, passed).await?, 0);
    }
    Ok(())
}

/// MySQL is left out for the defect that the last test pins.
async fn in_a_transaction_on_a_current_thread_runtime(t: &Test) -> Result<()> {
    tables!(t: item);
    for passed in [Passed::Transaction, Passed::WrappedTransaction] {
        let failures = at_every_await_point(t, Threads::One, passed).await?;
        assert!(failures == 0 || t.backend == DbBackend::Postgres);
    }
    Ok(())
}

async fn on_a_dying_connection(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, db) = t.proxied().await?;
    for cut in [Cut::BeforeRequest, Cut::BeforeReply] {
        let transaction = db.begin().await?;
        item(1).insert(&transaction).await?;
        proxy.cut_next("SAVEPOINT", cut);
        drop_after(0, graph_of(2).save(&transaction)).await;
        assert!(transaction.commit().await.is_err());
    }
    assert_eq!(t.count("item").await?, 0);
    Ok(())
}

/// The stall outlasts the patience of the drop.
async fn in_a_stall(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, db) = t.proxied().await?;
    let transaction = db.begin().await?;
    item(1).insert(&transaction).await?;
    proxy.set_stalled(true);
    assert!(drop_after(0, graph_of(2).save(&transaction)).await.is_none());
    proxy.set_stalled(false);
    let is_stored = transaction.commit().await.is_ok();
    assert_eq!(t.count("item").await?, i64::from(is_stored));
    Ok(())
}

async fn a_second_save_does_not_hide_the_first(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, _) = t.proxied().await?;
    proxy.set_delay(Duration::from_millis(5));
    let work = async |db: DatabaseConnection| {
        let transaction = db.begin().await?;
        item(1).insert(&transaction).await?;
        assert!(drop_after(0, graph_of(2).save(&transaction)).await.is_none());
        assert!(graph_of(3).save(&transaction).await.unwrap_err().transaction_is_lost());
        Ok(transaction.commit().await.unwrap_err().to_string())
    };
    let message = on_a_runtime(Threads::One, &t.url_at(proxy.port), work).await?;
    assert!(message.contains("dropped half-way"), "{message}");
    assert_eq!(t.count("item").await?, 0);
    Ok(())
}

/// This pins a defect of SeaORM, with none of our code. Once it fails, a drop need no longer wait for a
/// savepoint, and the exception for MySQL can go from `docs/cancellation.md`.
async fn sea_orms_dropped_savepoint_takes_the_callers_transaction(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE plain (id INT PRIMARY KEY)").await?;
    let (proxy, db) = t.proxied().await?;
    let transaction = db.begin().await?;
    transaction.execute_unprepared("INSERT INTO plain VALUES (1)").await?;
    proxy.set_stalled(true);
    assert!(drop_after(0, transaction.begin()).await.is_none());
    proxy.set_stalled(false);
    transaction.commit().await?;
    sleep(Duration::from_millis(100)).await;
    assert_eq!(t.count("plain").await?, 0, "SeaORM now keeps the earlier write");
    Ok(())
}
