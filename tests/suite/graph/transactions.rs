//! Promise 3: the caller's transaction is the caller's, whatever happens to a graph inside it.

use std::time::{Duration, Instant};

use sea_orm::{DatabaseTransaction, TransactionError};
use sea_orm_key_table_testbed::drop_after;
use tokio::{
    runtime::Builder,
    task::{JoinSet, LocalSet},
    time::{sleep, timeout},
};

use crate::{entities::item, harness::*};

run_on!(shared: a_drop_on_the_only_worker, drops_on_every_worker_at_once, a_drop_inside_a_local_set, an_ordinary_failure_loses_no_transaction);
run_on!(servers: drops_behind_a_busy_pool_wait_for_nothing, a_cut_connection_is_a_lost_transaction);
run_on!(mysql: a_deadlock_reaches_the_retry_loop, nothing_is_stored_after_a_deadlock);
run_on!(mariadb: nothing_is_stored_after_a_snapshot_conflict);
run_on!(sqlite: nothing_is_stored_after_a_trigger_rolls_back);

fn item(id: i64) -> item::ActiveModel {
    item::ActiveModel { id: Set(id), ..item::new() }
}

fn graph_of(id: i64) -> Graph {
    let mut graph = Graph::new();
    graph.push(item(id));
    graph
}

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

async fn drops_behind_a_busy_pool_wait_for_nothing(t: &Test) -> Result<()> {
    const PATIENCE: Duration = Duration::from_millis(200);
    let median_drop = on_workers(t, 1, 1, async |db| {
        let _busy = db.begin().await?;
        let attempt = |db: DatabaseConnection| async move {
            let graph = graph_of(1);
            let mut insert = Box::pin(graph.insert(&db));
            assert!(timeout(PATIENCE, &mut insert).await.is_err());
            let dropped = Instant::now();
            drop(insert);
            dropped.elapsed()
        };
        let tasks: JoinSet<_> = (0..200).map(|_| attempt(db.clone())).collect();
        let mut drops = tasks.join_all().await;
        drops.sort();
        Ok(drops[drops.len() / 2])
    });
    // A drop that waits at all sleeps for some tens of milliseconds. The median is safe from the
    // scheduler's pauses.
    assert!(median_drop.await? < Duration::from_millis(10), "the drops wait");
    Ok(())
}

async fn an_ordinary_failure_loses_no_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    item(1).insert(&transaction).await?;
    assert!(!graph_of(1).insert(&transaction).await.unwrap_err().transaction_is_lost());
    graph_of(2).insert(&transaction).await?;
    transaction.commit().await?;
    assert_eq!(t.count("item").await?, 2);
    Ok(())
}

async fn a_cut_connection_is_a_lost_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    let (own_id, kill) = match t.backend {
        DbBackend::Postgres => ("pg_backend_pid()::bigint", "SELECT pg_terminate_backend"),
        _ => ("CAST(CONNECTION_ID() AS SIGNED)", "KILL "),
    };
    let query = sea_orm::Statement::from_string(t.backend, format!("SELECT {own_id}"));
    let id: i64 = transaction.query_one_raw(query).await?.unwrap().try_get_by_index(0)?;
    let other = t.db.begin().await?;
    item(1).insert(&other).await?;
    let graph = graph_of(1);
    let (result, killed) = tokio::join!(graph.insert(&transaction), async {
        sleep(Duration::from_millis(200)).await;
        t.sql(&format!("{kill}({id})")).await
    });
    killed?;
    assert!(result.unwrap_err().transaction_is_lost());
    Ok(())
}

/// Writes item 1, and then lets a graph of item 2 lose a deadlock to a heavier transaction.
async fn lose_a_deadlock(
    db: &DatabaseConnection,
    ours: &DatabaseTransaction,
) -> Result<Error, DbErr> {
    item(1).insert(ours).await?;
    let heavier = db.begin().await?;
    item::Entity::insert_many((2..200).map(item)).exec(&heavier).await?;
    let graph = graph_of(2);
    let (lost, won) = tokio::join!(graph.insert(ours), async {
        sleep(Duration::from_millis(300)).await;
        item(1).insert(&heavier).await?;
        heavier.rollback().await
    });
    won.map(|()| lost.unwrap_err())
}

async fn a_deadlock_reaches_the_retry_loop(t: &Test) -> Result<()> {
    tables!(t: item);
    let (db, pool) = (t.db.clone(), t.pool(1).await?);
    let result = pool.transaction::<_, (), DbErr>(|ours| {
        Box::pin(async move { Err(lose_a_deadlock(&db, ours).await?.into()) })
    });
    let Err(TransactionError::Transaction(error)) = result.await else {
        panic!("the rollback failed")
    };
    let error = Error::from(error);
    assert!(error.to_string().contains("Deadlock"), "{error}");
    assert_eq!((error.kind(), error.transaction_is_lost()), (ErrorKind::Unavailable, true));
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_deadlock(t: &Test) -> Result<()> {
    tables!(t: item);
    let pool = t.pool(1).await?;
    let outer = pool.begin().await?;
    let inner = outer.begin().await?;
    assert!(lose_a_deadlock(&t.db, &inner).await?.transaction_is_lost());
    inner.rollback().await?;
    assert!(graph_of(2).insert(&outer).await.unwrap_err().transaction_is_lost());
    outer.commit().await?;
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_snapshot_conflict(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("CREATE TABLE tally (n INT PRIMARY KEY, seen INT); INSERT INTO tally VALUES (1, 0)")
        .await?;
    t.sql("CREATE TRIGGER tally BEFORE INSERT ON item FOR EACH ROW UPDATE tally SET seen = seen + 1 WHERE new.id = 2").await?;
    let pool = t.pool(1).await?;
    pool.execute_unprepared("SET innodb_snapshot_isolation = ON").await?;
    let transaction = pool.begin().await?;
    item(1).insert(&transaction).await?;
    t.sql("UPDATE tally SET seen = 5").await?;

    let error = graph_of(2).insert(&transaction).await.unwrap_err();
    assert!(error.to_string().contains("1020"), "{error}");
    assert_eq!((error.kind(), error.transaction_is_lost()), (ErrorKind::Unavailable, true));
    assert!(graph_of(2).insert(&transaction).await.unwrap_err().transaction_is_lost());
    transaction.commit().await?;
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_trigger_rolls_back(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("CREATE TRIGGER no BEFORE INSERT ON item WHEN new.id = 2 BEGIN SELECT RAISE(ROLLBACK, 'not 2'); END").await?;
    let pool = t.pool(1).await?;
    for tries_again in [false, true] {
        let transaction = pool.begin().await?;
        item(1).insert(&transaction).await?;
        let error = graph_of(2).insert(&transaction).await.unwrap_err();
        assert!(error.transaction_is_lost() && error.to_string().contains("not 2"), "{error}");
        if tries_again {
            graph_of(3).insert(&transaction).await?;
            assert!(transaction.commit().await.is_err());
        } else {
            transaction.rollback().await?;
        }
    }
    assert!(!graph_of(2).insert(&pool).await.unwrap_err().transaction_is_lost());
    connection_is_sound(t, &pool).await
}

/// Nothing is stored so far, and the pool's one connection commits and rolls back as it should.
async fn connection_is_sound(t: &Test, pool: &DatabaseConnection) -> Result<()> {
    item(7).insert(pool).await?;
    let transaction = pool.begin().await?;
    graph_of(8).insert(&transaction).await?;
    transaction.rollback().await?;
    graph_of(9).insert(pool).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM item ORDER BY id").await?, [7, 9]);
    Ok(())
}
