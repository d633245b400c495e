//! Which pool the `KeyTable`'s own statements go through.

use std::time::Duration;

use sea_orm::{ConnAcquireErr, DatabaseConnection, DatabaseConnectionType, DbBackend, DbErr};

use super::own_pool::AnyOwnPool;
use crate::Error;

// A build with one kind of driver constructs one variant.
#[allow(dead_code)]
pub(super) enum Connections {
    /// SQLite has one writer, so a second pool would only wait on the first.
    Application(DatabaseConnection),
    Own(Box<dyn AnyOwnPool>),
}

impl Connections {
    // `timeout` serves only the servers' drivers.
    #[allow(unused_variables)]
    pub fn beside(db: &DatabaseConnection, timeout: Duration) -> Result<Self, Error> {
        #[cfg(any(feature = "sqlx-mysql", feature = "sqlx-postgres"))]
        use super::own_pool::OwnPool;

        let reason = match &db.inner {
            #[cfg(feature = "sqlx-sqlite")]
            DatabaseConnectionType::SqlxSqlitePoolConnection(_) => {
                return Ok(Self::Application(db.clone()));
            }
            #[cfg(feature = "sqlx-postgres")]
            DatabaseConnectionType::SqlxPostgresPoolConnection(_) => {
                let pool = OwnPool::new(db.get_postgres_connection_pool(), timeout);
                return Ok(Self::Own(Box::new(pool)));
            }
            #[cfg(feature = "sqlx-mysql")]
            DatabaseConnectionType::SqlxMySqlPoolConnection(_) => {
                let pool = OwnPool::new(db.get_mysql_connection_pool(), timeout);
                return Ok(Self::Own(Box::new(pool)));
            }
            DatabaseConnectionType::Disconnected => {
                "it is disconnected; pass the result of `Database::connect`".into()
            }
            // Which other variants exist depends on SeaORM's features.
            #[allow(unreachable_patterns)]
            _ => unsupported(db),
        };
        Err(Error::UnsupportedConnection { reason })
    }

    pub fn get(&self) -> Result<DatabaseConnection, Error> {
        let open = match self {
            #[cfg(feature = "sqlx-sqlite")]
            Self::Application(db) if db.get_sqlite_connection_pool().is_closed() => None,
            Self::Application(db) => Some(db.clone()),
            Self::Own(pool) => pool.get(),
        };
        let closed = DbErr::ConnectionAcquire(ConnAcquireErr::ConnectionClosed);
        open.ok_or_else(|| closed.into())
    }

    /// Closes the `KeyTable`'s own connections, never the application's.
    pub fn close(&self) {
        if let Self::Own(pool) = self {
            pool.close();
        }
    }

    pub fn likely_cause_of_delay(&self) -> &'static str {
        match self {
            Self::Application(_) => {
                "an open transaction holds SQLite's write lock or the pool's only connection; if \
                 it is the caller's, pass that transaction in place of the pool"
            }
            Self::Own(_) => {
                "the server is down or unreachable, a pooler such as PgBouncer has no spare \
                 connection, or another transaction holds a lock on the counter"
            }
        }
    }
}

fn unsupported(db: &DatabaseConnection) -> String {
    if sea_orm::ConnectionTrait::is_mock_connection(db) {
        return "it is a mock; use `KeyTable::in_memory()` in tests on a `MockDatabase`".into();
    }
    let feature = match db.get_database_backend() {
        DbBackend::Postgres => "sqlx-postgres",
        DbBackend::MySql => "sqlx-mysql",
        _ => "sqlx-sqlite",
    };
    format!(
        "its driver is off; turn on the feature `{feature}` of sea-orm-key-table, or use \
         `KeyTable::transactional()` if this is not an sqlx pool"
    )
}
