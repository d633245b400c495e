//! Holds what the crate did against what the manual allows.

use std::{collections::BTreeSet, fmt::Debug};

use super::{
    case::{Call, Case, Ending, Moment},
    manual::{Verdict, interpret},
    outcome::{Change, Counts, Hook, Outcome, Refusal, Refused},
    schema::{RowId, State, table},
    writer::{self, Step},
};

#[derive(Clone)]
pub struct Observed {
    /// The error of each call, if it failed. The graph goes on without that call.
    pub calls: Vec<Option<Refused>>,
    pub error: Option<Refused>,
    /// Its state is the one after both the save and the other writer.
    pub outcome: Outcome,
    /// The rows that the save has updated, as far as it shows.
    pub updated: BTreeSet<RowId>,
    pub writer: Written,
    /// Whether reads with no lock have seen the rows as they were before the other writer.
    pub reads_a_snapshot: bool,
}

/// When the other writer has committed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    Never,
    BeforeSave,
    /// While the save ran, or after it.
    Later,
}

/// The kind of a case that passes, for the tally; or what is wrong.
pub fn judge(case: &Case, observed: &Observed) -> Result<String, String> {
    let old = &case.stored;
    let new = &writer::apply(&case.writer, old).unwrap();
    // What the calls and the save may have seen, and whether the other writer comes last.
    let orders: &[_] = match observed.writer {
        Written::Never => &[([old, old], false)],
        Written::BeforeSave if case.moment != Moment::BeforeCalls => &[([old, new], false)],
        // The transaction's snapshot may hide the other's rows from a merge.
        Written::BeforeSave if case.in_transaction => &[([new, new], false), ([old, new], false)],
        Written::BeforeSave => &[([new, new], false)],
        Written::Later => &[([old, new], false), ([old, old], true)],
    };
    let mut faults = Vec::new();
    for &(states, writer_is_last) in orders {
        match judge_order(case, observed, states, writer_is_last) {
            Ok(kind) => return Ok(kind),
            Err(fault) => faults.push(fault),
        }
    }
    let is_hidden = observed.writer == Written::BeforeSave && observed.reads_a_snapshot;
    if (observed.writer == Written::Later || is_hidden)
        && links_to_replaced_row(case, observed, new)
    {
        return Ok("open: a row that is only linked to, and so not locked, is replaced".into());
    }
    Err(faults.join("\n  and in the other order: "))
}

/// Whether the other writer has given a row's key to another tenant, and the save has only linked to it.
fn links_to_replaced_row(case: &Case, observed: &Observed, new: &State) -> bool {
    let Some(Step::Insert(name, row)) = case.writer.last() else { return false };
    let id = table(name).id_of(row).unwrap();
    let Some(replaced) =
        case.stored.get(&id).filter(|_| observed.outcome.state.get(&id) == Some(row))
    else {
        return false;
    };
    let (mut seen, mut observed) = (new.clone(), observed.clone());
    seen.insert(id.clone(), replaced.clone());
    observed.outcome.state.insert(id, replaced.clone());
    judge_order(case, &observed, [&case.stored, &seen], false).is_ok()
}

fn judge_order(
    case: &Case,
    observed: &Observed,
    states: [&State; 2],
    writer_is_last: bool,
) -> Result<String, String> {
    // With no hooks, only another value shows an update.
    let was_updated = |id: &RowId| match table(id.0).has_hooks {
        true => observed.updated.contains(id),
        false => !writer_is_last && observed.outcome.state.get(id) != states[1].get(id),
    };
    let verdict = |calls: &[&Call]| interpret(case, calls, states, &was_updated);
    let finally = |state: &State| match writer_is_last {
        true => writer::apply(&case.writer, state).ok_or("the other writer would have failed"),
        false => Ok(state.clone()),
    };
    let mut calls = Vec::new();
    for (call, error) in case.calls.iter().zip(&observed.calls) {
        calls.push(call);
        if let Some(error) = error {
            allow(error, &verdict(&calls), case, observed).map_err(|it| format!("a call: {it}"))?;
            calls.pop();
        }
    }
    let verdict = verdict(&calls);
    if let Some(error) = &observed.error {
        allow(error, &verdict, case, observed)?;
        // A forgotten guard "comes before any hook or write, and is the same whether or not the row exists".
        let has_looked =
            matches!(error.0, Refusal::MissingRow | Refusal::Stale | Refusal::Restricted)
                && case.ending != Ending::SaveGraph;
        let has_run_hooks = observed.outcome.hooks.iter().any(|it| !it.is_empty());
        if verdict.has_forgotten_guard && verdict.open.is_none() && (has_looked || has_run_hooks) {
            return Err(format!("early {error:?}, though a guard is forgotten"));
        }
        same("rows after an error", &finally(states[1])?, &observed.outcome.state)?;
        return Ok(format!("{:?}", error.0));
    }
    if let Some(why) = verdict.open {
        return Ok(format!("open: {why}"));
    }
    if !verdict.must.is_empty() {
        return Err(format!("saved, but should fail as one of {:?}", verdict.must));
    }
    let state = finally(&verdict.outcome.state)?;
    let expected = Outcome { state, ..verdict.outcome.clone() }.with_labels_for_ids();
    let actual = observed.outcome.clone().with_labels_for_ids();
    same("rows", &expected.state, &actual.state)?;
    if let Some(changes) = &actual.changes {
        same("changes", expected.changes.iter().flatten(), changes)?;
        replay(changes, states[1])?;
    }
    if let Some(hooks) = &actual.hooks {
        // writers.md: the `before_` hooks run again in a second attempt.
        let may_repeat = observed.writer == Written::Later
            || observed.writer == Written::BeforeSave && case.in_transaction
            || verdict.may.contains(&Refusal::Unique);
        compare_hooks(&expected.hooks.unwrap(), hooks, may_repeat, &verdict)?;
    }
    if let (Some(expected), Some(actual)) = (expected.counts, actual.counts) {
        let most = expected.unchanged + verdict.maybe_unchanged;
        let unchanged = actual.unchanged.clamp(expected.unchanged, most);
        let updated =
            actual.updated.clamp(expected.updated - verdict.maybe_uncounted, expected.updated);
        if actual != (Counts { unchanged, updated, ..expected }) {
            return Err(format!("counts: expected {expected:?}, got {actual:?}"));
        }
    }
    let has_failed_call = observed.calls.iter().any(Option::is_some);
    Ok(if has_failed_call { "saved after a failed call" } else { "saved" }.into())
}

fn allow(
    error: &Refused,
    verdict: &Verdict,
    case: &Case,
    observed: &Observed,
) -> Result<(), String> {
    let Refused(refusal, message) = error;
    let lost_race = match observed.writer {
        Written::Later => {
            matches!(refusal, Refusal::Stale | Refusal::MissingRow | Refusal::Unavailable)
        }
        _ => *refusal == Refusal::Unavailable && case.in_transaction && !case.writer.is_empty(),
    };
    let is_open =
        verdict.open.is_some() && !matches!(refusal, Refusal::Other | Refusal::Unavailable);
    if verdict.must.contains(refusal) || verdict.may.contains(refusal) || lost_race || is_open {
        return Ok(());
    }
    Err(format!(
        "{refusal:?}, but the manual demands {:?} and allows {:?}: {message}",
        verdict.must, verdict.may
    ))
}

/// Compares two collections in any order.
fn same<T: Ord + Debug>(
    what: &str,
    expected: impl IntoIterator<Item = T>,
    actual: impl IntoIterator<Item = T>,
) -> Result<(), String> {
    let mut missing = Vec::from_iter(expected);
    let mut extra = Vec::new();
    for item in actual {
        match missing.iter().position(|other| *other == item) {
            Some(index) => _ = missing.remove(index),
            None => extra.push(item),
        }
    }
    if missing.is_empty() && extra.is_empty() {
        return Ok(());
    }
    Err(format!("{what}: expected {missing:?}, got {extra:?}").replace('"', "").replace("Some", ""))
}

/// Each change must start from what the changes before it have left.
fn replay(changes: &[Change], stored: &State) -> Result<(), String> {
    let mut state = stored.clone();
    for change in changes {
        if state.remove(&change.id) != change.before {
            return Err(format!("the changes do not replay, at {:?}", change.id));
        }
        state.extend(change.after.clone().map(|row| (change.id.clone(), row)));
    }
    Ok(())
}

fn compare_hooks(
    expected: &[(Hook, RowId)],
    actual: &[(Hook, RowId)],
    may_repeat: bool,
    verdict: &Verdict,
) -> Result<(), String> {
    if !actual.is_sorted_by_key(|(hook, _)| !hook.is_before()) {
        return Err("a `before_` hook ran after an `after_` hook".into());
    }

    let mut actual = actual.to_vec();
    for id in &verdict.deleted_in_vain {
        let pair = [Hook::BeforeDelete, Hook::AfterDelete].map(|hook| (hook, id.clone()));
        if pair.iter().all(|call| actual.contains(call) && !expected.contains(call)) {
            actual.retain(|call| !pair.contains(call));
        }
    }
    if may_repeat {
        let mut seen = BTreeSet::new();
        actual.retain(|call| {
            !call.0.is_before() || expected.contains(call) && seen.insert(call.clone())
        });
    }
    same("hooks", expected, &actual)
}
