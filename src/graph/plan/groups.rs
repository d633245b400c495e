//! The order of whole groups.

use super::{Group, components::components};
use crate::graph::{
    lock_order::lock_order,
    model::{Operation, Tables},
};

/// The groups that have rows, in order of arrival. New rows keep their order of arrival too. Stored
/// rows go by key, so that two graphs lock them in the same order.
pub(super) fn groups(tables: &Tables<'_>) -> Vec<Group> {
    let mut groups = Vec::new();
    for (at, table) in tables.enumerate() {
        for operation in [Operation::Delete, Operation::Update, Operation::Insert] {
            let mut rows: Vec<_> = table.rows_to(operation).collect();
            if operation != Operation::Insert {
                table.sort_by_key(&mut rows);
            } else if tables.sorts_new_rows {
                let columns = if table.natural_key.is_empty() {
                    &table.schema.key
                } else {
                    &table.natural_key
                };
                rows.sort_by_cached_key(|&row| table.key_in(row, columns).map(|key| key.rank()));
            }
            groups.extend((!rows.is_empty()).then_some(Group {
                table: at,
                operation,
                rows,
                is_chained: false,
            }));
        }
    }
    groups.sort_by_cached_key(|group| arrivals(tables, group).min());
    groups
}

/// Adds to `waits` what no rule demands but is wise, where it makes no cycle.
pub(super) fn add_preferences(
    tables: &Tables<'_>,
    groups: &[Group],
    waits: &mut Vec<(usize, usize)>,
) {
    if groups.iter().all(|group| group.operation == Operation::Insert) {
        return;
    }
    let mut prefer = |waiter: usize, awaited: usize| {
        waits.push((waiter, awaited));
        let cycle_of = components(groups.len(), waits.iter().copied());
        waits.pop_if(|_| cycle_of[waiter] == cycle_of[awaited]);
    };
    let find = |table, operation| {
        groups.iter().position(|it| (it.table, it.operation) == (table, operation))
    };

    // A table may have a unique key that its entity does not declare. So rows give values up before
    // others take them, unless all of those arrived first.
    for table in tables.indices() {
        use Operation::{Delete, Insert, Update};

        for (freer, taker) in [(Delete, Update), (Delete, Insert), (Update, Insert)] {
            if let (Some(freer), Some(taker)) = (find(table, freer), find(table, taker))
                && arrivals(tables, &groups[freer]).min() <= arrivals(tables, &groups[taker]).max()
            {
                prefer(taker, freer);
            }
        }
    }
    let updates: Vec<_> =
        lock_order(tables).into_iter().filter_map(|table| find(table, Operation::Update)).collect();
    updates.windows(2).for_each(|pair| prefer(pair[1], pair[0]));
}

/// The groups `0..len`, with those that wait for each other in one list.
///
/// A group that waits is put off. The one that it waits for is not pulled ahead, as that could take
/// it past the target of a foreign key that only the database knows.
pub(super) fn cycles_in_order(len: usize, waits: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let cycle_of = components(len, waits.iter().copied());
    let is_ready = |group: usize, left: &[usize]| {
        let mut own = waits.iter().filter(|(waiter, _)| cycle_of[*waiter] == cycle_of[group]);
        own.all(|(_, awaited)| cycle_of[*awaited] == cycle_of[group] || !left.contains(awaited))
    };
    let (mut left, mut placed): (Vec<_>, _) = ((0..len).collect(), Vec::new());
    while let Some(&next) = left.iter().find(|&&group| is_ready(group, &left)) {
        placed.push(left.extract_if(.., |group| cycle_of[*group] == cycle_of[next]).collect());
    }
    placed
}

fn arrivals(tables: &Tables<'_>, group: &Group) -> impl Iterator<Item = usize> {
    group.ids().map(|id| tables.row(id).arrival)
}
