//! Built by `.ci/as-a-dependency`, with this crate's MySQL driver off.

use sea_orm::{Database, DatabaseConnection, DbErr, sqlx::MySqlPool};
use sea_orm_key_table::KeyTable;
use sea_orm_key_table_migration::{Migrator, MigratorTrait};

#[tokio::main]
async fn main() -> Result<(), DbErr> {
    let sqlite = Database::connect("sqlite::memory:").await?;
    Migrator::up(&sqlite, None).await?;
    KeyTable::connect(&sqlite).await?;
    // Only a process with no subscriber can show that `tracing` still falls back to `log`.
    assert!(!tracing::dispatcher::has_been_set());

    // A lazy pool, which is refused before it could connect.
    let mysql = DatabaseConnection::from(MySqlPool::connect_lazy("mysql://127.0.0.1:0").unwrap());
    let error = KeyTable::connect(&mysql).await.unwrap_err();
    assert!(error.to_string().contains("turn on the feature `sqlx-mysql`"), "{error}");
    println!("With its driver off: {error}");
    Ok(())
}
