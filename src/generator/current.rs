//! Finding the generator. A hook is given a connection and nothing else, so it looks here.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use super::{KeyTable, Shared};
use crate::Error;

static INSTALLED: ArcSwapOption<Shared> = ArcSwapOption::const_empty();

tokio::task_local! {
    static SCOPED: KeyTable;
}

impl KeyTable {
    /// Makes this the generator of every entity in the process.
    ///
    /// # Errors
    ///
    /// [`Error::AlreadyInstalled`] the second time. A process with several databases installs
    /// none, and uses [`scope`](Self::scope).
    pub fn install(&self) -> Result<(), Error> {
        match *INSTALLED.compare_and_swap(&None::<Arc<Shared>>, Some(self.shared.clone())) {
            None => Ok(()),
            Some(_) => Err(Error::AlreadyInstalled),
        }
    }

    /// Like [`install`](Self::install), but replaces an installed generator: for frameworks that
    /// boot twice. Calls under way finish on the old one, whose unused ids become a gap.
    pub fn reinstall(&self) {
        INSTALLED.store(Some(self.shared.clone()));
    }

    /// Runs `future` with this as its generator, ahead of the installed one: for tenants and tests.
    ///
    /// A scope does not cross `tokio::spawn`. Wrap the spawned future in a scope of its own.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        SCOPED.scope(self.clone(), future)
    }

    /// The task's generator, else the process's.
    pub(crate) fn current() -> Result<Self, Error> {
        let installed = || INSTALLED.load_full().map(|shared| Self { shared });
        SCOPED.try_with(Self::clone).ok().or_else(installed).ok_or(Error::NotInstalled)
    }
}

/// Looks at the [current](KeyTable::current) generator, without the cost of a clone.
#[inline]
pub(super) fn peek<T>(look: impl Fn(&Shared) -> Option<T>) -> Option<T> {
    match SCOPED.try_with(|keys| look(&keys.shared)) {
        Ok(found) => found,
        Err(_) => look(INSTALLED.load().as_deref()?),
    }
}
