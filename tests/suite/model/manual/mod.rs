//! The manual's rules, applied row by row to maps. Each function names the section that it follows.
//!
//! Where the manual leaves a choice, the verdict says so: `may` allows an error beside success, and
//! `open` gives up on the case. Neither is for a result that the manual rules out.

mod defaults;
mod guards;
mod mentions;
mod removals;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use super::{
    case::{Call, Case, Match, Model, Verb},
    outcome::{Change, Counts, Hook, Outcome, Refusal, Refusal::*},
    schema::*,
};

#[derive(Debug, Default)]
pub struct Verdict {
    /// If there is any, the save must fail.
    pub must: BTreeSet<Refusal>,
    pub may: BTreeSet<Refusal>,
    /// Why the manual does not say what happens.
    pub open: Option<&'static str>,
    /// Whether a guard is missing that no hook can give.
    pub has_forgotten_guard: bool,
    pub outcome: Outcome,
    /// How many more rows may count as unchanged: those with an update that sets nothing new.
    pub maybe_unchanged: usize,
    /// How many updates need not be counted: those that ran their hooks and had nothing to write.
    pub maybe_uncounted: usize,
    /// The rows that are deleted although they are not there. Each gets both hooks or neither.
    pub deleted_in_vain: Vec<RowId>,
}

/// What should come of `calls` and a save, if the calls saw `at_merge` and the save `at_save`.
///
/// A relation that repeats a stored foreign key may or may not count as an update. `was_updated`
/// tells which the crate chose, and the counts, hooks and versions must then agree with that.
pub fn interpret(
    case: &Case,
    calls: &[&Call],
    [at_merge, stored]: [&State; 2],
    was_updated: &dyn Fn(&RowId) -> bool,
) -> Verdict {
    let mut save = Save { case, at_merge, stored, was_updated, graph: Graph::default() };
    for call in calls {
        for model in &call.models {
            save.take_in(call.verb, model);
        }
    }
    save.point_foreign_keys();
    save.require_guards();
    save.complete_deletes();
    save.compare_guards();
    save.protect_other_tenants();
    save.delete_rows();
    save.compare_replaces();
    save.replace_lists();
    save.take_no_other_child();
    save.heed_restrictions();
    save.add_links();
    save.keep_links_in_their_tenant();
    save.refuse_contradictions();
    save.allow_for_disagreeing_guards();
    save.decide_updates();
    save.write();
    save.graph.verdict
}

struct Save<'a> {
    case: &'a Case,
    at_merge: &'a State,
    stored: &'a State,
    was_updated: &'a dyn Fn(&RowId) -> bool,
    graph: Graph,
}

#[derive(Default)]
struct Graph {
    rows: BTreeMap<RowId, Asked>,
    lists: Vec<List>,
    deletes: Vec<Delete>,
    /// The rows that natural keys have named so far.
    named: BTreeMap<(Name, Vec<Cell>), RowId>,
    /// The natural keys that have found a stored row.
    matched: BTreeSet<(Name, Vec<Cell>)>,
    /// The rows that go, each with whether its hooks run.
    deleted: BTreeMap<RowId, bool>,
    /// The fields that have gained or lost a link, or lost a child.
    relisted: BTreeSet<(RowId, &'static Field)>,
    /// The children of deleted rows that their relation keeps from being removed.
    restricted: Vec<(RowId, Name)>,
    /// Each row with one that its relation names with a `Set` tenant.
    on_purpose: BTreeSet<(RowId, RowId)>,
    updated: BTreeSet<RowId>,
    unchanged: usize,
    verdict: Verdict,
}

/// All mentions of one row.
#[derive(Clone, Default)]
struct Asked {
    arrival: usize,
    is_new: bool,
    /// Whether `push` has brought it.
    is_pushed: bool,
    /// Whether `add` has mentioned it.
    is_added: bool,
    found_by: Option<Match>,
    set: Row,
    /// The values of every mention, in either state.
    given: Vec<(Name, Cell)>,
    pointers: Vec<Pointer>,
    /// Whether it has an update with nothing to set: a bare `update`, or a relation that repeats what is stored.
    has_idle_update: bool,
    mentions: usize,
    is_named_as_stored: bool,
    is_named_by_key: bool,
    is_loaded: bool,
    /// The tenants that its mentions inherit.
    inherited: Vec<Cell>,
    /// Whether a mention is nested in a shared row, though its own tenant cannot be NULL.
    refuses_null: bool,
    /// Whether it is shared, and a mention has only inherited a tenant.
    is_borrowed: bool,
    /// What any mention holds as `Unchanged`.
    consents: Vec<(Name, Cell)>,
    /// The foreign keys that a mention outside of their list sets.
    moves_itself: BTreeSet<Name>,
}

/// A foreign key as a relation gives it.
#[derive(Clone)]
struct Pointer {
    column: Name,
    value: Cell,
    by_replace: bool,
    /// Whether either of the two models has no key, so that only a natural key can find a stored row.
    by_natural_key: bool,
    /// Whether the model holds the same value as `Unchanged`.
    as_loaded: bool,
    /// What the model holds as `Unchanged`.
    loaded: Option<Cell>,
    /// Whether a list gives it, and not a `belongs_to`.
    is_listed: bool,
}

#[derive(Clone)]
struct List {
    owner: RowId,
    field: &'static Field,
    members: Vec<RowId>,
    /// The members whose models here ask for nothing. Another mention may save one "by itself".
    passive: Vec<RowId>,
    replaces: bool,
    is_added: bool,
    /// Whether `reuse_by` has found its owner.
    is_of_reused: bool,
}

#[derive(Clone)]
struct Delete {
    id: RowId,
    given: Vec<(Name, Cell)>,
    cascades: bool,
    is_loaded: bool,
}

fn is_guard(id: &RowId, column: Name) -> bool {
    column == VERSION || table(id.0).fixed.contains(&column)
}

/// guards.md: "A row that differs from its model in one counts as not there."
fn has_fixed(name: Name, row: &Row, given: &[(Name, Cell)]) -> bool {
    given.iter().all(|(column, value)| !table(name).fixed.contains(column) || row[column] == *value)
}

fn is_stale(row: &Row, given: &[(Name, Cell)]) -> bool {
    given.iter().any(|&(column, value)| column == VERSION && row[VERSION] != value)
}

impl Save<'_> {
    fn must(&mut self, refusal: Refusal) {
        self.graph.verdict.must.insert(refusal);
    }

    fn may(&mut self, refusal: Refusal) {
        self.graph.verdict.may.insert(refusal);
    }

    /// A refusal that the manual demands, or else leaves to the crate.
    fn refuse(&mut self, refusal: Refusal, is_demanded: bool) {
        if is_demanded { self.must(refusal) } else { self.may(refusal) }
    }

    fn open(&mut self, why: &'static str) {
        self.graph.verdict.open = Some(why);
    }

    fn row(&mut self, id: &RowId) -> &mut Asked {
        let arrival = self.graph.rows.len();
        self.graph.rows.entry(id.clone()).or_insert(Asked { arrival, ..Asked::default() })
    }

    fn is_new(&self, id: &RowId) -> bool {
        self.graph.rows.get(id).is_some_and(|row| row.is_new)
    }

    fn lists_of(&self, owner: &RowId) -> impl Iterator<Item = &List> {
        self.graph.lists.iter().filter(move |list| list.owner == *owner)
    }
}
