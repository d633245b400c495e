//! Callers that stop: a runtime that goes idle, and futures that are dropped.

use std::{sync::Arc, time::Duration};

use sea_orm_key_table_testbed::drop_after;
use tokio::{
    runtime::{Builder, Runtime},
    sync::Notify,
    task::block_in_place,
};

use crate::harness::*;

run_on!(all: an_idle_runtime_holds_nobody_up);
run_on!(servers: an_idle_runtime_keeps_no_prefetch);

/// Runs `work` on a current-thread runtime, which is idle for as long as it is kept.
fn on_another_runtime<T>(work: impl Future<Output = T>) -> (T, Idle) {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    (block_in_place(|| runtime.block_on(work)), Idle(Some(runtime)))
}

struct Idle(Option<Runtime>);

impl Drop for Idle {
    fn drop(&mut self) {
        self.0.take().unwrap().shutdown_background();
    }
}

async fn an_idle_runtime_keeps_no_prefetch(t: &Test) -> Result<()> {
    let ids = t.keys.generator("x");
    let mut drawn = vec![ids.next_key(&t.db).await?];
    // These pass the middle of the first block, where the next one is reserved.
    let (theirs, _idle) = on_another_runtime(draw_one_by_one(20, ids.clone(), t.db.clone()));
    drawn.extend(theirs);
    drawn.extend(draw_one_by_one(100, ids, t.db.clone()).await);
    assert_distinct(drawn);
    Ok(())
}

/// The idle runtime is the first to connect, and leaves a reservation under way.
async fn an_idle_runtime_holds_nobody_up(t: &Test) -> Result<()> {
    let ids = KeyTable::builder().block_size(1).connect_lazy(&t.db)?.generator("x");
    let (first, _idle) = on_another_runtime(async {
        let first = ids.next_key(&t.db).await;
        let mut abandoned = Box::pin(ids.next_key(&t.db));
        drop_after(0, &mut abandoned).await;
        tokio::task::yield_now().await;
        first
    });
    let mut drawn = draw_one_by_one(20, ids, t.db.clone()).await;
    drawn.push(first?);
    assert_distinct(drawn);
    Ok(())
}

/// sqlx closes a connection whose checkout is cancelled, and a database in memory goes with it.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_database_in_memory_outlives_a_dropped_call_and_generator() -> Result<()> {
    let checkout = Arc::new(Notify::new());
    let (mut options, has_begun) = (ConnectOptions::new("sqlite::memory:"), checkout.clone());
    options.map_sqlx_sqlite_pool_opts(move |pool| {
        let has_begun = has_begun.clone();
        pool.before_acquire(move |_, _| {
            has_begun.notify_waiters();
            Box::pin(async {
                tokio::time::sleep(Duration::from_millis(50)).await;
                Ok(true)
            })
        })
    });
    let db = Database::connect(options).await?;
    let builder = KeyTable::builder().block_size(2);
    builder.clone().create_if_missing().connect(&db).await?;

    for keeps_generator in [true, false] {
        let ids = builder.clone().connect(&db).await?.generator("x");
        tokio::select! {
            biased;
            () = checkout.notified() => {}
            _ = ids.next_key(&db) => panic!("the call was not dropped"),
        }
        let _kept = keeps_generator.then_some(ids);
        KeyTable::connect(&db).await?;
    }
    Ok(())
}
