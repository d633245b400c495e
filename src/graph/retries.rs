//! When a failed save is tried again by itself. There are two rules:
//!
//! 1. After a race that it has lost, it starts again, and reads anew.
//! 2. After a violated constraint that the order of arrival might not violate, it writes in that order.
//!
//! SeaORM's calls, one after another, would not have had these failures. To rule them out beforehand would
//! cost every save.

use super::{
    model::{Operation, Tables},
    plan::{Group, Order, Plan, Step},
};
use crate::{
    Error,
    error::{self, is_foreign_key_violation, is_newer_than_snapshot, needs_repeatable_read},
};

/// How often a save starts again although it has found no more of its links stored than before. Another
/// writer may have removed the link again; or else the violation is not of a link at all.
const BLIND_RACES: usize = 2;

/// What the attempts of one save have learnt.
#[derive(Default)]
pub(super) struct Retries {
    pub order: Order,
    /// Whether the last attempt has asked for another.
    pub is_due: bool,
    races: usize,
    /// How many links were new when one of them was a duplicate.
    new_links: usize,
    /// That error, if hooks had run before it.
    after_hooks: Option<Error>,
    /// Whether the server has refused to write under `READ COMMITTED`.
    pub keeps_isolation: bool,
}

impl Retries {
    /// Whether another writer has overtaken a read of an earlier attempt.
    pub fn is_overtaken(&self) -> bool {
        self.races > 0
    }

    pub fn lose_race(&mut self) {
        (self.races, self.is_due) = (self.races + 1, true);
    }

    /// Gives the last attempt's error if this one has decided the same, rather than run the hooks again.
    pub fn check_progress(&mut self, tables: &Tables<'_>) -> Result<(), Error> {
        self.after_hooks.take().filter(|_| new_links(tables) == self.new_links).map_or(Ok(()), Err)
    }

    /// Learns from any error of an attempt.
    pub fn learn_of_isolation(&mut self, error: &Error) {
        match error.refusal() {
            Some(it) if is_newer_than_snapshot(it) && !self.is_overtaken() => self.lose_race(),
            Some(it) if needs_repeatable_read(it) && !self.keeps_isolation => {
                (self.keeps_isolation, self.is_due) = (true, true)
            }
            _ => {}
        }
    }

    /// Learns from `error`, which came from this step of the plan.
    pub fn learn(
        &mut self,
        tables: &Tables<'_>,
        (plan, step): (&Plan, usize),
        error: &Error,
        have_hooks_run: bool,
    ) {
        let Some(failed) = plan.steps[step].group() else { return };
        if failed.operation == Operation::Insert
            && failed.ids().any(|id| tables.row(id).may_be_stored)
        {
            let new_links = new_links(tables);
            if is_duplicate(error) && (self.races < BLIND_RACES || new_links < self.new_links) {
                (self.new_links, self.after_hooks) =
                    (new_links, have_hooks_run.then(|| error.clone()));
                self.lose_race();
            }
        } else if self.order == Order::Batched
            && is_out_of_turn(tables, (&plan.steps[..step], failed, &plan.steps[step + 1..]), error)
        {
            (self.order, self.is_due) = (Order::OfArrival, true);
        }
    }
}

fn new_links(tables: &Tables<'_>) -> usize {
    tables.ids().filter(|&id| tables.row(id).may_be_stored && tables.write(id).is_some()).count()
}

/// Whether `error` may come from writing the rows of `failed` in another order than they arrived in.
fn is_out_of_turn(
    tables: &Tables<'_>,
    (before, failed, after): (&[Step], &Group, &[Step]),
    error: &Error,
) -> bool {
    let arrivals = |group: &Group| Vec::from_iter(group.ids().map(|id| tables.row(id).arrival));
    let (first, last) = (arrivals(failed).into_iter().min(), arrivals(failed).into_iter().max());
    let mut overtaken =
        after.iter().filter_map(Step::group).filter(|it| arrivals(it).into_iter().min() < last);
    match error {
        // ON DELETE CASCADE may have taken the row before it could move out of the way.
        Error::MissingRow { .. } => (before.iter().filter_map(Step::group))
            .any(|it| it.operation == Operation::Delete && arrivals(it).into_iter().max() > first),
        // An edit may not have freed the value yet.
        _ if is_duplicate(error) => {
            (failed.operation == Operation::Update && failed.rows.len() > 1)
                || overtaken.any(|it| it.table == failed.table && it.operation != Operation::Insert)
        }
        Error::Statement { source, .. } if is_foreign_key_violation(source) => {
            overtaken.next().is_some()
        }
        _ => false,
    }
}

fn is_duplicate(error: &Error) -> bool {
    error.refusal().is_some_and(error::is_duplicate)
}
