//! The stored rows that a `Replace` or a cascade removes, by SeaORM's rules.
//!
//! A child whose foreign key has a nullable column is updated to NULL. Any other is deleted, with all that
//! hangs on it. Of a many-to-many relation, only junction rows are deleted.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{conflicts, listed::Listed};
use crate::{
    Error,
    graph::{
        dialect::{Lock, Output},
        model::{
            ColumnIdx, FieldKind, ForeignKey, ForeignKeyIdx, Key, Operation, Origin, Path,
            Requests, Row, RowId, RowIdx, Table, TableIdx, Tables,
        },
        read::{Child, Database, lock_children, read_stored_keys, stored_children},
    },
};

pub(super) struct Removals<'a, 'tables, 'db> {
    pub tables: &'a mut Tables<'tables>,
    pub database: &'a mut Database<'db>,
    pub requests: &'a Requests,
    /// The rows that lose a child or a link.
    emptied: &'a mut HashSet<RowId>,
    /// Whether children are searched for with a lock, which sees past a snapshot. That is a last resort,
    /// as it also locks the gaps in the index where the children of other owners go.
    locks_as_it_finds: bool,
    /// For the tables that have been looked at, the rows that are updated or deleted, by key.
    edited: HashMap<TableIdx, HashMap<Key, RowIdx>>,
    /// For the foreign keys that have been followed, the rows that lists keep.
    listed: HashMap<ForeignKeyIdx, Listed>,
    /// By table, the deleted rows whose children are still to be read.
    waiting: BTreeMap<TableIdx, Vec<RowIdx>>,
    /// Every row that has been in `waiting`. This ends a cascade through cyclic data.
    cascaded: HashSet<RowId>,
}

impl<'a, 'tables, 'db> Removals<'a, 'tables, 'db> {
    pub fn new(
        tables: &'a mut Tables<'tables>,
        requests: &'a Requests,
        is_overtaken: bool,
        emptied: &'a mut HashSet<RowId>,
        database: &'a mut Database<'db>,
    ) -> Self {
        let (edited, listed, waiting, cascaded) = Default::default();
        let locks_as_it_finds = is_overtaken && database.engine.reads_a_snapshot;
        let mut removals = Self {
            locks_as_it_finds,
            tables,
            database,
            requests,
            emptied,
            edited,
            listed,
            waiting,
            cascaded,
        };
        for &id in &requests.cascades {
            if removals.tables.row(id).operation == Operation::Delete {
                removals.cascade_from(id);
            }
        }
        removals
    }

    /// The stored children of `owners` that no list keeps.
    pub async fn left_out(
        &mut self,
        foreign_key: ForeignKeyIdx,
        owners: &[RowIdx],
    ) -> Result<Vec<Child>, Error> {
        let mut children =
            self.find(&self.tables.foreign_key(foreign_key).clone(), owners, &[]).await?;
        let new = || Listed::new(self.tables, self.requests, foreign_key);
        let listed = self.listed.entry(foreign_key).or_insert_with(new);
        let stored_key = |id: RowId| self.tables[id.table].stored_key(id.row);
        children.retain(|child| {
            let keeper = listed.keeper(child);
            // It is a loss to its owner also if it only moves.
            if keeper
                .is_none_or(|it| it != child.owner && stored_key(it) != stored_key(child.owner))
            {
                self.emptied.insert(child.owner);
            }
            keeper.is_none()
        });
        Ok(children)
    }

    /// After [`left_out`](Self::left_out): see [`Listed::missing`].
    pub async fn missing_from_lists(
        &mut self,
        foreign_key: ForeignKeyIdx,
    ) -> Result<Vec<RowId>, Error> {
        self.listed[&foreign_key].missing(self.tables, foreign_key, self.database).await
    }

    /// Removes `children`, but for those that are moved. They become rows of this `origin`.
    pub async fn remove_children(
        &mut self,
        foreign_key: ForeignKeyIdx,
        children: Vec<Child>,
        origin: Origin,
    ) -> Result<(), Error> {
        let key = self.tables.foreign_key(foreign_key).clone();
        let (at, columns) = (key.holder, &key.columns);
        let (is_optional, table) = (is_optional(&self.tables[at], &key), &self.tables[at]);
        let changeable = columns.iter().filter(|column| !table.schema.fixed.contains(column));
        let nulls = Vec::from_iter(
            changeable.filter_map(|&column| Some((column, table.models.null(column)?))),
        );
        let is_stuck = is_optional
            && nulls.is_empty()
            && columns.iter().any(|it| table.schema.fixed.contains(it));

        for found in self.hold(&key, children).await? {
            let child = &found.key;
            let known = self.edited(at).get(child).copied();
            let table = &self.tables[at];
            if let Some(row) = known.filter(|&row| is_repointed(table, row, columns)) {
                if table.key_in(row, columns)
                    != self.tables[key.target].old_key_in(found.owner.row, &key.target_columns)
                {
                    continue;
                }
                return Err(conflicts::removed_but_kept(table, row, child));
            }
            let operation = if is_optional { Operation::Update } else { Operation::Delete };
            let row = match known.map(|row| (row, table.rows[row])) {
                None => self.add(&key, &found, operation, origin)?,
                Some((row, Row { operation, origin: Origin::Model, .. }))
                    if operation.is_edit() && !is_optional =>
                {
                    return Err(conflicts::removed_but_kept(table, row, child));
                }
                Some((row, _)) => row,
            };
            self.note_pointer(&key, row, found.owner);
            let table = &mut self.tables[at];
            if table.rows[row].origin == Origin::CascadedLink {
                table.rows[row].origin = origin;
            }
            if !is_optional {
                table.rows[row].operation = Operation::Delete;
                self.cascade_from(RowId { table: at, row });
            } else if table.rows[row].operation.is_edit() {
                table.rows[row].operation = Operation::Update;
                if is_stuck {
                    let problem = "to remove a child, its foreign key would have to become NULL, but that is `fixed`; delete the child instead";
                    return Err(table.refuse(row, problem));
                }
                nulls
                    .iter()
                    .try_for_each(|(column, null)| table.set(row, *column, null.clone()))?;
            }
        }
        Ok(())
    }

    /// Deletes a stored junction row, unless the graph does so already.
    pub fn remove_link(
        &mut self,
        key: &ForeignKey,
        found: &Child,
        origin: Origin,
    ) -> Result<(), Error> {
        self.emptied.insert(found.owner);
        let row = match self.edited(key.holder).get(&found.key).copied() {
            None => self.add(key, found, Operation::Delete, origin)?,
            Some(row) if self.tables[key.holder].rows[row].origin == Origin::Model => {
                let table = &self.tables[key.holder];
                return match table.rows[row].operation.is_edit()
                    && !is_repointed(table, row, &key.columns)
                {
                    true => Err(conflicts::removed_but_kept(table, row, &found.key)),
                    false => Ok(()),
                };
            }
            Some(row) => row,
        };
        self.note_pointer(key, row, found.owner);
        Ok(())
    }

    /// Follows every deleted row to all that hangs on it, a table at a time.
    pub async fn cascade(&mut self) -> Result<(), Error> {
        while let Some((table, rows)) = self.waiting.pop_first() {
            let (relations, mut paths) = (self.tables.relations(table), Vec::new());
            let position = self.tables[table].position_of(&rows[..1]);
            for (relation, described) in relations.seen.iter_enumerated() {
                let is_parent = described.field.kind() == FieldKind::BelongsTo;
                let path = (!is_parent).then(|| self.tables.follow(table, relation)).transpose();
                paths.push(path.map_err(|error| error.at(position))?);
            }
            conflicts::check_all_relations_seen(
                self.tables,
                RowId { table, row: rows[0] },
                &paths,
            )?;

            let mut to_junctions = Vec::new();
            for path in paths {
                match path {
                    Some(Path::Children(key)) => {
                        let children = self.left_out(key, &rows).await?;
                        self.remove_children(key, children, Origin::Cascaded).await?;
                    }
                    Some(Path::Links { own, other }) => to_junctions.extend([own, other]),
                    Some(Path::Parent(_)) | None => {}
                }
            }
            // A junction that joins the table to itself loses the links on both sides.
            to_junctions.retain(|&key| self.tables.foreign_key(key).target == table);
            to_junctions.sort_unstable();
            to_junctions.dedup();
            for key in to_junctions {
                let key = self.tables.foreign_key(key).clone();
                let links = self.find(&key, &rows, &[]).await?;
                for found in self.hold(&key, links).await? {
                    self.remove_link(&key, &found, Origin::CascadedLink)?;
                }
            }
        }
        Ok(())
    }

    /// The stored rows that point at `owners`. They are read whole only for their hooks or version, or if their key
    /// lacks one of `needed`. Those to remove must then go through [`hold`](Self::hold).
    pub async fn find(
        &mut self,
        key: &ForeignKey,
        owners: &[RowIdx],
        needed: &[ColumnIdx],
    ) -> Result<Vec<Child>, Error> {
        let schema = &self.tables[key.holder].schema;
        let is_key_enough = !schema.hooks.any()
            && (schema.version.is_none() || !is_optional(&self.tables[key.holder], key))
            && needed.iter().all(|column| schema.key.contains(column));
        let output = if is_key_enough { Output::Keys } else { Output::Rows };
        let lock = if self.locks_as_it_finds { Lock::ForDelete } else { Lock::None };
        let children =
            stored_children(self.tables, key, owners, (output, lock), self.database).await?;
        read_stored_keys(self.tables, key.holder, self.database).await?;
        Ok(children)
    }

    /// Makes sure that `children` neither move to another owner nor get new children before they are
    /// removed. Gives those that have not moved so far.
    pub async fn hold(
        &mut self,
        key: &ForeignKey,
        children: Vec<Child>,
    ) -> Result<Vec<Child>, Error> {
        let (table, relations) = (&self.tables[key.holder], self.tables.relations(key.holder));
        // If the owner is part of the primary key, a row that has moved is another row.
        let can_move = !key.columns.iter().all(|column| table.schema.key.contains(column));
        let has_children = relations.seen.iter().any(|it| it.field.kind() != FieldKind::BelongsTo);
        if !(can_move || has_children)
            || !self.database.has_other_writers()
            || self.locks_as_it_finds
        {
            return Ok(children);
        }
        let lock = if is_optional(table, key) { Lock::ForUpdate } else { Lock::ForDelete };
        lock_children(self.tables, key, children, lock, self.database).await
    }

    /// Makes a row of what was found. It counts as brought by the model that brought its owner.
    fn add(
        &mut self,
        key: &ForeignKey,
        found: &Child,
        operation: Operation,
        origin: Origin,
    ) -> Result<RowIdx, Error> {
        let Row { arrival, position, .. } = *self.tables.row(found.owner);
        let table = &mut self.tables[key.holder];
        let row = table.rows.next_idx();
        match found.output {
            Output::Rows => table.load(row, &found.result)?,
            keys => {
                let values = keys.values(table, &found.result, &table.schema.key)?;
                table.models.push_key(&table.schema.key, &values);
            }
        }
        // Once the next version is set, the model no longer has this one.
        let version = table.schema.version.and_then(|it| Some(((row, it), table.get(row, it)?)));
        table.as_found.extend(version);
        table.rows.push(Row::new(operation, origin, arrival, position));
        self.edited(key.holder).insert(found.key.clone(), row);
        Ok(row)
    }

    /// Takes note of where a removed row has pointed so far.
    fn note_pointer(&mut self, key: &ForeignKey, row: RowIdx, owner: RowId) {
        let values = self.tables[owner.table].old_values_in(owner.row, &key.target_columns);
        let cells = key.columns.iter().map(|&column| (row, column));
        self.tables[key.holder].as_found.extend(cells.zip(values.into_iter().flatten()));
    }

    fn cascade_from(&mut self, id: RowId) {
        if self.cascaded.insert(id) {
            self.waiting.entry(id.table).or_default().push(id.row);
        }
    }

    fn edited(&mut self, at: TableIdx) -> &mut HashMap<Key, RowIdx> {
        let table = &self.tables[at];
        self.edited.entry(at).or_insert_with(|| {
            let rows = table.edits().chain(table.rows_to(Operation::Delete));
            rows.filter_map(|row| Some((table.stored_key(row)?, row))).collect()
        })
    }
}

/// Whether one of the caller's updates sets this foreign key.
fn is_repointed(table: &Table, row: RowIdx, columns: &[ColumnIdx]) -> bool {
    let Row { operation, origin, .. } = table.rows[row];
    operation.is_edit() && origin == Origin::Model && table.changes_any(row, columns)
}

/// Whether a row can stay without the row that it points at. One NULL in a foreign key points nowhere.
fn is_optional(holder: &Table, key: &ForeignKey) -> bool {
    key.columns.iter().any(|&column| holder.schema.columns[column].is_nullable)
}
