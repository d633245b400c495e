//! The stored rows that a `Replace` or a cascade removes. `on_delete.rs` says how a child is removed. Of a
//! many-to-many relation, only junction rows are deleted.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use foldhash::{HashMap, HashSet};

use super::{
    Decision,
    deletes::{check_all_relations_seen, removed_but_kept},
    entries::Fate,
    links::unlisted_links,
    lists::Listed,
    on_delete::Removal,
};
use crate::{
    Error,
    graph::model::{
        Child, ColumnIdx, FieldKind, ForeignKey, ForeignKeyIdx, Key, Lock, Origin, Output, Path,
        RelationIdx, Row, RowId, RowIdx, Search, Seen, TableIdx, Tables, Want, is_same_text,
    },
};

#[derive(Default)]
pub(super) struct Removals {
    steps: VecDeque<Step>,
    /// By table, the deleted rows that have no steps yet.
    waiting: BTreeMap<TableIdx, Vec<RowIdx>>,
    /// Every row that has been in `waiting`. This ends a cascade through cyclic data.
    cascaded: HashSet<(TableIdx, Option<Key>)>,
    /// By table and foreign key.
    pub listed: HashMap<(TableIdx, Vec<ColumnIdx>), Listed>,
    /// The listed children that were found with the owner that lists them.
    pub in_place: HashSet<RowId>,
    /// The children that stop the save unless they are deleted, each with its foreign key and its parent.
    pub restricted: Vec<(Arc<ForeignKey>, RowId, Key)>,
    /// The lists that lose a stored row, each by its relation and its owner's stored key.
    pub emptied: HashSet<(TableIdx, RelationIdx, Option<Key>)>,
}

/// One relation of some owners, whose stored rows are searched for and then removed.
pub(crate) struct Step {
    pub search: Search,
    related: Related,
    removal: Removal,
    /// `None` for a cascade.
    list: Option<Replacement>,
}

#[derive(Clone, Copy)]
enum Related {
    Children(ForeignKeyIdx),
    /// By the junction's foreign keys to the owner and to the other end.
    Links([ForeignKeyIdx; 2]),
    /// The junction rows of a deleted row, wherever they lead.
    AllLinks(ForeignKeyIdx),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Replacement {
    table: TableIdx,
    relation: RelationIdx,
    only_adds: bool,
}

impl Decision {
    /// Starts from the lists and the cascades whose owners are there.
    pub fn start_removals(&mut self, tables: &Tables<'_>) {
        let is_there = |id: RowId| !tables[id.table].snapshot.is_absent(id.row);
        let mut lists = BTreeMap::<_, (Path, Vec<RowIdx>)>::new();
        for list in tables.replaced_lists().filter(|list| is_there(list.owner)) {
            let name = Replacement {
                table: list.owner.table,
                relation: list.relation,
                only_adds: list.only_adds,
            };
            lists.entry(name).or_insert((list.path, Vec::new())).1.push(list.owner.row);
        }
        for (list, (path, owners)) in lists {
            match path {
                Path::Children(key) => {
                    self.add_step(tables, Related::Children(key), owners, Some(list))
                }
                Path::Links { own, other } => {
                    self.add_step(tables, Related::Links([own, other]), owners, Some(list))
                }
                Path::Parent(_) => {}
            }
        }
        for id in tables.ids().filter(|&id| tables.row(id).want == Want::Cascade && is_there(id)) {
            self.cascade_from(tables, id);
        }
    }

    /// The next search. A cascade goes on a table at a time, until it finds nothing more.
    pub fn next_step(&mut self, tables: &mut Tables<'_>) -> Option<Step> {
        while self.removals.steps.is_empty() {
            let (table, rows) = self.removals.waiting.pop_first()?;
            self.cascade(tables, table, rows).unwrap_or_else(|error| self.contradict(error));
        }
        self.removals.steps.pop_front()
    }

    /// Those of the stored rows that `step` has found which are to go.
    pub fn unlisted(
        &mut self,
        tables: &mut Tables<'_>,
        step: &Step,
        mut found: Vec<Child>,
    ) -> Vec<Child> {
        found.retain(|child| {
            step.list.is_none() || !is_of_another_tenant(tables, &step.search.key, child)
        });
        let (unlisted, mut losers) = match step.related {
            Related::Children(key) => self.unlisted_children(tables, key, found),
            Related::Links(keys) => (unlisted_links(tables, keys, found), Vec::new()),
            Related::AllLinks(_) => (found, Vec::new()),
        };
        if let Some(Replacement { table, relation, .. }) = step.list {
            losers.extend(unlisted.iter().map(|child| child.owner));
            let lists =
                losers.iter().map(|owner| (table, relation, tables[table].stored_key(owner.row)));
            self.removals.emptied.extend(lists);
        }
        unlisted
    }

    /// The cells by which updates seem to move some of `children` to other parents.
    pub fn moving_children(
        &mut self,
        tables: &mut Tables<'_>,
        step: &Step,
        children: &[Child],
    ) -> Vec<(RowIdx, ColumnIdx)> {
        let (key, mut cells) = (&step.search.key, Vec::new());
        for child in children {
            if let Fate::Spared(row) | Fate::Updated(row) =
                self.entries(tables, key.holder).fate_of_key(&child.key)
            {
                cells.extend(
                    moving_columns(tables, key, row, child).into_iter().map(|column| (row, column)),
                );
            }
        }
        cells
    }

    /// Removes `children`, but for those that the graph moves.
    pub fn remove(&mut self, tables: &mut Tables<'_>, step: &Step, children: Vec<Child>) {
        for child in children {
            self.remove_one(tables, step, child).unwrap_or_else(|error| self.contradict(error));
        }
    }

    fn remove_one(
        &mut self,
        tables: &mut Tables<'_>,
        step: &Step,
        child: Child,
    ) -> Result<(), Error> {
        let (key, at) = (&step.search.key, step.search.key.holder);
        let is_link = !matches!(step.related, Related::Children(_));
        let stays = step.removal == Removal::Clear;
        let origin = match step.list {
            Some(_) => Origin::LeftOut,
            None if is_link => Origin::CascadedLink,
            None => Origin::Cascaded,
        };
        let fate = self.entries(tables, at).fate_of_key(&child.key);
        let (table, owners) = (&tables[at], &tables[key.target]);
        if let Fate::Spared(row) | Fate::Updated(row) = fate
            && table.rows[row].want == Want::Update
            && table.changes_any(row, &tables.columns_of(key))
        {
            if !moving_columns(tables, key, row, &child).is_empty() {
                return Ok(());
            }
            // It is removed all the same, or its own children would seem to be taken from a parent that stays.
            self.contradict(removed_but_kept(table, row, &child.key));
        }
        if let Some(list) = step.list.filter(|list| list.only_adds) {
            let name = tables.relations(list.table).seen[list.relation].name;
            let problem = format!(
                "`{name}` has a stored row, which a new one would replace; use `merge` and `save`"
            );
            return Err(owners.refuse(child.owner.row, problem));
        }

        if step.removal == Removal::Restrict || is_of_another_tenant(tables, key, &child) {
            self.removals.restricted.push((key.clone(), child.owner, child.key));
            return Ok(());
        }

        let pointed_at = owners.old_values_in(child.owner.row, &key.target_columns);
        let row = match fate {
            Fate::Spared(row) | Fate::Updated(row) | Fate::Deleted(row) => row,
            Fate::Kept => add_row(tables, at, &child, origin),
        };
        let (position, table) = (tables.row(child.owner).position, &mut tables[at]);
        if table.snapshot.whole(row).is_none() {
            table.snapshot.see(row, Seen::There(child.image));
        }
        if child.is_held {
            table.snapshot.hold(row);
        }
        let cells = key.columns.iter().map(|&column| (row, column));
        table.snapshot.pointers.extend(cells.zip(pointed_at.into_iter().flatten()));
        // A junction row that is also reached as a child gets the hooks of one.
        if table.rows[row].origin == Origin::CascadedLink {
            table.rows[row].origin = origin;
        }

        let entry = self.entries.entry(at).or_default().with_key(child.key);
        entry.note_version(table, row);
        entry.note_writer(position);
        if !stays {
            entry.fate = Fate::Deleted(row);
            if !is_link {
                self.cascade_from(tables, RowId { table: at, row });
            }
        } else if fate != Fate::Deleted(row) {
            entry.fate = Fate::Updated(row);
            clear(tables, row, key)?;
        }
        Ok(())
    }

    fn cascade_from(&mut self, tables: &Tables<'_>, id: RowId) {
        if self.removals.cascaded.insert((id.table, tables[id.table].stored_key(id.row))) {
            self.removals.waiting.entry(id.table).or_default().push(id.row);
        }
    }

    /// Adds a step for each relation that hangs on the deleted `rows`.
    fn cascade(
        &mut self,
        tables: &mut Tables<'_>,
        table: TableIdx,
        rows: Vec<RowIdx>,
    ) -> Result<(), Error> {
        let (relations, mut paths) = (tables.relations(table), Vec::new());
        let position = tables[table].position_of(&rows[..1]);
        for (relation, described) in relations.seen.iter_enumerated() {
            let is_parent = described.field.kind() == FieldKind::BelongsTo;
            let path = (!is_parent).then(|| tables.follow(table, relation)).transpose();
            paths.push(path.map_err(|error| error.at(position))?);
        }
        check_all_relations_seen(tables, RowId { table, row: rows[0] }, &paths)?;

        let mut to_junctions = Vec::new();
        for path in paths.into_iter().flatten() {
            match path {
                Path::Children(key) => {
                    self.add_step(tables, Related::Children(key), rows.clone(), None)
                }
                Path::Links { own, other } => to_junctions.extend([own, other]),
                Path::Parent(_) => {}
            }
        }
        // A junction that joins the table to itself loses the links on both sides.
        to_junctions.retain(|&key| tables.foreign_key(key).target == table);
        to_junctions.sort_unstable();
        to_junctions.dedup();
        to_junctions
            .into_iter()
            .for_each(|key| self.add_step(tables, Related::AllLinks(key), rows.clone(), None));
        Ok(())
    }

    fn add_step(
        &mut self,
        tables: &Tables<'_>,
        related: Related,
        owners: Vec<RowIdx>,
        list: Option<Replacement>,
    ) {
        let (key, link_columns) = match related {
            Related::Children(key) | Related::AllLinks(key) => {
                (tables.foreign_key(key).clone(), Vec::new())
            }
            Related::Links(keys) => (
                tables.foreign_key(keys[0]).narrowed(tables.filter_of_link(keys)),
                tables.columns_of_link(keys),
            ),
        };
        let removal = match (related, list) {
            (Related::Children(_), Some(_)) => Removal::of_left_out(tables, &key),
            (Related::Children(_), None) => Removal::of_orphan(tables, &key),
            _ => Removal::Delete,
        };
        let (schema, stays) = (&tables[key.holder].schema, removal == Removal::Clear);
        let is_in_the_key =
            |columns: &[ColumnIdx]| columns.iter().all(|it| schema.key.contains(it));
        let is_whole = self.options.reports
            || schema.hooks.any()
            || tables.raises_other_owners(&key)
            || schema.tenant.is_some_and(|it| !key.columns.contains(&it))
            || (stays && schema.version.is_some())
            || !is_in_the_key(&link_columns);
        // If the owner is part of the primary key, a row that has moved is another row.
        let lock = match is_in_the_key(&key.columns)
            && !tables.has_children(key.holder)
            && !self.options.reports
        {
            true => Lock::None,
            false if stays => Lock::ForUpdate,
            false => Lock::ForDelete,
        };
        let output = if is_whole { Output::Rows } else { Output::Keys };
        let search = Search { key: key.into(), owners, output, is_cascade: list.is_none(), lock };
        self.removals.steps.push_back(Step { search, related, removal, list });
    }
}

/// The columns by which the update `row` takes `child` away from its owner, which may itself be renamed.
fn moving_columns(
    tables: &Tables<'_>,
    key: &ForeignKey,
    row: RowIdx,
    child: &Child,
) -> Vec<ColumnIdx> {
    let (table, owners, owner) = (&tables[key.holder], &tables[key.target], child.owner.row);
    let leaves = |&(&column, &target): &(&ColumnIdx, &ColumnIdx)| {
        table.moves(row, column, owners.old_key_in(owner, &[target]))
            && table.moves(row, column, owners.key_after(owner, &[target]))
    };
    let columns = key.columns.iter().zip(&key.target_columns).filter(leaves);
    let kind = tables.kind_of(key);
    let kind = kind.filter(|(column, own)| table.moves(row, *column, Key::of(own.clone())));
    columns.map(|(&column, _)| column).chain(kind.map(|&(column, _)| column)).collect()
}

/// Makes a row of what was found. It counts as brought by the model that brought its owner.
fn add_row(tables: &mut Tables<'_>, at: TableIdx, child: &Child, origin: Origin) -> RowIdx {
    let Row { arrival, position, tenant_from, .. } = *tables.row(child.owner);
    let table = &mut tables[at];
    let row = table.rows.next_idx();
    table.load(row, &child.image);
    let has_tenant = table.schema.tenant.is_some_and(|it| table.models.has_value(row, it));
    let tenant_from = (!has_tenant).then(|| tenant_from.unwrap_or(child.owner));
    table.rows.push(Row { tenant_from, ..Row::new(Want::Point, origin, arrival, position) })
}

/// Such a child has been linked to its parent on purpose. It is in none of that parent's lists, and it stops
/// a cascade.
fn is_of_another_tenant(tables: &Tables<'_>, key: &ForeignKey, child: &Child) -> bool {
    let schema = &tables[key.holder].schema;
    schema.tenant.and_then(|it| child.image.get(schema, it)).is_some_and(|own| {
        tables.tenant_of(child.owner).is_some_and(|it| it.is_some() && !is_same_text(&it, &own))
    })
}

/// Makes `row` point nowhere by `key`.
fn clear(tables: &mut Tables<'_>, row: RowIdx, key: &ForeignKey) -> Result<(), Error> {
    let (fixed, mut free): (Vec<_>, Vec<_>) =
        key.columns.iter().partition(|it| tables[key.holder].schema.fixed.contains(it));
    free.retain(|&column| tables.clears(key, column));
    let table = &mut tables[key.holder];
    let nulls = Vec::from_iter(
        free.into_iter().filter_map(|column| Some((column, table.models.null(column)?))),
    );
    if nulls.is_empty() && !Vec::<ColumnIdx>::is_empty(&fixed) {
        let problem = "to remove a child, its foreign key would have to become NULL, but that is `fixed`; \
                       delete the child instead";
        return Err(table.refuse(row, problem));
    }
    nulls.into_iter().try_for_each(|(column, null)| table.set(row, column, null))
}
