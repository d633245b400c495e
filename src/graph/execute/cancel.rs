//! Surviving a dropped future in the few round trips that SeaORM and sqlx do not.
//!
//! Dropped half-way, a `SAVEPOINT` or its release rolls back one level too many, which is the
//! caller's transaction. A dropped statement may yet fail, and then its error, or the end of the
//! transaction, would meet the caller's commit. Each driver has [hazards](DropHazards) of its own as
//! well. These futures borrow the connection, so no task can take them over. What is left is to finish
//! the round trip inside `drop`.

use std::{
    future::{pending, poll_fn},
    pin::{Pin, pin},
    sync::{Arc, Mutex, OnceLock},
    task::{Context, Poll, Wake, Waker},
    thread,
    time::{Duration, Instant},
};

use sea_orm::DbErr;
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::JoinHandle,
};

use crate::{graph::dialect::DropHazards, support::lock};

/// How long a round trip may have been silent before it is given up, if only a connection is at
/// stake. Most that are silent for longer wait for the pool, and have sent nothing.
const FOR_A_CONNECTION: Duration = Duration::from_millis(50);
/// The same in the caller's transaction, for a statement, which may be waiting for a lock.
const FOR_A_STATEMENT: Duration = Duration::from_secs(1);
/// The same for a savepoint, which only a stalled server keeps waiting.
const FOR_A_SAVEPOINT: Duration = Duration::from_secs(10);

/// What the caller passed to the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    Pool,
    Transaction,
    /// A wrapper around either.
    Unknown,
}

/// Decides which round trips of one save are finished when its future is dropped.
#[derive(Clone, Copy)]
pub(super) struct DropGuard {
    /// `None` until a connection has been seen.
    pub hazards: Option<DropHazards>,
    pub caller: Caller,
}

impl DropGuard {
    /// For a begin, a commit or a rollback. `loss` is set if the step ends the transaction.
    pub async fn control<F: Future>(self, loss: &OnceLock<DbErr>, step: F) -> F::Output {
        let patience = match self.caller {
            Caller::Pool => self.hazards.is_none_or(|it| it.in_begin).then_some(FOR_A_CONNECTION),
            Caller::Transaction => Some(FOR_A_SAVEPOINT),
            Caller::Unknown => Some(FOR_A_STATEMENT),
        };
        self.run(patience, loss, step).await
    }

    /// The same for a statement.
    pub async fn statement<F: Future>(self, loss: &OnceLock<DbErr>, step: F) -> F::Output {
        let patience = match self.caller {
            Caller::Pool => {
                self.hazards.is_none_or(|it| it.in_statement).then_some(FOR_A_CONNECTION)
            }
            Caller::Transaction | Caller::Unknown => Some(FOR_A_STATEMENT),
        };
        self.run(patience, loss, step).await
    }

    async fn run<F: Future>(
        self,
        patience: Option<Duration>,
        loss: &OnceLock<DbErr>,
        step: F,
    ) -> F::Output {
        let step = pin!(step);
        let Some(patience) = patience else { return step.await };
        let mut unfinished =
            Unfinished { step: Some(step), guard: self, patience, loss, watch: Watch::new() };
        poll_fn(|context| {
            lock(&unfinished.watch.0).task.clone_from(context.waker());
            // Out of its place while it is polled, so that after a panic it is not polled again.
            let mut step = unfinished.step.take().expect("a future is not polled after its end");
            let poll = unfinished.watch.poll(step.as_mut());
            unfinished.step = poll.is_pending().then_some(step);
            poll
        })
        .await
    }
}

/// A waker that passes its wakes on, and times the silence between them.
struct Watch(Mutex<Watched>);

struct Watched {
    silent_since: Instant,
    is_woken: bool,
    task: Waker,
}

impl Watch {
    fn new() -> Arc<Self> {
        let task = Waker::noop().clone();
        Arc::new(Self(Mutex::new(Watched { silent_since: Instant::now(), is_woken: false, task })))
    }

    /// The silence starts at the poll after a wake, however late that is: it sends the next request.
    fn poll<F: Future>(self: &Arc<Self>, step: Pin<&mut F>) -> Poll<F::Output> {
        let was_woken = std::mem::take(&mut lock(&self.0).is_woken);
        let poll = step.poll(&mut Context::from_waker(&Waker::from(self.clone())));
        if was_woken {
            lock(&self.0).silent_since = Instant::now();
        }
        poll
    }

    fn silence(&self) -> Duration {
        let watched = lock(&self.0);
        if watched.is_woken { Duration::ZERO } else { watched.silent_since.elapsed() }
    }
}

impl Wake for Watch {
    fn wake(self: Arc<Self>) {
        let mut watched = lock(&self.0);
        watched.is_woken = true;
        let task = watched.task.clone();
        drop(watched);
        task.wake();
    }
}

struct Unfinished<'a, F: Future> {
    step: Option<Pin<&'a mut F>>,
    guard: DropGuard,
    patience: Duration,
    loss: &'a OnceLock<DbErr>,
    watch: Arc<Watch>,
}

impl<F: Future> Drop for Unfinished<'_, F> {
    fn drop(&mut self) {
        let Some(step) = self.step.take().filter(|_| !thread::panicking()) else { return };
        let is_sound = self.finish(step) && self.loss.get().is_none();
        if !is_sound && self.guard.caller != Caller::Pool {
            tracing::error!(
                "a graph's save was dropped in mid-statement; the transaction around it may have \
                 been rolled back, so do not commit it"
            );
        }
    }
}

impl<F: Future> Unfinished<'_, F> {
    /// Blocks until `step` ends. False if it is given up.
    fn finish(&self, step: Pin<&mut F>) -> bool {
        let flavor = Handle::try_current().map(|runtime| runtime.runtime_flavor());
        // A runtime with one thread cannot poll the sockets while that thread waits here.
        let is_only_thread = matches!(flavor, Ok(RuntimeFlavor::CurrentThread));
        let patience = match self.guard.hazards {
            Some(hazards) if is_only_thread && hazards.needs_runtime => Duration::ZERO,
            None if is_only_thread => FOR_A_CONNECTION,
            _ => self.patience,
        };

        let mut step = tokio::task::unconstrained(step);
        let mut is_done = || self.watch.poll(Pin::new(&mut step)).is_ready();
        if is_done() {
            return true;
        }
        // A runtime that shuts down polls no more sockets, and cancels its tasks.
        let witness = Handle::try_current().map(|runtime| runtime.spawn(pending::<()>()));
        let is_shut_down = || witness.as_ref().is_ok_and(JoinHandle::is_finished);
        let has_hope = || self.watch.silence() < patience && !is_shut_down();
        let mut finish = || {
            while has_hope() {
                thread::sleep(Duration::from_micros(100));
                if is_done() {
                    return true;
                }
            }
            false
        };
        // This hands the worker's tasks and sockets to another thread.
        let hands_over = has_hope() && !is_only_thread && is_on_a_worker();
        let is_finished = if hands_over { tokio::task::block_in_place(finish) } else { finish() };
        witness.iter().for_each(JoinHandle::abort);
        is_finished
    }
}

/// Whether this thread is one of the runtime's workers. Elsewhere there is nothing to hand over,
/// and inside a `LocalSet`, `block_in_place` panics.
///
/// Tokio has no such question. But `yield_now` leaves its wake to the worker if there is one, and
/// else wakes at once.
fn is_on_a_worker() -> bool {
    let watch = Watch::new();
    let _ = watch.poll(pin!(tokio::task::yield_now()));
    !lock(&watch.0).is_woken
}
