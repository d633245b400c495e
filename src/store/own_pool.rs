//! The `KeyTable`'s own connections to a server, so that it never waits for the application's.

// Only the servers' drivers construct a pool.
#![cfg_attr(not(any(feature = "sqlx-mysql", feature = "sqlx-postgres")), allow(dead_code))]

use std::{sync::Mutex, time::Duration};

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DbBackend, DbErr, ExecResult, QueryResult, Statement,
    sqlx::{Database, Pool},
};
use tokio::task::AbortHandle;

use crate::support::lock;

/// Reservations are rare and short. More than one connection only keeps a counter whose row is
/// locked from holding up the others.
pub(super) const CONNECTIONS: u32 = 4;

/// An [`OwnPool`] of any driver.
pub(super) trait AnyOwnPool: Send + Sync {
    /// The pool, or `None` once the application has closed its own.
    fn get(&self) -> Option<DatabaseConnection>;

    /// Closes the connections, so that the next statement starts afresh.
    fn close(&self);
}

/// A lazy pool with the options of the application's, which closes when that does.
pub(super) struct OwnPool<DB: Database> {
    application: Pool<DB>,
    timeout: Duration,
    open: Mutex<Option<Open<DB>>>,
}

struct Open<DB: Database> {
    pool: Pool<DB>,
    /// Closes `pool` when the application's closes.
    watcher: AbortHandle,
}

impl<DB: Database> OwnPool<DB> {
    pub(super) fn new(application: &Pool<DB>, timeout: Duration) -> Self {
        Self { application: application.clone(), timeout, open: Mutex::new(None) }
    }

    fn open(&self) -> Open<DB> {
        // The clone keeps `after_connect`, and with it the search path.
        let pool = (self.application.options().clone())
            .min_connections(0)
            .max_connections(CONNECTIONS)
            .acquire_timeout(self.timeout)
            // A dead connection costs a retry, where a ping would cost every reservation.
            .test_before_acquire(false)
            .connect_lazy_with((*self.application.connect_options()).clone());
        let (closed, own) = (self.application.close_event(), pool.clone());
        let watcher = tokio::spawn(async move {
            closed.await;
            own.close().await;
        });
        Open { pool, watcher: watcher.abort_handle() }
    }
}

impl<DB: Database> AnyOwnPool for OwnPool<DB>
where
    DatabaseConnection: From<Pool<DB>>,
{
    fn get(&self) -> Option<DatabaseConnection> {
        if self.application.is_closed() {
            return None;
        }
        let mut open = lock(&self.open);
        let pool = &open.get_or_insert_with(|| self.open()).pool;
        // The application may have rotated its password.
        pool.set_connect_options((*self.application.connect_options()).clone());
        Some(pool.clone().into())
    }

    fn close(&self) {
        lock(&self.open).take();
    }
}

impl<DB: Database> Drop for Open<DB> {
    fn drop(&mut self) {
        self.watcher.abort();
        // An open pool pings a connection that comes back, and a silent server never answers. The
        // call alone marks the pool closed; its future would only wait for the connections.
        drop(self.pool.close());
    }
}

/// The `KeyTable`'s pool, as its statements use it. It prepares nothing on PostgreSQL, where a pooler
/// in transaction mode may send a statement's Parse and its Bind to different sessions.
pub(super) struct OwnConnection {
    pub db: DatabaseConnection,
    pub timeout: Duration,
    /// The comment that starts each statement on MySQL: see [`Abandoned`](super::Abandoned).
    pub label: String,
}

#[async_trait::async_trait]
impl ConnectionTrait for OwnConnection {
    fn get_database_backend(&self) -> DbBackend {
        self.db.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        match statement.db_backend {
            DbBackend::Postgres => self.execute_unprepared(&self.text(statement)).await,
            _ => self.db.execute_raw(self.labelled(statement)).await,
        }
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.db.execute_unprepared(sql).await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        Ok(self.query_all_raw(statement).await?.into_iter().next())
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        #[cfg(feature = "sqlx-postgres")]
        if statement.db_backend == DbBackend::Postgres {
            use sea_orm::{RuntimeErr, sqlx};

            let rows = sqlx::raw_sql(sqlx::AssertSqlSafe(self.text(statement)))
                .fetch_all(self.db.get_postgres_connection_pool())
                .await
                .map_err(|error| DbErr::Query(RuntimeErr::SqlxError(error.into())))?;
            return Ok(rows.into_iter().map(QueryResult::from).collect());
        }
        #[cfg(feature = "sqlx-sqlite")]
        if statement.db_backend == DbBackend::Sqlite && statement.sql.starts_with("UPDATE") {
            return super::own_sqlite::committing(statement.sql, &self.db).await;
        }
        self.db.query_all_raw(self.labelled(statement)).await
    }
}

impl OwnConnection {
    fn labelled(&self, mut statement: Statement) -> Statement {
        if statement.db_backend == DbBackend::MySql {
            statement.sql.insert_str(0, &self.label);
        }
        statement
    }

    /// The text to send to PostgreSQL.
    fn text(&self, statement: Statement) -> String {
        // SeaORM writes bound values into the text with a tokenizer that a backslash in a quoted
        // name derails. So `Statements` writes its own literals, and only the catalog's query,
        // which quotes no name, arrives here with values.
        let sql = match &statement.values {
            Some(values) if !values.0.is_empty() => statement.to_string(),
            _ => statement.sql,
        };
        // A backend that waits for a lock does not notice that its client has given up, so each
        // timeout would leave one behind. The setting ends with this message.
        format!(
            "SET LOCAL lock_timeout = {}; {sql}",
            self.timeout.as_millis().clamp(1, i32::MAX as u128)
        )
    }
}
