//! Databases as release 0.1 left them. Each file in `released/` is a dump taken after that release
//! had run its `Migrator`, drawn one id and advanced a counter. The files must never change.

use sea_orm_key_table_migration::{Migrator, MigratorTrait};

use crate::harness::*;

run_on!(all: its_key_table_and_history_open);

async fn its_key_table_and_history_open(t: &Test) -> Result<()> {
    t.sql(r#"DROP TABLE "keys""#).await?;
    t.sql(match t.engine {
        Engine::Sqlite | Engine::Memory => include_str!("released/sqlite.sql"),
        Engine::Postgres => include_str!("released/postgres.sql"),
        Engine::Mariadb => include_str!("released/mariadb.sql"),
        Engine::Mysql => include_str!("released/mysql.sql"),
    })
    .await?;

    assert!(Migrator::get_pending_migrations(&t.db).await?.is_empty());
    Migrator::up(&t.db, None).await?;
    let keys = KeyTable::connect(&t.db).await?;
    assert_eq!(keys.generator("item").next_key(&t.db).await?, 33);
    assert_eq!(KeyTable::transactional().generator("订单").next_key(&t.db).await?, 5_000_000_000);

    Migrator::down(&t.db, None).await?;
    assert_fails!(KeyTable::connect(&t.db).await, MissingTable);
    assert_eq!(t.count("key_table_migrations").await?, 0);
    Ok(())
}
