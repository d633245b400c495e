//! Which rows are updated, and the state, counts, hooks and changes that follow.

use super::*;

impl Save<'_> {
    /// changes.md, and guards.md, "`version(column)`".
    pub(super) fn decide_updates(&mut self) {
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
    pub(super) fn changes_under(&self, id: &RowId, owner: &RowId) -> bool {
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
    pub(super) fn is_written(&self, id: &RowId) -> bool {
        let asked = &self.graph.rows[id];
        self.graph.updated.contains(id)
            && (table(id.0).is_versioned()
                || asked.set.keys().any(|it| !is_guard(id, it))
                || asked.pointers.iter().any(|it| !it.as_loaded && !is_guard(id, it.column)))
    }

    /// Counts, hooks and changes all follow from the writes.
    pub(super) fn write(&mut self) {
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
