//! Deletes, and what a list adds or takes away.

use super::*;

impl Save<'_> {
    /// guards.md: a delete of a row that is not there removes nothing, and one at another version is stale.
    pub(super) fn delete_rows(&mut self) {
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
    pub(super) fn remove(&mut self, child: &RowId, column: Name, cascades: bool) {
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
    pub(super) fn replace_lists(&mut self) {
        for list in &self.graph.lists.clone() {
            if list.field.kind == Kind::HasOne
                && self
                    .lists_of(&list.owner)
                    .any(|it| it.field == list.field && it.members != list.members)
            {
                self.may(Inexpressible);
            }
            if !list.replaces {
                continue;
            }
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
    pub(super) fn add_links(&mut self) {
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
}
