//! The caller's connection or transaction, and how it is kept sound.
//!
//! It stands behind a pointer. So the phases of a save are compiled once, and an entity's hooks can be
//! called without naming its type.

mod dropping;
mod guard;
mod level;
mod lost;
mod session;
mod transaction;
mod turn;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, ExecResult,
    QueryResult, Statement,
    sea_query::{DeleteStatement, InsertStatement, SelectStatement, UpdateStatement, WithQuery},
};

pub(crate) use self::{
    session::{Session, watched},
    transaction::{Purpose, Transaction},
    turn::in_turn,
};
use crate::support::{BoxFuture, is_pool};

/// A statement. SeaORM's RBAC refuses text, so all but the fast paths stay sea-query's.
pub(crate) enum Sql {
    Insert(InsertStatement),
    Update(UpdateStatement),
    Delete(DeleteStatement),
    Select(SelectStatement),
    With(WithQuery),
    Text(Statement),
}

/// What the caller has passed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Pool,
    Transaction,
    /// A wrapper around either.
    Unknown,
}

impl Caller {
    fn of<C>() -> Self {
        match typeid::of::<C>() == typeid::of::<DatabaseTransaction>() {
            true => Self::Transaction,
            false if is_pool::<C>() => Self::Pool,
            false => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Connection<'a>(pub &'a dyn Erased);

/// What a graph gives to hooks. Unlike a [`Connection`], it is known to be in a transaction.
#[derive(Clone, Copy)]
pub(crate) struct InGraph<'a>(pub &'a dyn Erased);

/// Whether a connection of the type `C` is certainly in a transaction.
pub(crate) fn is_transaction<C>() -> bool {
    [typeid::of::<DatabaseTransaction>(), typeid::of::<InGraph<'_>>()].contains(&typeid::of::<C>())
}

pub(crate) trait Erased: Sync {
    fn backend(&self) -> DbBackend;
    /// Whether [`Sql::Text`] is known to be accepted.
    fn takes_text(&self) -> bool;
    /// Whether SeaORM would add a RETURNING clause to an insert.
    fn has_returning(&self) -> bool;
    fn is_mock(&self) -> bool;
    fn run(&self, sql: Sql) -> BoxFuture<'_, Result<ExecResult, DbErr>>;
    fn run_unprepared<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<ExecResult, DbErr>>;
    fn fetch(&self, sql: Sql) -> BoxFuture<'_, Result<Vec<QueryResult>, DbErr>>;
    fn fetch_one(&self, sql: Statement) -> BoxFuture<'_, Result<Option<QueryResult>, DbErr>>;
}

macro_rules! send {
    ($db:ident, $sql:ident, $built:ident, $text:ident) => {
        Box::pin(async move {
            match $sql {
                Sql::Insert(sql) => $db.$built(&sql).await,
                Sql::Update(sql) => $db.$built(&sql).await,
                Sql::Delete(sql) => $db.$built(&sql).await,
                Sql::Select(sql) => $db.$built(&sql).await,
                Sql::With(sql) => $db.$built(&sql).await,
                Sql::Text(sql) => $db.$text(sql).await,
            }
        })
    };
}

impl<C: ConnectionTrait> Erased for C {
    fn backend(&self) -> DbBackend {
        self.get_database_backend()
    }

    fn takes_text(&self) -> bool {
        [typeid::of::<DatabaseTransaction>(), typeid::of::<DatabaseConnection>()]
            .contains(&typeid::of::<C>())
    }

    fn has_returning(&self) -> bool {
        self.support_returning()
    }

    fn is_mock(&self) -> bool {
        self.is_mock_connection()
    }

    fn run(&self, sql: Sql) -> BoxFuture<'_, Result<ExecResult, DbErr>> {
        send!(self, sql, execute, execute_raw)
    }

    fn run_unprepared<'a>(&'a self, sql: &'a str) -> BoxFuture<'a, Result<ExecResult, DbErr>> {
        self.execute_unprepared(sql)
    }

    fn fetch(&self, sql: Sql) -> BoxFuture<'_, Result<Vec<QueryResult>, DbErr>> {
        send!(self, sql, query_all, query_all_raw)
    }

    fn fetch_one(&self, sql: Statement) -> BoxFuture<'_, Result<Option<QueryResult>, DbErr>> {
        self.query_one_raw(sql)
    }
}

macro_rules! implement_connection {
    ($type:ident) => {
        #[async_trait::async_trait]
        impl ConnectionTrait for $type<'_> {
            fn get_database_backend(&self) -> DbBackend {
                self.0.backend()
            }

            async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
                self.0.run(Sql::Text(statement)).await
            }

            async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
                self.0.run_unprepared(sql).await
            }

            async fn query_one_raw(
                &self,
                statement: Statement,
            ) -> Result<Option<QueryResult>, DbErr> {
                self.0.fetch_one(statement).await
            }

            async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
                self.0.fetch(Sql::Text(statement)).await
            }

            fn support_returning(&self) -> bool {
                self.0.has_returning()
            }

            fn is_mock_connection(&self) -> bool {
                self.0.is_mock()
            }
        }
    };
}

implement_connection!(Connection);
implement_connection!(InGraph);
