//! All the tables of a graph, and the foreign keys between them.

use std::{
    any::{Any, TypeId},
    borrow::Cow,
    collections::BTreeSet,
    ops::{Index, IndexMut},
    sync::Arc,
};

use foldhash::HashMap;
use sea_orm::{
    Value,
    sea_query::{Expr, ExprTrait},
};

use super::{
    foreign_key::{Declaration, ForeignKey, name_of},
    indexes::{ColumnIdx, ForeignKeyIdx, IndexVec, ListIdx, RelationIdx, TableIdx},
    key::Key,
    relation::{EntityType, FieldKind, NewTable, Relations},
    row::{Operation, Row, RowId, Want},
    table::Table,
};
use crate::Error;

/// A save works on a [borrowed](Self::borrowed) form, which copies a table before it changes it.
/// So a second attempt starts from the same rows as the first.
#[derive(Default)]
pub(crate) struct Tables<'a> {
    tables: IndexVec<TableIdx, Cow<'a, Table>>,
    /// The foreign keys behind the relation fields that have been followed.
    followed: IndexVec<ForeignKeyIdx, ForeignKey>,
    /// The foreign keys that the caller has declared.
    pub declared: Vec<Declaration>,
    /// By table and relation.
    pub paths: HashMap<(TableIdx, RelationIdx), Path>,
    /// By their [`ListIdx`].
    pub lists: Cow<'a, [List]>,
    pub unsure_pointers: Cow<'a, [UnsurePointer]>,
    /// Empty, but for a save's own copy.
    pub owners: Owners,
    /// Whether new rows go in the order of their natural keys, and not of their arrival. Then two graphs that bring
    /// the same ones do not deadlock on the unique index.
    pub sorts_new_rows: bool,
    /// Whether each model must give its own guards, as the records of an import must.
    pub keeps_models_apart: bool,
}

/// The mentions that a save has made for the owners of parts.
#[derive(Default)]
pub(crate) struct Owners {
    /// By table, key and tenant.
    pub by_key: HashMap<(TableIdx, Key, Option<Key>), RowId>,
    pub by_part: HashMap<RowId, Vec<RowId>>,
}

/// A relation has filled in this foreign key of `holder` with values that the stored target may not have.
#[derive(Clone, Copy)]
pub(crate) struct UnsurePointer {
    pub holder: RowId,
    pub target: RowId,
    pub key: ForeignKeyIdx,
    /// Whether the save depends on a column of the target that can be updated. Otherwise the values are text,
    /// which the database may spell in another way.
    pub is_renamable: bool,
}

/// A `has_one`, `has_many` or many-to-many field that is set. Its members name it in [`Row::list`].
#[derive(Clone, Copy)]
pub(crate) struct List {
    pub owner: RowId,
    pub relation: RelationIdx,
    pub path: Path,
    /// Whether its owner is to have no other related rows than its members.
    pub is_exclusive: bool,
    /// Whether that takes a search, as its owner exists.
    pub replaces: bool,
    /// Whether it came by `add`, which must remove nothing.
    pub only_adds: bool,
}

/// A relation field that has been followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    /// The field's owner holds the foreign key.
    Parent(ForeignKeyIdx),
    /// The related rows hold it.
    Children(ForeignKeyIdx),
    /// A junction holds one to the field's owner, and one to the related row.
    Links { own: ForeignKeyIdx, other: ForeignKeyIdx },
}

impl Tables<'_> {
    pub fn borrowed(&self) -> Tables<'_> {
        Tables {
            tables: self.iter().map(Cow::Borrowed).collect(),
            followed: self.followed.clone(),
            declared: self.declared.clone(),
            paths: self.paths.clone(),
            lists: Cow::Borrowed(&self.lists),
            unsure_pointers: Cow::Borrowed(&self.unsure_pointers),
            owners: Owners::default(),
            sorts_new_rows: self.sorts_new_rows,
            keeps_models_apart: self.keeps_models_apart,
        }
    }

    /// Forgets the rows, and keeps what has been learnt of the tables.
    pub fn clear(&mut self) {
        self.tables.iter_mut().for_each(|table| table.to_mut().truncate(0));
        self.lists.to_mut().clear();
        self.unsure_pointers.to_mut().clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = &Table> + Clone {
        self.tables.iter().map(|table| &**table)
    }

    /// The rows of all tables that have this operation.
    pub fn rows_to(&self, operation: Operation) -> Vec<RowId> {
        let of_table = |(table, rows): (_, &Table)| {
            Vec::from_iter(rows.rows_to(operation).map(|row| RowId { table, row }))
        };
        self.enumerate().flat_map(of_table).collect()
    }

    /// Every mention, table by table.
    pub fn ids(&self) -> impl Iterator<Item = RowId> {
        self.indices().flat_map(|table| self.ids_of(table))
    }

    /// Every mention in one table.
    pub fn ids_of(&self, table: TableIdx) -> impl Iterator<Item = RowId> + use<> {
        self[table].rows.indices().map(move |row| RowId { table, row })
    }

    pub fn list_of(&self, id: RowId) -> Option<&List> {
        self.row(id).list.map(|list: ListIdx| &self.lists[list.index()])
    }

    pub fn replaced_lists(&self) -> impl Iterator<Item = &List> {
        self.lists.iter().filter(|list| list.replaces)
    }

    /// Whether a save must search for stored children.
    pub fn has_removals(&self) -> bool {
        self.replaced_lists().next().is_some() || self.has_cascades()
    }

    /// Whether a save may delete rows with what hangs on them.
    pub fn may_cascade(&self) -> bool {
        let goes_deeper = |list: &List| match list.path {
            Path::Children(key) => self.has_children(self.followed[key].holder),
            _ => false,
        };
        self.has_cascades() || self.replaced_lists().any(goes_deeper)
    }

    fn has_cascades(&self) -> bool {
        self.iter().flat_map(|table| table.rows.iter()).any(|row| row.want == Want::Cascade)
    }

    /// Whether the entity has a field for rows that hang on its own.
    pub fn has_children(&self, table: TableIdx) -> bool {
        let mut relations = self[table].entity.iter().flat_map(|(_, relations)| &relations.seen);
        relations.any(|it| it.field.kind() != FieldKind::BelongsTo)
    }

    pub fn indices(&self) -> impl Iterator<Item = TableIdx> + Clone + use<> {
        self.tables.indices()
    }

    pub fn enumerate(&self) -> impl Iterator<Item = (TableIdx, &Table)> {
        self.indices().zip(self.iter())
    }

    /// A copy of `value` for each table.
    pub fn for_each_table<T: Clone>(&self, value: T) -> IndexVec<TableIdx, T> {
        index_vec::index_vec![value; self.tables.len()]
    }

    /// Whether any entity has a version or a fixed column.
    pub fn has_guards(&self) -> bool {
        self.iter().any(|table| table.schema.is_guarded())
    }

    pub fn has_tenants(&self) -> bool {
        self.iter().any(|table| table.schema.tenant.is_some())
    }

    /// The tenant that a mention has been given, which may be NULL.
    pub fn tenant_of(&self, id: RowId) -> Option<Value> {
        let RowId { table, row } = self.row(id).tenant_from.unwrap_or(id);
        self[table].get(row, self[table].schema.tenant?)
    }

    /// Mentions may give each other the values for their guards if they have the same circle.
    pub fn circle_of(&self, id: RowId) -> Option<usize> {
        self.keeps_models_apart.then(|| self.row(id).position)
    }

    pub fn row(&self, id: RowId) -> &Row {
        &self[id.table].rows[id.row]
    }

    /// What the save writes for this mention.
    pub fn write(&self, id: RowId) -> Option<Operation> {
        self[id.table].write(id.row)
    }

    pub fn row_mut(&mut self, id: RowId) -> &mut Row {
        &mut self[id.table].rows[id.row]
    }

    /// The tables in which writes are asked for, each with their number, in order of arrival.
    pub fn requested(&self) -> Vec<(&Table, usize)> {
        let mut written = Vec::new();
        for table in self.iter() {
            let mut rows = table.rows.iter().filter(|row| row.request() != Want::Point);
            written.extend(rows.next().map(|first| (first.arrival, table, 1 + rows.count())));
        }
        written.sort_by_key(|&(arrival, ..)| arrival);
        written.into_iter().map(|(_, table, count)| (table, count)).collect()
    }

    /// The table for the type of these `models`, which is added if need be.
    pub fn of_models(&mut self, models: TypeId, new: NewTable) -> TableIdx {
        let found = self.tables.position(|table| (&*table.models as &dyn Any).type_id() == models);
        found.unwrap_or_else(|| self.tables.push(Cow::Owned(Table::new(new()))))
    }

    /// The table of `entity`, which is added if need be.
    pub fn of_entity(&mut self, entity: EntityType) -> TableIdx {
        let table = self.of_models(entity.models, entity.new_table);
        if self[table].entity.is_none() {
            self[table].entity = Some((entity, Arc::new((entity.relations)())));
        }
        table
    }

    /// The relations of a table that came from [`of_entity`](Self::of_entity).
    pub fn relations(&self, table: TableIdx) -> Arc<Relations> {
        let (_, relations) = self[table].entity.as_ref().expect("the table came with its entity");
        relations.clone()
    }

    pub fn foreign_key(&self, number: ForeignKeyIdx) -> &ForeignKey {
        &self.followed[number]
    }

    /// The index by which [`foreign_key`](Self::foreign_key) gives `key`.
    pub fn index_of(&mut self, key: ForeignKey) -> ForeignKeyIdx {
        let is_same = |known: &ForeignKey| known.joins_as(&key) && known.condition == key.condition;
        self.followed.position(is_same).unwrap_or_else(|| self.followed.push(key))
    }

    /// The columns that make a junction row one link, in the same order from either side.
    pub fn columns_of_link(&self, keys: [ForeignKeyIdx; 2]) -> Vec<ColumnIdx> {
        let mut columns = keys.map(|key| &self.followed[key].columns[..]).concat();
        let constants = keys.iter().flat_map(|&key| self.followed[key].constants());
        columns.extend(constants.map(|&(column, _)| column));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// The junctions of the many-to-many fields that have been followed, each with its [columns of a link](Self::columns_of_link).
    pub fn junctions(&self) -> BTreeSet<(TableIdx, Vec<ColumnIdx>)> {
        let junction = |path: &Path| {
            let Path::Links { own, other } = *path else { return None };
            Some((self.followed[own].holder, self.columns_of_link([own, other])))
        };
        self.paths.values().filter_map(junction).collect()
    }

    /// What tells a member of a list from the others. `None` if it has no key, and so is in no other list.
    pub fn member_key(&self, id: RowId) -> Option<Key> {
        match self.list_of(id)?.path {
            Path::Links { own, other } => {
                self[id.table].key_in(id.row, &self.columns_of_link([own, other]))
            }
            _ => self[id.table].stored_key(id.row),
        }
    }

    /// The error for a `Replace` that names other rows than an earlier one for the same field.
    pub fn different_lists(&self, List { owner, relation, .. }: &List) -> Error {
        let (table, field) = (&self[owner.table], self.relations(owner.table).seen[*relation].name);
        let key = table.key_text(owner.row, &table.schema.key);
        let problem = format!(
            "its mentions replace `{field}` by different lists; make them name the same rows, or use `Append`"
        );
        Error::duplicate_key(table.schema.name, key, problem).at(table.position_of(&[owner.row]))
    }

    /// What a junction row must satisfy to be a link by these two foreign keys.
    pub fn filter_of_link(&self, keys: [ForeignKeyIdx; 2]) -> Option<Expr> {
        keys.into_iter().filter_map(|key| self.followed[key].filter()).reduce(ExprTrait::and)
    }

    /// The foreign keys that a table holds: first by its entity's relations, and then by `declare`.
    pub fn declarations_of(&self, holder: TableIdx) -> impl Iterator<Item = &Declaration> {
        let schema = &self[holder].schema;
        let is_held_here =
            |declared: &&Declaration| declared.holder.as_ref() == name_of(&schema.table);
        schema.declarations.iter().chain(self.declared.iter().filter(is_held_here))
    }

    /// Whether one of the [declarations of](Self::declarations_of) its holder is that of `key`.
    pub fn declares(&self, declaration: &Declaration, key: &ForeignKey) -> bool {
        declaration.target.as_ref() == name_of(&self[key.target].schema.table)
            && self.locate(declaration, key.holder, key.target).joins_as(key)
    }

    /// Whether a column of `key` is also part of a foreign key with other columns.
    pub fn shares(&self, key: &ForeignKey, column: ColumnIdx) -> bool {
        let schema = &self[key.holder].schema;
        self.declarations_of(key.holder).any(|declaration| {
            let columns =
                declaration.columns.iter().filter_map(|(own, _)| schema.column_named(own));
            columns.clone().any(|it| it == column) && !columns.eq(key.columns.iter().copied())
        })
    }

    /// Whether a column becomes NULL when a row is to point nowhere by `key`. One NULL is enough for that,
    /// so a column that the row [`shares`](Self::shares) keeps its value if another can do it.
    pub fn clears(&self, key: &ForeignKey, column: ColumnIdx) -> bool {
        let schema = &self[key.holder].schema;
        let can_do_it = |&it: &ColumnIdx| {
            it != column
                && schema.columns[it].is_nullable
                && schema.is_writable(it)
                && !self.shares(key, it)
        };
        !key.columns.iter().any(can_do_it) || !self.shares(key, column)
    }

    /// Every foreign key that is known between the tables, once.
    pub fn foreign_keys(&self) -> Vec<ForeignKey> {
        let mut keys = Vec::new();
        for holder in self.indices() {
            for declaration in self.declarations_of(holder) {
                let targets = self.indices().filter(|&target| {
                    name_of(&self[target].schema.table) == declaration.target.as_ref()
                });
                keys.extend(targets.map(|target| self.locate(declaration, holder, target)));
            }
        }
        for key in &self.followed {
            if !keys.iter().any(|known| known.joins_as(key)) {
                keys.push(key.clone());
            }
        }
        keys
    }

    /// A second entity over the same table may lack the columns. Then the key has none, and can
    /// still order the tables.
    pub fn locate(
        &self,
        declaration: &Declaration,
        holder: TableIdx,
        target: TableIdx,
    ) -> ForeignKey {
        let pair = |(own, other): &_| {
            Some((self[holder].schema.column_named(own)?, self[target].schema.column_named(other)?))
        };
        let pairs: Option<Vec<_>> = declaration.columns.iter().map(pair).collect();
        let (columns, target_columns) = pairs.into_iter().flatten().unzip();
        ForeignKey {
            holder,
            columns,
            target,
            target_columns,
            constraint: declaration.constraint,
            on_delete: declaration.on_delete,
            is_conditional: declaration.is_conditional,
            condition: None,
        }
    }
}

impl Index<TableIdx> for Tables<'_> {
    type Output = Table;

    fn index(&self, table: TableIdx) -> &Table {
        &self.tables[table]
    }
}

impl IndexMut<TableIdx> for Tables<'_> {
    fn index_mut(&mut self, table: TableIdx) -> &mut Table {
        self.tables[table].to_mut()
    }
}
