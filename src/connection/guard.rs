//! Keeping the caller's connection sound when a future is dropped in the middle of a round trip.
//!
//! | Dropped | On the pool | In the caller's transaction |
//! |---|---|---|
//! | PostgreSQL | The driver recovers. | It is finished, or else the commit fails: see [`super::level`]. |
//! | MySQL | The connection is closed. | It is finished. |
//! | SQLite | A `BEGIN` is finished. | It is finished. |
//!
//! On MySQL a dropped `BEGIN` would leave a transaction open for the pool's next user, and a dropped
//! `PREPARE` leaves an answer that the driver cannot skip. On SQLite the pool closes a connection whose
//! checkout is dropped, and a database in memory goes with it. In the caller's transaction, a dropped
//! statement may yet fail, and SeaORM rolls back one level too many for a dropped `SAVEPOINT`.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use sea_orm::{DbBackend, DbErr};

use super::{
    Caller, Erased,
    dropping::{RoundTrip, close_connection_in},
    lost,
};
use crate::support::BoxFuture;

/// How long SQLite's `BEGIN` may be silent. One that is silent for longer waits for the pool or for the
/// write lock, and is safe to drop.
const FOR_A_CHECKOUT: Duration = Duration::from_millis(50);
/// The same for a statement, which may be waiting for a lock.
const FOR_A_STATEMENT: Duration = Duration::from_secs(1);
/// The same for a savepoint, which only a stalled server keeps waiting.
const FOR_A_SAVEPOINT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// A begin, a commit or a rollback.
    Control,
    Statement,
}

/// Watches over the round trips of one call. Its clones share what it has seen.
#[derive(Clone)]
pub(super) struct Guard<'a> {
    /// What the caller has passed.
    pub db: &'a dyn Erased,
    pub caller: Caller,
    seen: Arc<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The error with which the database ended the transaction, and any around it.
    loss: OnceLock<DbErr>,
    /// Whether a round trip was left unfinished.
    is_cut: AtomicBool,
    has_warned: AtomicBool,
}

impl<'a> Guard<'a> {
    pub fn new(db: &'a dyn Erased, caller: Caller) -> Self {
        Self { db, caller, seen: Arc::default() }
    }

    pub fn loss(&self) -> Option<&DbErr> {
        self.seen.loss.get()
    }

    pub fn note_loss(&self, error: &DbErr) {
        self.seen.loss.get_or_init(|| error.clone());
    }

    /// Awaits `future`, and deals with it if that is dropped.
    pub async fn run<T>(&self, step: Step, future: BoxFuture<'_, T>) -> T {
        let on_drop = |trip| {
            self.finish(step, trip);
            self.fail_commit_if_lost();
        };
        RoundTrip::new(future).or_else(on_drop).await
    }

    /// For the start of a level. If that fails, SeaORM rolls back the level around it.
    pub async fn begin<T>(&self, begin: BoxFuture<'_, Result<T, DbErr>>) -> Result<T, DbErr> {
        let noting = async { begin.await.inspect_err(|error| self.note_loss(error)) };
        self.run(Step::Control, Box::pin(noting)).await
    }

    /// Runs `future` from inside a `drop`.
    pub fn run_now<T>(&self, future: BoxFuture<'_, T>) {
        self.finish(Step::Control, RoundTrip::new(future));
    }

    /// For a call that is dropped, and so cannot tell its caller that the transaction is gone.
    pub fn fail_commit_if_lost(&self) {
        if self.caller != Caller::Pool && self.loss().is_some() {
            self.run_now(Box::pin(lost::fail_commit(self.db)));
            self.warn();
        }
    }

    /// Drops what may hold a connection of the pool.
    pub fn release<T>(&self, holder: T) {
        if self.db.backend() == DbBackend::MySql && self.seen.is_cut.load(Relaxed) {
            close_connection_in(holder);
        }
    }

    fn warn(&self) {
        if self.caller != Caller::Pool && !self.seen.has_warned.swap(true, Relaxed) {
            tracing::error!(
                "a call was dropped in mid-statement; the transaction around it may be unusable, so \
                 do not commit it"
            );
        }
    }

    fn finish<T>(&self, step: Step, mut trip: RoundTrip<'_, T>) {
        let is_on_a_socket = self.db.backend() != DbBackend::Sqlite;
        let patience = match (self.caller, step) {
            _ if thread::panicking() => None,
            (Caller::Pool, Step::Control) if !is_on_a_socket => Some(FOR_A_CHECKOUT),
            (Caller::Pool, _) => None,
            // It would queue behind the round trip that has been given up.
            _ if self.seen.is_cut.load(Relaxed) => Some(Duration::ZERO),
            (Caller::Transaction, Step::Control) => Some(FOR_A_SAVEPOINT),
            _ => Some(FOR_A_STATEMENT),
        };
        if patience.is_some_and(|patience| trip.finish(patience, is_on_a_socket)) {
            return;
        }
        self.seen.is_cut.store(true, Relaxed);
        self.warn();
        self.release(trip);
    }
}
