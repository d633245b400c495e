use std::{fmt, future::poll_fn, ops::Range, sync::Arc, task::Poll};

use sea_orm::{ConnectionTrait, DbBackend};

use super::{KeyTable, series::Series, slot::Slot};
use crate::{BoxFuture, Error};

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
    series: Arc<Series>,
    // Copies of what the two above hold, to keep the path to a cached id short.
    slot: Arc<Slot>,
    backend: Option<DbBackend>,
}

impl KeyGenerator {
    pub(super) fn new(keys: KeyTable, series: Series) -> Self {
        let (slot, backend) = (series.slot.clone(), keys.shared.backend());
        Self { keys, series: Arc::new(series), slot, backend }
    }

    /// The next id. A cached one costs an atomic addition.
    ///
    /// `db` is the connection or transaction that the caller is working in. Dropping the future
    /// can leave a gap, never a duplicate.
    #[inline]
    pub fn next_key<'a, C: ConnectionTrait>(
        &'a self,
        db: &'a C,
    ) -> impl Future<Output = Result<i64, Error>> + Send {
        // An `async fn` would set up the state of the slow path on every call.
        let mut slow = None;
        poll_fn(move |context| {
            if slow.is_none()
                && self.backend == Some(db.get_database_backend())
                && let Some(id) = self.slot.cache.take(|| self.keys.shared.prefetch(&self.series))
            {
                return Poll::Ready(Ok(id));
            }
            slow.get_or_insert_with(|| self.next_key_slowly(db)).as_mut().poll(context)
        })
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
        let mut runs = self.keys.shared.draw(&self.series, count, true, db).await?;
        Ok(runs.pop().unwrap_or(0..0))
    }

    #[cold]
    #[inline(never)]
    fn next_key_slowly<'a, C: ConnectionTrait>(
        &'a self,
        db: &'a C,
    ) -> BoxFuture<'a, Result<i64, Error>> {
        Box::pin(async move { Ok(self.next_keys(1, db).await?.start) })
    }
}

impl fmt::Debug for KeyGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyGenerator").field("name", &self.slot.name).finish_non_exhaustive()
    }
}
