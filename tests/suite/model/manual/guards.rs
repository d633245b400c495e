//! The rows that are missing or stale, and the graphs that contradict themselves.

use super::*;

impl Save<'_> {
    /// "To ask is to set a column, to delete, to replace a list, to hold a many-to-many entry, or to
    /// nest a child that is new or asks. To be pointed at is not."
    pub(super) fn asks(&self, id: &RowId) -> bool {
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
    pub(super) fn compare_guards(&mut self) {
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
    pub(super) fn may_ask(&self, id: &RowId) -> bool {
        self.graph.rows[id].has_idle_update
            || self
                .lists_of(id)
                .flat_map(|list| &list.members)
                .any(|it| self.may_ask(it) || self.asks(it))
    }

    /// changes.md: "A row that `upsert_by` finds is compared as of the merge."
    pub(super) fn is_found_equal(&self, id: &RowId) -> bool {
        let asked = &self.graph.rows[id];
        // In a transaction of the caller's, MySQL's merge may have read an old snapshot. So the save reads again,
        // as it does to compare a version, or for a mention that names the row by its key.
        let is_read_again =
            (self.case.in_transaction || table(id.0).is_versioned() || asked.is_named_by_key)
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

    /// errors.md: "A row that is deleted, and also written or linked to", and `add`'s refusals.
    pub(super) fn refuse_contradictions(&mut self) {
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
            let moves = |it: &Pointer| {
                !it.as_loaded || parent(it.column, it.value).is_some_and(|to| self.is_new(&to))
            };
            if asked.is_added && asked.is_named_as_stored && asked.pointers.iter().any(moves) {
                self.may(Inexpressible);
            }
        }
    }
}
