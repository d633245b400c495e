//! What a rollback or a power cut undoes must not lead to an id twice.

use std::time::Duration;

use crate::{entities::item, harness::*};

run_on!(all: rows_that_a_rollback_restores_are_respected, a_raw_begin_repeats_no_id);
run_on!(shared: a_first_draw_passes_the_rows_that_its_transaction_deleted);
run_on!(postgres: rows_behind_the_callers_lock_are_respected_after_its_rollback, a_sessions_search_path_leads_to_the_committed_rows);
run_on!(mysql: a_first_draw_does_not_wait_for_the_callers_table_lock);
run_on!(sqlite: a_reservation_is_synced_whatever_the_setting);

async fn store_a_row(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("INSERT INTO item VALUES (500, 'stored')").await
}

/// Draws with a new `KeyTable` in a transaction that runs `sql` and rolls back, and then in another.
/// The second draw must pass the stored row. Returns the first id.
async fn draw_after(sql: &str, reseeds: bool, t: &Test) -> Result<i64> {
    t.sql(r#"DELETE FROM "keys""#).await?;
    let keys = KeyTable::connect(&t.db).await?;
    let transaction = t.db.begin().await?;
    transaction.execute_unprepared(sql).await?;
    if reseeds {
        keys.scope(item::Entity::reseed(&transaction)).await?;
    }
    let first = keys.scope(item::Entity::next_id(&transaction)).await?;
    transaction.rollback().await?;
    let second = keys.scope(item::Entity::next_id(&t.db.begin().await?)).await?;
    let third = keys.scope(item::Entity::next_id(&t.db)).await?;
    assert!(second > 500 && third > 500, "{second} and {third} after {sql}");
    Ok(first)
}

async fn rows_that_a_rollback_restores_are_respected(t: &Test) -> Result<()> {
    store_a_row(t).await?;
    for reseeds in [false, true] {
        draw_after("DELETE FROM item", reseeds, t).await?;
    }
    Ok(())
}

async fn a_first_draw_passes_the_rows_that_its_transaction_deleted(t: &Test) -> Result<()> {
    store_a_row(t).await?;
    assert_eq!(draw_after("DELETE FROM item", false, t).await?, 501);
    Ok(())
}

async fn rows_behind_the_callers_lock_are_respected_after_its_rollback(t: &Test) -> Result<()> {
    store_a_row(t).await?;
    for sql in ["TRUNCATE item", "ALTER TABLE item ADD more INT; DELETE FROM item"] {
        draw_after(sql, false, t).await?;
    }
    Ok(())
}

async fn a_sessions_search_path_leads_to_the_committed_rows(t: &Test) -> Result<()> {
    t.sql(r#"CREATE SCHEMA "A b"; CREATE TABLE "A b".item AS SELECT 500::bigint AS id"#).await?;
    let transaction = t.db.begin().await?;
    transaction.execute_unprepared(r#"SET LOCAL search_path = "A b"; DELETE FROM item"#).await?;
    assert_eq!(item::Entity::next_id(&transaction).await?, 501);
    Ok(())
}

async fn a_first_draw_does_not_wait_for_the_callers_table_lock(t: &Test) -> Result<()> {
    store_a_row(t).await?;
    let db = t.pool(1).await?;
    db.execute_unprepared("SET autocommit = 0; LOCK TABLES item WRITE; DELETE FROM item").await?;
    item::Entity::next_id(&db).await?;
    db.execute_unprepared("ROLLBACK; UNLOCK TABLES").await?;
    assert_eq!(item::Entity::next_id(&db).await?, 501);
    Ok(())
}

async fn a_raw_begin_repeats_no_id(t: &Test) -> Result<()> {
    store_a_row(t).await?;
    let db = t.pool(1).await?;
    let ours = KeyTable::builder().timeout(Duration::from_secs(5)).connect(&db).await?;
    db.execute_unprepared("BEGIN; DELETE FROM item").await?;
    let (id, key) =
        (ours.scope(item::Entity::next_id(&db)).await, ours.generator("x").next_key(&db).await);
    if t.backend == DbBackend::Sqlite {
        assert_fails!(id, WrongCall, "begin()");
        assert_fails!(key, WrongCall, "begin()");
    }
    db.execute_unprepared("ROLLBACK").await?;
    for name in ["x", "item"] {
        let mut drawn = Vec::from_iter(ours.generator(name).next_keys(3, &db).await?);
        drawn.extend(t.keys.generator(name).next_keys(3, &db).await?);
        assert_distinct(drawn);
    }
    assert!(ours.scope(item::Entity::next_id(&db)).await? > 500);
    Ok(())
}

async fn a_reservation_is_synced_whatever_the_setting(t: &Test) -> Result<()> {
    t.set_counter("x", 1).await?;
    t.sql(
        "CREATE TABLE seen (level); CREATE TRIGGER look AFTER UPDATE ON keys BEGIN
             INSERT INTO seen SELECT synchronous FROM pragma_synchronous;
             SELECT RAISE(ABORT, 'refused') WHERE new.next_id > 3;
         END",
    )
    .await?;
    let ids = t.fixed(1).await?.generator("x");
    for (level, is_refused) in [(2, false), (1, false), (1, true)] {
        t.sql(&format!("PRAGMA synchronous = {level}")).await?;
        assert_eq!(ids.next_key(&t.db).await.is_err(), is_refused);
        assert_eq!(t.rows::<i64>("PRAGMA synchronous").await?, [level]);
    }
    assert_eq!(t.rows::<i64>("SELECT level FROM seen").await?, [3, 3], "3 is EXTRA");
    Ok(())
}
