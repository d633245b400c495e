use sea_orm_key_table::{__private::names, Layout};
use sea_orm_migration::{
    prelude::*,
    sea_orm::{DbBackend, Statement},
};

/// The comment by which `down` knows a table that `up` created. It is stored, so it never changes.
const MARK: &str = "created by sea-orm-key-table";
/// Follows the mark, with the name of the migrator's own schema, if the layout names a schema.
const FROM: &str = ", from ";

/// Creates the key table, unless it is there.
///
/// `down` drops the table only if `up` created it from the same schema (on MySQL, database), which
/// it marks with a comment. The counters go with it, so stop every process that draws ids first.
/// Migrators that work in one schema cannot be told apart, so give this to only one of them.
#[derive(Clone, Debug, Default)]
pub struct CreateKeyTable {
    layout: Layout,
}

impl CreateKeyTable {
    /// The migration for another layout than the default.
    pub fn new(layout: Layout) -> Self {
        Self { layout }
    }

    /// The comment for a table that `up` creates on this connection. Migrators of several schemas
    /// can name one table, so then it says which of them it belongs to.
    async fn mark(&self, manager: &SchemaManager<'_>) -> Result<String, DbErr> {
        let backend = manager.get_database_backend();
        let sql = match (backend, names(&self.layout, backend).schema) {
            (DbBackend::Postgres, Some(_)) => "SELECT current_schema()::text",
            (DbBackend::MySql, Some(_)) => "SELECT CAST(DATABASE() AS CHAR)",
            _ => return Ok(MARK.into()),
        };
        let row =
            manager.get_connection().query_one_raw(Statement::from_string(backend, sql)).await?;
        let home = row.map(|row| row.try_get_by_index::<Option<String>>(0)).transpose()?;
        // It goes into a string literal.
        let home = home.flatten().unwrap_or_default().replace(['\'', '\\'], "_");
        Ok(format!("{MARK}{FROM}{home}."))
    }

    /// The text that holds the table's comment, or `None` if there is no table.
    ///
    /// A name with no schema can lead to a table where `up` would not have created one: further
    /// down the search path, or in an attached database. That is another's, so its text is empty.
    async fn comment(&self, manager: &SchemaManager<'_>) -> Result<Option<String>, DbErr> {
        let backend = manager.get_database_backend();
        let names = names(&self.layout, backend);
        let sql = match backend {
            DbBackend::Postgres => {
                "SELECT CASE WHEN nspname = coalesce($1, current_schema()) \
                 THEN coalesce(obj_description(pg_class.oid, 'pg_class'), '') ELSE '' END \
                 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
                 WHERE pg_class.oid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))"
            }
            DbBackend::MySql => {
                "SELECT CAST(table_comment AS CHAR) FROM information_schema.tables \
                 WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?"
            }
            _ => &format!(
                "SELECT coalesce((SELECT sql FROM \"{}\".sqlite_master \
                 WHERE name = ?2 COLLATE NOCASE), '') FROM pragma_table_info(?2, ?1) LIMIT 1",
                names.schema.as_deref().unwrap_or("main").replace('"', "\"\"")
            ),
        };
        let query =
            Statement::from_sql_and_values(backend, sql, [names.schema.into(), names.table.into()]);
        let row = manager.get_connection().query_one_raw(query).await?;
        row.map(|row| row.try_get_by_index(0)).transpose()
    }
}

impl MigrationName for CreateKeyTable {
    // Histories hold this name, so it never changes.
    fn name(&self) -> &str {
        "m20261225_000000_create_key_table"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for CreateKeyTable {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if self.comment(manager).await?.is_some() {
            return Ok(());
        }
        let backend = manager.get_database_backend();
        let create = backend.build(&self.layout.create_statement(backend)).sql;
        let mark = self.mark(manager).await?;
        let marked = match backend {
            DbBackend::Postgres => {
                let mut table = String::new();
                let name = names(&self.layout, backend).table_ref();
                QueryBuilder::prepare_table_ref(&PostgresQueryBuilder, &name, &mut table);
                format!("{create}; COMMENT ON TABLE {table} IS '{mark}'")
            }
            DbBackend::MySql => format!("{create} COMMENT '{mark}'"),
            // SQLite keeps the statement's text, up to the last parenthesis.
            _ => format!("{} /* {mark} */ )", create.strip_suffix(')').unwrap_or(&create)),
        };
        manager.get_connection().execute_unprepared(&marked).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let comment = self.comment(manager).await?.unwrap_or_default();
        let names_its_migrator = comment.contains(&format!("{MARK}{FROM}"));
        let mark = if names_its_migrator { self.mark(manager).await? } else { MARK.into() };
        if !comment.contains(&mark) {
            return Ok(());
        }
        let table = names(&self.layout, manager.get_database_backend()).table_ref();
        manager.drop_table(Table::drop().table(table).to_owned()).await
    }
}
