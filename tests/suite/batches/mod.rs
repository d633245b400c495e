//! A batch does what its rows would do one by one, and to no other row.

mod identities;
mod locks;
mod random;
mod triggers;
mod types;

use crate::harness::*;

entity! {
    #[key_table]
    gauge "gauge" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub level: Option<i64>,
    }
}

/// Stores the gauges 1 to `count`, whose levels are their ids.
async fn store_gauges(t: &Test, count: i64) -> Result<()> {
    let rows = Vec::from_iter((1..=count).map(|id| format!("({id}, {id})")));
    t.sql(&format!("INSERT INTO gauge (id, level) VALUES {}", rows.join(", "))).await
}

/// A graph that gives stored gauges these levels.
fn set_levels(levels: impl IntoIterator<Item = (i64, Option<i64>)>) -> Graph {
    let mut graph = Graph::new();
    for (id, level) in levels {
        graph.update(gauge::ActiveModel { id: Unchanged(id), level: Set(level) });
    }
    graph
}
