//! Who draws from a counter, and within which bounds.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::{cache::Demand, counter::CachedCounter};
use crate::{
    Error,
    layout::NAME_LIMIT,
    store::{KeyColumn, check_name},
};

/// The highest id of all: the counter must be able to hold the one after it.
pub(super) const HIGHEST_ID: i64 = i64::MAX - 1;

/// The most ids that one call may ask for.
const REQUEST_LIMIT: i64 = 100_000_000;

/// What an entity or a name asks of its counter.
#[derive(Debug)]
pub(crate) struct KeySpec {
    pub start: i64,
    pub max: i64,
    /// The highest value of the key's type.
    pub type_max: i64,
    pub block_size: Option<u32>,
    /// The rows to move past before the first id.
    pub seed: Option<KeyColumn>,
}

/// An entity or a [`KeyGenerator`](crate::KeyGenerator). Several can share one counter.
#[derive(Debug)]
pub(super) struct Consumer {
    pub counter: Arc<CachedCounter>,
    pub spec: KeySpec,
    /// The highest id that the spec, the key's type and the counter all allow.
    pub max: i64,
    /// The spec's block size, else the `KeyTable`'s; `None` to size blocks by the rate of use.
    pub block_size: Option<u32>,
    /// Set once the counter's cache holds no id under `start` or the existing rows.
    seeded: AtomicBool,
}

impl KeySpec {
    /// The spec of a counter with no entity.
    pub(super) const UNBOUNDED: Self =
        Self { start: 1, max: i64::MAX, type_max: i64::MAX, block_size: None, seed: None };
}

impl Consumer {
    pub fn new(counter: Arc<CachedCounter>, spec: KeySpec, default_size: Option<u32>) -> Self {
        let max = spec.max.min(spec.type_max).min(HIGHEST_ID);
        let block_size = spec.block_size.or(default_size);
        Self { counter, spec, max, block_size, seeded: AtomicBool::new(false) }
    }

    pub fn is_seeded(&self) -> bool {
        self.seeded.load(Ordering::Acquire)
    }

    pub fn mark_seeded(&self) {
        self.seeded.store(true, Ordering::Release);
    }

    /// Refuses a bad spec and absurd requests, before anything is allocated or reserved.
    pub fn admit(&self, count: usize, contiguous: bool) -> Result<Demand, Error> {
        let KeySpec { start, type_max, .. } = self.spec;
        let (name, max) = (&self.counter.name, self.max);
        check_name(name, NAME_LIMIT)?;
        if !(1..=max).contains(&start) {
            let problem = format!("`start` of the counter {name:?} is {start}; use 1 to {max}");
            return Err(Error::invalid_option(problem));
        }
        if let Some(size) = self.block_size {
            check_block_size(size, type_max)?;
        }
        Ok(Demand { count: admit_count(name, count, type_max)?, contiguous })
    }
}

/// Refuses to draw an absurd number of ids from the counter `name`.
pub(super) fn admit_count(name: &str, count: usize, type_max: i64) -> Result<i64, Error> {
    let limit = REQUEST_LIMIT.min(type_max);
    let too_many = || Error::TooMany { name: name.into(), requested: count, limit: limit as usize };
    i64::try_from(count).ok().filter(|&count| count <= limit).ok_or_else(too_many)
}

pub(super) fn check_block_size(size: u32, type_max: i64) -> Result<(), Error> {
    let problem = match i64::from(size) {
        0 => "the block size is 0; use at least 1, or leave it out to size blocks by use".into(),
        size if size > type_max => {
            format!("the block size {size} is larger than the key type; use at most {type_max}")
        }
        _ => return Ok(()),
    };
    Err(Error::InvalidOption { problem })
}
