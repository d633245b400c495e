use std::{
    fmt,
    ops::Range,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use sea_orm::{ConnectionTrait, DbBackend};

use super::{KeyTable, consumer::Consumer, counter::CachedCounter};
use crate::{Error, support::BoxFuture};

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
    pub fn next_key<'a, C: ConnectionTrait>(
        &'a self,
        db: &'a C,
    ) -> impl Future<Output = Result<i64, Error>> + Send {
        NextKey { generator: self, db, slow: None }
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

/// Written by hand, so that a cached id is a few instructions in the caller's own code. An
/// `async fn` would be a call, and would set up the state of the slow path each time.
struct NextKey<'a, C> {
    generator: &'a KeyGenerator,
    db: &'a C,
    /// Its error is boxed, so that an id comes back in a register.
    slow: Option<BoxFuture<'a, Result<i64, Box<Error>>>>,
}

impl<C: ConnectionTrait> Future for NextKey<'_, C> {
    type Output = Result<i64, Error>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let generator = self.generator;
        if self.slow.is_none()
            && generator.backend == Some(self.db.get_database_backend())
            && let Some(id) = generator
                .counter
                .cache
                .take(move || generator.keys.shared.prefetch(&generator.consumer))
        {
            return Poll::Ready(Ok(id));
        }
        self.poll_slowly(context).map_err(|error| *error)
    }
}

impl<C: ConnectionTrait> NextKey<'_, C> {
    #[cold]
    #[inline(never)]
    fn poll_slowly(&mut self, context: &mut Context<'_>) -> Poll<Result<i64, Box<Error>>> {
        let Self { generator, db, .. } = *self;
        let draw = async move { Ok(generator.next_keys(1, db).await?.start) };
        self.slow.get_or_insert_with(|| Box::pin(draw)).as_mut().poll(context)
    }
}

impl fmt::Debug for KeyGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyGenerator").field("name", &self.counter.name).finish_non_exhaustive()
    }
}
