//! Ordering rows by their dependencies. Rows, groups and dependencies are only numbers here.

#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, VecDeque},
};

use super::components::{Lists, components};

/// Row `from` is to be written after row `to`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dependency {
    pub from: usize,
    pub to: usize,
    pub strength: Strength,
}

/// What it takes to write the two rows of a dependency the other way round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strength {
    /// Nothing: the database has no constraint.
    Unenforced,
    /// An update, so that the foreign key is NULL in the meantime.
    Nullable,
    /// It cannot be done.
    Required,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Turn {
    /// Rows of one group, each after those that it depends on.
    Rows(Vec<usize>),
    /// Cycles of required dependencies, each after those that it depends on.
    Knots(Vec<Vec<usize>>),
}

#[derive(Debug)]
pub(super) struct Schedule {
    pub turns: Vec<Turn>,
    /// The nullable dependencies that the order does not keep.
    pub deferred: Vec<usize>,
}

/// Orders the rows `0..group_of.len()` into few turns.
pub(super) fn order(group_of: &[usize], dependencies: &[Dependency]) -> Schedule {
    let len = group_of.len();
    let cycles = |ids: &[usize]| {
        components(len, ids.iter().map(|&id| (dependencies[id].from, dependencies[id].to)))
    };
    let mut kept: Vec<usize> = (0..dependencies.len()).collect();

    // A unit is a row, or a knot of rows that must be written at once.
    let required: Vec<_> = kept
        .iter()
        .copied()
        .filter(|&id| dependencies[id].strength == Strength::Required)
        .collect();
    let unit_of = cycles(&required);
    kept.retain(|&id| unit_of[dependencies[id].from] != unit_of[dependencies[id].to]);

    // From here on, a unit stands for its rows.
    let dependencies: Vec<_> = (dependencies.iter())
        .map(|dependency| Dependency {
            from: unit_of[dependency.from],
            to: unit_of[dependency.to],
            ..*dependency
        })
        .collect();
    let in_cycles = |ids: &[usize]| -> Vec<usize> {
        let cycle_of =
            components(len, ids.iter().map(|&id| (dependencies[id].from, dependencies[id].to)));
        ids.iter()
            .copied()
            .filter(|&id| cycle_of[dependencies[id].from] == cycle_of[dependencies[id].to])
            .collect()
    };
    let mut is_dropped = vec![false; dependencies.len()];
    let mut cyclic = in_cycles(&kept);
    cyclic.retain(|&id| {
        is_dropped[id] = dependencies[id].strength == Strength::Unenforced;
        !is_dropped[id]
    });
    let deferred = break_cycles(len, &dependencies, &in_cycles(&cyclic));
    deferred.iter().for_each(|&id| is_dropped[id] = true);
    kept.retain(|&id| !is_dropped[id]);

    Schedule { turns: turns(group_of, &unit_of, &dependencies, &kept), deferred }
}

/// Picks nullable dependencies among `cyclic` without which no cycle is left.
///
/// Units are placed after their targets while that is possible. When it is not, one that waits
/// only on nullable dependencies goes first, and those dependencies are the ones picked.
fn break_cycles(units: usize, dependencies: &[Dependency], cyclic: &[usize]) -> Vec<usize> {
    let is_required = |id: usize| usize::from(dependencies[id].strength == Strength::Required);
    let incoming = Lists::new(units, cyclic.iter().map(|&id| (dependencies[id].to, id)));
    let (mut waits, mut required_waits) = (vec![0; units], vec![0; units]);
    for &id in cyclic {
        waits[dependencies[id].from] += 1;
        required_waits[dependencies[id].from] += is_required(id);
    }
    let mut queue: VecDeque<_> =
        (0..units).filter(|&unit| waits[unit] > 0 && required_waits[unit] == 0).collect();
    let (mut is_placed, mut deferred) = (vec![false; units], Vec::new());
    while let Some(unit) = queue.pop_front() {
        if std::mem::replace(&mut is_placed[unit], true) {
            continue;
        }
        for &id in incoming.of(unit) {
            let holder = dependencies[id].from;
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

/// Places units after their targets, staying with one group for as long as it has any ready.
fn turns(
    group_of: &[usize],
    unit_of: &[usize],
    dependencies: &[Dependency],
    kept: &[usize],
) -> Vec<Turn> {
    let len = group_of.len();
    let rows = Lists::new(len, unit_of.iter().copied().zip(0..));
    let holders =
        Lists::new(len, kept.iter().map(|&id| (dependencies[id].to, dependencies[id].from)));
    let mut waits = vec![0; len];
    kept.iter().for_each(|&id| waits[dependencies[id].from] += 1);

    // A lane per group and a last one for knots, each in order of arrival.
    let (knot_lane, mut lanes) = (usize::MAX, BTreeMap::new());
    let enqueue = |lanes: &mut BTreeMap<_, BinaryHeap<_>>, unit| match *rows.of(unit) {
        [] => {}
        [row] => lanes.entry(group_of[row]).or_default().push(Reverse(row)),
        [first, ..] => lanes.entry(knot_lane).or_default().push(Reverse(first)),
    };
    (0..len).filter(|&unit| waits[unit] == 0).for_each(|unit| enqueue(&mut lanes, unit));

    let mut turns = Vec::new();
    while let Some(lane) = lanes.keys().next().copied() {
        let mut placed = Vec::new();
        while let Some(Reverse(row)) = lanes.get_mut(&lane).and_then(BinaryHeap::pop) {
            placed.push(row);
            for &holder in holders.of(unit_of[row]) {
                waits[holder] -= 1;
                if waits[holder] == 0 {
                    enqueue(&mut lanes, holder);
                }
            }
        }
        lanes.remove(&lane);
        turns.push(if lane == knot_lane {
            Turn::Knots(placed.into_iter().map(|row| rows.of(unit_of[row]).to_vec()).collect())
        } else {
            Turn::Rows(placed)
        });
    }
    turns
}
