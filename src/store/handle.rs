//! The generator's own way to the key table: start-up checks, retries and the timeout.

use std::{ops::Range, sync::Mutex, time::Duration};

use sea_orm::{ConnAcquireErr, DatabaseConnection, DatabaseConnectionType, DbBackend, DbErr};
use tokio::sync::OnceCell;

use super::{
    Claim, Counters,
    own_pool::{Direct, OwnPool},
};
use crate::{
    Error, ErrorKind, Layout,
    error::Fault,
    support::{BoxFuture, lock},
};

/// The bounds of the pause before a retry, which doubles each time and is drawn at random below.
const BACKOFF: Range<Duration> = Duration::from_millis(2)..Duration::from_millis(200);

/// Runs `future` for at most `after`.
pub(crate) async fn within<T>(
    after: Duration,
    likely_cause: impl FnOnce() -> String,
    future: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let result = tokio::time::timeout(after, future).await;
    result.unwrap_or_else(|_| Err(Error::Timeout { after, likely_cause: likely_cause() }))
}

/// The connection given to `connect`, through which every block is reserved.
pub(crate) struct Handle {
    backend: DbBackend,
    route: Route,
    layout: Layout,
    create_if_missing: bool,
    timeout: Duration,
    /// Set once the start-up checks have passed.
    counters: OnceCell<Counters>,
    /// The failure being retried, for the message of a timeout.
    last_failure: Mutex<Option<Error>>,
}

// A build with one kind of driver constructs one variant.
#[allow(dead_code)]
enum Route {
    /// SQLite has one writer, so a second pool would only wait on the first.
    Application(DatabaseConnection),
    Own(Box<dyn OwnPool>),
}

enum Task<'a> {
    Check,
    Reserve(Claim<'a>),
    Advance(&'a str, i64),
}

impl Handle {
    pub(crate) fn new(
        db: &DatabaseConnection,
        layout: Layout,
        create_if_missing: bool,
        timeout: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            route: Route::to(db, timeout)?,
            backend: db.get_database_backend(),
            layout,
            create_if_missing,
            timeout,
            counters: OnceCell::new(),
            last_failure: Mutex::new(None),
        })
    }

    pub(crate) fn backend(&self) -> DbBackend {
        self.backend
    }

    pub(crate) fn is_checked(&self) -> bool {
        self.counters.initialized()
    }

    /// Runs the start-up checks, unless they have passed.
    pub(crate) async fn check(&self) -> Result<(), Error> {
        self.run(Task::Check).await.map(drop)
    }

    /// Reserves a block, and returns it only if its commit was confirmed.
    pub(crate) async fn reserve(&self, claim: Claim<'_>) -> Result<Range<i64>, Error> {
        self.run(Task::Reserve(claim)).await
    }

    /// See [`Counters::advance`].
    pub(crate) async fn advance(&self, name: &str, next_id: i64) -> Result<i64, Error> {
        Ok(self.run(Task::Advance(name, next_id)).await?.end)
    }

    /// Closes the generator's own connections. The next statement opens new ones.
    pub(crate) fn retire(&self) {
        if let Route::Own(pool) = &self.route {
            pool.retire();
        }
    }

    pub(crate) fn likely_cause(&self) -> String {
        let cause = match self.route {
            Route::Application(_) => {
                "an open transaction holds SQLite's write lock or the pool's only connection; if \
                 it is the caller's, pass that transaction in place of the pool"
            }
            Route::Own(_) => {
                "the server is down or unreachable, a pooler such as PgBouncer has no spare \
                 connection, or another transaction holds a lock on the counter"
            }
        };
        match &*lock(&self.last_failure) {
            Some(failure) => format!("{cause} (last failure: {failure})"),
            None => cause.into(),
        }
    }

    async fn run(&self, task: Task<'_>) -> Result<Range<i64>, Error> {
        let mut attempts: BoxFuture<'_, _> = Box::pin(self.retry(&task));
        let result = within(self.timeout, || self.likely_cause(), &mut attempts).await;
        match &result {
            Ok(_) => *lock(&self.last_failure) = None,
            // A connection may be stuck in mid-statement, or hold locks with autocommit off. This
            // comes before `attempts` is dropped, so that it cannot go back into the pool.
            Err(Error::Timeout { .. } | Error::UnsafeTable { .. }) => self.retire(),
            Err(_) => {}
        }
        result
    }

    /// A retry is always safe: if a failed attempt did commit, its block is merely never used.
    async fn retry(&self, task: &Task<'_>) -> Result<Range<i64>, Error> {
        let mut backoff = BACKOFF.start;
        let mut reconnected = false;
        loop {
            let db = Direct { db: self.route.connection()?, timeout: self.timeout };
            let error = match self.attempt(task, &db).await {
                Ok(ids) => return Ok(ids),
                Err(error) => error,
            };
            match &error {
                // After a failover, old connections lead to what is now a replica.
                Error::Denied { source, .. }
                    if Fault::of(source) == Fault::ReadOnly && !reconnected =>
                {
                    self.retire();
                    reconnected = true;
                }
                _ if error.kind() == ErrorKind::Unavailable => {}
                _ => return Err(error),
            }
            let pause = backoff.mul_f64(fastrand::f64());
            tracing::info!(%error, ?pause, "retrying a statement on the key table");
            *lock(&self.last_failure) = Some(error);
            tokio::time::sleep(pause).await;
            backoff = BACKOFF.end.min(backoff * 2);
        }
    }

    /// Returns the ids that the task took; an empty range at the counter if it takes none.
    async fn attempt(&self, task: &Task<'_>, db: &Direct) -> Result<Range<i64>, Error> {
        let check = || Counters::checked(&self.layout, self.create_if_missing, db);
        let counters = self.counters.get_or_try_init(check).await?;
        match *task {
            Task::Check => Ok(0..0),
            Task::Reserve(claim) => counters.reserve(claim, db).await,
            Task::Advance(name, next_id) => {
                counters.advance(name, next_id, db).await.map(|at| at..at)
            }
        }
    }
}

impl Route {
    // `timeout` serves only the servers' drivers.
    #[allow(unused_variables)]
    fn to(db: &DatabaseConnection, timeout: Duration) -> Result<Self, Error> {
        #[cfg(any(feature = "sqlx-mysql", feature = "sqlx-postgres"))]
        use super::own_pool::Follower;

        let reason = match &db.inner {
            #[cfg(feature = "sqlx-sqlite")]
            DatabaseConnectionType::SqlxSqlitePoolConnection(_) => {
                return Ok(Self::Application(db.clone()));
            }
            #[cfg(feature = "sqlx-postgres")]
            DatabaseConnectionType::SqlxPostgresPoolConnection(_) => {
                let pool = Follower::new(db.get_postgres_connection_pool(), timeout);
                return Ok(Self::Own(Box::new(pool)));
            }
            #[cfg(feature = "sqlx-mysql")]
            DatabaseConnectionType::SqlxMySqlPoolConnection(_) => {
                let pool = Follower::new(db.get_mysql_connection_pool(), timeout);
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

    fn connection(&self) -> Result<DatabaseConnection, Error> {
        let open = match self {
            #[cfg(feature = "sqlx-sqlite")]
            Self::Application(db) if db.get_sqlite_connection_pool().is_closed() => None,
            Self::Application(db) => Some(db.clone()),
            Self::Own(pool) => pool.get(),
        };
        let closed = DbErr::ConnectionAcquire(ConnAcquireErr::ConnectionClosed);
        open.ok_or_else(|| closed.into())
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
