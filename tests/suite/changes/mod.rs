//! Unchanged rows are skipped, and what a save has changed is reported.

mod rules;
mod snapshot;
mod trees;
mod values;
