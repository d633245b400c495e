//! Promise 6: a graph is all or nothing, and stores what row-by-row inserts would.

mod at_once;
mod atomicity;
mod cycles;
mod equivalence;
mod hooks;
mod nested;
mod size;
mod values;
