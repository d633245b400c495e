//! What the calls ask for: which row each model is, and what its columns and fields say.

use super::{
    defaults::{Around, inherited},
    *,
};

/// Whether a model is a stored row, with nothing set in it or under it.
fn is_passive(model: &Model) -> bool {
    model.has_unchanged_key()
        && model.set.keys().all(|column| table(model.table).fixed.contains(column))
        && has_passive_fields(model)
}

fn has_passive_fields(model: &Model) -> bool {
    model.fields.iter().all(|held| {
        held.field.kind == Kind::BelongsTo || !held.replaces && held.models.iter().all(is_passive)
    })
}

impl Save<'_> {
    /// saving.md, "New or stored".
    pub(super) fn take_in(&mut self, verb: Verb, model: &Model) {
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
                    || model
                        .fields
                        .iter()
                        .any(|it| it.field.kind == Kind::BelongsTo && it.field.column == column)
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
            let passive =
                members.iter().zip(&held.models).zip(&stay).filter(|((member, it), stays)| {
                    let is_reused = self.reuses(verb, it) && !self.is_new(member);
                    **stays
                        || is_placed(it) && is_passive(it)
                        || is_reused && has_passive_fields(it)
                });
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
    pub(super) fn point_foreign_keys(&mut self) {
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
                // A stored row cannot have a new parent already, whatever its model holds.
                self.row(&id).has_idle_update |=
                    !asked.is_new && parent(column, value).is_some_and(|it| self.is_new(&it));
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
                // The column also wins in a new row, and in one that was there at the merge.
                let was_stored = self.at_merge.get(&id).is_some_and(|row| row[column] == value);
                let is_gone = !asked.is_new && was_stored && !by_replace && !by_natural_key;
                if is_set && stored.is_none() && (is_gone || as_loaded && asked.is_new) {
                    continue;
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
}
