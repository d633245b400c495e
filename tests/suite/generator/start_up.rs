//! What `connect` refuses, and what it creates.

use sea_orm_key_table_testbed::{connect, eventually, servers::Server};
use tokio::task::JoinSet;

use crate::{entities::item, harness::*};

run_on!(all: no_unique_index_on_the_name, a_column_that_is_no_integer, a_column_that_is_missing);
run_on!(shared: processes_race_to_create_the_table, a_read_only_connection, a_layout_in_another_schema);
run_on!(servers: a_missing_grant, an_insert_only_role, a_short_name_column);
run_on!(sqlite: any_type_that_keeps_integers_will_do);
run_on!(postgres: an_unlogged_table, an_unlogged_partition, a_column_that_rounds, a_table_further_down_the_search_path_is_found);
run_on!(mysql: autocommit_off, an_engine_without_transactions);

entity! { #[key_table(seed = false)] event "event" { #[sea_orm(primary_key)] pub id: i64 } }

async fn no_unique_index_on_the_name(t: &Test) -> Result<()> {
    for constraint in ["", ", UNIQUE (name, next_id)"] {
        t.replace_key_table(&format!("(name VARCHAR(32), next_id BIGINT{constraint})")).await?;
        assert_fails!(KeyTable::connect(&t.db).await, UnsafeTable, "no unique index");
    }
    t.sql(r#"INSERT INTO "keys" VALUES ('twice', 1), ('twice', 9)"#).await?;
    assert_fails!(KeyTable::transactional().generator("twice").next_key(&t.db).await, UnsafeTable);
    t.replace_key_table("(name VARCHAR(32) UNIQUE, next_id BIGINT)").await?;
    KeyTable::connect(&t.db).await?;
    Ok(())
}

async fn a_column_that_is_no_integer(t: &Test) -> Result<()> {
    for column_type in ["VARCHAR(20)", "DOUBLE PRECISION"] {
        t.replace_key_table(&format!("(name VARCHAR(32) PRIMARY KEY, next_id {column_type})"))
            .await?;
        assert_fails!(KeyTable::connect(&t.db).await, UnsafeTable, "not an integer");
    }
    Ok(())
}

async fn a_column_that_is_missing(t: &Test) -> Result<()> {
    for layout in [Layout::new("keys", "label", "next_id"), Layout::new("keys", "name", "value")] {
        assert_fails!(
            KeyTable::builder().layout(layout).connect(&t.db).await,
            UnsafeTable,
            "lacks the column"
        );
    }
    Ok(())
}

async fn an_unlogged_table(t: &Test) -> Result<()> {
    t.sql("ALTER TABLE keys SET UNLOGGED").await?;
    assert_fails!(KeyTable::connect(&t.db).await, UnsafeTable, "UNLOGGED");
    Ok(())
}

async fn an_engine_without_transactions(t: &Test) -> Result<()> {
    t.replace_key_table("(name VARCHAR(32) PRIMARY KEY, next_id BIGINT) ENGINE=MEMORY").await?;
    assert_fails!(KeyTable::connect(&t.db).await, UnsafeTable, "InnoDB");
    Ok(())
}

async fn autocommit_off(t: &Test) -> Result<()> {
    let db = t.pool_with("SET autocommit = 0").await?;
    assert_fails!(KeyTable::connect(&db).await, UnsafeTable, "autocommit=0");
    assert_fails!(KeyTable::connect_lazy(&db)?.generator("x").next_key(&db).await, UnsafeTable);
    Ok(())
}

async fn a_read_only_connection(t: &Test) -> Result<()> {
    let db = match t.backend {
        DbBackend::Postgres => t.pool_with("SET default_transaction_read_only = on").await?,
        DbBackend::MySql => t.pool_with("SET SESSION TRANSACTION READ ONLY").await?,
        _ => connect(&t.url.replace("mode=rwc", "mode=ro"), 1).await?,
    };
    let first_id = async { KeyTable::connect(&db).await?.generator("x").next_key(&db).await };
    assert_fails!(first_id.await, Denied, "read-only");
    Ok(())
}

async fn a_missing_grant(t: &Test) -> Result<()> {
    let db = connect(&t.user("hunter2", &[r#"SELECT ON "keys""#]).await?, 1).await?;
    let error = KeyTable::connect(&db).await.unwrap_err();
    assert!(!format!("{error:?} {:?}", KeyTable::connect_lazy(&db)?).contains("hunter2"));
    assert_fails!(Err::<(), _>(error), Denied, "SELECT, INSERT and UPDATE");
    Ok(())
}

async fn an_insert_only_role(t: &Test) -> Result<()> {
    tables!(t: item, event);
    let grants = [r#"SELECT, INSERT, UPDATE ON "keys""#, "INSERT ON item", "INSERT ON event"];
    let db = connect(&t.user("secret", &grants).await?, 1).await?;
    let keys = KeyTable::connect(&db).await?;
    assert_fails!(keys.scope(item::Entity::next_id(&db)).await, Denied, "seed = false");
    let mut graph = Graph::new();
    keys.scope(graph.add(event::ActiveModel::new(), &db)).await?;
    graph.insert(&db).await?;
    assert_eq!(t.count("event").await?, 1);
    Ok(())
}

async fn a_short_name_column(t: &Test) -> Result<()> {
    t.replace_key_table("(name VARCHAR(4) PRIMARY KEY, next_id BIGINT)").await?;
    assert_fails!(t.keys.generator("orders").next_key(&t.db).await, InvalidName, "1 to 4");
    Ok(())
}

async fn processes_race_to_create_the_table(t: &Test) -> Result<()> {
    t.sql(r#"DROP TABLE "keys""#).await?;
    let mut pools = Vec::new();
    for _ in 0..8 {
        pools.push(t.pool(1).await?);
    }
    let start = |db| async move {
        let keys = KeyTable::builder().create_if_missing().connect(&db).await.unwrap();
        keys.generator("x").next_key(&db).await.unwrap()
    };
    assert_distinct(pools.into_iter().map(start).collect::<JoinSet<_>>().join_all().await);
    Ok(())
}

async fn a_layout_in_another_schema(t: &Test) -> Result<()> {
    let schema = t.create_schema().await?;
    let layout = Layout::new("Odd 'Table'?", "the $1 name", r"next\").schema(&schema);
    let keys =
        KeyTable::builder().layout(layout).create_if_missing().block_size(5).connect(&t.db).await?;
    assert_eq!(keys.generator("x").next_keys(7, &t.db).await?, 1..8);
    assert_eq!(
        t.rows::<i64>(&format!(r#"SELECT "next\" FROM {schema}."Odd 'Table'?""#)).await?,
        [8]
    );
    Ok(())
}

async fn any_type_that_keeps_integers_will_do(t: &Test) -> Result<()> {
    for column_type in ["LONG", "NUMBER(19)", "BLOB", ""] {
        t.replace_key_table(&format!("(name TEXT PRIMARY KEY, next_id {column_type})")).await?;
        t.set_counter("x", i64::MAX - 9).await?;
        let ids = t.fixed(1).await?.generator("x");
        assert_eq!(ids.next_keys(2, &t.db).await?, i64::MAX - 9..i64::MAX - 7);
    }
    Ok(())
}

async fn a_column_that_rounds(t: &Test) -> Result<()> {
    // A negative scale came with PostgreSQL 15.
    let version = t.rows::<i32>("SELECT current_setting('server_version_num')::int").await?[0];
    let rounding = if version >= 150_000 { "NUMERIC(10, -2)" } else { "NUMERIC(10, 2)" };
    t.sql(&format!("CREATE DOMAIN hundreds AS {rounding}")).await?;
    for column_type in [rounding, "hundreds"] {
        t.replace_key_table(&format!("(name TEXT PRIMARY KEY, next_id {column_type})")).await?;
        assert_fails!(KeyTable::connect(&t.db).await, UnsafeTable, "not an integer");
    }
    Ok(())
}

async fn an_unlogged_partition(t: &Test) -> Result<()> {
    t.replace_key_table(
        "(name TEXT PRIMARY KEY, next_id BIGINT) PARTITION BY LIST (name);
         CREATE TABLE branch PARTITION OF keys DEFAULT PARTITION BY LIST (name);
         CREATE TABLE leaf PARTITION OF branch DEFAULT",
    )
    .await?;
    assert_eq!(KeyTable::connect(&t.db).await?.generator("x").next_key(&t.db).await?, 1);
    t.sql("ALTER TABLE leaf SET UNLOGGED").await?;
    assert_fails!(KeyTable::connect(&t.db).await, UnsafeTable, "UNLOGGED", "partition");
    Ok(())
}

async fn a_table_further_down_the_search_path_is_found(t: &Test) -> Result<()> {
    t.sql("CREATE SCHEMA app").await?;
    t.set_counter("x", 4).await?;
    let user = t.user("secret", &["SELECT, INSERT, UPDATE ON keys", "USAGE ON SCHEMA app"]).await?;
    let ids = KeyTable::builder().create_if_missing().transactional().generator("x");
    for (url, id) in [(&t.url, 4), (&user, 6)] {
        let mut options = ConnectOptions::new(url);
        options.set_schema_search_path("app,public");
        let db = Database::connect(options).await?;
        assert_eq!(ids.next_key(&db).await?, id);
        let transaction = db.begin().await?;
        assert_eq!(ids.next_key(&transaction).await?, id + 1);
        transaction.commit().await?;
    }
    assert_eq!(t.rows::<bool>("SELECT to_regclass('app.keys') IS NULL").await?, [true]);
    Ok(())
}

#[tokio::test]
#[ignore = "plain `cargo test` covers SQLite only; run scripts/test"]
async fn a_binary_log_that_is_not_synced_is_warned_of() -> Result<()> {
    let (events, server) = (Events::record(), Server::mariadb_with_binary_log().await?);
    let db = connect(&server.create_database("logged").await?, 1).await?;
    for setting in [0, 1] {
        server.execute(&format!("SET GLOBAL sync_binlog = {setting}")).await?;
        KeyTable::builder().create_if_missing().connect(&db).await?;
        assert_eq!(events.with(&["WARN", "not durable", "sync_binlog"]).len(), 1);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "plain `cargo test` covers SQLite only; run scripts/test"]
async fn fsync_off_is_warned_of_unless_the_server_has_neons_settings() -> Result<()> {
    let (events, server) = (Events::record(), Server::postgres().await?);
    server.execute("ALTER SYSTEM SET fsync = off").await?;
    server.execute("SELECT pg_reload_conf()").await?;
    let is_off = "SELECT 1 / (current_setting('fsync') = 'off')::int";
    eventually("the setting", async || server.execute(is_off).await).await?;
    for _ in 0..2 {
        KeyTable::builder()
            .create_if_missing()
            .connect(&connect(&server.home_url(), 1).await?)
            .await?;
        assert_eq!(events.with(&["WARN", "not durable", "fsync=off"]).len(), 1);
        server.execute("ALTER DATABASE postgres SET neon.timeline_id = 'a1'").await?;
    }
    Ok(())
}
