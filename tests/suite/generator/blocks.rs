//! Promise 1: no id twice; and how blocks are sized.

use sea_orm_key_table_testbed::{drop_after, eventually};
use tokio::task::JoinSet;

use crate::{entities::item, harness::*};

run_on!(all: ten_calls_use_up_one_block, a_thousand_tasks_on_a_dry_cache_waste_nothing, runs_are_contiguous, a_restart_leaves_a_gap, any_name_is_data, blocks_grow_with_use);
run_on!(shared: dropped_futures_repeat_no_id, generators_race_from_an_empty_table, transactional_generators_race_without_gaps);
run_on!(servers: the_next_block_is_reserved_ahead);
run_on!(sqlite: a_reservation_is_one_statement_and_none_runs_in_the_background);

async fn ten_calls_use_up_one_block(t: &Test) -> Result<()> {
    t.set_counter("Users", 11).await?;
    let users = t.fixed(10).await?.generator("Users");
    for id in 11..=20 {
        assert_eq!(users.next_key(&t.db).await?, id);
        assert_eq!(t.counter("Users").await?, Some(21));
    }
    assert_eq!(users.next_key(&t.db).await?, 21);
    assert_eq!(t.counter("Users").await?, Some(31));
    Ok(())
}

async fn generators_race_from_an_empty_table(t: &Test) -> Result<()> {
    let mut racers = JoinSet::new();
    for block_size in [1, 2, 3, 5, 10, 33, 100, 0] {
        let db = t.pool(1).await?;
        let builder = KeyTable::builder();
        let keys = if block_size == 0 { builder } else { builder.block_size(block_size) };
        let ids = keys.connect_lazy(&db)?.generator("raced");
        racers.spawn(draw_one_by_one(100, ids, db));
    }
    assert_distinct(racers.join_all().await.concat());
    assert_eq!(t.count("keys").await?, 1);
    Ok(())
}

async fn transactional_generators_race_without_gaps(t: &Test) -> Result<()> {
    tables!(t: item);
    let mut racers = JoinSet::new();
    for racer in 0..6 {
        let db = t.pool(1).await?;
        racers.spawn(KeyTable::transactional().scope(async move {
            for round in 0..10 {
                if racer == 0 {
                    item::new().insert(&db).await.unwrap();
                    continue;
                }
                let transaction = db.begin().await.unwrap();
                item::new().insert(&transaction).await.unwrap();
                // The first row is never rolled back: on MySQL its waiters would deadlock.
                if round % 2 == 0 {
                    transaction.commit().await
                } else {
                    transaction.rollback().await
                }
                .unwrap();
            }
        }));
    }
    racers.join_all().await;
    assert_eq!(t.rows::<i64>("SELECT id FROM item ORDER BY id").await?, Vec::from_iter(1..=35));
    Ok(())
}

async fn a_thousand_tasks_on_a_dry_cache_waste_nothing(t: &Test) -> Result<()> {
    let ids = t.fixed(10).await?.generator("busy");
    let draw = |_| {
        let (ids, db) = (ids.clone(), t.db.clone());
        async move { ids.next_key(&db).await.unwrap() }
    };
    let mut drawn = (0..1000).map(draw).collect::<JoinSet<_>>().join_all().await;
    drawn.sort_unstable();
    assert_eq!(drawn, Vec::from_iter(1..=1000));
    assert_eq!(t.counter("busy").await?, Some(1001));
    Ok(())
}

async fn runs_are_contiguous(t: &Test) -> Result<()> {
    let (ours, theirs) =
        (t.fixed(10).await?.generator("runs"), t.fixed(10).await?.generator("runs"));
    assert_eq!(ours.next_keys(7, &t.db).await?, 1..8);
    assert_eq!(theirs.next_key(&t.db).await?, 11);
    assert_eq!(ours.next_keys(25, &t.db).await?, 21..46);
    assert!(ours.next_keys(0, &t.db).await?.is_empty());
    assert_eq!(ours.next_keys(3, &t.db).await?, 8..11, "what a run could not use stays cached");
    Ok(())
}

async fn a_restart_leaves_a_gap(t: &Test) -> Result<()> {
    for first in [1, 33] {
        assert_eq!(
            KeyTable::connect(&t.db).await?.generator("quiet").next_key(&t.db).await?,
            first
        );
    }
    Ok(())
}

async fn any_name_is_data(t: &Test) -> Result<()> {
    let longest = "订".repeat(255);
    let mut names = [
        "it's",
        "a\"b`c",
        r"back\slash\",
        "订单",
        "🔑",
        "'; DROP TABLE keys; --",
        "$1 ?",
        "a\nb",
        "Case",
        "case",
        &longest,
    ];
    for keys in [t.fixed(2).await?, KeyTable::transactional()] {
        for name in names {
            assert!([1, 3].contains(&keys.generator(name).next_key(&t.db).await?), "{name}");
        }
    }
    names.sort_unstable();
    let counters = t.keys.counters(&t.db).await?;
    assert_eq!(
        counters.iter().map(|counter| (&*counter.name, counter.next_id)).collect::<Vec<_>>(),
        names.map(|name| (name, 4))
    );
    Ok(())
}

async fn dropped_futures_repeat_no_id(t: &Test) -> Result<()> {
    let generators =
        [t.fixed(2).await?.generator("dropped"), t.fixed(3).await?.generator("dropped")];
    let (mut drawn, mut dropped) = (Vec::new(), 0);
    for round in 0..120 {
        let ids = &generators[round % 2];
        match drop_after(round / 2 % 10, ids.next_keys(1 + round % 3, &t.db)).await {
            Some(run) => drawn.extend(run?),
            None => dropped += 1,
        }
        drawn.push(ids.next_key(&t.db).await?);
    }
    assert!(dropped > 0);
    assert_distinct(drawn);
    Ok(())
}

async fn blocks_grow_with_use(t: &Test) -> Result<()> {
    let (events, ids) = (Events::record(), t.keys.generator(&t.name));
    for id in 1..=100_000 {
        assert_eq!(ids.next_key(&t.db).await?, id);
    }
    let reservations = events.with(&[&format!("{:?}", t.name), "reserved ids"]);
    assert!((2..100).contains(&reservations.len()), "{reservations:#?}");
    assert!(reservations[0].contains("size=32") && reservations[0].contains("waited=true"));
    Ok(())
}

async fn the_next_block_is_reserved_ahead(t: &Test) -> Result<()> {
    let (events, ids) = (Events::record(), t.keys.generator(&t.name));
    for _ in 0..20 {
        ids.next_key(&t.db).await?;
    }
    let ahead = || events.with(&[&format!("{:?}", t.name), "first=33", "waited=false"]).pop();
    eventually("a prefetch", async || ahead().ok_or(anyhow::anyhow!("none"))).await?;
    Ok(())
}

async fn a_reservation_is_one_statement_and_none_runs_in_the_background(t: &Test) -> Result<()> {
    let ids = t.keys.generator("one");
    ids.next_key(&t.db).await?;
    // SeaORM's metric callback does not see a reservation, which takes a connection for itself.
    t.sql("CREATE TABLE seen (n); CREATE TRIGGER look AFTER UPDATE ON keys BEGIN INSERT INTO seen VALUES (1); END").await?;
    t.statements();
    for _ in 2..=32 {
        ids.next_key(&t.db).await?;
        tokio::task::yield_now().await;
    }
    assert_eq!((t.count("seen").await?, t.statements().len()), (0, 1));
    ids.next_key(&t.db).await?;
    assert_eq!((t.count("seen").await?, t.statements().len()), (1, 1), "only the count is another");
    Ok(())
}
