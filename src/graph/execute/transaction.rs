//! The graph's transaction: its own on a pool, and a savepoint inside the caller's.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use sea_orm::{
    ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, ExecResult, QueryResult, Statement,
    TransactionSession, TransactionTrait,
    sea_query::{Expr, Query},
};

use super::cancel::{Caller, DropGuard};
use crate::{
    Error,
    error::{Fault, ends_transaction, is_refusal},
    graph::{
        connection::{Connection, Driver, Erased, InGraph, Sql},
        dialect::{READ_THEN_WRITE, engine, replace_lost_transaction},
    },
    support::{BoxFuture, is_pool},
};

pub(crate) struct Transaction<S> {
    inner: S,
    is_mock: bool,
    guard: DropGuard,
    /// The error with which the database ended the transaction, and any around it.
    loss: Arc<OnceLock<DbErr>>,
}

impl<S: ConnectionTrait + TransactionSession> Transaction<S> {
    /// `driver` is that of the last connection seen. `db` cannot be asked before it has begun.
    /// `failure` words an error that belongs to no statement.
    pub async fn begin<T>(
        db: &T,
        driver: Option<Driver>,
        reads_first: bool,
        failure: impl Fn(DbErr) -> Error,
    ) -> Result<Self, Error>
    where
        T: TransactionTrait<Transaction = S>,
    {
        let caller = if is_pool::<T>() {
            Caller::Pool
        } else if typeid::of::<T>() == typeid::of::<DatabaseTransaction>() {
            Caller::Transaction
        } else {
            Caller::Unknown
        };
        let mut guard =
            DropGuard { hazards: driver.map(|it| engine(it.backend).drop_hazards), caller };
        let begin = if reads_first { db.begin_with_options(READ_THEN_WRITE) } else { db.begin() };
        // When a savepoint fails, SeaORM rolls back the level around it.
        let failed = |error| failure(error).with_lost_transaction(caller != Caller::Pool);
        let loss = Arc::<OnceLock<_>>::default();
        let inner = guard.control(&loss, noting_loss(&loss, begin)).await.map_err(failed)?;
        guard.hazards = Some(engine(inner.get_database_backend()).drop_hazards);
        Ok(Self { inner, is_mock: driver.is_some_and(|it| it.is_mock), guard, loss })
    }

    /// A savepoint inside this transaction.
    pub async fn nest(&self) -> Result<Self, DbErr>
    where
        S: TransactionTrait<Transaction = S>,
    {
        let inner =
            self.guard.control(&self.loss, noting_loss(&self.loss, self.inner.begin())).await?;
        Ok(Self { inner, is_mock: self.is_mock, guard: self.guard, loss: self.loss.clone() })
    }

    pub fn is_lost(&self) -> bool {
        self.loss.get().is_some()
    }

    /// A way to send statements, with a count of its own.
    pub fn session(&self) -> Session<'_> {
        Session {
            inner: &self.inner,
            is_mock: self.is_mock,
            guard: self.guard,
            loss: &self.loss,
            statements: AtomicUsize::new(0),
            refusal: OnceLock::new(),
        }
    }

    /// Commits if `result` is a success, and else rolls back.
    pub async fn end<R>(
        self,
        result: Result<R, Error>,
        failure: impl Fn(DbErr) -> Error,
    ) -> Result<R, Error> {
        match (result, self.loss.get()) {
            (Ok(outcome), None) => {
                let commit = noting_loss(&self.loss, self.inner.commit());
                let Err(error) = self.guard.control(&self.loss, commit).await else {
                    return Ok(outcome);
                };
                let is_lost = match self.guard.caller {
                    Caller::Pool => false,
                    // A savepoint's release fails only if its transaction is gone.
                    Caller::Transaction => true,
                    Caller::Unknown => {
                        Fault::of(&error) == Fault::Connection || ends_transaction(&error)
                    }
                };
                Err(failure(error).with_lost_transaction(is_lost))
            }
            // A hook has swallowed the error.
            (Ok(_), Some(loss)) => {
                let error = failure(loss.clone());
                self.abandon(Err(error), failure).await
            }
            (error, _) => self.abandon(error, failure).await,
        }
    }

    /// Rolls back, whatever `result` is.
    pub async fn abandon<R>(
        self,
        result: Result<R, Error>,
        failure: impl Fn(DbErr) -> Error,
    ) -> Result<R, Error> {
        let rollback = self.guard.control(&self.loss, self.inner.rollback()).await;
        let is_lost =
            (rollback.is_err() || self.loss.get().is_some()) && self.guard.caller != Caller::Pool;
        // The first error says more than that of a rollback, which fails only without a connection.
        let result = result.and_then(|outcome| rollback.map(|()| outcome).map_err(failure));
        result.map_err(|error| error.with_lost_transaction(is_lost))
    }
}

/// For a step that takes the transaction along if it fails.
async fn noting_loss<T>(
    loss: &OnceLock<DbErr>,
    step: impl Future<Output = Result<T, DbErr>>,
) -> Result<T, DbErr> {
    step.await.inspect_err(|error| _ = loss.set(error.clone()))
}

/// Notes in an error of staging whether `db` is a transaction that has not survived it. Look-ups and
/// draws of ids run under no savepoint.
pub(crate) async fn note_loss<C: ConnectionTrait>(mut error: Error, db: &C) -> Error {
    if let Some(is_lost) = error.loss_mut().filter(|_| !is_pool::<C>() && !db.is_mock_connection())
    {
        *is_lost = *is_lost || !is_usable(db).await;
    }
    error
}

async fn is_usable(db: &dyn Erased) -> bool {
    db.fetch(Sql::Select(Query::select().expr(Expr::cust("1")).take())).await.is_ok()
}

/// Sends statements in a transaction, counts them, and sees each to its end if need be.
pub(crate) struct Session<'a> {
    inner: &'a dyn Erased,
    is_mock: bool,
    guard: DropGuard,
    loss: &'a OnceLock<DbErr>,
    statements: AtomicUsize,
    /// The first statement that the database refused.
    refusal: OnceLock<DbErr>,
}

impl Session<'_> {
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
            Some(error) if !is_usable(self).await => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn is_in_callers_transaction(&self) -> bool {
        self.guard.caller != Caller::Pool
    }

    fn send<'a, T: Send + 'a>(
        &'a self,
        statement: BoxFuture<'a, Result<T, DbErr>>,
    ) -> BoxFuture<'a, Result<T, DbErr>> {
        self.statements.fetch_add(1, Relaxed);
        Box::pin(self.guard.statement(self.loss, async move {
            let (result, db) = (statement.await, Connection(self.inner));
            // At once, as a hook may go on after an error, and a dropped future reports none.
            if let Some(error) = result.as_ref().err().filter(|error| is_refusal(error)) {
                self.refusal.get_or_init(|| error.clone());
                if replace_lost_transaction(error, db).await {
                    self.loss.get_or_init(|| error.clone());
                }
            }
            result
        }))
    }
}

impl Erased for Session<'_> {
    fn backend(&self) -> DbBackend {
        self.inner.backend()
    }

    fn takes_text(&self) -> bool {
        self.inner.takes_text()
    }

    fn has_returning(&self) -> bool {
        self.inner.has_returning()
    }

    fn is_mock(&self) -> bool {
        self.is_mock
    }

    fn run(&self, sql: Sql) -> BoxFuture<'_, Result<ExecResult, DbErr>> {
        self.send(self.inner.run(sql))
    }

    fn run_unprepared<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<ExecResult, DbErr>> {
        self.send(self.inner.run_unprepared(sql))
    }

    fn fetch(&self, sql: Sql) -> BoxFuture<'_, Result<Vec<QueryResult>, DbErr>> {
        self.send(self.inner.fetch(sql))
    }

    fn fetch_one(&self, sql: Statement) -> BoxFuture<'_, Result<Option<QueryResult>, DbErr>> {
        self.send(self.inner.fetch_one(sql))
    }
}
