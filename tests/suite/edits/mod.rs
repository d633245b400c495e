//! Updates, deletes and replaced collections.

mod bad_input;
mod cascades;
mod concurrency;
mod conflicts;
mod differences;
mod engines;
mod equivalence;
mod mocks;
mod order;
pub mod random;
mod returning;
mod statements;
mod values;

use crate::{
    entities::store::{self, cart, label},
    harness::*,
};

/// Stores the carts `c0`, `c1` and so on, with `entries` each and the label `old`, and loads them.
pub async fn stored_carts(
    t: &Test,
    count: usize,
    entries: i32,
) -> Result<Vec<cart::ActiveModelEx>> {
    store::create(t).await?;
    let mut graph = Graph::new();
    let old = graph.add(label::new("old"), &t.db).await?;
    for number in 0..count {
        let cart =
            cart::new(&format!("c{number}"), entries).add_label(label::Entity::reference(old));
        graph.add(cart, &t.db).await?;
    }
    graph.insert(&t.db).await?;
    Ok(cart::load_all(&t.db).await?)
}

/// A graph of these models.
pub async fn merged<M: SaveGraph>(
    t: &Test,
    models: impl IntoIterator<Item = M>,
) -> Result<Graph, Error> {
    let mut graph = Graph::new();
    for model in models {
        graph.merge(model, &t.db).await?;
    }
    Ok(graph)
}

/// Makes the entries of a loaded cart a `Replace`, after `edit` has had them.
pub fn replace_entries<R>(
    cart: &mut cart::ActiveModelEx,
    edit: impl FnOnce(&mut Vec<store::entry::ActiveModelEx>) -> R,
) -> R {
    let mut entries = cart.entries.take().into_vec();
    let result = edit(&mut entries);
    cart.entries.replace_all(entries);
    result
}

pub fn counts(saved: sea_orm_key_table::Saved) -> [usize; 3] {
    [saved.inserted(), saved.updated(), saved.deleted()]
}
