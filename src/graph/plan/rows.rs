//! The order of single rows, where groups wait for themselves or for each other.

use super::{
    Group, Order, Plan, Step,
    components::{Lists, components},
    order::{self, Dependency, Turn},
    rules::{Reason, Rule},
};
use crate::graph::model::{ColumnIdx, Operation, RowId, Tables};

/// The rows of some groups, numbered through.
pub(super) struct Numbering {
    pub ids: Vec<RowId>,
    pub group_of: Vec<usize>,
    /// By group, the number of its first row.
    pub first: Vec<usize>,
}

impl Numbering {
    pub fn new(groups: &[Group], members: impl Iterator<Item = usize>) -> Self {
        let mut all = Self { ids: Vec::new(), group_of: Vec::new(), first: vec![0; groups.len()] };
        for group in members {
            all.first[group] = all.ids.len();
            all.ids.extend(groups[group].ids());
            all.group_of.resize(all.ids.len(), group);
        }
        all
    }

    /// The numbers in order of arrival. What a `Replace` removes arrives with its owner, and goes first.
    pub fn by_arrival(&self, tables: &Tables<'_>) -> Vec<usize> {
        let mut numbers = Vec::from_iter(0..self.ids.len());
        numbers.sort_by_key(|&at| {
            let id = self.ids[at];
            (tables.row(id).arrival, tables.write(id) != Some(Operation::Delete))
        });
        numbers
    }

    /// For each row, the number of its run: of one update, or of rows of a group that arrived together.
    fn runs(&self, tables: &Tables<'_>) -> Vec<usize> {
        let is_alike = |&a: &usize, &b: &usize| {
            self.group_of[a] == self.group_of[b]
                && tables.write(self.ids[a]) != Some(Operation::Update)
        };
        let mut run_of = vec![0; self.ids.len()];
        for (run, rows) in self.by_arrival(tables).chunk_by(is_alike).enumerate() {
            rows.iter().for_each(|&row| run_of[row] = run);
        }
        run_of
    }
}

/// Adds to `plan` the steps for the groups `members`, which `rules` join in a cycle.
pub(super) fn order_rows(
    plan: &mut Plan,
    tables: &Tables<'_>,
    (groups, members): (&[Group], &[usize]),
    rules: &[&Rule<'_>],
    (can_store_knots, order): (bool, Order),
) {
    let numbering = Numbering::new(groups, members.iter().copied());
    let runs = (order == Order::OfArrival).then(|| numbering.runs(tables));
    let Numbering { ids, group_of, first } = numbering;
    let spare: Vec<_> =
        rules.iter().map(|rule| rule.spare_columns(tables, groups, rules)).collect();
    // For each dependency, the row that holds its foreign key, and the columns that can be NULL.
    let (mut dependencies, mut holders, mut broken) = (Vec::new(), Vec::new(), Vec::new());
    let mut moves = Vec::new();
    let mut is_chained = vec![false; groups.len()];
    for (rule, spare) in rules.iter().zip(&spare) {
        let matches = rule.matches(tables, groups);
        plan.unread.extend(matches.unread);
        let is_delete = matches!(rule.reason, Reason::IsPointedAt(_));
        for (waiter, awaited) in matches.pairs {
            let (from, to) = (first[rule.waiter] + waiter, first[rule.awaited] + awaited);
            let holder = ids[if is_delete { to } else { from }];
            // The update finds its row by the primary key.
            let can_be_null = tables[holder.table].has_key(holder.row)
                && clearable(tables, holder, spare).next().is_some();
            // An engine that checks row by row refuses to delete even a row that points at itself.
            if from == to && is_delete && can_be_null && !can_store_knots {
                broken.push(dependencies.len());
            }
            if is_delete && can_be_null && groups[rule.awaited].operation == Operation::Update {
                moves.push(dependencies.len());
            }
            let strength = rule.strength(groups, can_be_null, can_store_knots);
            dependencies.push(Dependency { from, to, strength });
            holders.push((holder, spare));
            is_chained[rule.waiter] |= rule.waiter == rule.awaited;
        }
    }

    // A row that moves from a deleted row to one that must wait for that delete goes by way of NULL.
    if !moves.is_empty() {
        let cycle_of = components(ids.len(), dependencies.iter().map(|it| (it.from, it.to)));
        for at in moves {
            let Dependency { from, to, .. } = &mut dependencies[at];
            if cycle_of[*from] == cycle_of[*to] {
                *to = *from;
                broken.push(at);
            }
        }
    }

    let order = order::order(runs.as_ref().unwrap_or(&group_of), &dependencies);
    for (holder, spare) in order.deferred.into_iter().chain(broken).map(|at| holders[at]) {
        let is_new = tables.write(holder) == Some(Operation::Insert);
        let nulls = if is_new { &mut plan.set_late } else { &mut plan.cleared_early };
        let columns = nulls[holder.table].entry(holder.row).or_default();
        columns.extend(clearable(tables, holder, spare));
        columns.sort_unstable();
        columns.dedup();
    }

    let mut waves = Waves::new(ids.len(), &dependencies);
    for turn in order.turns {
        match turn {
            Turn::Rows(rows) => {
                let at = group_of[rows[0]];
                let parts = if groups[at].operation == Operation::Insert {
                    vec![rows]
                } else {
                    waves.split(rows)
                };
                plan.steps.extend(parts.into_iter().map(|rows| {
                    let rows = rows.into_iter().map(|row| ids[row].row).collect();
                    Step::Rows(Group { rows, is_chained: is_chained[at], ..groups[at] })
                }));
            }
            Turn::Knots(knots) => {
                let operation = |knot: &Vec<usize>| groups[group_of[knot[0]]].operation;
                for alike in knots.chunk_by(|a, b| operation(a) == operation(b)) {
                    let knots = alike.iter().map(|knot| knot.iter().map(|&row| ids[row]).collect());
                    plan.steps.push(Step::Knots(operation(&alike[0]), knots.collect()));
                }
            }
        }
    }
}

/// Those of the `spare` columns that can be NULL for a while in this row. An update sets only its own again.
fn clearable(
    tables: &Tables<'_>,
    id: RowId,
    spare: &[ColumnIdx],
) -> impl Iterator<Item = ColumnIdx> {
    let is_update = tables.write(id) == Some(Operation::Update);
    spare
        .iter()
        .copied()
        .filter(move |&column| !is_update || tables[id.table].changes(id.row, column))
}

/// An insert takes its rows in the order given, but an update or a delete in any order. So two of
/// their rows that wait for each other need a statement each.
struct Waves {
    awaited: Lists,
    /// The wave of each row of the turn at hand that has been placed.
    wave_of: Vec<Option<usize>>,
}

impl Waves {
    fn new(rows: usize, dependencies: &[Dependency]) -> Self {
        let awaited = Lists::new(rows, dependencies.iter().map(|it| (it.from, it.to)));
        Self { awaited, wave_of: vec![None; rows] }
    }

    /// Splits a turn into the fewest waves in which no row waits for another.
    fn split(&mut self, rows: Vec<usize>) -> Vec<Vec<usize>> {
        let mut waves: Vec<Vec<usize>> = Vec::new();
        for &row in &rows {
            let after = self.awaited.of(row).iter().filter_map(|&other| self.wave_of[other]).max();
            let wave = after.map_or(0, |wave| wave + 1);
            self.wave_of[row] = Some(wave);
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(row);
        }
        rows.into_iter().for_each(|row| self.wave_of[row] = None);
        waves.iter_mut().for_each(|wave| wave.sort_unstable());
        waves
    }
}
