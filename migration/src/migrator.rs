use sea_orm_migration::prelude::*;

use crate::CreateKeyTable;

/// Runs [`CreateKeyTable`] alone, for the default layout.
///
/// Its history is in a table of its own, `key_table_migrations`, so it can stand beside the
/// application's migrator. It refuses `fresh`, which would drop every table in the database.
///
/// ```
/// # async fn run(db: sea_orm_migration::sea_orm::DatabaseConnection) -> Result<(), sea_orm_migration::DbErr> {
/// use sea_orm_key_table_migration::{Migrator, MigratorTrait};
///
/// Migrator::up(&db, None).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Migrator;

#[async_trait::async_trait]
impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(CreateKeyTable::default())]
    }

    fn migration_table_name() -> DynIden {
        "key_table_migrations".into()
    }

    async fn fresh<'c, C: IntoSchemaManagerConnection<'c>>(_: C) -> Result<(), DbErr> {
        let refusal =
            "`fresh` would drop every table in the database, not only the key table; use `refresh`";
        Err(DbErr::Migration(refusal.into()))
    }
}
