//! A graph's transaction: its own on a pool, and a savepoint inside the caller's.

use sea_orm::{
    ConnectionTrait, DbBackend, DbErr, IsolationLevel, SqliteTransactionMode, TransactionOptions,
    TransactionTrait,
};

use super::{
    Caller, Erased, Session,
    guard::{Guard, Step},
    level::{Begun, Level, Savepoint},
    session::Traits,
    turn,
};
use crate::{
    Error,
    error::{Fault, ends_transaction, is_refusal},
};

/// What a transaction is going to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Purpose {
    /// Whether it reads before it writes. On SQLite it could then no longer wait for the write lock.
    pub reads_first: bool,
    /// Whether each read must see the latest commits, where the transaction is ours to set up.
    pub reads_latest: bool,
    /// Whether the connection is a mock's. A mock's transaction does not say so itself.
    pub is_mock: bool,
    /// Whether it may be. A statement that it does not expect would then use up one of its results.
    pub may_be_mock: bool,
}

pub(crate) struct Transaction<'a> {
    /// `None` once it is being ended.
    level: Option<Box<dyn Level + 'a>>,
    traits: Traits,
    guard: Guard<'a>,
    /// Whether its commit is the one that stores the rows, as far as we know.
    may_be_outermost: bool,
    /// How often it is [nested](Self::nest).
    pub depth: usize,
    /// Whether it was begun under `READ COMMITTED`.
    pub reads_latest: bool,
}

impl<'a> Transaction<'a> {
    /// `failure` words an error that belongs to no statement.
    pub async fn begin<T: ConnectionTrait + TransactionTrait>(
        db: &'a T,
        purpose: Purpose,
        failure: impl Fn(DbErr) -> Error,
    ) -> Result<Self, Error> {
        let (backend, is_mock) = (db.backend(), purpose.is_mock || db.is_mock_connection());
        let is_postgres = backend == DbBackend::Postgres && !is_mock && !purpose.may_be_mock;
        let mut guard = Guard::new(db, Caller::of::<T>());
        let failed = |error, caller| failure(error).with_lost_transaction(caller != Caller::Pool);
        if is_postgres && guard.caller == Caller::Unknown {
            guard.caller = ask_postgres(&guard).await.map_err(|it| failed(it, guard.caller))?;
        }
        let (caller, is_plain) = (guard.caller, is_postgres && guard.caller == Caller::Transaction);
        let options = TransactionOptions {
            isolation_level: (purpose.reads_latest && caller == Caller::Pool)
                .then_some(IsolationLevel::ReadCommitted)
                .filter(|_| backend != DbBackend::Sqlite),
            access_mode: None,
            sqlite_transaction_mode: purpose
                .reads_first
                .then_some(SqliteTransactionMode::Immediate),
        };
        let reads_latest = options.isolation_level.is_some();
        let begin: Begun<'a> = match is_plain {
            true => Savepoint::begin(db, turn::is_inside_a_save(db).into(), guard.clone()),
            false if options == TransactionOptions::default() => {
                Box::pin(async move { Ok(Box::new(db.begin().await?) as _) })
            }
            false => {
                Box::pin(async move { Ok(Box::new(db.begin_with_options(options).await?) as _) })
            }
        };
        let level = guard.begin(begin).await.map_err(|it| failed(it, caller))?;
        let takes_text = is_plain || level.db().takes_text();
        let traits = Traits { is_mock, is_transaction: true, has_level: true, takes_text };
        let may_be_outermost = caller != Caller::Transaction;
        Ok(Self { level: Some(level), traits, guard, may_be_outermost, reads_latest, depth: 0 })
    }

    /// A savepoint inside this transaction.
    pub async fn nest(&self) -> Result<Transaction<'_>, DbErr> {
        let (level, guard) = (self.level(), self.guard.clone());
        let of_the_driver = level.nest().filter(|_| !self.traits.takes_text || self.traits.is_mock);
        let depth = self.depth + 1;
        let begin =
            of_the_driver.unwrap_or_else(|| Savepoint::begin(level.db(), depth, guard.clone()));
        let level = guard.begin(begin).await?;
        let Self { traits, reads_latest, .. } = *self;
        Ok(Transaction {
            level: Some(level),
            traits,
            guard,
            may_be_outermost: false,
            reads_latest,
            depth,
        })
    }

    pub fn is_lost(&self) -> bool {
        self.guard.loss().is_some()
    }

    /// A way to send statements, with a count of its own.
    pub fn session(&self) -> Session<'_> {
        Session::new(self.level().db(), self.traits, self.guard.clone())
    }

    /// Commits if `result` is a success, and else rolls back.
    pub async fn end<R>(
        mut self,
        result: Result<R, Error>,
        failure: impl Fn(DbErr) -> Error,
    ) -> Result<R, Error> {
        let outcome = match (result, self.guard.loss().cloned()) {
            (Ok(outcome), None) => outcome,
            // A hook has swallowed the error.
            (Ok(_), Some(loss)) => return self.abandon(Err(failure(loss)), failure).await,
            (error, _) => return self.abandon(error, failure).await,
        };
        let Err(error) = self.close(true).await else { return Ok(outcome) };
        let is_cut = Fault::of(&error) == Fault::Connection;
        // The release of a savepoint fails only if its transaction is gone.
        let is_lost = !self.may_be_outermost || is_cut || ends_transaction(&error);
        if is_lost {
            self.guard.note_loss(&error);
        }
        let error = failure(error);
        let error = if is_cut && self.may_be_outermost { error.in_doubt() } else { error };
        Err(error.with_lost_transaction(is_lost && self.guard.caller != Caller::Pool))
    }

    /// Rolls back, whatever `result` is.
    pub async fn abandon<R>(
        mut self,
        result: Result<R, Error>,
        failure: impl Fn(DbErr) -> Error,
    ) -> Result<R, Error> {
        let rollback = self.close(false).await.inspect_err(|error| self.guard.note_loss(error));
        let loss = self.guard.loss().filter(|_| self.guard.caller != Caller::Pool);
        // The first error says more than that of a rollback, which fails only without a transaction.
        let result = result.and_then(|outcome| rollback.map(|()| outcome).map_err(&failure));
        result.map_err(|mut error| match (loss, error.loss_mut()) {
            // An error such as `Stale` would let the caller go on in a transaction that is gone.
            (Some(loss), None) => failure(loss.clone()).with_lost_transaction(true),
            _ => error.with_lost_transaction(loss.is_some()),
        })
    }

    fn level(&self) -> &dyn Level {
        self.level.as_deref().expect("a transaction is consumed by its end")
    }

    async fn close(&mut self, commits: bool) -> Result<(), DbErr> {
        let Some(level) = self.level.take() else { return Ok(()) };
        self.guard.run(Step::Control, level.end(commits)).await
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if let Some(level) = self.level.take() {
            self.guard.fail_commit_if_lost();
            self.guard.release(level);
        }
    }
}

/// Whether a wrapper type holds a pool or a transaction. The two times are equal just in the first
/// statement of a transaction. A wrapper that refuses plain SQL, as SeaORM's RBAC does, stays unknown.
async fn ask_postgres(guard: &Guard<'_>) -> Result<Caller, DbErr> {
    let question = guard.db.run_unprepared("SELECT WHERE now() <> statement_timestamp()");
    match guard.run(Step::Statement, question).await {
        Ok(answer) if answer.rows_affected() == 0 => Ok(Caller::Pool),
        Ok(_) => Ok(Caller::Transaction),
        Err(error) if is_refusal(&error) || Fault::of(&error) == Fault::Connection => Err(error),
        Err(_) => Ok(Caller::Unknown),
    }
}
