//! The key table in the database: everything that speaks SQL for the generator.

mod catalog;
mod counters;
mod handle;
mod own_pool;
mod seed;
mod sql;

use sea_orm::DatabaseConnection;

pub use catalog::integer_capacity;
pub use counters::Counter;
pub(crate) use counters::{Claim, Counters, check_name};
pub(crate) use handle::{Handle, within};
pub(crate) use seed::KeyColumn;
pub use sql::as_bigint;

/// Whether `C` is a pool, whose statements commit on their own. Anything else may be a transaction.
pub(crate) fn is_pool<C: ?Sized>() -> bool {
    typeid::of::<C>() == typeid::of::<DatabaseConnection>()
}
