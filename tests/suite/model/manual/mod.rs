//! The manual's rules, applied row by row to maps. Each function names the section that it follows.
//!
//! Where the manual leaves a choice, the verdict says so: `may` allows an error beside success, and
//! `open` gives up on the case. Neither is for a result that the manual rules out.

mod defaults;

use std::collections::{BTreeMap, BTreeSet};

use self::defaults::{Around, inherited};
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

/// Whether a model is a stored row, with nothing set in it or under it.
fn is_passive(model: &Model) -> bool {
    model.has_unchanged_key()
        && model.set.keys().all(|column| table(model.table).fixed.contains(column))
        && model.fields.iter().all(|held| {
            held.field.kind == Kind::BelongsTo
                || !held.replaces && held.models.iter().all(is_passive)
        })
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

    /// saving.md, "New or stored".
    fn take_in(&mut self, verb: Verb, model: &Model) {
        if matches!(verb, Verb::Delete | Verb::CascadeDelete) {
            let id = table(model.table).id_of(&model.given()).unwrap();
            if self.is_new(&id) {
                self.must(Inexpressible); // "A row that is deleted, and also written"
            }
            let (given, cascades) = (Vec::from_iter(model.given()), verb == Verb::CascadeDelete);
            self.graph.deletes.push(Delete { id, given, cascades, is_loaded: model.is_loaded() });
        } else {
            self.mention(verb, model, None, &[]);
        }
    }

    /// saving.md, "One key is one row", and "What a nested model means".
    fn mention(
        &mut self,
        verb: Verb,
        model: &Model,
        place: Option<&Field>,
        around: Around,
    ) -> RowId {
        let (own, has_tenant) =
            (model.given().get(TENANT).copied(), table(model.table).has_tenant());
        let mut inherited = inherited(around, model.has_unchanged_key()).filter(|_| own.is_none());
        let refuses_null = inherited
            .take_if(|it| it.is_none() && has_tenant && !is_nullable(model.table, TENANT))
            .is_some();
        let around = &Vec::from_iter(around.iter().copied().chain(own));
        let (is_loaded, mut model) = (model.is_loaded(), model.clone());
        let cells = if model.has_unchanged_key() { &mut model.unchanged } else { &mut model.set };
        cells.extend(inherited.filter(|_| has_tenant).map(|it| (TENANT, it)));
        let (id, is_new, found_by) = self.identify(verb, &model);
        let is_shared =
            !is_new && has_tenant && self.stored.get(&id).is_some_and(|it| it[TENANT].is_none());
        let row = self.row(&id);
        if inherited.is_some() && is_shared {
            row.is_borrowed = true;
            model.set.remove(TENANT);
            model.unchanged.remove(TENANT);
        }
        let model = &model;
        row.inherited.extend(inherited);
        row.is_loaded |= is_loaded;
        row.refuses_null |= refuses_null;
        row.is_named_by_key |= found_by.is_none();
        row.consents.extend(model.unchanged.clone());
        let pointing = model
            .fields
            .iter()
            .filter(|it| it.field.kind == Kind::BelongsTo)
            .map(|it| it.field.column);
        let listed_by = place.filter(|it| it.kind != Kind::BelongsTo).map(|it| it.column);
        row.moves_itself
            .extend(model.set.keys().copied().filter(|&it| Some(it) != listed_by).chain(pointing));
        let is_pushed_twice = verb == Verb::Push && row.is_pushed;
        let is_pushed_and_new = is_new && row.is_new && (verb == Verb::Push) != row.is_pushed;
        let is_pushed_late = verb == Verb::Push && row.mentions > 0 && !row.is_new;
        row.mentions += 1;
        row.is_named_as_stored |= !is_new;
        row.is_new |= is_new;
        row.has_idle_update |= verb == Verb::Update;
        row.is_pushed |= verb == Verb::Push;
        row.is_added |= verb == Verb::Add;
        row.found_by = row.found_by.or(found_by);
        if is_pushed_twice {
            self.must(DuplicateKey);
        }
        if is_pushed_late {
            self.may(MissingRow);
            self.may(Inexpressible);
        }
        if is_pushed_and_new {
            self.may(Inexpressible);
            self.may(DuplicateKey);
        }
        let is_reused = found_by == Some(Match::Reuse);
        for (column, value) in model.given() {
            if !is_reused || table(id.0).fixed.contains(&column) {
                self.row(&id).given.push((column, value));
            }
        }
        for (&column, &value) in model.set.iter().filter(|_| !is_reused) {
            let is_natural = found_by.is_some() && table(id.0).natural_key.contains(&column);
            if table(id.0).key.contains(&column) || is_natural {
                continue;
            }
            if self.row(&id).set.insert(column, value).is_some_and(|other| other != value) {
                self.must(DuplicateKey);
                if listed_by == Some(column)
                    || self.row(&id).pointers.iter().any(|it| it.column == column)
                {
                    self.open("two values for a foreign key, of which a relation overrules one");
                }
            }
            if verb == Verb::Add && !is_new {
                if is_guard(&id, column) || self.is_new(&id) {
                    self.may(Inexpressible)
                } else {
                    self.must(Inexpressible)
                }
            }
        }
        for held in &model.fields {
            let (column, replaces) = (held.field.column, held.replaces);
            // Each member, and whether it is a new row that an earlier mention has given its parent.
            let (members, stay): (Vec<_>, Vec<_>) = (held.models.iter())
                .map(|it| {
                    let known = self.graph.rows.len();
                    let member = self.mention(verb, it, Some(held.field), around);
                    let asked = &self.graph.rows[&member];
                    let stays = self.reuses(verb, it) && asked.is_new && asked.arrival < known;
                    (member, stays && held.field.kind == Kind::HasMany)
                })
                .unzip();
            for (member, _) in
                members.iter().zip(&held.models).filter(|(_, it)| it.set.contains_key(TENANT))
            {
                let holder = match held.field.kind {
                    Kind::BelongsTo => id.clone(),
                    Kind::ManyToMany => (JUNCTION, vec![id.1[0], member.1[0]]),
                    _ => continue,
                };
                if around.is_empty() {
                    self.may(MissingRow); // A link crosses only from a model that has a tenant.
                }
                self.graph.on_purpose.insert((holder, member.clone()));
            }
            let pointer = |child: &Model, value: Cell, by_replace| {
                let as_loaded = child.unchanged.get(column) == Some(&value);
                let by_natural_key =
                    found_by.is_some() || table(child.table).id_of(&child.given()).is_none();
                let (loaded, is_listed) =
                    (child.unchanged.get(column).copied(), held.field.kind != Kind::BelongsTo);
                Pointer { column, value, by_replace, by_natural_key, as_loaded, loaded, is_listed }
            };
            match held.field.kind {
                Kind::BelongsTo if is_reused => continue,
                Kind::BelongsTo => {
                    let target = members.first().map(|target| target.1[0]);
                    self.row(&id).pointers.push(pointer(model, target, false));
                    continue;
                }
                Kind::HasOne | Kind::HasMany => {
                    for ((member, child), stays) in members.iter().zip(&held.models).zip(&stay) {
                        // imports.md: "A reused row keeps its parent wherever it is nested."
                        if !self.reuses(verb, child) || self.is_new(member) && !stays {
                            let by_replace = replaces && held.field.kind == Kind::HasMany;
                            self.row(member).pointers.push(pointer(
                                child,
                                Some(id.1[0]),
                                by_replace,
                            ));
                        }
                    }
                }
                Kind::ManyToMany => {}
            }
            // A `has_one` that holds its child as it was loaded asks for nothing.
            let is_as_loaded = |child: &Model| {
                child.has_unchanged_key() && pointer(child, Some(id.1[0]), false).as_loaded
            };
            let is_loaded_one =
                held.field.kind == Kind::HasOne && held.models.iter().any(is_as_loaded);
            if is_loaded_one
                && children(self.stored, &id)
                    .iter()
                    .any(|(it, _)| it.0 == held.field.target && *it != members[0])
            {
                self.open("a loaded `has_one` whose child another has replaced");
            }
            let replaces = replaces && !is_loaded_one;
            let is_placed =
                |child: &Model| table(child.table).fixed.contains(&column) || is_as_loaded(child);
            let passive = members
                .iter()
                .zip(&held.models)
                .zip(&stay)
                .filter(|((_, it), stays)| **stays || is_placed(it) && is_passive(it));
            let passive = passive.map(|((member, _), _)| member.clone()).collect();
            let (owner, field, is_added) = (id.clone(), held.field, verb == Verb::Add);
            self.graph.lists.push(List {
                owner,
                field,
                members,
                passive,
                replaces,
                is_added,
                is_of_reused: is_reused,
            });
        }
        id
    }

    fn natural_key(&self, verb: Verb, model: &Model) -> Option<Match> {
        let heeds =
            matches!(verb, Verb::Merge | Verb::MergeAll) && !model.given().contains_key("id");
        self.case.natural_keys.get(model.table).copied().filter(|_| heeds)
    }

    fn reuses(&self, verb: Verb, model: &Model) -> bool {
        self.natural_key(verb, model) == Some(Match::Reuse)
    }

    /// Which row a model is, whether it is new, and what has found it. imports.md, "Natural keys".
    fn identify(&mut self, verb: Verb, model: &Model) -> (RowId, bool, Option<Match>) {
        let (table, mut given) = (table(model.table), model.given());
        if self.natural_key(verb, model).is_some() && !given.contains_key(TENANT) {
            self.must(Unguarded); // "So must a record that a natural key is to find."
        }
        given.entry(TENANT).or_default();

        if let Some(id) = table.id_of(&given) {
            let is_stored = verb == Verb::Update || verb != Verb::Push && model.has_unchanged_key();
            if !is_stored && self.case.natural_keys.contains_key(table.name) {
                let first = self
                    .graph
                    .named
                    .entry((table.name, vec![given[TENANT], given["name"]]))
                    .or_insert(id.clone());
                if first.1[0] >= FIRST_ISSUED {
                    self.open("a new row with a key, after one with only its natural key");
                }
            }
            return (id, !is_stored, None);
        }
        let issued = (table.name, vec![FIRST_ISSUED + self.graph.rows.len() as i64]);
        let how = self.natural_key(verb, model);
        if how.is_none() && self.case.natural_keys.contains_key(table.name) {
            // A later merge finds the row that `add` or `push` has brought.
            self.graph
                .named
                .entry((table.name, vec![given[TENANT], given["name"]]))
                .or_insert(issued.clone());
        }
        if how.is_none() || given["name"].is_none() {
            return (issued, true, None);
        }
        let guards = Vec::from_iter(given.clone());
        let mut matches = Vec::new();
        for (id, row) in self.at_merge.iter().filter(|(id, _)| id.0 == table.name) {
            let is_equal = table.natural_key.iter().all(|column| row[column] == given[column]);

            if is_equal && has_fixed(id.0, row, &guards) {
                matches.push(id.clone());
            }
        }
        let name = (table.name, vec![given[TENANT], given["name"]]);
        if matches.len() > 1 {
            self.open("a natural key of two shared rows");
        }
        if let Some(id) = matches.pop() {
            self.graph.matched.insert(name);
            return (id, false, how);
        }
        // "New rows are one row if they are equal in Rust."
        let id = self.graph.named.entry(name).or_insert(issued.clone()).clone();
        let found_by = how.filter(|_| id != issued);
        (id, true, found_by)
    }

    /// saving.md: "A foreign key that you set wins over a relation that only repeats what is stored.
    /// A `Replace` wins over the column, and so does a relation that names another row, or in which a
    /// natural key finds either row."
    fn point_foreign_keys(&mut self) {
        for (id, asked) in self.graph.rows.clone() {
            let stored = self.stored.get(&id).filter(|_| !asked.is_new);
            for Pointer { column, value, by_replace, by_natural_key, as_loaded, .. } in
                asked.pointers.clone()
            {
                self.row(&id).given.push((column, value));
                // "A relation never overwrites a fixed column that is given, also in a new row."
                if is_guard(&id, column)
                    && asked.given.iter().any(|it| it.0 == column && it.1 != value)
                    && asked.is_new
                {
                    self.refuse(MissingRow, asked.set.get(column) != Some(&value));
                }
                if !asked.is_new && is_guard(&id, column) {
                    if asked.pointers.iter().any(|it| it.column == column && it.value != value) {
                        self.may(Inexpressible);
                    }
                    continue;
                }
                if asked.mentions > 1
                    && asked
                        .given
                        .iter()
                        .copied()
                        .chain(asked.pointers.iter().map(|it| (it.column, it.value)))
                        .any(|it| it.0 == column && it.1 != value)
                {
                    self.may(DuplicateKey);
                }
                let repeats = |value| stored.is_some_and(|row| row[column] == value);
                let rival =
                    asked.pointers.iter().find(|it| it.column == column && it.value != value);
                match rival {
                    Some(rival) if repeats(value) || repeats(rival.value) => {
                        self.open("two relations for a foreign key, of which one is stored");
                    }
                    Some(rival) if asked.is_new && (as_loaded || rival.as_loaded) => {
                        self.open(
                            "a new row, which another mention has loaded with another parent",
                        );
                    }
                    Some(_) if is_guard(&id, column) => {
                        self.must(MissingRow);
                        self.may(Inexpressible);
                    }
                    Some(_) => self.must(Inexpressible),
                    None => {}
                }
                let is_set = asked.set.contains_key(column);
                if is_set
                    && self
                        .at_merge
                        .get(&id)
                        .zip(stored)
                        .is_some_and(|(old, new)| old[column] != new[column])
                {
                    self.open("a foreign key that is set twice, and that another writer changes");
                }
                if as_loaded && !asked.is_new && !repeats(value) {
                    // The model is out of date, so it cannot tell that the relation moves the row.
                    self.may(MissingRow);
                    self.row(&id).has_idle_update |= value.is_none();
                    if is_set || rival.is_some() {
                        self.open("an old foreign key in one mention, and a new one in another");
                    }
                    if !by_replace && !(self.was_updated)(&id) {
                        continue;
                    }
                    if !by_replace {
                        self.open("an old foreign key in a row that is written");
                    }
                }
                if by_natural_key && is_set && asked.mentions > 1 && repeats(value) {
                    self.open("a relation of a found row, and a foreign key in another mention");
                }
                if !repeats(value) || (by_replace || by_natural_key) && is_set {
                    self.row(&id).set.insert(column, value);
                } else if !is_set && (!as_loaded || value.is_none()) {
                    self.row(&id).has_idle_update = true;
                }
            }
        }
    }

    /// "To ask is to set a column, to delete, to replace a list, to hold a many-to-many entry, or to
    /// nest a child that is new or asks. To be pointed at is not."
    fn asks(&self, id: &RowId) -> bool {
        let asked = &self.graph.rows[id];
        let asks_through = |list: &List| {
            list.replaces
                || list.field.kind == Kind::ManyToMany && !list.members.is_empty()
                || list.members.iter().any(|it| !list.passive.contains(it) && self.asks(it))
        };
        asked.is_new
            || asked.set.keys().any(|column| !table(id.0).fixed.contains(column))
            || self.lists_of(id).any(asks_through)
    }

    /// guards.md, and the first row of errors.md, "What a graph refuses".
    fn compare_guards(&mut self) {
        let is_empty =
            self.graph.deletes.is_empty() && self.graph.rows.keys().all(|id| !self.asks(id));
        for (id, asked) in self.graph.rows.clone().into_iter().filter(|(_, it)| !it.is_new) {
            let is_guarded = asked.given.iter().any(|(it, _)| table(id.0).fixed.contains(it));
            let in_replace = self.graph.lists.iter().any(|list| {
                list.replaces && list.field.kind == Kind::HasMany && list.members.contains(&id)
            });
            let is_related = !asked.pointers.is_empty()
                || self.graph.lists.iter().any(|list| {
                    list.members.contains(&id) || list.owner == id && !list.members.is_empty()
                })
                || self
                    .graph
                    .rows
                    .values()
                    .flat_map(|it| &it.pointers)
                    .any(|it| parent(it.column, it.value).as_ref() == Some(&id));
            let is_just_deleted =
                self.case.stored.contains_key(&id) && !self.stored.contains_key(&id);
            let is_edited = asked.set.keys().any(|column| !table(id.0).fixed.contains(column));
            if let Some(found) = self.at_merge.get(&id).filter(|_| asked.found_by.is_some()) {
                if asked.set.get("name").is_some_and(|&name| name != found["name"]) {
                    self.open("a natural key of a row that the graph renames");
                }
                let differs = |column| {
                    self.stored.get(&id).is_some_and(|row| row.get(column) != found.get(column))
                };
                if differs("name") || in_replace && differs("client_code") {
                    self.may(MissingRow); // Another writer has renamed it, or taken it from its list.
                }
                if in_replace && asked.mentions > 1 && asked.set.contains_key("client_code") {
                    self.may(DuplicateKey); // No mention moves a child that a `Replace` lists.
                }
            }
            // "The first model that fails decides the error", and that may be one with the right tenant.
            if asked.mentions > 1
                && self.stored.get(&id).is_some_and(|row| {
                    !has_fixed(id.0, row, &asked.given) && is_stale(row, &asked.given)
                })
            {
                self.may(Stale);
            }
            match self.stored.get(&id).filter(|row| has_fixed(id.0, row, &asked.given)) {
                // A graph that asks for nothing reads nothing.
                None if is_empty => self.may(MissingRow),
                // A row that is only linked to is read with no lock, so a snapshot or the merge may have shown it.
                None if (self.case.in_transaction || asked.found_by.is_some())
                    && is_just_deleted
                    && !self.asks(&id)
                    && !in_replace =>
                {
                    self.may(MissingRow)
                }
                None if self.is_found_equal(&id) => self.may(MissingRow),
                None if is_guarded && (is_related || self.asks(&id)) || is_edited || in_replace => {
                    self.must(MissingRow)
                }
                None => self.may(MissingRow),
                Some(row) if is_stale(row, &asked.given) && self.asks(&id) => self.must(Stale),
                Some(row) if is_stale(row, &asked.given) && self.may_ask(&id) => self.may(Stale),
                Some(_) => {}
            }
        }
    }

    /// Whether there is an idle update on or under the row, or another mention asks for a row under it.
    fn may_ask(&self, id: &RowId) -> bool {
        self.graph.rows[id].has_idle_update
            || self
                .lists_of(id)
                .flat_map(|list| &list.members)
                .any(|it| self.may_ask(it) || self.asks(it))
    }

    /// changes.md: "A row that `upsert_by` finds is compared as of the merge."
    fn is_found_equal(&self, id: &RowId) -> bool {
        let asked = &self.graph.rows[id];
        // In a transaction of the caller's, MySQL's merge may have read an old snapshot. So the save reads again,
        // as it does to compare a version.
        let is_read_again = (self.case.in_transaction || table(id.0).is_versioned())
            && self.at_merge.get(id) != self.stored.get(id)
            && (self.was_updated)(id);
        self.case.skips_unchanged
            && !is_read_again
            && asked.found_by == Some(Match::Upsert)
            && self
                .at_merge
                .get(id)
                .is_some_and(|row| asked.set.iter().all(|(it, to)| row[it] == *to))
    }

    /// guards.md: a delete of a row that is not there removes nothing, and one at another version is stale.
    fn delete_rows(&mut self) {
        for Delete { id, given, cascades, is_loaded } in self.graph.deletes.clone() {
            if self.is_foreign_part(&id) {
                self.may(MissingRow);
            }
            // "A loaded model brings the tenant that it was stored with."
            let is_foreign = self.is_foreign_part(&id) && !is_loaded;
            let Some(row) =
                self.stored.get(&id).filter(|row| has_fixed(id.0, row, &given) && !is_foreign)
            else {
                if self.graph.rows.get(&id).is_some_and(|asked| asked.is_named_as_stored) {
                    self.may(Inexpressible);
                    self.may(MissingRow);
                }
                self.graph.verdict.deleted_in_vain.push(id);
                continue;
            };
            let mut mentions = self.graph.rows.get(&id).filter(|it| !it.is_new).into_iter();
            if is_stale(row, &given) || mentions.any(|it| is_stale(row, &it.given)) {
                self.must(Stale);
            }
            self.graph.deleted.insert(id.clone(), true);
            if cascades {
                self.remove_children(&id);
            }
        }
    }

    fn remove_children(&mut self, owner: &RowId) {
        for (child, column) in children(self.stored, owner) {
            if child.0 == JUNCTION {
                // "The junction rows of a deleted row get no hooks."
                self.graph.deleted.entry(child).or_insert(false);
                continue;
            }
            match self.on_delete(child.0) {
                _ if self.is_of_another_tenant(&child, owner) => {
                    self.graph.restricted.push((child, column))
                }
                OnDelete::Restrict => self.graph.restricted.push((child, column)),
                OnDelete::SetNull if !is_nullable(child.0, column) => {
                    self.graph.restricted.push((child, column))
                }
                action => self.remove(&child, column, action == OnDelete::Cascade),
            }
        }
    }

    /// saving.md: "To remove a child is to set the nullable columns of its foreign key to NULL, or if
    /// it has none, to delete it with all that hangs on it."
    fn remove(&mut self, child: &RowId, column: Name, cascades: bool) {
        let asked = self.graph.rows.get(child).filter(|asked| !asked.is_new);
        if asked.is_some_and(|asked| is_stale(&self.stored[child], &asked.given)) {
            self.graph.verdict.may.insert(Stale);
        }
        let new_parent = asked.and_then(|asked| asked.set.get(column));
        if !is_guard(child, column)
            && new_parent.is_some_and(|&it| it != self.stored[child][column])
        {
            return; // It is moved.
        }
        if asked.is_some_and(|asked| new_parent.is_some() || !asked.pointers.is_empty()) {
            self.may(Inexpressible);
        }
        // A tree that is deleted may be built anew with keys of its own.
        let is_rebuilt = cascades && !table(child.0).issues_ids;
        if self.is_new(child) && !is_rebuilt {
            // "A new child with a stored child's key"
            let is_deleted = self.graph.deletes.iter().any(|delete| delete.id == *child);
            self.refuse(Inexpressible, !is_deleted);
            self.may(Unique);
        }
        if cascades || !is_nullable(child.0, column) {
            self.graph.deleted.insert(child.clone(), true);
            self.remove_children(child);
        } else if !self.graph.deletes.iter().any(|delete| delete.id == *child) {
            self.row(child).set.insert(column, None);
        } else if !self.graph.deleted.contains_key(child) {
            self.open("a child that is removed, and deleted in vain");
        }
    }

    /// saving.md: "A `Replace` removes the others", and no other mention keeps what it leaves out.
    fn replace_lists(&mut self) {
        for list in self.graph.lists.clone().iter().filter(|list| list.replaces) {
            let same =
                self.lists_of(&list.owner).filter(|it| it.field == list.field && it.replaces);
            let kept: BTreeSet<_> = same.flat_map(|it| it.members.clone()).collect();
            if list.field.kind == Kind::HasOne && kept.len() > 1 {
                self.must(Inexpressible);
                let parent = |it| self.graph.rows[it].set.get(list.field.column).copied();
                if kept.iter().any(|it| parent(it).is_some_and(|it| it != Some(list.owner.1[0]))) {
                    self.open("two rows for a `has_one`, of which one moves away by its column");
                }
            }
            if list.field.kind == Kind::HasOne
                && self
                    .lists_of(&list.owner)
                    .any(|it| it.field == list.field && it.members != list.members)
            {
                self.may(Inexpressible);
            }
            let replaces_by_add =
                list.is_added && (list.field.kind != Kind::HasOne || kept.is_empty());
            if replaces_by_add {
                self.may(Inexpressible);
            }
            if self.is_new(&list.owner) {
                continue;
            }
            for (child, column) in children(self.stored, &list.owner) {
                match list.field.kind {
                    Kind::ManyToMany if child.0 == JUNCTION => {
                        if kept.contains(&("tag", vec![child.1[1]])) {
                            continue;
                        }
                        if self.is_new(&child) {
                            self.may(Inexpressible);
                        }
                        self.graph.deleted.insert(child, true);
                    }
                    _ if self.is_of_another_tenant(&child, &list.owner) => continue,
                    Kind::HasOne | Kind::HasMany if child.0 == list.field.target => {
                        if kept.contains(&child) {
                            if self.is_new(&child) {
                                self.may(Inexpressible);
                            }
                            continue;
                        }
                        self.remove(&child, column, false);
                        if list.is_added
                            && !self.graph.deleted.contains_key(&child)
                            && !is_nullable(child.0, column)
                        {
                            self.may(Inexpressible); // Another call moves it away.
                            continue;
                        }
                    }
                    _ => continue,
                }
                self.relist(list);
                if list.is_added {
                    self.must(Inexpressible);
                    self.may(Unique);
                }
            }
        }
    }

    /// guards.md: "A row that `reuse_by` finds is raised only for its parts."
    fn relist(&mut self, list: &List) {
        if !list.is_of_reused {
            self.graph.relisted.insert((list.owner.clone(), list.field));
        }
    }

    /// saving.md: "Missing junction rows are added."
    fn add_links(&mut self) {
        for list in self.graph.lists.clone().iter().filter(|it| it.field.kind == Kind::ManyToMany) {
            for tag in &list.members {
                let link = (JUNCTION, vec![list.owner.1[0], tag.1[0]]);
                let mut replaces = self
                    .lists_of(&list.owner)
                    .filter(|it| it.field == list.field && it.replaces)
                    .peekable();
                let is_left_out =
                    replaces.peek().is_some() && replaces.all(|it| !it.members.contains(tag));
                drop(replaces);
                if self.graph.deletes.iter().any(|delete| delete.id == link) {
                    self.open("a link that is listed and deleted");
                } else if is_left_out && self.stored.contains_key(&link) {
                    self.may(Inexpressible);
                } else if !self.stored.contains_key(&link) || self.is_new(&list.owner) {
                    self.row(&link).is_new = true;
                    self.relist(list);
                }
            }
        }
    }

    /// errors.md: "A row that is deleted, and also written or linked to", and `add`'s refusals.
    fn refuse_contradictions(&mut self) {
        if self.graph.named.keys().any(|name| self.graph.matched.contains(name)) {
            self.open("a natural key of both a new and a stored row");
        }
        for (id, asked) in self.graph.rows.clone() {
            let is_written = asked.set.keys().any(|column| !is_guard(&id, column));
            if asked.is_new
                && asked.is_named_as_stored
                && [self.at_merge, self.stored].iter().any(|it| it.contains_key(&id))
            {
                self.open("one key as both a new and a stored row");
            }
            if asked.is_new && asked.is_loaded && !asked.set.contains_key("n") {
                self.open("a value of a new row that is only `Unchanged`");
            }
            // imports.md: a renamed row is not yet found by its new natural key.
            if asked.is_named_as_stored
                && asked.set.contains_key("name")
                && self.case.natural_keys.contains_key(id.0)
            {
                self.may(Inexpressible);
            }
            if asked.is_new && asked.mentions > 1 {
                let differs = |&(column, value): &(Name, Cell)| {
                    asked.given.iter().any(|it| it.0 == column && it.1 != value)
                };
                if asked.given.iter().any(differs) {
                    self.may(DuplicateKey);
                }
            }
            if !asked.is_new && self.graph.deleted.contains_key(&id) {
                self.refuse(Inexpressible, is_written);
            }
            let key = table(id.0).key.iter().copied().zip(id.1.iter().copied().map(Some));
            let pointers = asked.pointers.iter().map(|it| (it.column, it.value));
            let written = asked.set.clone().into_iter().chain(key).chain(pointers);
            for target in written.filter_map(|(column, value)| parent(column, value)) {
                if self.graph.deleted.contains_key(&target)
                    || self.graph.verdict.deleted_in_vain.contains(&target)
                {
                    self.may(Inexpressible);
                    if self.is_new(&target) {
                        self.open("a link to a key that is deleted and used again");
                    }
                }
            }
            if asked.is_added
                && asked.is_named_as_stored
                && asked.pointers.iter().any(|it| !it.as_loaded)
            {
                self.may(Inexpressible);
            }
        }
    }

    /// changes.md, and guards.md, "`version(column)`".
    fn decide_updates(&mut self) {
        let mut skipped = BTreeSet::new();
        for (id, asked) in self.graph.rows.clone() {
            let Some(row) = self.stored.get(&id) else {
                self.graph.verdict.maybe_unchanged += usize::from(self.is_found_equal(&id));
                continue;
            };
            if asked.is_new || self.graph.deleted.contains_key(&id) {
                continue;
            }
            let mut set = asked.set.clone();
            set.retain(|column, _| !table(id.0).fixed.contains(column));
            let is_equal = self.is_found_equal(&id) || set.iter().all(|(it, to)| row[it] == *to);
            if self.case.skips_unchanged
                && asked.found_by == Some(Match::Upsert)
                && is_equal
                && !self.is_found_equal(&id)
            {
                self.open("an upsert whose values another writer has stored since the merge");
            }
            if self.case.skips_unchanged && is_equal {
                if !set.is_empty() {
                    skipped.insert(id);
                } else if asked.has_idle_update || !asked.set.is_empty() {
                    self.graph.verdict.maybe_unchanged += 1;
                }
            } else if !set.is_empty() || asked.has_idle_update && (self.was_updated)(&id) {
                self.graph.updated.insert(id);
            }
        }
        for (id, asked) in &self.graph.rows {
            let is_kept = !asked.is_new && !self.graph.deleted.contains_key(id);
            let is_versioned = table(id.0).is_versioned() && self.stored.contains_key(id);
            if is_kept && is_versioned && self.changes_under(id, id) {
                self.graph.updated.insert(id.clone());
            }
        }
        self.raise_owners();
        self.graph.unchanged = skipped.difference(&self.graph.updated).count();
    }

    /// "A change anywhere under a model's `has_one`, `has_many` or many-to-many fields updates that model too."
    fn changes_under(&self, id: &RowId, owner: &RowId) -> bool {
        // "That does not reach the far side of a link, or a row found by `reuse_by`."
        self.lists_of(id).filter(|list| !list.is_of_reused).any(|list| {
            let has_changed = |row: &RowId| {
                let is_written = self.is_new(row) || self.is_written(row);
                let is_elsewhere =
                    list.passive.contains(row) || !is_written && self.graph.rows[row].mentions > 1;
                (is_written || self.changes_under(row, owner))
                    && (!is_elsewhere || (self.was_updated)(owner))
            };
            (list.replaces || !list.members.is_empty())
                && self.graph.relisted.contains(&(id.clone(), list.field))
                || list.field.kind != Kind::ManyToMany && list.members.iter().any(has_changed)
        })
    }

    /// A bare `update` may run its hooks, but writes nothing.
    fn is_written(&self, id: &RowId) -> bool {
        let asked = &self.graph.rows[id];
        self.graph.updated.contains(id)
            && (table(id.0).is_versioned()
                || asked.set.keys().any(|it| !is_guard(id, it))
                || asked.pointers.iter().any(|it| !it.as_loaded && !is_guard(id, it.column)))
    }

    /// Counts, hooks and changes all follow from the writes.
    fn write(&mut self) {
        let mut state = self.stored.clone();
        let mut counts = Counts { unchanged: self.graph.unchanged, ..Counts::default() };
        let (mut hooks, mut changes) = (Vec::new(), Vec::new());
        for (id, &runs_hooks) in &self.graph.deleted {
            counts.deleted += 1;
            changes.push(Change { id: id.clone(), before: state.remove(id), after: None });
            if runs_hooks {
                hooks.extend([(Hook::BeforeDelete, id.clone()), (Hook::AfterDelete, id.clone())]);
            }
        }
        for (id, asked) in self.graph.rows.clone() {
            let table = table(id.0);
            let before = state.get(&id).cloned();
            let mut row;
            if asked.is_new {
                row = Row::from_iter(table.columns.iter().map(|&it| (it, default_value(it))));
                row.entry(VERSION).and_modify(|version| *version = Some(1));
                row.retain(|column, _| table.columns.contains(column));
                row.extend(table.key.iter().copied().zip(id.1.iter().copied().map(Some)));
                row.extend(asked.given);
                row.extend(asked.set);
                if before.is_some() {
                    self.must(Unique);
                }
                let stays = |(child, column): &(RowId, Name)| {
                    self.graph.rows.get(child).is_none_or(|asked| {
                        !asked.is_new && asked.set.get(column).is_none_or(|&it| it == Some(id.1[0]))
                    })
                };
                if self.graph.deleted.contains_key(&id) && children(&state, &id).iter().any(stays) {
                    self.must(Constraint); // The row that had this key could not go.
                }
                counts.inserted += 1;
                hooks.extend([
                    (Hook::BeforeInsert, id.clone()),
                    (Hook::AfterInsert(row.clone()), id.clone()),
                ]);
            } else if self.graph.updated.contains(&id) {
                row = self.stored[&id].clone();
                row.extend(asked.set.into_iter().filter(|&(column, _)| !is_guard(&id, column)));
                row.entry(VERSION).and_modify(|version| *version = version.map(|it| it + 1));
                counts.updated += 1;
                self.graph.verdict.maybe_uncounted +=
                    usize::from(asked.has_idle_update && before.as_ref() == Some(&row));
                hooks.extend([
                    (Hook::BeforeUpdate, id.clone()),
                    (Hook::AfterUpdate(row.clone()), id.clone()),
                ]);
            } else {
                continue;
            }
            self.pass_unique_value(&id, &row);
            if before.as_ref() != Some(&row) {
                changes.push(Change { id: id.clone(), before, after: Some(row.clone()) });
            }
            state.insert(id, row);
        }
        if !meets_constraints(&state) {
            self.must(Constraint);
            self.may(Unique);
        }
        hooks.retain(|(_, id)| table(id.0).has_hooks);
        self.graph.verdict.outcome =
            Outcome { state, counts: Some(counts), hooks: Some(hooks), changes: Some(changes) };
    }

    /// saving.md: "A unique value can pass from one row to another if the row that frees it arrives first."
    fn pass_unique_value(&mut self, id: &RowId, row: &Row) {
        let Some(value) = table(id.0).unique_value(row) else { return };
        for (other, held) in self.stored.iter().filter(|(other, _)| other.0 == id.0 && *other != id)
        {
            let is_removed = self.graph.deleted.contains_key(other)
                && self.graph.deletes.iter().all(|delete| delete.id != *other)
                && self.lists_of(&("invoice", value.clone())).any(|list| list.members.contains(id));
            let arrives_first = self
                .graph
                .rows
                .get(other)
                .is_some_and(|it| it.arrival < self.graph.rows[id].arrival);
            if table(id.0).unique_value(held).as_ref() == Some(&value)
                && !is_removed
                && !arrives_first
            {
                self.may(Unique);
            }
        }
    }
}
