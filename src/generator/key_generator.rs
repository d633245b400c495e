use std::{fmt, ops::Range, sync::Arc};

use sea_orm::{ConnectionTrait, DbBackend};

use super::{KeyTable, consumer::Consumer, counter::CachedCounter};
use crate::Error;

/// The ids of one counter, from [`KeyTable::generator`]. Clones share one cache.
///
/// It belongs to no entity, so it starts at 1 and reads no table's rows.
///
/// ```
/// # use sea_orm_key_table::prelude::*;
/// # #[tokio::main] async fn main() -> Result<(), sea_orm::DbErr> {
/// # let db = sea_orm::Database::connect("sqlite::memory:").await?;
/// let keys = KeyTable::builder().create_if_missing().connect(&db).await?;
/// let tickets = keys.generator("tickets");
/// assert_eq!(tickets.next_key(&db).await?, 1);
/// assert_eq!(tickets.next_keys(3, &db).await?, 2..5);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct KeyGenerator {
    keys: KeyTable,
    consumer: Arc<Consumer>,
    // Copies of what the two above hold, to keep the path to a cached id short.
    counter: Arc<CachedCounter>,
    backend: Option<DbBackend>,
}

impl KeyGenerator {
    pub(super) fn new(keys: KeyTable, consumer: Arc<Consumer>) -> Self {
        let (counter, backend) = (consumer.counter.clone(), keys.shared.backend());
        Self { keys, consumer, counter, backend }
    }

    /// The next id. A cached one costs an atomic addition.
    ///
    /// `db` is the connection or transaction that the caller is working in. Dropping the future
    /// can leave a gap, never a duplicate.
    #[inline]
    pub async fn next_key<C: ConnectionTrait>(&self, db: &C) -> Result<i64, Error> {
        if self.backend == Some(db.get_database_backend())
            && let Some(id) = self.counter.cache.take(|| self.keys.shared.prefetch(&self.consumer))
        {
            return Ok(id);
        }
        // Boxed, so that the future of a cached id stays a few words long.
        Ok(Box::pin(self.next_keys(1, db)).await?.start)
    }

    /// `count` consecutive ids.
    ///
    /// # Errors
    ///
    /// [`Error::TooMany`] for more than 100,000,000.
    pub async fn next_keys<C: ConnectionTrait>(
        &self,
        count: usize,
        db: &C,
    ) -> Result<Range<i64>, Error> {
        let mut runs = self.keys.shared.draw(&self.consumer, count, true, db).await?;
        Ok(runs.pop().unwrap_or(0..0))
    }
}

impl fmt::Debug for KeyGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyGenerator").field("name", &self.counter.name).finish_non_exhaustive()
    }
}
