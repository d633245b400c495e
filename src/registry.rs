//! A map from types to values that is read without a lock.

use std::{any::TypeId, hash::BuildHasher, sync::OnceLock};

use foldhash::fast::FixedState;

const BUCKETS: usize = 64;

/// An insert-only hash table. For a type known at compile time the bucket is a constant, so a
/// lookup is a load and a comparison.
pub(crate) struct Registry<V> {
    buckets: [Link<V>; BUCKETS],
}

type Link<V> = OnceLock<Box<Entry<V>>>;

struct Entry<V> {
    key: TypeId,
    value: V,
    next: Link<V>,
}

impl<V> Registry<V> {
    pub(crate) const fn new() -> Self {
        Self { buckets: [const { OnceLock::new() }; BUCKETS] }
    }

    #[inline]
    pub(crate) fn get(&self, key: TypeId) -> Option<&V> {
        let mut entry = self.bucket(key).get()?;
        while entry.key != key {
            entry = entry.next.get()?;
        }
        Some(&entry.value)
    }

    /// The value for `key`: `value`, unless another got there first.
    pub(crate) fn insert(&self, key: TypeId, value: V) -> &V {
        let mut new = Box::new(Entry { key, value, next: OnceLock::new() });
        let mut link = self.bucket(key);
        loop {
            let refused = link.set(new).err();
            let entry = link.wait();
            match refused {
                Some(refused) if entry.key != key => (new, link) = (refused, &entry.next),
                _ => return &entry.value,
            }
        }
    }

    #[inline]
    fn bucket(&self, key: TypeId) -> &Link<V> {
        &self.buckets[FixedState::default().hash_one(key) as usize % BUCKETS]
    }
}
