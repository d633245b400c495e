//! All the tables of a graph, and the foreign keys between them.

use std::{
    any::{Any, TypeId},
    borrow::Cow,
    ops::{Index, IndexMut},
    sync::Arc,
};

use foldhash::HashMap;

use super::{
    condition::Condition,
    foreign_key::{Constraint, Declaration, ForeignKey, name_of},
    models::{FlatModel, ModelsOf},
    relation::{EntityType, FieldKind, Relation, Relations, Way},
    table::{Operation, Row, RowId, Table, new_table},
};
use crate::Error;

/// A save works on a [borrowed](Self::borrowed) form, which copies a table before it changes it.
/// So a second attempt starts from the same rows as the first.
#[derive(Default)]
pub(crate) struct Tables<'a> {
    tables: Vec<Cow<'a, Table>>,
    /// The foreign keys behind the relation fields that have been followed.
    followed: Vec<ForeignKey>,
    /// The foreign keys that the caller has declared.
    pub declared: Vec<Declaration>,
    /// By table and relation.
    paths: HashMap<(usize, usize), Path>,
}

/// A relation field that has been followed. The numbers go to [`Tables::foreign_key`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Path {
    /// The field's owner holds the foreign key.
    Parent(usize),
    /// The related rows hold it.
    Children(usize),
    /// A junction holds one to the field's owner, and one to the related row.
    Links { own: usize, other: usize },
}

impl Tables<'_> {
    pub fn borrowed(&self) -> Tables<'_> {
        Tables {
            tables: self.iter().map(Cow::Borrowed).collect(),
            followed: self.followed.clone(),
            declared: self.declared.clone(),
            paths: HashMap::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.tables.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Table> + Clone {
        self.tables.iter().map(|table| &**table)
    }

    pub fn row(&self, id: RowId) -> &Row {
        &self[id.table].rows[id.row]
    }

    pub fn row_mut(&mut self, id: RowId) -> &mut Row {
        &mut self[id.table].rows[id.row]
    }

    /// The tables in an order that graphs agree on, so that they take their locks alike: parents
    /// first, and else by name.
    pub fn in_lock_order(&self) -> Vec<usize> {
        let (keys, mut left, mut order) =
            (self.foreign_keys(), Vec::from_iter(0..self.len()), Vec::new());
        left.sort_by_key(|&table| self[table].schema.name);
        while !left.is_empty() {
            let has_parent = |table| {
                keys.iter().any(|key| {
                    key.holder == table && key.target != table && left.contains(&key.target)
                })
            };
            let next = left.iter().position(|&table| !has_parent(table)).unwrap_or(0);
            order.push(left.remove(next));
        }
        order
    }

    /// The tables that have rows to write, each with their number, in order of arrival.
    pub fn written(&self) -> Vec<(&Table, usize)> {
        let mut written = Vec::new();
        for table in self.iter() {
            let mut rows = table.rows.iter().filter(|row| row.operation != Operation::None);
            written.extend(rows.next().map(|first| (first.arrival, table, 1 + rows.count())));
        }
        written.sort_by_key(|&(arrival, ..)| arrival);
        written.into_iter().map(|(_, table, count)| (table, count)).collect()
    }

    /// The table for the models `A`, which is added if need be.
    pub fn of_model<A: FlatModel>(&mut self) -> usize {
        let found = self.find(TypeId::of::<ModelsOf<A>>());
        found.unwrap_or_else(|| self.add(Table::new(new_table::<A>())))
    }

    /// The table of `entity`, which is added if need be.
    pub fn of_entity(&mut self, entity: EntityType) -> usize {
        let found = self.find(entity.models);
        let table = found.unwrap_or_else(|| self.add(Table::new((entity.new_table)())));
        if self[table].entity.is_none() {
            self[table].entity = Some((entity, Arc::new((entity.relations)())));
        }
        table
    }

    /// The relations of a table that came from [`of_entity`](Self::of_entity).
    pub fn relations(&self, table: usize) -> Arc<Relations> {
        let (_, relations) = self[table].entity.as_ref().expect("the table came with its entity");
        relations.clone()
    }

    pub fn foreign_key(&self, number: usize) -> &ForeignKey {
        &self.followed[number]
    }

    /// The number by which [`foreign_key`](Self::foreign_key) gives `key`.
    pub fn number_of(&mut self, key: ForeignKey) -> usize {
        let is_same = |known: &ForeignKey| known.joins_as(&key) && known.condition == key.condition;
        self.followed.iter().position(is_same).unwrap_or_else(|| {
            self.followed.push(key);
            self.followed.len() - 1
        })
    }

    /// The columns that make a junction row one link, in the same order from either side.
    pub fn columns_of_link(&self, keys: [usize; 2]) -> Vec<usize> {
        let mut columns = keys.map(|key| &self.followed[key].columns[..]).concat();
        let constants = keys.iter().flat_map(|&key| self.followed[key].constants());
        columns.extend(constants.map(|&(column, _)| column));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Where a relation of `table` leads. The tables on the way are added if need be.
    pub fn follow(&mut self, table: usize, relation: usize) -> Result<Path, Error> {
        if let Some(&path) = self.paths.get(&(table, relation)) {
            return Ok(path);
        }
        let relations = self.relations(table);
        let Relation { name, .. } = relations.seen[relation];
        let path = self.find_path(table, &relations.seen[relation]).map_err(|problem| {
            Error::inexpressible(self[table].schema.name, format!("`{name}` {problem}"))
        })?;
        self.paths.insert((table, relation), path);
        Ok(path)
    }

    /// Every foreign key that is known between the tables, once.
    pub fn foreign_keys(&self) -> Vec<ForeignKey> {
        let mut keys = Vec::new();
        for (holder, table) in self.iter().enumerate() {
            let is_held_here =
                |declared: &&Declaration| declared.holder.as_ref() == name_of(&table.schema.table);
            for declaration in
                table.schema.declarations.iter().chain(self.declared.iter().filter(is_held_here))
            {
                let targets = (0..self.len()).filter(|&target| {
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

    fn find(&self, models: TypeId) -> Option<usize> {
        self.iter().position(|table| (&*table.models as &dyn Any).type_id() == models)
    }

    fn add(&mut self, table: Table) -> usize {
        self.tables.push(Cow::Owned(table));
        self.len() - 1
    }

    fn find_path(&mut self, owner: usize, relation: &Relation) -> Result<Path, &'static str> {
        let related = self.of_entity((relation.target)());
        Ok(match (relation.route)().0 {
            Way::Direct(def) => {
                let owner_holds = match relation.field.kind() {
                    FieldKind::BelongsTo => true,
                    FieldKind::HasOne => !def.is_owner,
                    FieldKind::HasMany => false,
                };
                match owner_holds {
                    true => Path::Parent(self.number(&Declaration::of(&def), owner, related)?),
                    false => Path::Children(self.number(&Declaration::of(&def), related, owner)?),
                }
            }
            Way::Via { junction, own, other } => {
                let junction = self.of_entity(junction);
                let own = self.number(&own, junction, owner)?;
                Path::Links { own, other: self.number(&other, junction, related)? }
            }
            Way::Unknown(problem) => return Err(problem),
        })
    }

    /// The number of a foreign key that a relation field follows.
    fn number(
        &mut self,
        declaration: &Declaration,
        holder: usize,
        target: usize,
    ) -> Result<usize, &'static str> {
        // Only a `belongs_to` speaks for the constraint, and `foreign_keys` prefers it if there is one.
        let key = ForeignKey {
            constraint: Constraint::Unproven,
            condition: Condition::of(declaration, &self[holder].schema, &self[target].schema)
                .map(Arc::new),
            ..self.locate(declaration, holder, target)
        };
        if key.columns.is_empty() {
            return Err("follows a relation whose columns its entities lack");
        }
        Ok(self.number_of(key))
    }

    /// A second entity over the same table may lack the columns. Then the key has none, and can
    /// still order the tables.
    fn locate(&self, declaration: &Declaration, holder: usize, target: usize) -> ForeignKey {
        let pair = |(own, other): &_| {
            Some((self[holder].schema.position(own)?, self[target].schema.position(other)?))
        };
        let pairs: Option<Vec<_>> = declaration.columns.iter().map(pair).collect();
        let (columns, target_columns) = pairs.into_iter().flatten().unzip();
        ForeignKey {
            holder,
            columns,
            target,
            target_columns,
            constraint: declaration.constraint,
            is_conditional: declaration.is_conditional,
            condition: None,
        }
    }
}

impl Index<usize> for Tables<'_> {
    type Output = Table;

    fn index(&self, table: usize) -> &Table {
        &self.tables[table]
    }
}

impl IndexMut<usize> for Tables<'_> {
    fn index_mut(&mut self, table: usize) -> &mut Table {
        self.tables[table].to_mut()
    }
}
