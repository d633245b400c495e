//! The data that the phases pass on. Nothing here decides anything, or sends anything.

mod condition;
mod foreign_key;
mod indexes;
mod key;
mod models;
mod reads;
mod refusals;
mod relation;
mod row;
mod schema;
mod snapshot;
mod table;
mod tables;

pub use self::relation::{EntityType, Relations, Route};
pub(crate) use self::{
    foreign_key::*, indexes::*, key::*, models::*, reads::*, relation::*, row::*, schema::*,
    snapshot::*, table::*, tables::*,
};
