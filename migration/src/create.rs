use sea_orm_key_table::{__private::names, Layout};
use sea_orm_migration::{
    prelude::*,
    sea_orm::{DbBackend, Statement},
};

/// The comment by which `down` knows a table that `up` created. It is stored, so it never changes.
const MARK: &str = "created by sea-orm-key-table";

/// Creates the key table, unless it is there.
///
/// `down` drops the table only if `up` created it, which it marks with a comment. The counters go
/// with it, so stop every process that draws ids first.
#[derive(Clone, Debug, Default)]
pub struct CreateKeyTable {
    layout: Layout,
}

impl CreateKeyTable {
    /// The migration for another layout than the default.
    pub fn new(layout: Layout) -> Self {
        Self { layout }
    }

    /// The text that holds the table's comment, or `None` if there is no table.
    async fn comment(&self, manager: &SchemaManager<'_>) -> Result<Option<String>, DbErr> {
        let backend = manager.get_database_backend();
        let names = names(&self.layout, backend);
        let sql = match backend {
            DbBackend::Postgres => {
                "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class \
                 WHERE oid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))"
            }
            DbBackend::MySql => {
                "SELECT CAST(table_comment AS CHAR) FROM information_schema.tables \
                 WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ?"
            }
            _ => &format!(
                "SELECT sql FROM \"{}\".sqlite_master WHERE name = ?2 COLLATE NOCASE",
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
        let marked = match backend {
            DbBackend::Postgres => {
                let mut table = String::new();
                let name = names(&self.layout, backend).table_ref();
                QueryBuilder::prepare_table_ref(&PostgresQueryBuilder, &name, &mut table);
                format!("{create}; COMMENT ON TABLE {table} IS '{MARK}'")
            }
            DbBackend::MySql => format!("{create} COMMENT '{MARK}'"),
            // SQLite keeps the statement's text, up to the last parenthesis.
            _ => format!("{} /* {MARK} */ )", create.strip_suffix(')').unwrap_or(&create)),
        };
        manager.get_connection().execute_unprepared(&marked).await.map(drop)
    }

    async fn down(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if !self.comment(manager).await?.is_some_and(|comment| comment.contains(MARK)) {
            return Ok(());
        }
        let table = names(&self.layout, manager.get_database_backend()).table_ref();
        manager.drop_table(Table::drop().table(table).to_owned()).await
    }
}
