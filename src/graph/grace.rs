//! Surviving a dropped future in the few round trips that SeaORM and sqlx do not.
//!
//! Dropped half-way, a `SAVEPOINT` or its release rolls back one level too many, which is the
//! caller's transaction; MySQL's `BEGIN` leaves a transaction open on a pooled connection; and its
//! `PREPARE` leaves a reply unread. These futures borrow the connection, so no task can take them
//! over. What is left is to finish the round trip inside `drop`.

use std::{
    pin::Pin,
    task::{Context, Waker},
    thread,
    time::{Duration, Instant},
};

use sea_orm::DbBackend;
use tokio::runtime::{Handle, RuntimeFlavor};

/// The wait when the caller's transaction is at stake.
const IN_TRANSACTION: Duration = Duration::from_secs(1);
/// The wait when it may well be in vain, such as behind a busy pool.
const BRIEF: Duration = Duration::from_millis(20);

/// Which round trips of one insert are finished when its future is dropped.
#[derive(Clone, Copy)]
pub(super) struct Grace {
    /// `None` until a connection has been seen.
    pub backend: Option<DbBackend>,
    pub in_callers_transaction: bool,
}

impl Grace {
    /// For a begin, a commit or a rollback.
    pub async fn control<F: Future>(self, step: F) -> F::Output {
        self.run(self.in_callers_transaction || self.may_be_mysql(), step).await
    }

    pub async fn statement<F: Future>(self, step: F) -> F::Output {
        self.run(self.may_be_mysql(), step).await
    }

    async fn run<F: Future>(self, is_fragile: bool, step: F) -> F::Output {
        let step = std::pin::pin!(step);
        let mut guard = Unfinished { step, grace: is_fragile.then_some(self) };
        let output = guard.step.as_mut().await;
        guard.grace = None;
        output
    }

    fn may_be_mysql(self) -> bool {
        matches!(self.backend, None | Some(DbBackend::MySql))
    }

    /// How long to block this thread. SQLite answers from a thread of its own; a server's answer
    /// is noticed only if another of the runtime's threads is there to poll the socket.
    fn patience(self) -> Duration {
        let can_finish = self.backend == Some(DbBackend::Sqlite) || wake_another_worker();
        match (can_finish, self.backend) {
            (true, _) if self.in_callers_transaction => IN_TRANSACTION,
            (true, _) | (false, None) => BRIEF,
            (false, Some(_)) => Duration::ZERO,
        }
    }
}

/// A task that is spawned from outside the runtime wakes a worker, which then polls the sockets.
fn wake_another_worker() -> bool {
    Handle::try_current().is_ok_and(|runtime| {
        runtime.runtime_flavor() == RuntimeFlavor::MultiThread
            && thread::Builder::new().spawn(move || drop(runtime.spawn(async {}))).is_ok()
    })
}

struct Unfinished<'a, F: Future> {
    step: Pin<&'a mut F>,
    grace: Option<Grace>,
}

impl<F: Future> Drop for Unfinished<'_, F> {
    fn drop(&mut self) {
        // After a panic, the step itself may be what panicked, and cannot be polled again.
        let Some(grace) = self.grace.filter(|_| !thread::panicking()) else { return };
        let deadline = Instant::now() + grace.patience();
        let mut step = tokio::task::unconstrained(self.step.as_mut());
        while Pin::new(&mut step).poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            if Instant::now() >= deadline {
                if grace.in_callers_transaction {
                    tracing::error!(
                        "a graph's insert was dropped in mid-statement; the transaction around it \
                         may have been rolled back, so do not commit it"
                    );
                }
                return;
            }
            thread::sleep(Duration::from_micros(100));
        }
    }
}
