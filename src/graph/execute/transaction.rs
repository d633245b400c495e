//! The graph's transaction: its own on a pool, and a savepoint inside the caller's.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sea_orm::{
    ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, ExecResult, QueryResult, Statement,
    TransactionSession, TransactionTrait,
};

use super::cancel::{Caller, DropGuard};
use crate::{
    graph::{
        connection::{Connection, Erased, Sql},
        dialect::DropHazards,
    },
    support::{BoxFuture, is_pool},
};

pub(crate) struct Transaction<S> {
    inner: S,
    guard: DropGuard,
}

impl<S: ConnectionTrait + TransactionSession> Transaction<S> {
    /// `backend` is that of the last connection seen. `db` cannot be asked before it has begun.
    pub async fn begin<T>(db: &T, backend: Option<DbBackend>) -> Result<Self, DbErr>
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
        let mut guard = DropGuard { hazards: backend.map(DropHazards::of), caller };
        let inner = guard.control(db.begin()).await?;
        guard.hazards = Some(DropHazards::of(inner.get_database_backend()));
        Ok(Self { inner, guard })
    }

    /// A way to send statements, with a count of its own.
    pub fn session(&self) -> Session<'_> {
        Session { inner: &self.inner, guard: self.guard, statements: AtomicUsize::new(0) }
    }

    pub async fn commit(self) -> Result<(), DbErr> {
        self.guard.control(self.inner.commit()).await
    }

    pub async fn roll_back(self) -> Result<(), DbErr> {
        self.guard.control(self.inner.rollback()).await
    }
}

/// Sends statements in a transaction, counts them, and sees each to its end if need be.
pub(crate) struct Session<'a> {
    inner: &'a dyn Erased,
    guard: DropGuard,
    statements: AtomicUsize,
}

impl Session<'_> {
    pub fn connection(&self) -> Connection<'_> {
        Connection(self)
    }

    pub fn statements(&self) -> usize {
        self.statements.load(Relaxed)
    }

    pub fn is_in_callers_transaction(&self) -> bool {
        self.guard.caller != Caller::Pool
    }

    fn send<'a, T: 'a>(&'a self, statement: BoxFuture<'a, T>) -> BoxFuture<'a, T> {
        self.statements.fetch_add(1, Relaxed);
        Box::pin(self.guard.statement(statement))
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
        self.inner.is_mock()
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
