//! One user of a counter, an entity or a name, with its own bounds.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::{cache::Demand, slot::Slot};
use crate::{
    Error,
    layout::NAME_LIMIT,
    store::{KeyColumn, check_name},
};

/// The highest id of all: the counter must be able to hold the one after it.
pub(crate) const HIGHEST_ID: i64 = i64::MAX - 1;

/// The most ids that one call may ask for.
const REQUEST_LIMIT: i64 = 100_000_000;

/// What an entity or a name asks of its counter.
#[derive(Debug)]
pub(crate) struct Rules {
    pub start: i64,
    pub max: i64,
    /// The highest value of the key's type.
    pub type_max: i64,
    pub block_size: Option<u32>,
    /// The rows to move past before the first id.
    pub seed: Option<KeyColumn>,
}

/// What a reservation needs to know of the [`Rules`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub max: i64,
    /// `None` to size blocks by the rate of use.
    pub block_size: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Series {
    pub(super) slot: Arc<Slot>,
    pub(super) terms: Terms,
    pub(super) rules: Rules,
    /// Set once the counter's cache holds nothing under this series' floor.
    seeded: AtomicBool,
}

impl Rules {
    /// The rules of a counter with no entity.
    pub(super) const UNBOUNDED: Self =
        Self { start: 1, max: i64::MAX, type_max: i64::MAX, block_size: None, seed: None };
}

impl Series {
    pub(super) fn new(slot: Arc<Slot>, rules: Rules, default_block_size: Option<u32>) -> Self {
        let terms = Terms {
            max: rules.max.min(rules.type_max).min(HIGHEST_ID),
            block_size: rules.block_size.or(default_block_size),
        };
        Self { slot, terms, rules, seeded: AtomicBool::new(false) }
    }

    #[inline]
    pub(super) fn is_seeded(&self) -> bool {
        self.seeded.load(Ordering::Acquire)
    }

    /// Moves past `floor`, which was read from the rows, and past `start`.
    pub(super) fn seed(&self, floor: i64) {
        self.slot.cache.raise_floor(floor.max(self.rules.start));
        self.seeded.store(true, Ordering::Release);
    }

    /// Refuses bad rules and absurd requests, before anything is allocated or reserved.
    pub(super) fn admit(&self, count: usize, contiguous: bool) -> Result<Demand, Error> {
        let Rules { start, type_max, .. } = self.rules;
        let (name, max) = (&self.slot.name, self.terms.max);
        check_name(name, NAME_LIMIT)?;
        if !(1..=max).contains(&start) {
            let problem = format!("`start` of the counter {name:?} is {start}; use 1 to {max}");
            return Err(Error::invalid_option(problem));
        }
        if let Some(size) = self.terms.block_size {
            check_block_size(size, type_max)?;
        }
        let limit = REQUEST_LIMIT.min(type_max);
        match i64::try_from(count) {
            Ok(count) if count <= limit => Ok(Demand { count, contiguous }),
            _ => {
                Err(Error::TooMany { name: name.clone(), requested: count, limit: limit as usize })
            }
        }
    }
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
