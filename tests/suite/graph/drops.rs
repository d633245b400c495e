//! Promise 3 when a graph's future is dropped: the caller's transaction and the pool stay sound.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use sea_orm_key_table_testbed::drop_after;
use tokio::{
    runtime::Builder,
    task::{JoinSet, LocalSet},
    time::{sleep, timeout},
};

use super::transactions::{ROLL_BACK_AT_2, connection_is_sound, graph_of, item};
use crate::{entities::item, harness::*};

run_on!(shared: a_drop_on_the_only_worker, drops_on_every_worker_at_once, a_drop_inside_a_local_set);
run_on!(servers: drops_behind_a_busy_pool_wait_for_nothing, a_dropped_statement_that_then_fails, a_drop_long_after_the_last_poll);
run_on!(mysql: a_dropped_statement_that_loses_a_deadlock_fails_the_commit);
run_on!(sqlite: a_dropped_statement_that_rolls_back_fails_the_commit);

/// Runs `work` with a pool of its own, on a new runtime with so many workers.
async fn on_workers<T: Send + 'static>(
    t: &Test,
    workers: usize,
    connections: u32,
    work: impl AsyncFnOnce(DatabaseConnection) -> Result<T> + Send + 'static,
) -> Result<T> {
    let url = t.url.clone();
    let run = move || {
        Builder::new_multi_thread().worker_threads(workers).enable_all().build()?.block_on(async {
            work(sea_orm_key_table_testbed::connect(&url, connections).await?).await
        })
    };
    tokio::task::spawn_blocking(run).await?
}

/// Stores the 16 items from `first` on, each in a transaction in which a graph is then dropped at
/// another await point. Gives the number of drops.
async fn handler(first: i64, db: DatabaseConnection) -> Result<usize> {
    let mut drops = 0;
    for (id, polls) in (first..first + 16).zip((0..8).cycle()) {
        let transaction = db.begin().await?;
        item(id).insert(&transaction).await?;
        let inserted = drop_after(polls, graph_of(-id).insert(&transaction)).await;
        drops += usize::from(inserted.transpose()?.is_none());
        transaction.commit().await?;
    }
    Ok(drops)
}

/// Checks that a `round` of so many handlers loses no item. On a busy machine each answer can be there
/// before it is polled for, so this repeats the round until it has dropped a graph.
async fn lose_nothing(
    t: &Test,
    handlers: i64,
    round: impl AsyncFn() -> Result<usize>,
) -> Result<()> {
    tables!(t: item);
    for _ in 0..200 {
        let drops = round().await?;
        assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM item WHERE id > 0").await?, [16 * handlers]);
        if drops > 0 {
            return Ok(());
        }
        t.sql("DELETE FROM item").await?;
    }
    anyhow::bail!("nothing was dropped")
}

async fn handlers_lose_nothing(t: &Test, workers: usize, handlers: i64) -> Result<()> {
    let connections = if t.backend == DbBackend::Sqlite { 1 } else { 8 };
    let work = async move |db: DatabaseConnection| {
        let tasks: JoinSet<_> = (0..handlers).map(|n| handler(1 + n * 16, db.clone())).collect();
        tasks.join_all().await.into_iter().sum::<Result<usize>>()
    };
    lose_nothing(t, handlers, async || on_workers(t, workers, connections, work).await).await
}

async fn a_drop_on_the_only_worker(t: &Test) -> Result<()> {
    handlers_lose_nothing(t, 1, 1).await
}

async fn drops_on_every_worker_at_once(t: &Test) -> Result<()> {
    handlers_lose_nothing(t, 2, 8).await
}

async fn a_drop_inside_a_local_set(t: &Test) -> Result<()> {
    let work = async |db: DatabaseConnection| {
        let tasks = LocalSet::new();
        let spawned = tasks.spawn_local(handler(1, db.clone()));
        tasks.run_until(async { Ok(spawned.await?? + handler(17, db).await?) }).await
    };
    lose_nothing(t, 2, async || on_workers(t, 1, 1, work).await).await
}

/// A drop that waits first hands its worker's other tasks to a new thread.
async fn drops_behind_a_busy_pool_wait_for_nothing(t: &Test) -> Result<()> {
    let (url, threads) = (t.url.clone(), Arc::new(AtomicUsize::new(0)));
    let (mut runtime, counted) = (Builder::new_multi_thread(), threads.clone());
    runtime
        .worker_threads(1)
        .enable_all()
        .on_thread_start(move || _ = counted.fetch_add(1, SeqCst));
    let attempt = |db: DatabaseConnection| async move {
        let graph = graph_of(1);
        let mut insert = Box::pin(graph.insert(&db));
        // Longer than a drop's patience, however late the first poll comes.
        assert!(drop_after(0, &mut insert).await.is_none());
        assert!(timeout(Duration::from_millis(200), &mut insert).await.is_err());
    };
    let work = async move {
        let db = sea_orm_key_table_testbed::connect(&url, 1).await?;
        let (_busy, before) = (db.begin().await?, threads.load(SeqCst));
        JoinSet::from_iter((0..200).map(|_| attempt(db.clone()))).join_all().await;
        assert_eq!(threads.load(SeqCst), before, "the drops wait");
        Ok(())
    };
    tokio::task::spawn_blocking(move || runtime.build()?.block_on(work)).await?
}

/// The drop itself finds the pool's ping answered, and so sends the BEGIN.
async fn a_drop_long_after_the_last_poll(t: &Test) -> Result<()> {
    tables!(t: item);
    let pool = t.pool(1).await?;
    for id in 1..=3 {
        sleep(Duration::from_millis(50)).await;
        let graph = graph_of(-id);
        let mut insert = Box::pin(graph.insert(&pool));
        drop_after(0, &mut insert).await.transpose()?;
        sleep(Duration::from_millis(100)).await;
        drop(insert);
        item(id).insert(&pool).await?;
        assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM item WHERE id > 0").await?, [id]);
    }
    Ok(())
}

async fn a_dropped_statement_that_then_fails(t: &Test) -> Result<()> {
    tables!(t: item);
    let (ours, other) = (t.db.begin().await?, t.db.begin().await?);
    item(1).insert(&ours).await?;
    item(2).insert(&other).await?;
    let committing = tokio::spawn(async {
        sleep(Duration::from_millis(200)).await;
        other.commit().await
    });
    let inserted = timeout(Duration::from_millis(100), graph_of(2).insert(&ours)).await;
    assert!(!matches!(inserted, Ok(Ok(_))));
    committing.await??;
    ours.commit().await?;
    assert_eq!(t.count("item").await?, 2);
    Ok(())
}

async fn a_dropped_statement_that_loses_a_deadlock_fails_the_commit(t: &Test) -> Result<()> {
    tables!(t: item);
    let pool = t.pool(1).await?;
    let (ours, heavier) = (pool.begin().await?, t.db.begin().await?);
    item(1).insert(&ours).await?;
    item::Entity::insert_many((2..200).map(item)).exec(&heavier).await?;
    let winning = tokio::spawn(async {
        sleep(Duration::from_millis(600)).await;
        item(1).insert(&heavier).await?;
        heavier.rollback().await
    });
    let inserted = timeout(Duration::from_millis(400), graph_of(2).insert(&ours)).await;
    winning.await??;
    match inserted {
        // On a busy machine, the deadlock can come before the timeout.
        Ok(inserted) => {
            assert!(inserted.unwrap_err().transaction_is_lost() && ours.rollback().await.is_ok())
        }
        Err(_) => assert!(ours.commit().await.is_err()),
    }
    connection_is_sound(t, &pool).await
}

async fn a_dropped_statement_that_rolls_back_fails_the_commit(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql(ROLL_BACK_AT_2).await?;
    let pool = t.pool(1).await?;
    for polls in (0..8).cycle().take(40) {
        let transaction = pool.begin().await?;
        item(1).insert(&transaction).await?;
        drop_after(polls, graph_of(2).insert(&transaction)).await;
        let is_committed = transaction.commit().await.is_ok();
        let stored = item::Entity::delete_many().exec(&pool).await?.rows_affected;
        assert_eq!(stored, u64::from(is_committed), "after {polls} polls");
    }
    connection_is_sound(t, &pool).await
}
