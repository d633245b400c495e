//! The key table in the database: everything that speaks SQL for the `KeyTable`.

mod abandoned;
mod catalog;
mod connections;
mod counters;
mod own_pool;
#[cfg(feature = "sqlx-sqlite")]
mod own_sqlite;
mod seed;
mod sequence;
mod sites;
mod statements;
pub(crate) mod zero;

use std::{ops::Range, sync::Mutex, time::Duration};

use sea_orm::{DatabaseConnection, DbBackend};
use tokio::sync::OnceCell;

pub use catalog::integer_capacity;
pub use counters::Counter;
pub(crate) use counters::{Claim, Counters, check_name};
pub(crate) use seed::KeyColumn;
pub use sequence::POSTGRES_SEQUENCE;
pub(crate) use sequence::{Draw, Sequence};
pub(crate) use sites::Site;

use self::{abandoned::Abandoned, connections::Connections, own_pool::OwnConnection};
use crate::{
    Error, ErrorKind, Layout,
    error::Fault,
    support::{BoxFuture, lock},
};

/// The bounds of the pause before a retry, which doubles each time and is drawn at random below.
const BACKOFF: Range<Duration> = Duration::from_millis(2)..Duration::from_millis(200);

/// The key table as the `KeyTable` reaches it by itself, where every statement commits. Each
/// operation passes the start-up checks first, and is retried until the timeout.
pub(crate) struct Store {
    backend: DbBackend,
    connections: Connections,
    layout: Layout,
    create_if_missing: bool,
    timeout: Duration,
    /// Set once the start-up checks have passed.
    counters: OnceCell<Counters>,
    /// The failure being retried, for the message of a timeout.
    last_failure: Mutex<Option<Error>>,
    abandoned: Abandoned,
    /// The owner must [leave](Site::leave) it, because a task can keep the `Store` for longer.
    pub site: Site,
}

impl Store {
    pub(crate) fn new(
        db: &DatabaseConnection,
        layout: Layout,
        create_if_missing: bool,
        timeout: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            connections: Connections::beside(db, timeout)?,
            // This reads the options of the pool, so it follows the refusal of a mock.
            site: Site::enter(db, &layout),
            backend: db.get_database_backend(),
            layout,
            create_if_missing,
            timeout,
            counters: OnceCell::new(),
            last_failure: Mutex::new(None),
            abandoned: Abandoned::new(),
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
        self.run("", |_, _| async { Ok(()) }).await
    }

    /// Reserves a block, and returns it only if its commit was confirmed.
    pub(crate) async fn reserve(&self, claim: Claim<'_>) -> Result<Range<i64>, Error> {
        self.run(claim.name, |counters, db| async move { counters.reserve(claim, &db).await }).await
    }

    /// See [`Counters::advance`].
    pub(crate) async fn advance(&self, name: &str, next_id: i64) -> Result<i64, Error> {
        self.run(name, |counters, db| async move { counters.advance(name, next_id, &db).await })
            .await
    }

    /// Whether a counter is committed. This does not wait for its lock.
    pub(crate) async fn has(&self, name: &str) -> Result<bool, Error> {
        self.run(name, |counters, db| async move { counters.has(name, &db).await }).await
    }

    /// See [`Counters::create`].
    pub(crate) async fn create(&self, name: &str, next_id: i64) -> Result<(), Error> {
        self.run(name, |counters, db| async move { counters.create(name, next_id, &db).await })
            .await
    }

    /// Closes the `KeyTable`'s own connections. The next statement opens new ones.
    pub(crate) fn close_connections(&self) {
        self.connections.close();
    }

    /// The error for a wait that has lasted the whole timeout.
    pub(crate) fn timed_out(&self) -> Error {
        let cause = self.connections.likely_cause_of_delay();
        let likely_cause = match &*lock(&self.last_failure) {
            Some(failure) => format!("{cause} (last failure: {failure})"),
            None => cause.into(),
        };
        Error::Timeout { after: self.timeout, likely_cause }
    }

    /// An operation outlives a caller who gives up, so it has the whole timeout to itself. With
    /// only the rest of a caller's time, each one in a long queue would be cut short in its turn,
    /// and none would ever refill the cache.
    async fn run<'a, T: Send, F: Future<Output = Result<T, Error>> + Send>(
        &'a self,
        counter: &str,
        operation: impl Fn(&'a Counters, OwnConnection) -> F + Sync,
    ) -> Result<T, Error> {
        let mut attempts: BoxFuture<'_, _> = Box::pin(self.retry(counter, &operation));
        let result = tokio::time::timeout(self.timeout, &mut attempts).await;
        if result.is_err() && self.backend == DbBackend::MySql {
            self.abandoned.note_timeout();
        }
        let result = result.unwrap_or_else(|_| Err(self.timed_out()));
        match &result {
            Ok(_) => *lock(&self.last_failure) = None,
            // A connection may be stuck in mid-statement, or hold locks with autocommit off. This
            // comes before `attempts` is dropped, so that it cannot go back into the pool.
            Err(Error::Timeout { .. } | Error::UnsafeTable { .. }) => self.close_connections(),
            Err(_) => {}
        }
        result
    }

    /// A retry is always safe: if a failed attempt did commit, its block is merely never used.
    async fn retry<'a, T, F: Future<Output = Result<T, Error>>>(
        &'a self,
        counter: &str,
        operation: &impl Fn(&'a Counters, OwnConnection) -> F,
    ) -> Result<T, Error> {
        let mut backoff = BACKOFF.start;
        let mut reconnected = false;
        loop {
            let (pool, label) = (self.connections.get()?, self.abandoned.label(counter));
            let attempt = async {
                // A server that hides its process list must not stop reservations, and one that
                // is down fails the next statement too.
                self.abandoned.wait_for_room(&label, &pool).await.ok();
                let db = OwnConnection { db: pool, timeout: self.timeout, label };
                let check = || async {
                    let counters =
                        Counters::checked(&self.layout, self.create_if_missing, &db).await?;
                    counters.schema().inspect(|schema| self.site.found_in(schema));
                    Ok::<_, Error>(counters)
                };
                let counters = self.counters.get_or_try_init(check).await?;
                operation(counters, db).await
            };
            let error = match attempt.await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            match &error {
                // After a failover, old connections lead to what is now a replica.
                Error::Denied { source, .. }
                    if Fault::of(source) == Fault::ReadOnly && !reconnected =>
                {
                    self.close_connections();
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
}

/// SQLite refuses to set `synchronous` inside a transaction. On the pool, that reveals a raw `BEGIN`.
fn explain_raw_begin(error: sea_orm::DbErr) -> sea_orm::DbErr {
    if !error.to_string().contains("Safety level") {
        return error;
    }
    let problem = "a raw `BEGIN` or `SAVEPOINT` is open on the pool, and its rollback would let ids \
                   be issued twice; start the transaction with `begin()`, and pass it";
    Error::WrongCall { problem: problem.into() }.into()
}
