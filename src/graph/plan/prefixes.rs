//! An order of single rows in which every prefix can be written without the rest.

use super::{
    components::components,
    groups::groups,
    rows::Numbering,
    rules::{Reason, rules},
};
use crate::graph::model::{RowId, Tables};

/// The rows in their order of arrival, but each after those that it waits for.
pub(crate) struct Prefixes {
    /// Each is a row, or a cycle of rows that cannot be written apart.
    pub units: Vec<Vec<RowId>>,
    /// The stored rows whose values in the database could change this order.
    pub unread: Vec<RowId>,
}

impl Prefixes {
    pub fn new(tables: &Tables<'_>) -> Self {
        let (groups, foreign_keys) = (groups(tables), tables.foreign_keys());
        let numbering = Numbering::new(&groups, 0..groups.len());
        let (by_arrival, Numbering { ids, first, .. }) = (numbering.by_arrival(tables), numbering);
        let mut place = vec![0; ids.len()];
        by_arrival.iter().enumerate().for_each(|(number, &at)| place[at] = number);

        let (mut waits, mut unread) = (Vec::new(), Vec::new());
        for rule in rules(tables, &groups, &foreign_keys) {
            let matches = rule.matches(tables, &groups);
            let pairs = matches.pairs.into_iter();
            waits.extend(pairs.map(|(from, to)| {
                (place[first[rule.waiter] + from], place[first[rule.awaited] + to])
            }));
            unread.extend(matches.unread);
        }
        let mut units = vec![Vec::new(); ids.len()];
        for (unit, at) in components(ids.len(), waits.iter().copied()).into_iter().zip(by_arrival) {
            units[unit].push(ids[at]);
        }
        units.retain(|unit| !unit.is_empty());
        Self { units, unread }
    }
}

/// The position of the first model that a row of an earlier model waits for. As an error, the stored rows whose
/// values are needed to tell.
pub(crate) fn first_awaited_model(tables: &Tables<'_>) -> Result<Option<usize>, Vec<RowId>> {
    let (groups, foreign_keys) = (groups(tables), tables.foreign_keys());
    let position =
        |group: usize, at: usize| tables[groups[group].table].rows[groups[group].rows[at]].position;
    let (mut awaited, mut unread) = (Vec::new(), Vec::new());
    for rule in rules(tables, &groups, &foreign_keys) {
        // No earlier model can know an id that was drawn for a later one.
        let is_known_by_nesting = matches!(rule.reason, Reason::PointsAt(key)
            if key.target_columns == tables[key.target].schema.key && groups[rule.awaited].ids().all(|id| tables.row(id).has_drawn_id));
        if !is_known_by_nesting {
            let matches = rule.matches(tables, &groups);
            let pairs = matches
                .pairs
                .into_iter()
                .map(|(from, to)| (position(rule.waiter, from), position(rule.awaited, to)));
            awaited.extend(
                pairs.filter(|(waiter, awaited)| waiter < awaited).map(|(_, awaited)| awaited),
            );
            unread.extend(matches.unread);
        }
    }
    if unread.is_empty() { Ok(awaited.into_iter().min()) } else { Err(unread) }
}
