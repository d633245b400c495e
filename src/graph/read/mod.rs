//! Reading stored rows, for many at once. Staging, resolving and executing all do so through this.

mod children;
mod database;
pub(crate) mod links;
mod sought;
mod stored_values;

pub(crate) use self::{
    children::{Child, lock_children, stored_children},
    database::Database,
    sought::Sought,
    stored_values::{read_rows, read_stored_keys, read_stored_values},
};
