//! The integration tests, as one binary, because SeaORM links slowly.
//!
//! A test runs on each engine that its `run_on!` names. Those on servers are ignored by a plain
//! `cargo test`; `scripts/test` starts the servers and runs them.

#[macro_use]
mod harness;
#[macro_use]
mod entities;

mod attribute;
mod batches;
mod beside;
mod changes;
mod decisions;
mod edits;
mod fitting;
mod generator;
mod graph;
mod guards;
mod imports;
mod model;
mod safe;
