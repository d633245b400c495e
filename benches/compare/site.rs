//! A database that a race runs on.

use std::time::Duration;

use anyhow::Result;
use sea_orm::{
    ActiveModelTrait, ConnectionTrait, DatabaseConnection, DbBackend, EntityTrait, IntoActiveModel,
    Statement, TryGetableMany, Value,
};
use sea_orm_key_table::KeyTable;
use sea_orm_key_table_testbed::{connect, proxy::Proxy, servers::Server};

/// The rows in one statement by hand, unless they go in arrays.
pub const ROWS_PER_STATEMENT: usize = 1000;

pub struct Site {
    pub engine: String,
    pub url: String,
    /// A pool of one connection.
    pub db: DatabaseConnection,
    pub keys: KeyTable,
    pub proxy: Option<Proxy>,
}

impl Site {
    pub async fn open(engine: &str, url: &str) -> Result<Self> {
        let db = connect(url, 1).await?;
        let keys = KeyTable::builder().create_if_missing().connect(&db).await?;
        Ok(Self { engine: engine.into(), url: url.into(), db, keys, proxy: None })
    }

    /// The same database, with 1 ms added to each round trip.
    pub async fn remote(&self, server: &Server) -> Result<Self> {
        let proxy = Proxy::start(server.port)?;
        proxy.set_delay(Duration::from_millis(1));
        let (engine, url) = (format!("{} + 1 ms", self.engine), server.url_at(proxy.port, "bench"));
        Ok(Self { proxy: Some(proxy), ..Self::open(&engine, &url).await? })
    }

    pub fn backend(&self) -> DbBackend {
        self.db.get_database_backend()
    }

    /// Empties tables, of which each may point at the later ones.
    pub async fn clear(&self, tables: &[&str]) -> Result<()> {
        let each = |verb: &str| String::from_iter(tables.iter().map(|it| format!("{verb} {it};")));
        let sql = match self.backend() {
            DbBackend::Postgres => format!("TRUNCATE {}", tables.join(", ")),
            DbBackend::MySql => {
                format!(
                    "SET foreign_key_checks = 0; {} SET foreign_key_checks = 1",
                    each("TRUNCATE")
                )
            }
            _ => each("DELETE FROM"),
        };
        self.db.execute_unprepared(&sql).await?;
        Ok(())
    }

    /// Gives the planner the statistics that tables in use would have.
    pub async fn analyze(&self, tables: &[&str]) -> Result<()> {
        let verb = if self.backend() == DbBackend::MySql { "ANALYZE TABLE" } else { "ANALYZE" };
        for table in tables {
            self.db.execute_unprepared(&format!("{verb} {table}")).await?;
        }
        Ok(())
    }
}

pub fn statement(
    sql: impl Into<String>,
    values: impl IntoIterator<Item = Value>,
    db: &impl ConnectionTrait,
) -> Statement {
    Statement::from_sql_and_values(db.get_database_backend(), sql, values)
}

pub async fn select<T: TryGetableMany>(
    sql: impl Into<String>,
    values: impl IntoIterator<Item = Value>,
    db: &impl ConnectionTrait,
) -> Result<Vec<T>> {
    let rows = db.query_all_raw(statement(sql, values, db)).await?;
    Ok(rows.iter().map(|row| row.try_get_many_by_index()).collect::<Result<_, _>>()?)
}

/// The statements that end `head` with "is one of `values`", in the engine's best form.
pub fn among<V>(head: &str, values: Vec<V>, db: &impl ConnectionTrait) -> Vec<Statement>
where
    V: Clone + Into<Value>,
    Vec<V>: Into<Value>,
{
    if db.get_database_backend() == DbBackend::Postgres {
        return vec![statement(format!("{head} = ANY($1)"), [values.into()], db)];
    }
    let list = |values: &[V]| {
        let sql = format!("{head} IN (?{})", ", ?".repeat(values.len() - 1));
        statement(sql, values.iter().cloned().map(Into::into), db)
    };
    values.chunks(ROWS_PER_STATEMENT).map(list).collect()
}

/// The rows of all of `statements`.
pub async fn select_all<T: TryGetableMany>(
    statements: Vec<Statement>,
    db: &impl ConnectionTrait,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for Statement { sql, values, .. } in statements {
        rows.extend(select::<T>(sql, values.into_iter().flatten(), db).await?);
    }
    Ok(rows)
}

pub async fn insert_many<A>(rows: Vec<A>, db: &impl ConnectionTrait) -> Result<()>
where
    A: ActiveModelTrait + Send,
    <A::Entity as EntityTrait>::Model: IntoActiveModel<A>,
{
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        let chunk = rows.by_ref().take(ROWS_PER_STATEMENT);
        A::Entity::insert_many(chunk).exec_without_returning(db).await?;
    }
    Ok(())
}

/// Locks the rows with these `ids`, in their order. SQLite has one writer, and needs no lock.
pub async fn lock(table: &str, mut ids: Vec<i64>, db: &impl ConnectionTrait) -> Result<()> {
    if db.get_database_backend() != DbBackend::Sqlite {
        ids.sort_unstable();
        for mut select in among(&format!("SELECT id FROM {table} WHERE id"), ids, db) {
            select.sql =
                format!("SELECT COUNT(*) FROM ({} ORDER BY id FOR UPDATE) locked", select.sql);
            db.query_all_raw(select).await?;
        }
    }
    Ok(())
}
