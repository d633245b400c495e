use sea_orm_key_table_migration::{CreateKeyTable, Migrator};
use sea_orm_migration::{MigrationTrait, MigratorTrait, SchemaManager};

use crate::{entities::item, harness::*};

run_on!(all: up_creates_and_down_drops, a_table_that_was_there_is_kept, it_stands_beside_the_applications_migrator, another_layout, the_first_stored_format_opens);
run_on!(sqlite: a_table_in_an_attached_database_is_found);
run_on!(postgres: down_leaves_a_table_further_down_the_search_path);
run_on!(servers: down_leaves_a_table_that_another_schemas_migrator_made);

struct Application;

impl MigratorTrait for Application {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(CreateKeyTable::new(Layout::new("app_keys", "label", "free")))]
    }
}

async fn up_creates_and_down_drops(t: &Test) -> Result<()> {
    t.sql(r#"DROP TABLE "keys""#).await?;
    for _ in 0..2 {
        Migrator::up(&t.db, None).await?;
    }
    assert_eq!(KeyTable::connect(&t.db).await?.generator("订单").next_key(&t.db).await?, 1);
    Migrator::down(&t.db, None).await?;
    assert_fails!(KeyTable::connect(&t.db).await, MissingTable);
    Ok(())
}

async fn a_table_that_was_there_is_kept(t: &Test) -> Result<()> {
    t.set_counter("Users", 11).await?;
    Migrator::up(&t.db, None).await?;
    Migrator::refresh(&t.db).await?;
    Migrator::reset(&t.db).await?;
    assert_eq!(t.counter("Users").await?, Some(11));
    Ok(())
}

async fn it_stands_beside_the_applications_migrator(t: &Test) -> Result<()> {
    tables!(t: item);
    Application::up(&t.db, None).await?;
    Migrator::up(&t.db, None).await?;
    Application::status(&t.db).await?;
    assert!(Migrator::fresh(&t.db).await.unwrap_err().to_string().contains("every table"));
    assert_eq!(
        [t.count("item").await?, t.count("app_keys").await?, t.count("seaql_migrations").await?],
        [0, 0, 1]
    );
    Ok(())
}

async fn another_layout(t: &Test) -> Result<()> {
    let layout = Layout::eclipselink().schema(t.create_schema().await?);
    let (migration, manager) = (CreateKeyTable::new(layout.clone()), SchemaManager::new(&t.db));
    migration.up(&manager).await?;
    KeyTable::builder().layout(layout.clone()).connect(&t.db).await?;
    migration.down(&manager).await?;
    assert_fails!(KeyTable::builder().layout(layout).connect(&t.db).await, MissingTable);
    Ok(())
}

/// The table and the history as release 0.1 writes them. This test must never change.
async fn the_first_stored_format_opens(t: &Test) -> Result<()> {
    let columns = r#"("name" varchar(255) NOT NULL PRIMARY KEY, "next_id" bigint NOT NULL"#;
    t.replace_key_table(&match t.backend {
        DbBackend::Postgres => {
            format!("{columns}); COMMENT ON TABLE keys IS 'created by sea-orm-key-table'")
        }
        DbBackend::MySql => format!(
            "{columns}) ENGINE=InnoDB COLLATE=utf8mb4_bin COMMENT 'created by sea-orm-key-table'"
        ),
        _ => format!("{columns} /* created by sea-orm-key-table */ )"),
    })
    .await?;
    t.set_counter("item", 33).await?;
    t.sql("CREATE TABLE key_table_migrations (version varchar(255) PRIMARY KEY, applied_at bigint NOT NULL)").await?;
    t.sql("INSERT INTO key_table_migrations VALUES ('m20261225_000000_create_key_table', 1)")
        .await?;

    assert_eq!(Migrator::get_applied_migrations(&t.db).await?.len(), 1);
    assert_eq!(t.keys.generator("item").next_key(&t.db).await?, 33);
    Migrator::down(&t.db, None).await?;
    assert_fails!(KeyTable::connect(&t.db).await, MissingTable);
    Ok(())
}

async fn a_table_in_an_attached_database_is_found(t: &Test) -> Result<()> {
    t.sql("DROP TABLE keys").await?;
    let layout = Layout::default().schema(t.create_schema().await?);
    CreateKeyTable::new(layout).up(&SchemaManager::new(&t.db)).await?;
    t.set_counter("x", 4).await?;
    Migrator::up(&t.db, None).await?;
    assert_eq!(t.counter("x").await?, Some(4), "a new table hides it");
    Migrator::down(&t.db, None).await?;
    assert_eq!(t.counter("x").await?, Some(4));
    Ok(())
}

async fn down_leaves_a_table_further_down_the_search_path(t: &Test) -> Result<()> {
    t.sql("DROP TABLE keys; CREATE SCHEMA app").await?;
    Migrator::up(&t.db, None).await?;
    t.set_counter("x", 4).await?;
    let db = t.pool_with("SET search_path = app, public").await?;
    let (migration, manager) = (CreateKeyTable::default(), SchemaManager::new(&db));
    migration.up(&manager).await?;
    migration.down(&manager).await?;
    assert_eq!(t.counter("x").await?, Some(4));

    t.sql("DROP TABLE keys").await?;
    migration.up(&manager).await?;
    migration.down(&manager).await?;
    assert_fails!(KeyTable::connect(&db).await, MissingTable);
    Ok(())
}

async fn down_leaves_a_table_that_another_schemas_migrator_made(t: &Test) -> Result<()> {
    let schema = t.create_schema().await?;
    let layout = Layout::default().schema(&schema);
    let theirs = Database::connect(match t.backend {
        DbBackend::Postgres => format!("{}&options[search_path]={schema}", t.url),
        _ => t.url.replace(&t.name, &schema),
    })
    .await?;
    let migration = CreateKeyTable::new(layout.clone());
    migration.up(&SchemaManager::new(&theirs)).await?;
    migration.up(&SchemaManager::new(&t.db)).await?;
    migration.down(&SchemaManager::new(&t.db)).await?;
    KeyTable::connect(&theirs).await?;
    migration.down(&SchemaManager::new(&theirs)).await?;
    assert_fails!(KeyTable::connect(&theirs).await, MissingTable);
    Ok(())
}
