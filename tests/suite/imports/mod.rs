//! Natural keys, the dry run, and copies.

mod bad_input;
mod check;
mod copies;
mod going_on;
mod in_turn;
mod natural_keys;
mod violations;

use crate::{
    entities::store::{cart, entry, label},
    harness::*,
};

/// A graph that upserts carts by their code and entries by their place, and reuses labels by name.
fn importer() -> Graph {
    let mut graph = Graph::new();
    graph.upsert_by::<cart::Entity>([cart::Column::Code]);
    graph.upsert_by::<entry::Entity>([entry::Column::CartId, entry::Column::Place]);
    graph.reuse_by::<label::Entity>([label::Column::Name]);
    graph
}

/// The cart `c{number}`, with two entries and two of seven labels.
fn record(number: usize) -> cart::ActiveModelEx {
    let label = |number: usize| label::new(&format!("l{}", number % 7));
    cart::new(&format!("c{number}"), 2).add_label(label(number)).add_label(label(number + 1))
}

/// Where an error says that it happened.
fn place<T>(result: Result<T, Error>) -> (String, Option<usize>) {
    let error = result.map(drop).expect_err("it is refused");
    let table = error.table().expect("every error of a graph has a table");
    assert!(error.to_string().contains(table), "{error}");
    if let Some(position) = error.position() {
        assert!(error.to_string().contains(&format!("position {position}")), "{error}");
    }
    (table.into(), error.position())
}
