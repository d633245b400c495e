//! Promises 2 and 3: no self-deadlock, and the caller's transaction is the caller's.

use std::time::Duration;

use sea_orm::Statement;
use sea_orm_key_table_testbed::{drop_after, eventually};

use crate::{
    entities::{item, shop, shop::order},
    harness::*,
};

run_on!(all: a_caller_that_is_not_polled_holds_nobody_up, a_nested_insert_on_a_pool_of_one, a_rollback_repeats_no_committed_id, a_lazy_generator_starts_inside_a_transaction, transactional_ids_go_back_with_a_rollback);
run_on!(servers: every_connection_is_inside_a_transaction, a_locked_counter_times_out, seeding_passes_the_callers_own_insert, the_callers_settings_stay);
run_on!(postgres: a_timeout_leaves_no_backend_waiting, seeding_passes_the_callers_own_truncate, a_migration_draws_ids_from_its_uncommitted_table, the_search_path_is_inherited);
run_on!(mysql: timeouts_pile_up_no_connections);
run_on!(sqlite: a_transaction_starts_as_a_writer, a_reader_can_still_become_a_writer, passing_the_pool_from_inside_a_transaction_times_out, a_transaction_does_not_wait_for_callers_of_the_pool);

async fn a_nested_insert_on_a_pool_of_one(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let db = t.pool(1).await?;
    let keys = KeyTable::builder().block_size(10).connect(&db).await?;
    let saved = keys.scope(order::with_lines(25).insert(&db)).await?;
    let expected: Vec<_> = (1..=25).map(|id| (id, saved.id)).collect();
    assert_eq!(t.rows::<(i64, i64)>("SELECT id, order_id FROM line ORDER BY id").await?, expected);
    Ok(())
}

async fn every_connection_is_inside_a_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let db = t.pool(3).await?;
    let keys = KeyTable::builder().block_size(1).connect_lazy(&db)?;
    let transactions = [db.begin().await?, db.begin().await?, db.begin().await?];
    // They take turns on one counter, which none could if another held its lock.
    for transaction in transactions.iter().cycle().take(9) {
        keys.scope(item::new().insert(transaction)).await?;
        keys.advance_to("other", 5, transaction).await?;
    }
    assert_eq!(t.count("item").await?, 0, "nothing was committed");
    for transaction in transactions {
        transaction.commit().await?;
    }
    assert_eq!(t.count("item").await?, 9);
    Ok(())
}

async fn a_rollback_repeats_no_committed_id(t: &Test) -> Result<()> {
    tables!(t: item);
    let (ours, theirs) = (t.fixed(10).await?, t.fixed(10).await?);
    let transaction = t.db.begin().await?;
    assert_eq!(ours.scope(item::new().insert(&transaction)).await?.id, 1);
    transaction.rollback().await?;
    assert_eq!(t.count("item").await?, 0);

    let mut ids = theirs.scope(item::Entity::next_ids(15, &t.db)).await?;
    assert_eq!(ids[0], if t.backend == DbBackend::Sqlite { 1 } else { 11 });
    ids.extend(ours.scope(item::Entity::next_ids(15, &t.db)).await?);
    assert_distinct(ids);
    Ok(())
}

async fn a_lazy_generator_starts_inside_a_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql(r#"DROP TABLE "keys""#).await?;
    let db = t.pool(1).await?;
    let keys = KeyTable::builder().create_if_missing().connect_lazy(&db)?;
    for _ in 0..2 {
        let transaction = db.begin().await?;
        keys.scope(item::new().insert(&transaction)).await?;
        transaction.rollback().await?;
    }
    assert_eq!(t.count("item").await?, 0);
    Ok(())
}

async fn transactional_ids_go_back_with_a_rollback(t: &Test) -> Result<()> {
    tables!(t: item);
    let keys = KeyTable::transactional();
    let transaction = t.db.begin().await?;
    assert_eq!(keys.scope(item::Entity::next_ids(3, &transaction)).await?, [1, 2, 3]);
    transaction.rollback().await?;
    assert_eq!(keys.scope(item::Entity::next_id(&t.db)).await?, 1);
    t.sql("INSERT INTO item VALUES (50, 'loaded')").await?;
    assert_eq!(keys.scope(item::Entity::next_id(&t.db)).await?, 51, "it seeds on every call");
    assert_eq!(t.counter("item").await?, Some(52));
    Ok(())
}

async fn a_locked_counter_times_out(t: &Test) -> Result<()> {
    t.set_counter("locked", 1).await?;
    let keys = KeyTable::builder().timeout(Duration::from_secs(1)).connect(&t.db).await?;
    let holder = t.db.begin().await?;
    KeyTable::transactional().generator("locked").next_key(&holder).await?;
    assert_fails!(keys.generator("locked").next_key(&t.db).await, Timeout, "lock on the counter");
    holder.commit().await?;
    assert!(keys.generator("locked").next_key(&t.db).await? > 1);
    Ok(())
}

async fn seeding_passes_the_callers_own_insert(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    transaction.execute_unprepared("INSERT INTO item VALUES (70, 'uncommitted')").await?;
    assert_eq!(item::new().insert(&transaction).await?.id, 71);
    Ok(())
}

async fn seeding_passes_the_callers_own_truncate(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    transaction.execute_unprepared("TRUNCATE item").await?;
    assert_eq!(item::new().insert(&transaction).await?.id, 1);
    Ok(())
}

async fn the_callers_settings_stay(t: &Test) -> Result<()> {
    tables!(t: item);
    let (set, get) = match t.backend {
        DbBackend::Postgres => (
            "SET synchronous_commit = off",
            "SELECT (current_setting('synchronous_commit') = 'off')::int::bigint",
        ),
        _ => ("DO LAST_INSERT_ID(77)", "SELECT CAST(LAST_INSERT_ID() = 77 AS SIGNED)"),
    };
    for keys in [t.keys.clone(), KeyTable::transactional()] {
        let transaction = t.db.begin().await?;
        transaction.execute_unprepared(set).await?;
        keys.scope(item::Entity::next_id(&transaction)).await?;
        let row = transaction.query_one_raw(Statement::from_string(t.backend, get)).await?;
        assert_eq!(row.unwrap().try_get_by_index::<i64>(0)?, 1);
    }
    Ok(())
}

async fn a_migration_draws_ids_from_its_uncommitted_table(t: &Test) -> Result<()> {
    tables!(t: item);
    let layout = Layout::new("fresh", "name", "next_id");
    let migration = t.db.begin().await?;
    migration.execute(&layout.create_statement(t.backend)).await?;
    let keys = KeyTable::builder().layout(layout).transactional();
    assert_eq!(keys.scope(item::new().insert(&migration)).await?.id, 1);
    Ok(())
}

async fn the_search_path_is_inherited(t: &Test) -> Result<()> {
    t.sql("CREATE SCHEMA tenant").await?;
    let mut options = ConnectOptions::new(&t.url);
    options.set_schema_search_path("tenant");
    let db = Database::connect(options).await?;
    KeyTable::builder()
        .create_if_missing()
        .connect(&db)
        .await?
        .generator("x")
        .next_key(&db)
        .await?;
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM tenant.keys").await?, [1]);
    assert_eq!(t.count("keys").await?, 0);
    Ok(())
}

/// In WAL mode, any other connection's write between the two would fail the transaction.
async fn a_reader_can_still_become_a_writer(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("PRAGMA journal_mode = WAL").await?;
    let db = t.pool(4).await?;
    let keys = KeyTable::connect(&db).await?;
    keys.scope(item::Entity::next_id(&db)).await?;
    let transaction = db.begin().await?;
    item::Entity::find().all(&transaction).await?;
    for _ in 0..100 {
        keys.scope(item::Entity::next_id(&transaction)).await?;
    }
    assert_eq!(keys.scope(item::new().insert(&transaction)).await?.id, 102);
    Ok(transaction.commit().await?)
}

async fn passing_the_pool_from_inside_a_transaction_times_out(t: &Test) -> Result<()> {
    let keys = KeyTable::builder().timeout(Duration::from_secs(1)).connect(&t.db).await?;
    let transaction = t.db.begin().await?;
    assert_fails!(keys.generator("x").next_key(&t.db).await, Timeout, "pass that transaction");
    assert_eq!(keys.generator("x").next_key(&transaction).await?, 1);
    Ok(())
}

async fn a_transaction_does_not_wait_for_callers_of_the_pool(t: &Test) -> Result<()> {
    let ids = t.keys.generator("x");
    let transaction = t.db.begin().await?;
    let inside = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        let id = ids.next_key(&transaction).await.unwrap();
        transaction.commit().await.unwrap();
        id
    };
    let (outside, inside) = tokio::join!(ids.next_key(&t.db), inside);
    assert_eq!((inside, outside?), (1, 2));
    Ok(())
}

async fn a_caller_that_is_not_polled_holds_nobody_up(t: &Test) -> Result<()> {
    let ids = t.fixed(1).await?.generator("x");
    let (mut parked, mut drawn) = (Vec::new(), Vec::new());
    // A caller is parked unless its answer comes before its first poll ends.
    while parked.len() < 2 {
        let mut caller = Box::pin(ids.next_key(&t.db));
        match drop_after(0, &mut caller).await {
            Some(id) => drawn.push(id?),
            None => parked.push(caller),
        }
    }
    drawn.push(ids.next_key(&t.db).await?);
    for caller in parked {
        drawn.push(caller.await?);
    }
    assert_distinct(drawn);
    Ok(())
}

async fn a_timeout_leaves_no_backend_waiting(t: &Test) -> Result<()> {
    t.set_counter("locked", 1).await?;
    let keys = KeyTable::builder().timeout(Duration::from_secs(1)).connect(&t.db).await?;
    let holder = t.db.begin().await?;
    holder.execute_unprepared("SELECT * FROM keys FOR UPDATE").await?;
    assert_fails!(keys.generator("locked").next_key(&t.db).await, Timeout);
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("the backend to give up", async || {
        anyhow::ensure!(t.rows::<i64>(waiting).await? == [0]);
        Ok(())
    })
    .await
}

/// A transaction that had read first would fail at once, where this one waits for the other.
async fn a_transaction_starts_as_a_writer(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("PRAGMA journal_mode = WAL").await?;
    let (db, builder) = (t.pool(2).await?, KeyTable::builder().create_if_missing());
    for keys in [builder.clone().connect_lazy(&db)?, builder.transactional()] {
        let (ours, other) = (db.begin().await?, db.begin().await?);
        other.execute_unprepared("DELETE FROM item").await?;
        let commit_later = async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            other.commit().await
        };
        tokio::try_join!(keys.scope(item::new().insert(&ours)), commit_later)?;
        ours.commit().await?;
    }
    Ok(())
}

async fn timeouts_pile_up_no_connections(t: &Test) -> Result<()> {
    t.set_counter("a", 1).await?;
    t.set_counter("locked", 1).await?;
    let mut options = ConnectOptions::new(t.user("secret", &[r#"ALL ON "keys""#]).await?);
    options.connect_lazy(true);
    let db = Database::connect(options).await?;
    let keys =
        KeyTable::builder().block_size(1).timeout(Duration::from_millis(200)).connect_lazy(&db)?;
    let draw = async |name: &str| keys.generator(name).next_key(&db).await;
    let sessions =
        format!("SELECT COUNT(*) FROM information_schema.processlist WHERE user = '{}'", t.name);
    eventually("the first id", async || Ok(draw("a").await?)).await?;

    let holder = t.db.begin().await?;
    let lock = |rows| t.spell(&format!(r#"SELECT * FROM "keys" WHERE {rows} FOR UPDATE"#));
    holder.execute_unprepared(&lock("name = 'locked'")).await?;
    for _ in 0..20 {
        assert_fails!(draw("locked").await, Timeout, "lock on the counter");
    }
    // A session that has been closed may linger for a moment, but one that waits for the lock stays.
    let waiting = t.rows::<i64>(&format!("{sessions} AND info IS NOT NULL")).await?[0];
    assert!(waiting <= 4, "{waiting} statements wait");
    eventually("at most four connections", async || {
        anyhow::ensure!(t.rows::<i64>(&sessions).await?[0] <= 4);
        Ok(())
    })
    .await?;
    eventually("a counter that is not locked", async || Ok(draw("a").await?)).await?;

    // This also locks the gap in which new counters would be created.
    holder.execute_unprepared(&lock("name > 'locked'")).await?;
    for number in 0..10 {
        assert_fails!(draw(&format!("new {number}")).await, Timeout);
    }
    let count = t.rows::<i64>(&format!("{sessions} AND info LIKE '%INSERT%'")).await?[0];
    assert!(count < 4, "{count} statements wait");

    holder.commit().await?;
    eventually("recovery", async || Ok(draw("locked").await?)).await?;
    Ok(())
}
