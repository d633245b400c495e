//! Finding the `KeyTable`. A hook is given a connection and nothing else, so it looks here.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use super::{KeyTable, Mode};
use crate::{Error, store::Site, support::lock};

static INSTALLED: Mutex<Option<KeyTable>> = Mutex::new(None);
/// The [`address`] of the installed `KeyTable`, or 0. It changes only under the lock above.
static INSTALLED_ADDRESS: AtomicUsize = AtomicUsize::new(0);

tokio::task_local! {
    static SCOPED: KeyTable;
}

impl KeyTable {
    /// Makes this the `KeyTable` of every entity in the process.
    ///
    /// A hook cannot tell where its connection leads. So while the process also has a `KeyTable` for
    /// another database of the same backend, a draw outside a [`scope`](Self::scope) is refused.
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyInstalled`] the second time. A process with several databases installs
    /// none, and uses [`scope`](Self::scope).
    pub fn install(&self) -> Result<(), Error> {
        let mut installed = lock(&INSTALLED);
        if installed.is_some() {
            return Err(Error::AlreadyInstalled);
        }
        self.put_in(&mut installed);
        Ok(())
    }

    /// Like [`install`](Self::install), but replaces an installed `KeyTable`: for frameworks that
    /// boot twice. Calls under way finish on the old one, whose unused ids become a gap.
    pub fn reinstall(&self) {
        self.put_in(&mut lock(&INSTALLED));
    }

    /// Runs `future` with this as its `KeyTable`, ahead of the installed one: for tenants and tests.
    ///
    /// A scope does not cross `tokio::spawn`. Wrap the spawned future in a scope of its own.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        SCOPED.scope(self.clone(), future)
    }

    /// The task's `KeyTable`, else the process's.
    pub(crate) fn current() -> Result<Self, Error> {
        if let Ok(scoped) = SCOPED.try_with(Self::clone) {
            return Ok(scoped);
        }
        let installed = lock(&INSTALLED);
        if Site::installed_has_rival() {
            return Err(Error::invalid_option(
                "this process has `KeyTable`s for several databases, so the installed one may be the \
                 wrong one; run this code inside `keys.scope(..)`, also in a task that `spawn` starts",
            ));
        }
        installed.clone().ok_or(Error::NotInstalled)
    }

    /// Whether the current `KeyTable` is one for tests on a mock.
    pub(crate) fn is_for_a_mock() -> bool {
        Self::current().is_ok_and(|keys| matches!(keys.shared.mode, Mode::InMemory))
    }

    fn put_in(&self, installed: &mut Option<Self>) {
        Site::install(match &self.shared.mode {
            Mode::Blocks(refiller) => Some(refiller.store.site),
            Mode::Transactional | Mode::InMemory => None,
        });
        INSTALLED_ADDRESS.store(Arc::as_ptr(&self.shared).addr(), Ordering::Release);
        *installed = Some(self.clone());
    }
}

/// Tells which `KeyTable` is [current](KeyTable::current), without the cost of a lock or a clone.
/// It is 0 if none is.
#[inline]
pub(super) fn address() -> usize {
    let scoped = SCOPED.try_with(|keys| Arc::as_ptr(&keys.shared).addr());
    scoped.unwrap_or_else(|_| match Site::installed_has_rival() {
        true => 0,
        false => INSTALLED_ADDRESS.load(Ordering::Acquire),
    })
}
