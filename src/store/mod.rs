//! The key table in the database: everything that speaks SQL for the generator.

mod catalog;
mod counters;
mod handle;
mod own_pool;
mod seed;
mod sql;

pub use catalog::integer_capacity;
pub use counters::Counter;
pub(crate) use counters::{Claim, Counters, check_name};
pub(crate) use handle::{Handle, within};
pub(crate) use seed::KeyColumn;
