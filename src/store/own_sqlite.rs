//! The `KeyTable`'s own statements on SQLite, where its pool is the application's.

use std::time::Duration;

use sea_orm::{
    DatabaseConnection, DbErr, QueryResult, RuntimeErr,
    sqlx::{
        self, AssertSqlSafe, ConnectOptions, Connection, Row, SqliteConnection, sqlite::SqliteRow,
    },
};

use super::explain_raw_begin;

/// Runs `sql` on a connection of the pool, and makes sure that it commits by itself, and durably.
///
/// With a rollback journal, only `synchronous = EXTRA` keeps a power cut from undoing the last commit.
/// SQLite refuses to change that setting inside a transaction, which also reveals a raw `BEGIN` that the
/// application has left open on the connection.
pub(super) async fn committing(
    sql: String,
    db: &DatabaseConnection,
) -> Result<Vec<QueryResult>, DbErr> {
    let mut connection = db.get_sqlite_connection_pool().acquire().await.map_err(failed)?;
    // In a task, the setting is restored even if the wait for this statement times out.
    let task = tokio::spawn(async move {
        let (mut raise, mut restore) = (String::new(), String::new());
        // The key table may be in an attached database, and each has its own setting.
        for database in fetch("PRAGMA database_list", &mut connection).await? {
            let name = database.try_get::<String, _>("name")?.replace('"', "\"\"");
            let pragma = format!("PRAGMA \"{name}\".synchronous");
            for level in fetch(&pragma, &mut connection).await? {
                raise += &format!("{pragma} = EXTRA;");
                restore += &format!("{pragma} = {};", level.try_get::<i64, _>(0)?);
            }
        }
        let rows = fetch(&(raise + &sql), &mut connection).await;
        fetch(&restore, &mut connection).await.and(rows)
    });
    match task.await.unwrap_or(Err(sqlx::Error::PoolClosed)) {
        Ok(rows) => Ok(rows.into_iter().map(QueryResult::from).collect()),
        Err(error) => Err(explain_raw_begin(failed(error))),
    }
}

/// Runs a SELECT on a new connection, since the caller's transaction may hold the pool's only one.
/// `None` if that cannot read at once, or if the database is no file.
pub(super) async fn read_beside(sql: &str, db: &DatabaseConnection) -> Option<Vec<QueryResult>> {
    let options = db.get_sqlite_connection_pool().connect_options();
    if !options.get_filename().is_file() {
        return None;
    }
    let options = (*options).clone().shared_cache(false).busy_timeout(Duration::ZERO);
    let mut connection = options.connect().await.ok()?;
    let rows = fetch(sql, &mut connection).await;
    connection.close().await.ok();
    Some(rows.ok()?.into_iter().map(QueryResult::from).collect())
}

async fn fetch(sql: &str, connection: &mut SqliteConnection) -> sqlx::Result<Vec<SqliteRow>> {
    sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).fetch_all(connection).await
}

fn failed(error: sqlx::Error) -> DbErr {
    DbErr::Query(RuntimeErr::SqlxError(error.into()))
}
