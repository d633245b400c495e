//! Which Tokio runtime a `KeyTable`'s tasks run on.

use std::{future, sync::Mutex, thread};

use tokio::runtime::{Builder, Handle, RuntimeFlavor};

use crate::support::lock;

/// The runtime of the helper thread, which starts on first use and serves every `KeyTable`.
static HELPER: Mutex<Option<Handle>> = Mutex::new(None);

/// A runtime that runs its tasks whatever the caller does next.
///
/// A current-thread runtime stops whenever its `block_on` returns. A task left there would keep a
/// counter's turn from callers on other runtimes, and a connection opened there would never
/// receive an answer. So a helper thread stands in for it, if the system can start one.
pub(super) fn always_running() -> Option<Handle> {
    match Handle::try_current() {
        Ok(callers) if callers.runtime_flavor() == RuntimeFlavor::MultiThread => Some(callers),
        callers => helper().or(callers.ok()),
    }
}

fn helper() -> Option<Handle> {
    let mut helper = lock(&HELPER);
    if helper.is_none() {
        // The thread builds the runtime, as Tokio panics if one is dropped inside another.
        let (sender, started) = std::sync::mpsc::channel();
        let run = move || {
            if let Ok(runtime) = Builder::new_current_thread().enable_all().build() {
                sender.send(runtime.handle().clone()).ok();
                runtime.block_on(future::pending::<()>());
            }
        };
        thread::Builder::new().name("key-table".into()).spawn(run).ok()?;
        *helper = started.recv().ok();
    }
    helper.clone()
}
