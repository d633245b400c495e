//! One level of a transaction: SeaORM's, or a savepoint of our own.
//!
//! When SeaORM's nested `begin` fails or is dropped, it also rolls back the level around it, and the
//! caller's `commit` then sends nothing and returns Ok. A savepoint in plain SQL has no such effect. But
//! a `drop` cannot always roll it back, so it is safe only where the commit of half a graph can be made
//! to fail. That is so on PostgreSQL, and inside a level that is ours already.

use sea_orm::{ConnectionTrait, DbErr, TransactionSession, TransactionTrait};

use super::{Erased, guard::Guard};
use crate::{
    error::{Fault, sql_state},
    support::BoxFuture,
};

/// PostgreSQL runs the query of a cursor `WITH HOLD` at the commit, and that of this one fails. The cursor
/// goes with the savepoint, whether that is released or rolled back.
const CURSOR: &str = "key_table_unfinished";
const DUPLICATE_CURSOR: &str = "42P03";

pub(super) type Begun<'a> = BoxFuture<'a, Result<Box<dyn Level + 'a>, DbErr>>;

/// Dropping it rolls it back.
pub(super) trait Level: Send + Sync {
    fn db(&self) -> &dyn Erased;

    /// SeaORM's `begin` inside this level.
    fn nest(&self) -> Option<Begun<'_>>;

    fn end<'a>(self: Box<Self>, commits: bool) -> BoxFuture<'a, Result<(), DbErr>>
    where
        Self: 'a;
}

impl<S> Level for S
where
    S: ConnectionTrait + TransactionSession + TransactionTrait<Transaction = S> + Send,
{
    fn db(&self) -> &dyn Erased {
        self
    }

    fn nest(&self) -> Option<Begun<'_>> {
        Some(Box::pin(async { Ok(Box::new(self.begin().await?) as _) }))
    }

    fn end<'a>(self: Box<Self>, commits: bool) -> BoxFuture<'a, Result<(), DbErr>>
    where
        Self: 'a,
    {
        if commits { self.commit() } else { self.rollback() }
    }
}

pub(super) struct Savepoint<'a> {
    db: &'a dyn Erased,
    /// How many levels of ours are around it. On MySQL a savepoint would replace another of the same name.
    depth: usize,
    /// `None` once it is being ended.
    guard: Option<Guard<'a>>,
}

impl<'a> Savepoint<'a> {
    pub fn begin(db: &'a dyn Erased, depth: usize, guard: Guard<'a>) -> Begun<'a> {
        Box::pin(async move {
            let mut this = Self { db, depth, guard: None };
            let mut sql = format!("SAVEPOINT {}", this.name());
            if depth == 0 {
                let failure = format!("SELECT (SELECT '{}')::int", Fault::UNFINISHED_SAVE);
                sql += &format!("; DECLARE {CURSOR} CURSOR WITH HOLD FOR {failure}");
            }
            let result = db.run_unprepared(&sql).await;
            // An earlier save has left its cursor. The commit of an aborted transaction would return Ok.
            if result.as_ref().err().and_then(sql_state).as_deref() == Some(DUPLICATE_CURSOR) {
                db.run_unprepared(&this.rollback()).await?;
                let problem = "an earlier save in this transaction has not ended; roll it back";
                return Err(DbErr::Custom(problem.into()));
            }
            this.guard = Some(result.map(|_| guard)?);
            Ok(Box::new(this) as _)
        })
    }

    fn name(&self) -> String {
        format!("key_table_{}", self.depth)
    }

    fn rollback(&self) -> String {
        format!("ROLLBACK TO SAVEPOINT {0}; RELEASE SAVEPOINT {0}", self.name())
    }
}

impl Level for Savepoint<'_> {
    fn db(&self) -> &dyn Erased {
        self.db
    }

    fn nest(&self) -> Option<Begun<'_>> {
        None
    }

    fn end<'a>(mut self: Box<Self>, commits: bool) -> BoxFuture<'a, Result<(), DbErr>>
    where
        Self: 'a,
    {
        let sql = match (commits, self.depth == 0) {
            (false, _) => self.rollback(),
            (true, false) => format!("RELEASE SAVEPOINT {}", self.name()),
            (true, true) => format!("CLOSE {CURSOR}; RELEASE SAVEPOINT {}", self.name()),
        };
        self.guard = None;
        Box::pin(async move { self.db.run_unprepared(&sql).await.map(drop) })
    }
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        // An inner one goes with the level around it, which is being dropped too.
        if let Some(guard) = self.guard.take().filter(|_| self.depth == 0) {
            guard.run_now(self.db.run_unprepared(&self.rollback()));
        }
    }
}
