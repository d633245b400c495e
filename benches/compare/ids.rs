//! Single ids.

use std::{
    hint::black_box,
    pin::{Pin, pin},
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    task::{Context, Poll, Waker},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use sea_orm::{DbBackend, Statement, entity::prelude::*};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::{connect, proxy::Proxy, servers::Server};

use crate::{
    measure::{Report, Target, take_turns, verdict},
    orders::keyed::order,
};

const MANY: u32 = 20_000_000;

#[derive(Clone, Copy)]
enum Way {
    NextKey,
    FetchAdd,
    NextId,
    Uuid,
    Nextval,
    /// A thousand at a time.
    NextvalInBulk,
    NextKeyOnEveryCore,
    SnowflakeOnEveryCore,
}

pub async fn compare(postgres: &Server, report: &mut Report) -> Result<()> {
    let db = connect(&postgres.url("bench"), 1).await?;
    db.execute_unprepared("CREATE SEQUENCE cached CACHE 1000").await?;
    let keys = KeyTable::connect(&db).await?;
    keys.install()?;
    let ids = keys.generator("bench");
    let ways = [
        Way::NextKey,
        Way::FetchAdd,
        Way::NextId,
        Way::Uuid,
        Way::Nextval,
        Way::NextvalInBulk,
        Way::NextKeyOnEveryCore,
        Way::SnowflakeOnEveryCore,
    ];
    let [next_key, fetch_add, next_id, uuid, nextval, in_bulk, on_every_core, snowflake] =
        take_turns(report.rounds, ways, async |way| time_per_id(way, &ids, &db).await).await?;
    report.times(
        "`next_key`, refills included",
        "`AtomicI64::fetch_add`",
        &next_key,
        &fetch_add,
        Target::AtMost(1.5),
    );
    report.times(
        "`Entity::next_id`, installed",
        "`Uuid::now_v7` with `fast-rng`",
        &next_id,
        &uuid,
        Target::TimesFaster(4.0),
    );
    report.times(
        "`next_key` on every core",
        "the crate `snowflaked`",
        &on_every_core,
        &snowflake,
        Target::None,
    );
    report.times("`next_key`", "`nextval`, `CACHE 1000`", &next_key, &nextval, Target::None);
    report.times("`next_key`", "`nextval`, 1,000 per query", &next_key, &in_bulk, Target::None);
    steady(postgres).await
}

async fn time_per_id(way: Way, ids: &KeyGenerator, db: &DatabaseConnection) -> Result<f64> {
    let query =
        async |sql| db.query_all_raw(Statement::from_string(DbBackend::Postgres, sql)).await;
    let started = Instant::now();
    let count = match way {
        Way::NextKey => on_its_own(next_keys(MANY, ids, db)).await?,
        Way::FetchAdd => fetch_adds(MANY, black_box(&AtomicI64::new(0))),
        Way::NextId => on_its_own(next_ids(MANY / 4, db)).await?,
        Way::Uuid => {
            (0..MANY / 10).map(|_| black_box(Uuid::now_v7())).fold(0, |count, _| count + 1)
        }
        Way::Nextval => {
            for _ in 0..1000 {
                query("SELECT nextval('cached')").await?;
            }
            1000
        }
        Way::NextvalInBulk => {
            for _ in 0..100 {
                query("SELECT nextval('cached') FROM generate_series(1, 1000)").await?;
            }
            100_000
        }
        Way::NextKeyOnEveryCore => {
            let runtime = tokio::runtime::Handle::current();
            on_every_core(|| runtime.block_on(next_keys(MANY / 4, ids, db)))?
        }
        Way::SnowflakeOnEveryCore => {
            let generator = snowflaked::sync::Generator::new(0);
            on_every_core(|| {
                Ok((0..MANY / 100)
                    .map(|_| black_box(generator.generate::<u64>()))
                    .fold(0, |count, _| count + 1))
            })?
        }
    };
    Ok(started.elapsed().as_secs_f64() / f64::from(count))
}

/// Keeps a loop from being compiled into the one large future of the whole run.
fn on_its_own<'a, T>(work: impl Future<Output = T> + 'a) -> Pin<Box<dyn Future<Output = T> + 'a>> {
    black_box(Box::pin(work))
}

// These three loops have one form: each id is checked against the last.

async fn next_keys(count: u32, ids: &KeyGenerator, db: &DatabaseConnection) -> Result<u32> {
    let (mut last, mut repeats) = (0, 0);
    for _ in 0..count {
        let id = ids.next_key(db).await?;
        (last, repeats) = (id, repeats + u32::from(id == last));
    }
    ensure!(repeats == 0, "an id came twice");
    Ok(count)
}

async fn next_ids(count: u32, db: &DatabaseConnection) -> Result<u32> {
    let (mut last, mut repeats) = (0, 0);
    for _ in 0..count {
        let id = order::Entity::next_id(db).await?;
        (last, repeats) = (id, repeats + u32::from(id == last));
    }
    ensure!(repeats == 0, "an id came twice");
    Ok(count)
}

fn fetch_adds(count: u32, counter: &AtomicI64) -> u32 {
    let (mut last, mut repeats) = (-1, 0);
    for _ in 0..count {
        let id = counter.fetch_add(1, Relaxed);
        (last, repeats) = (id, repeats + u32::from(id == last));
    }
    count - repeats
}

fn on_every_core(draw: impl Fn() -> Result<u32> + Sync) -> Result<u32> {
    let cores = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(&draw)).collect();
        threads.into_iter().map(|thread| thread.join().expect("drawing does not panic")).sum()
    })
}

/// Counts the calls that are not ready at once, at a steady rate with a distant server.
async fn steady(postgres: &Server) -> Result<()> {
    const PER_MILLISECOND: usize = 10;
    const WARM_UP: usize = 2000;
    const MEASURED: usize = 15_000;

    let proxy = Proxy::start(postgres.port)?;
    proxy.set_delay(Duration::from_millis(5));
    let db = connect(&postgres.url_at(proxy.port, "bench"), 1).await?;
    let ids = KeyTable::connect(&db).await?.generator("steady");
    let (mut clock, mut waits) = (tokio::time::interval(Duration::from_millis(1)), 0);
    for millisecond in 0..WARM_UP + MEASURED {
        clock.tick().await;
        for _ in 0..PER_MILLISECOND {
            let mut id = pin!(ids.next_key(&db));
            let first_poll = id.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            waits += usize::from(first_poll.is_pending() && millisecond >= WARM_UP);
            match first_poll {
                Poll::Ready(id) => id?,
                Poll::Pending => id.await?,
            };
        }
    }
    let calls = MEASURED * PER_MILLISECOND;
    println!(
        "| 10,000 ids a second, PostgreSQL + 5 ms | | {waits} of {calls} calls wait | | | none waits: {} |",
        verdict(waits == 0)
    );
    Ok(())
}
