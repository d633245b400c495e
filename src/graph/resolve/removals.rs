//! The stored rows that a `Replace` or a cascade removes, by SeaORM's rules.
//!
//! A child whose foreign key is nullable is updated to NULL. Any other is deleted, with all that
//! hangs on it. Of a many-to-many relation, only junction rows are deleted.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet, HashSetExt};
use sea_orm::QueryResult;

use super::{children::stored_children, conflicts};
use crate::{
    Error,
    graph::{
        dialect::{Database, Output},
        model::{
            FieldKind, ForeignKey, Key, Operation, Origin, Path, Requests, Row, RowId, Table,
            Tables,
        },
    },
};

pub(super) struct Removals<'a, 'tables, 'db> {
    pub tables: &'a mut Tables<'tables>,
    pub database: &'a mut Database<'db>,
    pub requests: &'a Requests,
    /// For the tables that have been looked at, the rows that are updated or deleted, by key.
    edited: HashMap<usize, HashMap<Key, usize>>,
    /// By table, the deleted rows whose children are still to be read.
    waiting: BTreeMap<usize, Vec<usize>>,
    /// Every row that has been in `waiting`. This ends a cascade through cyclic data.
    cascaded: HashSet<RowId>,
}

/// A stored row that points at `owner`.
pub(super) struct Found {
    pub owner: RowId,
    pub key: Key,
    pub output: Output,
    pub result: QueryResult,
}

impl<'a, 'tables, 'db> Removals<'a, 'tables, 'db> {
    pub fn new(
        tables: &'a mut Tables<'tables>,
        requests: &'a Requests,
        database: &'a mut Database<'db>,
    ) -> Self {
        let (edited, waiting, cascaded) = Default::default();
        let mut removals = Self { tables, database, requests, edited, waiting, cascaded };
        requests.cascades.iter().for_each(|&id| removals.cascade_from(id));
        removals
    }

    /// Removes the stored children of `owners`, but for those that are listed or moved.
    pub async fn remove_children(
        &mut self,
        relation: usize,
        key: usize,
        owners: &[usize],
    ) -> Result<(), Error> {
        let key = self.tables.foreign_key(key).clone();
        let (at, columns) = (key.holder, &key.columns);
        let holds_alike = |other: &ForeignKey| (other.holder, &other.columns) == (at, columns);
        let mut listed = HashSet::with_capacity(self.requests.listed_children.len());
        for alike in self.requests.listed_children.chunk_by(|a, b| a.1 == b.1) {
            if holds_alike(self.tables.foreign_key(alike[0].1)) {
                listed.extend(alike.iter().filter_map(|(id, _)| self.tables[at].key(id.row)));
            }
        }
        let is_optional =
            columns.iter().all(|&column| self.tables[at].schema.columns[column].is_nullable);

        let is_left_out = |child: &Key| !listed.contains(child);
        for found in self.find(Some(relation), &key, owners, &[], is_left_out).await? {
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
                None => self.add(&key, &found, operation, Origin::Removal)?,
                Some((row, Row { operation: Operation::Update, origin: Origin::Model, .. }))
                    if !is_optional =>
                {
                    return Err(conflicts::removed_but_kept(table, row, child));
                }
                Some((row, _)) => row,
            };
            self.note_pointer(&key, row, found.owner);
            let table = &mut self.tables[at];
            if table.rows[row].origin == Origin::CascadedLink {
                table.rows[row].origin = Origin::Removal;
            }
            if !is_optional {
                table.rows[row].operation = Operation::Delete;
                self.cascade_from(RowId { table: at, row });
            } else if table.rows[row].operation == Operation::Update {
                for (column, null) in columns
                    .iter()
                    .filter_map(|&column| Some((column, table.models.null(column)?)))
                    .collect::<Vec<_>>()
                {
                    table.set(row, column, null)?;
                }
            }
        }
        Ok(())
    }

    /// Deletes a stored junction row, unless the graph does so already.
    pub fn remove_link(
        &mut self,
        key: &ForeignKey,
        found: &Found,
        origin: Origin,
    ) -> Result<(), Error> {
        let row = match self.edited(key.holder).get(&found.key).copied() {
            None => self.add(key, found, Operation::Delete, origin)?,
            Some(row) if self.tables[key.holder].rows[row].origin == Origin::Model => {
                let table = &self.tables[key.holder];
                return match table.rows[row].operation {
                    Operation::Update if !is_repointed(table, row, &key.columns) => {
                        Err(conflicts::removed_but_kept(table, row, &found.key))
                    }
                    _ => Ok(()),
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
            for (relation, described) in relations.seen.iter().enumerate() {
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
            for (relation, path) in paths.into_iter().enumerate() {
                match path {
                    Some(Path::Children(key)) => self.remove_children(relation, key, &rows).await?,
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
                for found in self.find(None, &key, &rows, &[], |_| true).await? {
                    self.remove_link(&key, &found, Origin::CascadedLink)?;
                }
            }
        }
        Ok(())
    }

    /// The stored rows that point at `owners`, and whose key `is_wanted`. They are read whole only for
    /// their hooks, or if their key lacks one of `needed`.
    pub async fn find(
        &mut self,
        relation: Option<usize>,
        key: &ForeignKey,
        owners: &[usize],
        needed: &[usize],
        is_wanted: impl Fn(&Key) -> bool,
    ) -> Result<Vec<Found>, Error> {
        let schema = &self.tables[key.holder].schema;
        let is_key_enough =
            !schema.hooks.any() && needed.iter().all(|column| schema.key.contains(column));
        let output = if is_key_enough { Output::Keys } else { Output::Rows };
        let children =
            stored_children(self.tables, key, relation, owners, output, self.database).await?;
        let mut found = Vec::new();
        for (row, result) in children {
            let owner = RowId { table: key.target, row };
            if let Some(key) = output.key(&self.tables[key.holder], &result)?.filter(&is_wanted) {
                found.push(Found { owner, key, output, result });
            }
        }
        Ok(found)
    }

    /// Makes a row of what was found. It counts as brought by the model that brought its owner.
    fn add(
        &mut self,
        key: &ForeignKey,
        found: &Found,
        operation: Operation,
        origin: Origin,
    ) -> Result<usize, Error> {
        let Row { arrival, position, .. } = *self.tables.row(found.owner);
        let table = &mut self.tables[key.holder];
        let row = table.rows.len();
        match found.output {
            Output::Rows => table.load(row, &found.result)?,
            keys => {
                let values = keys.values(table, &found.result, &table.schema.key)?;
                table.models.push_key(&table.schema.key, &values);
            }
        }
        table.rows.push(Row { operation, origin, arrival, position });
        self.edited(key.holder).insert(found.key.clone(), row);
        Ok(row)
    }

    /// Tells the planner where a removed row has pointed so far.
    fn note_pointer(&mut self, key: &ForeignKey, row: usize, owner: RowId) {
        let values = self.tables[owner.table].old_values_in(owner.row, &key.target_columns);
        let cells = key.columns.iter().map(|&column| (row, column));
        self.tables[key.holder].stored.extend(cells.zip(values.into_iter().flatten()));
    }

    fn cascade_from(&mut self, id: RowId) {
        if self.cascaded.insert(id) {
            self.waiting.entry(id.table).or_default().push(id.row);
        }
    }

    fn edited(&mut self, at: usize) -> &mut HashMap<Key, usize> {
        let table = &self.tables[at];
        self.edited.entry(at).or_insert_with(|| {
            let rows = table.rows_to(Operation::Update).chain(table.rows_to(Operation::Delete));
            rows.filter_map(|row| Some((table.key(row)?, row))).collect()
        })
    }
}

/// Whether one of the caller's updates sets this foreign key.
fn is_repointed(table: &Table, row: usize, columns: &[usize]) -> bool {
    let Row { operation, origin, .. } = table.rows[row];
    (operation, origin) == (Operation::Update, Origin::Model) && table.changes_any(row, columns)
}
