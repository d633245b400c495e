//! How an entity reaches its counter in the current `KeyTable`.

use std::{
    any::TypeId,
    cell::RefCell,
    collections::HashMap,
    ops::Range,
    sync::{Arc, Weak},
};

use foldhash::fast::FixedState;
use sea_orm::{ConnectionTrait, DbBackend};

use super::{
    KeyTable, Shared,
    consumer::{Consumer, HIGHEST_ID, KeySpec, admit_count},
    current,
};
use crate::{
    Error,
    store::{Draw, Sequence},
    support::lock,
};

thread_local! {
    /// Each thread remembers where it last found each entity. So a cached id takes no lock and no
    /// reference count, each of which would cost more than the id itself.
    static SHORTCUTS: RefCell<HashMap<TypeId, Shortcut, FixedState>> =
        const { RefCell::new(HashMap::with_hasher(FixedState::with_seed(0))) };
}

/// The way to the cache of an entity that has been seeded in `generator`.
struct Shortcut {
    /// Weak, so that the `KeyTable`'s connections close when the application drops it. It still
    /// holds the allocation, so no later `KeyTable` can have the same address.
    generator: Weak<Shared>,
    backend: DbBackend,
    consumer: Arc<Consumer>,
}

/// An entity, as the `KeyTable` knows it.
#[derive(Clone, Copy)]
pub(crate) struct EntityCounter {
    pub id: TypeId,
    /// The name of its counter, and what it asks of that.
    pub describe: fn() -> Result<(&'static str, KeySpec), Error>,
    /// Whether the key column's own sequence stands in for the counter.
    pub has_sequence: bool,
}

impl EntityCounter {
    /// An id from the current `KeyTable`'s cache, if it has one for a connection to `backend`.
    ///
    /// Inlined, the entity's type is a constant, and so is the key that is looked up.
    #[inline(always)]
    pub(crate) fn cached_id(self, backend: DbBackend) -> Option<i64> {
        if self.has_sequence {
            return None;
        }
        let generator = current::address();
        let by_shortcut = SHORTCUTS.try_with(|shortcuts| {
            let shortcuts = shortcuts.try_borrow().ok()?;
            let shortcut = shortcuts.get(&self.id)?;
            (shortcut.generator.as_ptr().addr() == generator).then(|| shortcut.take(backend))
        });
        by_shortcut.ok().flatten().unwrap_or_else(|| self.cached_id_by_look_up(backend))
    }

    /// `count` ids from the current `KeyTable`, as runs.
    pub(crate) async fn draw<C: ConnectionTrait>(
        self,
        count: usize,
        db: &C,
    ) -> Result<Vec<Range<i64>>, Error> {
        if let Some(sequence) = self.sequence(count)? {
            let drawn = if count == 0 {
                Vec::new()
            } else {
                Sequence::draw(&[Draw { sequence, count, ahead: 0 }], db).await?
            };
            return Ok(drawn.into_iter().flatten().map(|id| id..id + 1).collect());
        }
        let keys = KeyTable::current()?;
        keys.shared.draw(&self.consumer(&keys.shared)?, count, false, db).await
    }

    pub(crate) async fn reseed<C: ConnectionTrait>(self, db: &C) -> Result<(), Error> {
        if let Some(sequence) = self.sequence(0)? {
            return sequence.reseed(db).await;
        }
        let keys = KeyTable::current()?;
        keys.shared.reseed(&*self.consumer(&keys.shared)?, db).await
    }

    /// The sequence to draw `count` ids from, if they are to come from one. For mocks they do not.
    pub(crate) fn sequence(self, count: usize) -> Result<Option<Sequence>, Error> {
        if !self.has_sequence || KeyTable::is_for_a_mock() {
            return Ok(None);
        }
        let (name, KeySpec { type_max, seed, .. }) = (self.describe)()?;
        admit_count(name, count, type_max)?;
        Ok(seed.map(|key| Sequence { key, max: type_max.min(HIGHEST_ID) }))
    }

    #[cold]
    fn cached_id_by_look_up(self, backend: DbBackend) -> Option<i64> {
        let shared = KeyTable::current().ok()?.shared;
        let shortcut = Shortcut {
            backend: shared.backend()?,
            consumer: self.consumer(&shared).ok().filter(|consumer| consumer.is_seeded())?,
            generator: Arc::downgrade(&shared),
        };
        let id = shortcut.take(backend);
        // A thread that is ending has no shortcuts, and does without.
        SHORTCUTS.try_with(|all| all.try_borrow_mut().ok()?.insert(self.id, shortcut)).ok();
        id
    }

    fn consumer(self, shared: &Shared) -> Result<Arc<Consumer>, Error> {
        if let Some(consumer) = lock(&shared.entities).get(&self.id) {
            return Ok(consumer.clone());
        }
        // This runs the entity's own code, so it stays outside the lock.
        let (name, spec) = (self.describe)()?;
        let consumer = shared.consumer(name, spec);
        Ok(lock(&shared.entities).entry(self.id).or_insert(consumer).clone())
    }
}

impl Shortcut {
    #[inline]
    fn take(&self, backend: DbBackend) -> Option<i64> {
        if self.backend != backend {
            return None;
        }
        let cache = &self.consumer.counter.cache;
        let id = cache.take(|| {
            if let Some(generator) = self.generator.upgrade() {
                generator.prefetch(&self.consumer);
            }
        })?;
        if id > self.consumer.max {
            // Entities can share a counter, and this id was reserved for one with a wider key.
            cache.put_back(id..id + 1);
            return None;
        }
        Some(id)
    }
}
