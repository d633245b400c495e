//! Statements on the caller's connection, each of which is seen to its end.

use std::sync::{
    OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use sea_orm::{
    ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, Statement,
    sea_query::{Expr, Query},
};

use super::{
    Caller, Connection, Erased, InGraph, Sql,
    guard::{Guard, Step},
    in_turn, lost,
};
use crate::{Error, error::is_refusal, support::BoxFuture};

/// Sends statements and counts them. It survives a dropped future, and notices a lost transaction.
pub(crate) struct Session<'a> {
    db: &'a dyn Erased,
    traits: Traits,
    guard: Guard<'a>,
    statements: AtomicUsize,
    /// The first statement that the database refused.
    refusal: OnceLock<DbErr>,
}

/// What is known of a connection beyond what it says of itself.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub is_mock: bool,
    pub is_transaction: bool,
    /// Whether a level of ours is open, which a drop must roll back.
    pub has_level: bool,
    pub takes_text: bool,
}

impl<'a> Session<'a> {
    /// For statements that need no transaction of ours.
    pub fn on<C: ConnectionTrait>(db: &'a C) -> Self {
        let (caller, is_mock) = (Caller::of::<C>(), db.is_mock_connection());
        let is_transaction = caller == Caller::Transaction;
        let traits =
            Traits { is_mock, is_transaction, has_level: false, takes_text: db.takes_text() };
        Self::new(db, traits, Guard::new(db, caller))
    }

    pub(super) fn new(db: &'a dyn Erased, traits: Traits, guard: Guard<'a>) -> Self {
        Self { db, traits, guard, statements: AtomicUsize::new(0), refusal: OnceLock::new() }
    }

    pub fn connection(&self) -> Connection<'_> {
        Connection(self)
    }

    pub fn for_hooks(&self) -> InGraph<'_> {
        InGraph(self)
    }

    pub fn statements(&self) -> usize {
        self.statements.load(Relaxed)
    }

    /// Fails if a refusal, which a hook may have ignored, has left the transaction unusable. PostgreSQL
    /// would then answer the commit with a rollback, and the driver would call that a success.
    pub async fn check_usable(&self) -> Result<(), DbErr> {
        match self.refusal.get() {
            Some(error) if !self.is_usable().await => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn is_in_callers_transaction(&self) -> bool {
        self.guard.caller != Caller::Pool
    }

    /// Notes in the error of a call that has set no savepoint whether the caller's transaction is gone.
    pub async fn note_loss(&self, mut error: Error) -> Error {
        let may_be_lost = self.is_in_callers_transaction() && !self.traits.is_mock;
        if let Some(is_lost) = error.loss_mut().filter(|_| may_be_lost) {
            *is_lost = *is_lost || self.guard.loss().is_some() || !self.is_usable().await;
        }
        error
    }

    async fn is_usable(&self) -> bool {
        self.fetch(Sql::Select(Query::select().expr(Expr::cust("1")).take())).await.is_ok()
    }

    fn send<'s, T: Send + 's>(
        &'s self,
        statement: BoxFuture<'s, Result<T, DbErr>>,
    ) -> BoxFuture<'s, Result<T, DbErr>> {
        self.statements.fetch_add(1, Relaxed);
        self.watch(statement, |error| Some(error))
    }

    /// `source` finds the driver's error in that of `work`.
    fn watch<'s, T: Send + 's, E: Send + Sync + 's>(
        &'s self,
        work: BoxFuture<'s, Result<T, E>>,
        source: fn(&E) -> Option<&DbErr>,
    ) -> BoxFuture<'s, Result<T, E>> {
        // PostgreSQL's driver survives a drop, and its transactions end only by a rollback.
        if self.backend() == DbBackend::Postgres && !self.traits.has_level {
            return work;
        }
        let watched = Box::pin(async move {
            let result = work.await;
            // At once, as a hook may go on after an error, and a dropped future reports none.
            if let Some(error) = result.as_ref().err().and_then(source).filter(|it| is_refusal(it))
            {
                self.refusal.get_or_init(|| error.clone());
                if self.traits.is_transaction && lost::replace(error, self.db).await {
                    self.guard.note_loss(error);
                }
            }
            result
        });
        Box::pin(self.guard.run(Step::Statement, watched))
    }
}

/// Runs `work`, a few short statements on `db`, in its turn and as a [`Session`] would.
pub(crate) fn watched<'a, C: ConnectionTrait, T: Send + 'a>(
    db: &'a C,
    work: impl Future<Output = Result<T, Error>> + Send + 'a,
) -> BoxFuture<'a, Result<T, Error>> {
    let work = Box::pin(work);
    Box::pin(in_turn(db, async move { Session::on(db).watch(work, Error::refusal).await }))
}

impl Erased for Session<'_> {
    fn backend(&self) -> DbBackend {
        self.db.backend()
    }

    fn takes_text(&self) -> bool {
        self.traits.takes_text
    }

    fn has_returning(&self) -> bool {
        self.db.has_returning()
    }

    fn is_mock(&self) -> bool {
        self.traits.is_mock
    }

    fn run(&self, sql: Sql) -> BoxFuture<'_, Result<ExecResult, DbErr>> {
        self.send(self.db.run(sql))
    }

    fn run_unprepared<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<ExecResult, DbErr>> {
        self.send(self.db.run_unprepared(sql))
    }

    fn fetch(&self, sql: Sql) -> BoxFuture<'_, Result<Vec<QueryResult>, DbErr>> {
        self.send(self.db.fetch(sql))
    }

    fn fetch_one(&self, sql: Statement) -> BoxFuture<'_, Result<Option<QueryResult>, DbErr>> {
        self.send(self.db.fetch_one(sql))
    }
}
