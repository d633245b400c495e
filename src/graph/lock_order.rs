//! The order in which tables are locked.

use super::model::{TableIdx, Tables};

/// The tables in an order that graphs agree on, so that they take their locks alike: parents
/// first, and else by name.
pub(super) fn lock_order(tables: &Tables<'_>) -> Vec<TableIdx> {
    let (keys, mut left, mut order) =
        (tables.foreign_keys(), Vec::from_iter(tables.indices()), Vec::new());
    left.sort_by_key(|&table| tables[table].schema.name);
    while !left.is_empty() {
        let has_parent = |table| {
            keys.iter()
                .any(|key| key.holder == table && key.target != table && left.contains(&key.target))
        };
        let next = left.iter().position(|&table| !has_parent(table)).unwrap_or(0);
        order.push(left.remove(next));
    }
    order
}
