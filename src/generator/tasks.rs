//! The tasks in which a `KeyTable` uses its own connections.

use std::sync::Mutex;

use sea_orm::{DbErr, RuntimeErr};
use tokio::{sync::oneshot, task::JoinSet};
use tracing::{
    Dispatch,
    instrument::{Instrument, WithSubscriber},
    subscriber::NoSubscriber,
};

use super::runtime;
use crate::{Error, support::lock};

/// Where a task sends its result. It is closed once the caller has gone.
pub(super) type Reply<T> = oneshot::Sender<Result<T, Error>>;

/// A `KeyTable`'s running tasks, which end when it is dropped.
#[derive(Default)]
pub(super) struct Tasks(Mutex<JoinSet<()>>);

impl Tasks {
    /// Starts `task`, whose events stay with those of the call that caused it.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let Some(runtime) = runtime::always_running() else { return };
        let mut running = lock(&self.0);
        // A set keeps each finished task until it is joined.
        while running.try_join_next().is_some() {}
        let task = task.in_current_span();
        // Handing on the lack of a subscriber would hide events from one that is installed later, and
        // would end `tracing`'s fallback to `log` for the whole process.
        match tracing::dispatcher::get_default(Dispatch::is::<NoSubscriber>) {
            true => running.spawn_on(task, &runtime),
            false => running.spawn_on(task.with_current_subscriber(), &runtime),
        };
    }

    /// Lets the running tasks finish, though the `KeyTable` is dropped.
    pub fn detach(&self) {
        lock(&self.0).detach_all();
    }

    /// Starts a task, and waits for its reply. The task goes on if this future is dropped.
    pub async fn ask<T, F>(&self, task: impl FnOnce(Reply<T>) -> F) -> Result<T, Error>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        self.spawn(task(reply));
        let stopped = "the `KeyTable`'s task ended early, as when its runtime shuts down";
        result.await.map_err(|_| DbErr::Conn(RuntimeErr::Internal(stopped.into())))?
    }

    /// Runs `work` to its end in a task, and waits for its result.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|reply| async move { drop(reply.send(work.await)) }).await
    }
}
