//! What a save learns from a failed attempt, if another can do better.
//!
//! Some failures are of a graph's own making: SeaORM's calls, one after another, would not have had them.
//! To rule them out beforehand would cost every save, so the attempt is rolled back and made again.

use super::{
    model::{Operation, Requests, Tables},
    plan::{Group, Order, Plan, Step},
};
use crate::{
    Error,
    error::{self, is_foreign_key_violation, mysql_number},
};

/// How often a link may collide although the attempt before has found no more of them stored. Another
/// writer may have removed the link again; or else the violation is not of the link at all.
const BLIND_COLLISIONS: usize = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Caution {
    /// The order of arrival, once batches have failed on a constraint that no entity declares.
    pub order: Order,
    /// Whether a cascade has missed a child: one that is younger than the transaction's snapshot, or
    /// whose owner was stored anew while the lock waited for it.
    has_missed_a_child: bool,
    /// How often the insert of links between stored rows has violated a unique key.
    collisions: usize,
    /// How many of those links were new the last time.
    new_links: usize,
    /// Whether MariaDB has refused to lock a row that has changed since the transaction's snapshot.
    pub has_outlived_a_snapshot: bool,
}

impl Caution {
    /// Whether another writer has overtaken a read of an earlier attempt.
    pub fn is_overtaken(&self) -> bool {
        self.collisions > 0 || self.has_missed_a_child
    }

    /// Changes if an attempt under `READ COMMITTED` would not have had `error`.
    pub fn learn_of_snapshot(&mut self, error: &Error) {
        self.has_outlived_a_snapshot |= error.refusal().and_then(mysql_number) == Some(1020);
    }

    /// Changes if `error`, which came from this step of the plan, is worth another attempt.
    pub fn learn(
        &mut self,
        tables: &Tables<'_>,
        requests: &Requests,
        (plan, step): (&Plan, usize),
        error: &Error,
        has_other_writers: bool,
    ) {
        let Some(failed) = plan.steps[step].group() else { return };
        let links =
            requests.unsure_links.iter().chain(&requests.added_links).map(|&(link, _)| link);
        let mut new = links.filter(|&link| tables.row(link).operation == Operation::Insert);
        let new_links = new.clone().count();
        if failed.operation == Operation::Insert && new.any(|link| link.table == failed.table) {
            if is_duplicate(error)
                && (self.collisions < BLIND_COLLISIONS || new_links < self.new_links)
            {
                (self.collisions, self.new_links) = (self.collisions + 1, new_links);
            }
        } else if !self.has_missed_a_child
            && matches!(error, Error::Statement { source, .. } if is_foreign_key_violation(source))
            && failed.operation == Operation::Delete
            && requests.needs_reads()
            && has_other_writers
        {
            self.has_missed_a_child = true;
        } else if is_out_of_turn(
            tables,
            (&plan.steps[..step], failed, &plan.steps[step + 1..]),
            error,
        ) {
            self.order = Order::OfArrival;
        }
    }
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
