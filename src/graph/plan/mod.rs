//! Planning: the order in which a graph's rows are written. This knows no SQL.
//!
//! The rows of one table that have one operation are a *group*. Groups keep their order of arrival,
//! but for one that a [rule](rules) makes wait. Only where groups wait for themselves or for each
//! other are single rows ordered.

mod components;
mod order;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use foldhash::HashSet;

use self::{
    components::components,
    order::{Dependency, Turn},
    rules::{Rule, rules},
};
use super::model::{Key, Operation, RowId, Table, Tables};
use crate::Error;

#[derive(Debug)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// For each table, the rows that break a cycle: they go in with NULL in some columns, which an
    /// update sets after the last step.
    pub withheld: Vec<Nulls>,
}

/// Rows of one table, each with the columns that are NULL for a while.
pub(crate) type Nulls = BTreeMap<usize, Vec<usize>>;

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Rows(Group),
    /// Knots are cycles with no nullable foreign key. Each must be written at once.
    Knots(Vec<Vec<RowId>>),
}

/// Rows of one table that have one operation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub table: usize,
    pub operation: Operation,
    pub rows: Vec<usize>,
    /// Whether some of the rows point at others among them.
    pub is_chained: bool,
}

impl Plan {
    pub fn new(tables: &Tables<'_>, can_store_knots: bool) -> Self {
        let (groups, foreign_keys) = (groups(tables), tables.foreign_keys());
        let mut rules = rules(&groups, &foreign_keys);
        // A rule that agrees with the order of arrival moves nothing, so its rows need no look.
        rules.retain(|rule| {
            rule.awaited < rule.waiter || {
                let matches = rule.matches(tables, &groups);
                matches.is_unsure || !matches.pairs.is_empty()
            }
        });
        let waits: Vec<_> = rules.iter().map(|rule| (rule.waiter, rule.awaited)).collect();

        let mut plan = Self { steps: Vec::new(), withheld: vec![Nulls::new(); tables.len()] };
        for members in cycles_in_order(groups.len(), &waits) {
            let is_inner = |rule: &&Rule<'_>| {
                members.contains(&rule.waiter) && members.contains(&rule.awaited)
            };
            let inner: Vec<_> = rules.iter().filter(is_inner).collect();
            match inner.is_empty() {
                true => plan.steps.push(Step::Rows(groups[members[0]].clone())),
                false => plan.order_rows(tables, &groups, &members, &inner, can_store_knots),
            }
        }
        plan
    }

    /// Every row, in the order of the steps.
    pub fn rows(&self) -> Vec<RowId> {
        let mut all = Vec::new();
        for step in &self.steps {
            match step {
                Step::Rows(group) => all.extend(group.ids()),
                Step::Knots(knots) => all.extend(knots.iter().flatten()),
            }
        }
        all
    }

    /// Plans the groups `members`, which `rules` join in a cycle.
    fn order_rows(
        &mut self,
        tables: &Tables<'_>,
        groups: &[Group],
        members: &[usize],
        rules: &[&Rule<'_>],
        can_store_knots: bool,
    ) {
        // The rows of all members are numbered through.
        let (mut ids, mut group_of, mut first) = (Vec::new(), Vec::new(), vec![0; groups.len()]);
        for &group in members {
            first[group] = ids.len();
            ids.extend(groups[group].ids());
            group_of.resize(ids.len(), group);
        }

        let spare: Vec<_> = rules.iter().map(|rule| rule.spare_columns(tables, rules)).collect();
        let (mut dependencies, mut spare_of) = (Vec::new(), Vec::new());
        let mut is_chained = vec![false; groups.len()];
        for (rule, spare) in rules.iter().zip(&spare) {
            for (waiter, awaited) in rule.matches(tables, groups).pairs {
                let (from, to) = (first[rule.waiter] + waiter, first[rule.awaited] + awaited);
                // The update finds its row by the primary key.
                let can_be_null =
                    !spare.is_empty() && tables[ids[from].table].has_key(ids[from].row);
                let strength = rule.strength(can_be_null, can_store_knots);
                dependencies.push(Dependency { from, to, strength });
                spare_of.push(spare);
                is_chained[rule.waiter] |= rule.waiter == rule.awaited;
            }
        }

        let order = order::order(&group_of, &dependencies);
        for deferred in order.deferred {
            let RowId { table, row } = ids[dependencies[deferred].from];
            let columns = self.withheld[table].entry(row).or_default();
            columns.extend(spare_of[deferred]);
            columns.sort_unstable();
            columns.dedup();
        }
        self.steps.extend(order.turns.into_iter().map(|turn| match turn {
            Turn::Rows(rows) => {
                let group = group_of[rows[0]];
                let rows = rows.into_iter().map(|row| ids[row].row).collect();
                Step::Rows(Group { rows, is_chained: is_chained[group], ..groups[group] })
            }
            Turn::Knots(knots) => Step::Knots(
                knots.iter().map(|knot| knot.iter().map(|&row| ids[row]).collect()).collect(),
            ),
        }));
    }
}

impl Group {
    pub fn ids(&self) -> impl Iterator<Item = RowId> {
        self.rows.iter().map(|&row| RowId { table: self.table, row })
    }
}

/// The groups that have rows, in order of arrival.
fn groups(tables: &Tables<'_>) -> Vec<Group> {
    let mut groups = Vec::new();
    for (table, rows) in tables.iter().enumerate() {
        let operation = Operation::Insert;
        let rows = rows.rows_to(operation).collect();
        groups.push(Group { table, operation, rows, is_chained: false });
    }
    groups.retain(|group| !group.rows.is_empty());
    groups.sort_by_key(|group| tables[group.table].rows[group.rows[0]].arrival);
    groups
}

/// The groups `0..len`, with those that wait for each other in one list.
///
/// A group that waits is put off. The one that it waits for is not pulled ahead, as that could take
/// it past the target of a foreign key that only the database knows.
fn cycles_in_order(len: usize, waits: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let cycle_of = components(len, waits.iter().copied());
    let (mut left, mut placed): (Vec<_>, _) = ((0..len).collect(), Vec::new());
    while let Some(&next) = left.iter().find(|&&group| {
        !waits.iter().any(|(waiter, awaited)| {
            cycle_of[*waiter] == cycle_of[group]
                && cycle_of[*awaited] != cycle_of[group]
                && left.contains(awaited)
        })
    }) {
        placed.push(left.extract_if(.., |group| cycle_of[*group] == cycle_of[next]).collect());
    }
    placed
}

/// Refuses two new rows with one primary key.
pub(crate) fn check_keys(table: &Table) -> Result<(), Error> {
    let keys = || table.rows_to(Operation::Insert).filter_map(|row| Some((table.key(row)?, row)));
    // Ids from the generator mostly ascend, which proves them distinct with no hashing.
    if keys().is_sorted_by(
        |a, b| matches!((a, b), ((Key::Integer(a), _), (Key::Integer(b), _)) if a < b),
    ) {
        return Ok(());
    }
    let mut seen = HashSet::default();
    match keys().find_map(|(key, row)| Some((seen.replace(key)?, row))) {
        Some((key, row)) => {
            let error = Error::duplicate_key(table.schema.name, key, "add each row once");
            Err(error.at(table.position_of(&[row])))
        }
        None => Ok(()),
    }
}
