//! The rules that keep the obvious code from losing a row: what a graph refuses to assume.

use super::*;

/// The tenants of the models around a model, from the outermost in.
pub type Around<'a> = &'a [Cell];

/// "A model that leaves it unset, new or stored, has the tenant of the nearest model around it that has
/// one." NULL passes only to a stored row, and only if there is no other.
pub fn inherited(around: Around, is_stored: bool) -> Option<Cell> {
    around.iter().rfind(|it| it.is_some()).or(around.last().filter(|_| is_stored)).copied()
}

impl Save<'_> {
    /// The values that any mention gives for a column, also one that deletes the same row.
    fn given(&self, id: &RowId, column: Name) -> Vec<Cell> {
        let deletes = self
            .graph
            .deletes
            .iter()
            .filter(|it| it.id == *id && !self.is_new(id))
            .map(|it| &it.given);
        let all = self.graph.rows.get(id).map(|it| &it.given).into_iter().chain(deletes);
        all.flatten().filter(|it| it.0 == column).map(|it| it.1).collect()
    }

    /// A column as the save leaves it.
    fn value(&self, id: &RowId, column: Name) -> Option<Cell> {
        let asked = self.graph.rows.get(id);
        let set = asked.filter(|it| it.is_new || !is_guard(id, column));
        let key = table(id.0).key.iter().position(|it| *it == column).map(|at| Some(id.1[at]));
        match key.or(set.and_then(|it| it.set.get(column).copied())) {
            None if self.is_new(id) => self.given(id, column).pop(),
            None => Some(self.stored.get(id)?[column]),
            value => value,
        }
    }

    /// The row at the top of a part's owners, or any other row itself.
    fn whole(&self, id: &RowId) -> Option<RowId> {
        match table(id.0).part_by() {
            Some(column) => self.whole(&parent(column, self.value(id, column)?)?),
            None => Some(id.clone()),
        }
    }

    /// "A part with no such column has its owner's tenant."
    fn tenant(&self, id: &RowId) -> Option<Cell> {
        self.value(&self.whole(id).filter(|it| table(it.0).has_tenant())?, TENANT)
    }

    /// "Unless it was loaded, that must be given: by nesting, or by any mention of the owner."
    fn is_tenant_said(&self, id: &RowId) -> bool {
        let asked = self.graph.rows.get(id);
        let Some(column) = table(id.0).part_by() else {
            return !self.given(id, TENANT).is_empty() || asked.is_some_and(|it| it.is_borrowed);
        };
        let mut owners = self.given(id, column).into_iter().filter_map(|it| parent(column, it));
        asked.is_some_and(|it| it.is_loaded && !it.is_new || !it.inherited.is_empty())
            || self.graph.deletes.iter().any(|it| it.id == *id && it.is_loaded && !self.is_new(id))
            || owners.any(|owner| self.is_tenant_said(&owner))
    }

    /// Whether the row lacks a fixed column or its tenant.
    fn is_unguarded(&self, id: &RowId) -> bool {
        let table = table(id.0);
        let part_by = table.part_by();
        part_by.is_some_and(|column| self.given(id, column).is_empty())
            || (table.has_tenant() || part_by.is_some()) && !self.is_tenant_said(id)
    }

    /// "One mention may give a value for all."
    pub(super) fn complete_deletes(&mut self) {
        for (at, Delete { id, given, .. }) in self.graph.deletes.clone().iter().enumerate() {
            for &column in table(id.0).columns.iter().filter(|it| is_guard(id, it)) {
                if given.iter().all(|it| it.0 != column) {
                    let values = self.without_successor(id, |save| save.given(id, column));
                    self.graph.deletes[at].given.extend(values.into_iter().map(|it| (column, it)));
                }
            }
        }
    }

    /// A new row with the key of a deleted one is another row, and tells nothing of that one.
    fn without_successor<T>(&mut self, id: &RowId, ask: impl Fn(&Self) -> T) -> T {
        let new = self.is_new(id).then(|| self.graph.rows.remove_entry(id)).flatten();
        let answer = ask(self);
        self.graph.rows.extend(new);
        answer
    }

    fn forget(&mut self, is_demanded: bool) {
        self.refuse(Unguarded, is_demanded);
        self.graph.verdict.has_forgotten_guard |= is_demanded;
    }

    /// "A guard cannot be forgotten".
    pub(super) fn require_guards(&mut self) {
        let lacks_version = |save: &Self, id: &RowId| {
            table(id.0).is_versioned() && save.given(id, VERSION).is_empty()
        };
        for Delete { id, .. } in self.graph.deletes.clone() {
            if self
                .without_successor(&id, |save| save.is_unguarded(&id) || lacks_version(save, &id))
            {
                self.forget(true);
            }
        }
        for (id, asked) in self.graph.rows.clone() {
            let is_listed = self.graph.lists.iter().any(|it| {
                it.members.contains(&id) && (it.replaces || it.field.kind == Kind::ManyToMany)
            });
            let mut pointers = self.graph.rows.values().flat_map(|it| &it.pointers);
            let is_linked = pointers.any(|it| {
                !it.is_listed && !it.as_loaded && parent(it.column, it.value).as_ref() == Some(&id)
            });
            if asked.refuses_null && !self.is_unguarded(&id) {
                self.open("a row under a shared one, which has its tenant from another mention");
            }
            if self.is_unguarded(&id) {
                self.forget(self.asks(&id) || is_listed || is_linked);
            }
            // "A row that a natural key finds needs none."
            if !asked.is_new
                && asked.is_named_by_key
                && lacks_version(self, &id)
                && (self.asks(&id) || self.may_ask(&id))
            {
                self.forget(self.asks(&id) && asked.found_by.is_none());
            }
        }
        // "A `Replace` on a row that has no tenant is `Misconfigured` if the listed entity has one."
        for list in self.graph.lists.clone().iter().filter(|it| it.replaces) {
            let has_none = !table(list.owner.0).has_tenant()
                || self.given(&list.owner, TENANT).iter().all(Option::is_none)
                    && !self.graph.rows[&list.owner].is_borrowed;
            if table(list.field.target).has_tenant() && has_none {
                self.forget(!self.is_new(&list.owner));
            } else if self.given(&list.owner, TENANT).contains(&None) {
                self.may(Unguarded); // Its mentions disagree about the tenant, and one says none.
            }
        }
    }

    /// "You get the error of the first model that fails." If the models contradict each other, that may be
    /// a guard's.
    pub(super) fn allow_for_disagreeing_guards(&mut self) {
        let disagrees = |id: &RowId| {
            let values = |column: &Name| BTreeSet::from_iter(self.given(id, column));
            table(id.0).fixed.iter().any(|column| values(column).len() > 1)
        };
        if self.graph.rows.keys().chain(self.graph.deletes.iter().map(|it| &it.id)).any(disagrees) {
            self.may(MissingRow);
            self.may(Unguarded);
        }
        if self.graph.verdict.must.contains(&Inexpressible) {
            self.may(MissingRow);
        }
    }

    /// Whether a stored part is of another tenant than the graph says, by nesting or of its owner.
    pub(super) fn is_foreign_part(&self, id: &RowId) -> bool {
        let Some(column) = table(id.0).part_by() else { return false };
        let Some(owner) = self.value(id, column).and_then(|it| parent(column, it)) else {
            return false;
        };
        let mut said = self.given(&owner, TENANT);
        // A delete with another tenant than the other mentions removes nothing, and says nothing.
        let asked = self.graph.rows.get(&owner);
        if asked.is_some_and(|it| it.given.iter().any(|it| it.0 == TENANT)) {
            said.retain(|&value| asked.is_some_and(|it| it.given.contains(&(TENANT, value))));
        }
        said.extend(self.graph.rows.get(id).iter().flat_map(|it| &it.inherited));
        self.tenant(id).is_some_and(|tenant| said.iter().any(|it| *it != tenant))
            || asked.is_none_or(|it| !it.is_loaded) && self.is_foreign_part(&owner)
    }

    /// "A row whose tenant is NULL is shared. Anyone may link to it, and only a model that itself gives
    /// NULL may write it."
    pub(super) fn protect_other_tenants(&mut self) {
        for (id, asked) in self.graph.rows.clone() {
            let is_edited = asked.set.keys().any(|column| !is_guard(&id, column));
            if asked.is_borrowed && (self.asks(&id) || self.may_ask(&id)) {
                let is_replaced = self.lists_of(&id).any(|it| it.replaces);
                self.refuse(
                    MissingRow,
                    (is_edited || is_replaced) && !self.given(&id, TENANT).contains(&None),
                );
            }
            if self.is_foreign_part(&id) {
                self.refuse(MissingRow, self.asks(&id) && !asked.is_loaded);
            }
        }
    }

    /// "A row's tenant, and those of all rows that its newly written foreign keys lead to, must be equal."
    pub(super) fn keep_links_in_their_tenant(&mut self) {
        for (id, asked) in self.graph.rows.clone() {
            let own = self.tenant(&id).map_or(asked.inherited.clone(), |it| vec![it]);
            let (mut tenants, mut repeated) = (BTreeSet::new(), BTreeSet::new());
            let is_written = |column: &Name| {
                asked.is_new
                    || asked.set.contains_key(column) && !is_guard(&id, column)
                    || asked.pointers.iter().any(|it| it.column == *column && !it.as_loaded)
            };
            for column in table(id.0).all_columns().filter(is_written) {
                let value = self.value(&id, column).flatten();
                let Some(target) = parent(column, value) else { continue };
                // "To link to another tenant on purpose, name the row by the relation, with its tenant `Set`."
                if self.graph.on_purpose.contains(&(id.clone(), target.clone())) {
                    continue;
                }
                let is_repeated =
                    !asked.is_new && self.stored.get(&id).is_some_and(|it| it[column] == value);
                match self.tenant(&target) {
                    Some(Some(tenant)) if is_repeated => _ = repeated.insert(Some(tenant)),
                    Some(Some(tenant)) => _ = tenants.insert(Some(tenant)),
                    None if !self.is_new(&target) && !self.stored.contains_key(&target) => {
                        self.may(MissingRow)
                    }
                    _ => {}
                }
            }
            let has_new_link = !tenants.is_empty();
            tenants.extend(own);
            if tenants.union(&repeated).count() > 1 {
                self.refuse(MissingRow, has_new_link && tenants.len() > 1 && self.asks(&id));
            }
        }
    }

    /// "A stored row in a `has_one` or `has_many` field must have that parent already, or none."
    pub(super) fn take_no_other_child(&mut self) {
        for (id, asked) in self.graph.rows.clone().into_iter().filter(|(_, it)| !it.is_new) {
            let Some(row) = self.stored.get(&id) else { continue };
            for pointer in
                asked.pointers.iter().filter(|it| it.is_listed && !is_guard(&id, it.column))
            {
                let (column, stored) = (pointer.column, row[pointer.column]);
                // "Its model holds the old parent as `Unchanged`. That value is compared."
                if pointer.loaded.is_some_and(|it| it != stored) {
                    self.may(MissingRow);
                }
                let old = parent(column, stored).filter(|_| stored != pointer.value);
                let Some(old) = old.filter(|_| pointer.loaded != Some(stored)) else { continue };
                // "The same graph replaces the old parent's list, or deletes the old parent."
                if self.graph.deleted.contains_key(&old)
                    || !self.is_new(&old)
                        && self.lists_of(&old).any(|it| it.replaces && it.field.target == id.0)
                {
                    if self.is_of_another_tenant(&id, &old) {
                        self.may(MissingRow);
                    }
                    continue;
                }
                // "It is saved by itself, with its foreign key or its `belongs_to` field set."
                let has_consent = asked.consents.contains(&(column, stored))
                    || asked.moves_itself.contains(column);
                let is_left_alone = pointer.as_loaded && !pointer.by_replace && !self.asks(&id);
                self.refuse(MissingRow, !has_consent && !is_left_alone);
            }
        }
    }

    /// "Two `Replace` lists for one field of one row must name the same rows."
    pub(super) fn compare_replaces(&mut self) {
        let lists = Vec::from_iter(self.graph.lists.iter().filter(|it| it.replaces).cloned());
        for (one, other) in lists.iter().flat_map(|one| lists.iter().map(move |it| (one, it))) {
            if (&one.owner, one.field) == (&other.owner, other.field)
                && one.members.iter().any(|it| !other.members.contains(it))
            {
                self.refuse(DuplicateKey, one.field.kind != Kind::HasOne);
                if one.members.iter().any(|it| self.graph.rows[it].found_by == Some(Match::Reuse)) {
                    self.open("two lists that differ in a reused row, which keeps its parent");
                }
            }
        }
    }

    /// What the relation of a child's table declares. "A relation that is given to `graph.declare`
    /// overrides the entity's `on_delete`."
    pub(super) fn on_delete(&self, child: Name) -> OnDelete {
        self.case.declared.filter(|_| child == DECLARED).unwrap_or(table(child).on_delete)
    }

    /// "A `Replace` leaves such a child alone, and it stops a cascade."
    pub(super) fn is_of_another_tenant(&self, child: &RowId, parent: &RowId) -> bool {
        let tenant = |id| self.stored.get(id)?.get(TENANT);
        tenant(child)
            .zip(tenant(parent))
            .is_some_and(|(own, other)| other.is_some() && own != other)
    }

    /// Restricted children "stop the save, unless the same graph deletes them or moves them away".
    pub(super) fn heed_restrictions(&mut self) {
        for (child, column) in self.graph.restricted.clone() {
            if !self.graph.deleted.contains_key(&child)
                && (self.is_new(&child)
                    || self.value(&child, column) == Some(self.stored[&child][column]))
            {
                self.must(Restricted);
            }
        }
    }

    /// "A part raises its owner's version, also when it is saved by itself."
    pub(super) fn raise_owners(&mut self) {
        let mut raised = Vec::new();
        for id in self.graph.deleted.keys().filter(|it| table(it.0).part_by().is_some()) {
            let mut id = id.clone();
            while let Some(column) = table(id.0).part_by() {
                id = parent(column, self.stored[&id][column]).unwrap();
            }
            raised.push(id);
        }
        for id in self.graph.rows.keys().filter(|it| table(it.0).part_by().is_some()) {
            let is_written = self.is_new(id) || self.is_written(id);
            let is_touched =
                |whole: &RowId| self.graph.updated.contains(id) || self.changes_under(id, whole);
            raised.extend(
                self.whole(id).filter(|it| is_written || is_touched(it) && (self.was_updated)(it)),
            );
        }
        for id in raised {
            let Some(row) = self.stored.get(&id) else { continue };
            if !self.is_new(&id) && !self.graph.deleted.contains_key(&id) {
                if is_stale(row, &self.row(&id).given) {
                    self.may(Stale);
                }
                self.graph.updated.insert(id);
            }
        }
    }
}
