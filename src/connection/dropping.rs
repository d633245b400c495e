//! What happens to a round trip whose future is dropped, where the driver would not survive that.
//!
//! No task can take the round trip over, because its future borrows a connection of a type that need not
//! be `'static`. So it is finished inside `drop`, or else its connection is closed.

use std::{
    future::{pending, poll_fn},
    pin::{Pin, pin},
    sync::{Arc, LazyLock, Mutex},
    task::{Context, Poll, Wake, Waker},
    thread,
    time::{Duration, Instant},
};

use tokio::{
    runtime::{Builder, Handle, RuntimeFlavor},
    task::JoinHandle,
};

use crate::support::{BoxFuture, lock};

/// A request and its answer, with the time since anything was last heard of it.
pub(super) struct RoundTrip<'a, T> {
    future: BoxFuture<'a, T>,
    watch: Arc<Watch>,
}

impl<'a, T> RoundTrip<'a, T> {
    pub fn new(future: BoxFuture<'a, T>) -> Self {
        Self { future, watch: Watch::new() }
    }

    /// Awaits the round trip. If that is dropped half-way, `on_drop` gets what is left of it.
    pub async fn or_else(self, on_drop: impl FnOnce(Self)) -> T {
        struct Unfinished<'a, T, F: FnOnce(RoundTrip<'a, T>)>(Option<RoundTrip<'a, T>>, Option<F>);

        impl<'a, T, F: FnOnce(RoundTrip<'a, T>)> Drop for Unfinished<'a, T, F> {
            fn drop(&mut self) {
                if let Some((trip, on_drop)) = self.0.take().zip(self.1.take()) {
                    on_drop(trip);
                }
            }
        }

        let mut unfinished = Unfinished(Some(self), Some(on_drop));
        poll_fn(|context| {
            // Out of its place while it is polled, so that after a panic it is not polled again.
            let mut trip = unfinished.0.take().expect("a future is not polled after its end");
            lock(&trip.watch.0).task.clone_from(context.waker());
            let poll = trip.watch.poll(trip.future.as_mut());
            unfinished.0 = poll.is_pending().then_some(trip);
            poll
        })
        .await
    }

    /// Blocks until the round trip ends, or has been silent for `patience`. Tells whether it has ended.
    /// `is_on_a_socket` says that the answer arrives only while a thread of the runtime polls for it.
    pub fn finish(&mut self, patience: Duration, is_on_a_socket: bool) -> bool {
        let flavor = Handle::try_current().map(|runtime| runtime.runtime_flavor());
        let is_only_thread = matches!(flavor, Ok(RuntimeFlavor::CurrentThread));
        let mut future = tokio::task::unconstrained(&mut self.future);
        let mut is_done = || self.watch.poll(Pin::new(&mut future)).is_ready();
        if is_done() {
            return true;
        }
        if is_only_thread && is_on_a_socket {
            return false;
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

/// Drops `holder`, so that a connection which it has taken from a pool is closed and never used again.
/// The server then rolls back its transaction, and the pool opens another connection when it needs one.
///
/// SeaORM does not let us reach the connection. But sqlx gives a dropped one back by spawning a task, and
/// a runtime that has shut down drops such a task at once, with the socket in it.
pub(super) fn close_connection_in<T>(holder: T) {
    static SHUT_DOWN: LazyLock<Option<Handle>> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread().build().ok()?;
        let handle = runtime.handle().clone();
        runtime.shutdown_background();
        Some(handle)
    });
    // Outside a runtime, as when a thread ends, there may be no context left to enter.
    let _context = Handle::try_current().ok().and(SHUT_DOWN.as_ref()).map(Handle::enter);
    drop(holder);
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
    fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        let was_woken = std::mem::take(&mut lock(&self.0).is_woken);
        let poll = future.poll(&mut Context::from_waker(&Waker::from(self.clone())));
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
