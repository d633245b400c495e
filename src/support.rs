//! Small things that the store, the `KeyTable` and the graph all use.

use std::{
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
};

use sea_orm::{
    DatabaseConnection, DbBackend,
    sea_query::{Expr, ExprTrait},
};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// No code of the user's runs under this crate's locks, so poison cannot mean a broken invariant.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether `C` is a pool, whose statements commit on their own. Anything else may be a transaction.
pub(crate) fn is_pool<C: ?Sized>() -> bool {
    typeid::of::<C>() == typeid::of::<DatabaseConnection>()
}

/// `expr` as the type that every driver decodes into an `i64`.
pub fn as_bigint(expr: impl Into<Expr>, backend: DbBackend) -> Expr {
    expr.into().cast_as(if backend == DbBackend::MySql { "SIGNED" } else { "BIGINT" })
}
