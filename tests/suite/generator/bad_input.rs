//! Each mistake gets an error that names the cause and the fix, and loses nothing.

use std::time::Duration;

use sea_orm::MockDatabase;

use crate::{entities::item, harness::*};

run_on!(all: no_key_table, a_connection_of_another_backend, bad_options, bad_names, absurd_requests, a_null_counter, kinds_survive_the_hook);

entity! { #[key_table(block_size = 40000)] small "small" { #[sea_orm(primary_key)] pub id: i16 } }
entity! { #[key_table(start = 40000)] late "late" { #[sea_orm(primary_key)] pub id: i16 } }

async fn no_key_table(t: &Test) -> Result<()> {
    t.sql(r#"DROP TABLE "keys""#).await?;
    assert_fails!(KeyTable::connect(&t.db).await, MissingTable, "\"keys\"", "CreateKeyTable");
    for keys in [t.keys.clone(), KeyTable::transactional()] {
        assert_fails!(keys.generator("x").next_key(&t.db).await, MissingTable);
        assert_fails!(keys.counters(&t.db).await, MissingTable);
    }
    t.db.execute(&Layout::default().create_statement(t.backend)).await?;
    assert_eq!(t.keys.generator("x").next_key(&t.db).await?, 1, "a lazy generator checks again");
    Ok(())
}

async fn a_connection_of_another_backend(t: &Test) -> Result<()> {
    tables!(t: item);
    let backend = if t.backend == DbBackend::Sqlite { DbBackend::MySql } else { DbBackend::Sqlite };
    let other = MockDatabase::new(backend).into_connection();
    for id in 1..3 {
        assert_fails!(item::Entity::next_id(&other).await, WrongBackend, "scope");
        assert_fails!(t.keys.generator("item").next_key(&other).await, WrongBackend);
        assert_eq!(item::Entity::next_id(&t.db).await?, id);
    }
    Ok(())
}

#[tokio::test]
async fn a_mock_or_no_connection() {
    let mock = MockDatabase::new(DbBackend::Postgres).into_connection();
    assert_fails!(KeyTable::connect(&mock).await, UnsupportedConnection, "in_memory");
    assert_fails!(
        KeyTable::connect_lazy(&DatabaseConnection::default()),
        UnsupportedConnection,
        "disconnected"
    );
}

async fn bad_options(t: &Test) -> Result<()> {
    assert_fails!(t.fixed(0).await, InvalidOption, "block size is 0");
    assert_fails!(KeyTable::builder().timeout(Duration::ZERO).connect(&t.db).await, InvalidOption);
    assert_fails!(small::Entity::next_id(&t.db).await, InvalidOption, "larger than the key type");
    assert_fails!(late::Entity::next_id(&t.db).await, InvalidOption, "`start`", "32767");
    assert_eq!(t.count("keys").await?, 0);
    let patient = KeyTable::builder().timeout(Duration::MAX).connect(&t.db).await?;
    assert_eq!(patient.generator("x").next_key(&t.db).await?, 1);
    Ok(())
}

async fn bad_names(t: &Test) -> Result<()> {
    for name in ["", "a\0b", &"n".repeat(256)] {
        assert_fails!(t.keys.generator(name).next_key(&t.db).await, InvalidName, "1 to 255");
        assert_fails!(t.keys.advance_to(name, 5, &t.db).await, InvalidName);
    }
    assert_eq!(t.count("keys").await?, 0);
    Ok(())
}

async fn absurd_requests(t: &Test) -> Result<()> {
    for count in [usize::MAX, 100_000_001] {
        assert_fails!(item::Entity::next_ids(count, &t.db).await, TooMany, "100000000");
        assert_fails!(t.keys.generator("x").next_keys(count, &t.db).await, TooMany);
    }
    assert_eq!(t.count("keys").await?, 0);
    Ok(())
}

async fn a_null_counter(t: &Test) -> Result<()> {
    t.replace_key_table("(name VARCHAR(32) PRIMARY KEY, next_id BIGINT)").await?;
    let running = KeyTable::connect(&t.db).await?;
    t.sql(r#"INSERT INTO "keys" VALUES ('void', NULL)"#).await?;
    assert_fails!(KeyTable::connect(&t.db).await, BadCounter, "\"void\"", "NULL");
    for keys in [running, KeyTable::transactional()] {
        assert_fails!(keys.generator("void").next_key(&t.db).await, BadCounter);
    }
    assert_eq!(t.rows::<Option<i64>>(r#"SELECT next_id FROM "keys""#).await?, [None]);
    Ok(())
}

async fn kinds_survive_the_hook(t: &Test) -> Result<()> {
    tables!(t: item);
    let kind = async |keys: &KeyTable, model: item::ActiveModel| {
        Error::from(keys.scope(model.insert(&t.db)).await.unwrap_err()).kind()
    };
    t.sql("INSERT INTO item VALUES (9223372036854775806, 'last')").await?;
    assert_eq!(kind(&t.keys, item::new()).await, ErrorKind::Exhausted);
    assert_eq!(
        kind(&t.keys, item::ActiveModel { id: Set(i64::MAX - 1), ..item::new() }).await,
        ErrorKind::Database
    );
    let misplaced = KeyTable::builder().layout(Layout::leaf()).connect_lazy(&t.db)?;
    assert_eq!(kind(&misplaced, item::new()).await, ErrorKind::Misconfigured);
    t.db.close_by_ref().await?;
    assert_eq!(kind(&KeyTable::connect_lazy(&t.db)?, item::new()).await, ErrorKind::Unavailable);
    Ok(())
}
