//! What `connect` refuses, and what it creates.

use sea_orm_key_table_testbed::connect;
use tokio::task::JoinSet;

use crate::{entities::item, harness::*};

run_on!(all: no_unique_index_on_the_name, a_column_that_is_no_integer, a_column_that_is_missing);
run_on!(shared: processes_race_to_create_the_table, a_read_only_connection, a_layout_in_another_schema);
run_on!(servers: a_missing_grant, an_insert_only_role, a_short_name_column);
run_on!(postgres: an_unlogged_table);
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
