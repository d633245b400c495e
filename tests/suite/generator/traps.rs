//! Engines' habits that would make the obvious reservation issue an id twice, or fail.

use std::time::Duration;

use sea_orm_key_table_testbed::{connect, servers::Server};
use tokio::task::JoinSet;

use crate::{entities::item, harness::*};

run_on!(all: a_counter_that_moved_back_is_repaired);
run_on!(servers: an_int_counter_ends_at_its_top, serializable_by_default);
run_on!(sqlite: a_counter_of_text_or_a_fraction, a_block_whose_commit_fails_is_not_cached, a_bigint_key_refuses_a_row_without_an_id);
run_on!(postgres: a_reservation_commits_synchronously, row_level_security_on_the_counters);
run_on!(mysql: an_update_trigger, a_surrogate_auto_increment_column, autocommit_turned_off_later);

async fn a_counter_that_moved_back_is_repaired(t: &Test) -> Result<()> {
    let (events, ids) = (Events::record(), t.fixed(10).await?.generator(&t.name));
    assert_eq!(ids.next_keys(10, &t.db).await?, 1..11);
    t.set_counter(&t.name, 3).await?;
    assert_eq!(ids.next_keys(10, &t.db).await?, 11..21);
    t.sql(r#"DELETE FROM "keys""#).await?;
    assert_eq!(ids.next_keys(10, &t.db).await?, 21..31);
    assert_eq!(events.with(&[&format!("{:?}", t.name), "WARN", "moved back"]).len(), 2);
    Ok(())
}

async fn an_int_counter_ends_at_its_top(t: &Test) -> Result<()> {
    t.replace_key_table("(name VARCHAR(32) PRIMARY KEY, next_id INT)").await?;
    let is_mysql = t.backend == DbBackend::MySql;
    let db = t.pool_with(if is_mysql { "SET sql_mode = ''" } else { "SELECT 1" }).await?;
    let top = i64::from(i32::MAX);
    t.set_counter("x", top - 2).await?;
    let ids = KeyTable::builder().block_size(10).connect(&db).await?.generator("x");
    assert_eq!([ids.next_key(&db).await?, ids.next_key(&db).await?], [top - 2, top - 1]);
    assert_fails!(ids.next_key(&db).await, Exhausted, "counter's column");
    assert!(KeyTable::transactional().generator("x").next_key(&db).await.is_err());
    Ok(())
}

async fn serializable_by_default(t: &Test) -> Result<()> {
    let setting = match t.backend {
        DbBackend::Postgres => "SET default_transaction_isolation = serializable",
        _ => "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
    };
    let (db, mut racers) = (t.pool_with(setting).await?, JoinSet::new());
    for _ in 0..8 {
        let (ids, db) =
            (KeyTable::builder().block_size(1).connect(&db).await?.generator("x"), db.clone());
        racers.spawn(draw_one_by_one(40, ids, db));
    }
    assert_distinct(racers.join_all().await.concat());
    Ok(())
}

async fn a_counter_of_text_or_a_fraction(t: &Test) -> Result<()> {
    let ids = t.fixed(1).await?.generator("x");
    ids.next_key(&t.db).await?;
    for value in ["'many'", "2.5", "9223372036854775807 + 1"] {
        t.sql(&format!("UPDATE keys SET next_id = {value}")).await?;
        assert_fails!(ids.next_key(&t.db).await, BadCounter);
        assert_fails!(KeyTable::connect(&t.db).await, BadCounter);
    }
    Ok(())
}

/// A reader lets the UPDATE return its row, and then keeps it from committing.
async fn a_block_whose_commit_fails_is_not_cached(t: &Test) -> Result<()> {
    t.set_counter("x", 1).await?;
    let mut options = ConnectOptions::new(&t.url);
    options.map_sqlx_sqlite_opts(|sqlite| sqlite.busy_timeout(Duration::from_millis(10)));
    let db = Database::connect(options).await?;
    let ids = KeyTable::builder()
        .block_size(10)
        .timeout(Duration::from_secs(1))
        .connect(&db)
        .await?
        .generator("x");

    let reader = t.db.begin().await?;
    reader.execute_unprepared("SELECT * FROM keys").await?;
    assert_fails!(ids.next_key(&db).await, Timeout, "locked");
    reader.rollback().await?;
    let mut drawn = Vec::from_iter(t.fixed(10).await?.generator("x").next_keys(10, &t.db).await?);
    drawn.push(ids.next_key(&db).await?);
    assert_distinct(drawn);
    Ok(())
}

async fn a_bigint_key_refuses_a_row_without_an_id(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE item (id BIGINT PRIMARY KEY NOT NULL, label TEXT)").await?;
    assert_eq!(item::new().insert(&t.db).await?.id, 1);
    assert!(item::Entity::insert(item::new()).exec(&t.db).await.is_err());
    Ok(())
}

async fn a_reservation_commits_synchronously(t: &Test) -> Result<()> {
    t.set_counter("x", 1).await?;
    t.sql(
        "CREATE TABLE seen (n serial, setting text);
         CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO seen (setting) VALUES (current_setting('synchronous_commit')); RETURN NULL;
         END $$;
         CREATE CONSTRAINT TRIGGER at_commit AFTER UPDATE ON keys INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION look()",
    )
    .await?;
    for setting in ["SET synchronous_commit = off", "SET synchronous_commit = remote_apply"] {
        let db = t.pool_with(setting).await?;
        KeyTable::connect(&db).await?.generator("x").next_key(&db).await?;
    }
    assert_eq!(
        t.rows::<String>("SELECT setting FROM seen ORDER BY n").await?,
        ["on", "remote_apply"]
    );
    Ok(())
}

async fn row_level_security_on_the_counters(t: &Test) -> Result<()> {
    t.set_counter("x", 50).await?;
    t.sql("ALTER TABLE keys ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON keys FOR INSERT WITH CHECK (true); CREATE POLICY q ON keys FOR SELECT USING (true)").await?;
    let db = connect(&t.user("secret", &["ALL ON keys"]).await?, 1).await?;
    assert_fails!(
        KeyTable::connect(&db).await?.generator("x").next_key(&db).await,
        UnsafeTable,
        "row-level security"
    );
    Ok(())
}

async fn an_update_trigger(t: &Test) -> Result<()> {
    let unaware = t.fixed(10).await?.generator("x");
    t.sql("CREATE TABLE audit (id INT AUTO_INCREMENT PRIMARY KEY)").await?;
    t.sql(
        r#"CREATE TRIGGER audited AFTER UPDATE ON "keys" FOR EACH ROW INSERT INTO audit VALUES ()"#,
    )
    .await?;
    assert_eq!(t.fixed(10).await?.generator("x").next_keys(10, &t.db).await?, 1..11);
    for _ in 0..2 {
        let block = unaware.next_keys(10, &t.db).await?;
        assert_eq!(Some(block.end), t.counter("x").await?);
    }
    Ok(())
}

async fn a_surrogate_auto_increment_column(t: &Test) -> Result<()> {
    t.replace_key_table("(id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(32) UNIQUE, next_id BIGINT) AUTO_INCREMENT = 900").await?;
    assert_eq!(t.fixed(10).await?.generator("x").next_keys(10, &t.db).await?, 1..11);
    Ok(())
}

async fn autocommit_turned_off_later(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE setting AS SELECT 1 AS is_on").await?;
    let db = t.pool_with("SELECT is_on INTO @is_on FROM setting; SET autocommit = @is_on").await?;
    let ids = KeyTable::builder().block_size(1).connect(&db).await?.generator("x");
    assert_eq!(ids.next_key(&db).await?, 1);

    t.sql("UPDATE setting SET is_on = 0").await?;
    let own = t.pool(1).await?;
    let others = format!(
        "SELECT CAST(id AS SIGNED) FROM information_schema.processlist WHERE db = '{}' AND id <> CONNECTION_ID()",
        t.name
    );
    for row in own.query_all_raw(sea_orm::Statement::from_string(t.backend, others)).await? {
        // It may have gone by itself.
        own.execute_unprepared(&format!("KILL {}", row.try_get_by_index::<i64>(0)?)).await.ok();
    }
    assert_fails!(ids.next_key(&db).await, UnsafeTable, "autocommit=0");
    Ok(())
}

#[tokio::test]
#[ignore = "plain `cargo test` covers SQLite only; run scripts/test"]
async fn pgbouncer_with_no_spare_connection_times_out() -> Result<()> {
    let server = Server::postgres().await?;
    let pooler = server.pgbouncer(1).await?;
    let db = connect(&format!("{}&statement-cache-capacity=0", pooler.home_url()), 2).await?;
    let keys = KeyTable::builder()
        .create_if_missing()
        .timeout(Duration::from_secs(2))
        .connect(&db)
        .await?;

    let transaction = db.begin().await?;
    assert_fails!(keys.generator("x").next_key(&transaction).await, Timeout, "no spare connection");
    transaction.commit().await?;
    keys.generator("x").next_key(&db).await?;

    db.execute_unprepared("SET synchronous_commit = off").await?;
    keys.generator("y").next_key(&db).await?;
    // The one server connection has now served a reservation, and kept the setting that it had.
    db.execute_unprepared("SELECT 1 / (current_setting('synchronous_commit') = 'off')::int")
        .await?;
    Ok(())
}
