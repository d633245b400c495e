//! Ordering rows by their links. Rows, tables and links are only numbers here.

#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use super::components::{Lists, components};

/// Row `from` holds a foreign key to row `to`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    pub strength: Strength,
}

/// What it takes to insert a row before the one that it points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strength {
    /// Nothing: the database has no constraint.
    Unenforced,
    /// A NULL now, and an update later.
    Nullable,
    /// It cannot be done.
    Required,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Batch {
    /// Rows of one table, each after those that it points at.
    Rows(Vec<usize>),
    /// Cycles of required links, each after those that it points at.
    Knots(Vec<Vec<usize>>),
}

#[derive(Debug)]
pub(super) struct Order {
    pub batches: Vec<Batch>,
    /// The links to insert as NULL, and close with an update.
    pub deferred: Vec<usize>,
}

/// Orders the rows `0..table_of.len()` into few batches.
pub(super) fn order(table_of: &[usize], links: &[Link]) -> Order {
    let len = table_of.len();
    let cycles =
        |ids: &[usize]| components(len, ids.iter().map(|&id| (links[id].from, links[id].to)));
    let mut kept: Vec<usize> = (0..links.len()).collect();

    // A unit is a row, or a knot of rows that must be written at once.
    let required: Vec<_> =
        kept.iter().copied().filter(|&id| links[id].strength == Strength::Required).collect();
    let unit_of = cycles(&required);
    kept.retain(|&id| unit_of[links[id].from] != unit_of[links[id].to]);

    // From here on, a unit stands for its rows.
    let links: Vec<_> = (links.iter())
        .map(|link| Link { from: unit_of[link.from], to: unit_of[link.to], ..*link })
        .collect();
    let in_cycles = |ids: &[usize]| -> Vec<usize> {
        let cycle_of = components(len, ids.iter().map(|&id| (links[id].from, links[id].to)));
        ids.iter()
            .copied()
            .filter(|&id| cycle_of[links[id].from] == cycle_of[links[id].to])
            .collect()
    };
    let mut is_dropped = vec![false; links.len()];
    let mut cyclic = in_cycles(&kept);
    cyclic.retain(|&id| {
        is_dropped[id] = links[id].strength == Strength::Unenforced;
        !is_dropped[id]
    });
    let deferred = break_cycles(len, &links, &in_cycles(&cyclic));
    deferred.iter().for_each(|&id| is_dropped[id] = true);
    kept.retain(|&id| !is_dropped[id]);

    Order { batches: batches(table_of, &unit_of, &links, &kept), deferred }
}

/// Picks nullable links among `cyclic` without which no cycle is left.
///
/// Units are placed after their targets while that is possible. When it is not, one that waits
/// only on nullable links goes first, and those links are the ones picked.
fn break_cycles(units: usize, links: &[Link], cyclic: &[usize]) -> Vec<usize> {
    let is_required = |id: usize| usize::from(links[id].strength == Strength::Required);
    let incoming = Lists::new(units, cyclic.iter().map(|&id| (links[id].to, id)));
    let (mut waits, mut required_waits) = (vec![0; units], vec![0; units]);
    for &id in cyclic {
        waits[links[id].from] += 1;
        required_waits[links[id].from] += is_required(id);
    }
    let mut queue: VecDeque<_> =
        (0..units).filter(|&unit| waits[unit] > 0 && required_waits[unit] == 0).collect();
    let (mut is_placed, mut deferred) = (vec![false; units], Vec::new());
    while let Some(unit) = queue.pop_front() {
        if std::mem::replace(&mut is_placed[unit], true) {
            continue;
        }
        for &id in incoming.of(unit) {
            let holder = links[id].from;
            waits[holder] -= 1;
            required_waits[holder] -= is_required(id);
            if is_placed[holder] {
                deferred.push(id);
            } else if waits[holder] == 0 {
                queue.push_front(holder);
            } else if required_waits[holder] == 0 {
                queue.push_back(holder);
            }
        }
    }
    deferred
}

/// Places units after their targets, staying with one table for as long as it has any ready.
fn batches(table_of: &[usize], unit_of: &[usize], links: &[Link], kept: &[usize]) -> Vec<Batch> {
    let len = table_of.len();
    let rows = Lists::new(len, unit_of.iter().copied().zip(0..));
    let holders = Lists::new(len, kept.iter().map(|&id| (links[id].to, links[id].from)));
    let mut waits = vec![0; len];
    kept.iter().for_each(|&id| waits[links[id].from] += 1);

    // A lane per table and a last one for knots, each in order of arrival.
    let knot_lane = table_of.iter().max().map_or(0, |table| table + 1);
    let mut lanes = vec![BinaryHeap::new(); knot_lane + 1];
    let enqueue = |lanes: &mut [BinaryHeap<_>], unit| match *rows.of(unit) {
        [] => {}
        [row] => lanes[table_of[row]].push(Reverse(row)),
        [first, ..] => lanes[knot_lane].push(Reverse(first)),
    };
    (0..len).filter(|&unit| waits[unit] == 0).for_each(|unit| enqueue(&mut lanes, unit));

    let mut batches = Vec::new();
    while let Some(lane) = lanes.iter().position(|lane| !lane.is_empty()) {
        let mut placed = Vec::new();
        while let Some(Reverse(row)) = lanes[lane].pop() {
            placed.push(row);
            for &holder in holders.of(unit_of[row]) {
                waits[holder] -= 1;
                if waits[holder] == 0 {
                    enqueue(&mut lanes, holder);
                }
            }
        }
        batches.push(if lane == knot_lane {
            Batch::Knots(placed.into_iter().map(|row| rows.of(unit_of[row]).to_vec()).collect())
        } else {
            Batch::Rows(placed)
        });
    }
    batches
}
