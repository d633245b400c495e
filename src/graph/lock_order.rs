//! The order in which tables are locked, so that two graphs never wait for each other in a ring.

use foldhash::HashSet;

use super::{
    catalog::parents_of,
    model::{IndexVec, Lock, Need, RowIdx, Schema, TableIdx, Tables},
};

/// Parents first, and else by name. A table's place depends on its entity alone, and never on the other
/// tables of the graph.
pub(super) fn lock_order(tables: &Tables<'_>) -> Vec<TableIdx> {
    let mut order = Vec::from_iter(tables.indices());
    order.sort_by_cached_key(|&at| (count_ancestors(&tables[at].schema), tables[at].schema.name));
    order
}

/// The `needs` in the order of locks; nothing if there are none, unless `lists_all`. Up to the last table
/// that needs a lock, the `updated` rows of all are locked too, as it would break the order to lock them later.
pub(super) fn in_lock_order(
    tables: &Tables<'_>,
    mut needs: IndexVec<TableIdx, Need>,
    updated: impl Fn(TableIdx) -> Vec<RowIdx>,
    lists_all: bool,
) -> Vec<(TableIdx, Need)> {
    if !lists_all && needs.iter().all(|need| need.lock == Lock::None && need.rows.is_empty()) {
        return Vec::new();
    }
    let order = lock_order(tables);
    let locked =
        order.iter().rposition(|&at| needs[at].lock != Lock::None).map_or(0, |last| last + 1);
    for &at in &order[..locked] {
        updated(at).into_iter().for_each(|row| needs[at].add(row, Lock::ForUpdate, None));
        needs[at].rows.sort_unstable();
        needs[at].rows.dedup();
    }
    order.into_iter().map(|at| (at, std::mem::take(&mut needs[at]))).collect()
}

/// How many tables this one leads to by foreign keys, itself included. A child has more than its parent,
/// unless the two are in a cycle.
fn count_ancestors(schema: &Schema) -> usize {
    let declared = schema.declarations.iter().filter_map(|it| Some(it.target.as_ref()?.1.inner()));
    let declared = Vec::from_iter(declared);
    let mut waiting = Vec::from_iter(declared.iter().map(|name| &**name).chain([schema.name]));
    let mut seen = HashSet::default();
    while let Some(table) = waiting.pop() {
        if seen.insert(table) {
            waiting.extend(parents_of(table).map(|name| -> &str { name }));
        }
    }
    seen.len()
}
