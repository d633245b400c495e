//! Promise 6: a graph is all or nothing, and stores what row-by-row inserts would.

mod at_once;
mod atomicity;
mod cycles;
mod defaults;
mod drops;
mod equivalence;
mod every_drop;
pub mod every_value;
mod hooks;
mod in_doubt;
mod joined;
mod links;
mod nested;
mod nested_equivalence;
mod resources;
mod size;
pub mod transactions;
mod values;
