//! What a constant in an `on_condition` means. `kind = 'post'` says which table a foreign key leads to, if
//! the same columns lead to another table under `kind = 'video'`. `approved = true` only narrows a list: a
//! child that does not meet it still has that parent.
//!
//! A kind holds for both sides of a relation, whichever declares it. SeaORM drops the condition when it
//! derives a `has_many` from a `belongs_to`.

use std::sync::Arc;

use sea_orm::{
    Value,
    sea_query::{Expr, ExprTrait, TableName},
};

use crate::graph::model::{ColumnIdx, Condition, ForeignKey, TableIdx, Tables, name_of};

/// For one entity, the constants that tell the kind of a parent.
#[derive(Clone, Default)]
pub(super) struct Kinds(Vec<Constant>);

/// A value that a relation demands of a row whose `columns` point at `target`.
#[derive(Clone, PartialEq)]
struct Constant {
    columns: Vec<ColumnIdx>,
    target: Option<TableName>,
    column: ColumnIdx,
    value: Value,
}

impl Kinds {
    /// `followed` are the foreign keys of the table `at` that some field follows.
    pub fn of(tables: &Tables<'_>, at: TableIdx, followed: &[ForeignKey]) -> Self {
        let schema = &tables[at].schema;
        let declared = schema.declarations.iter().map(|it| {
            let columns = it.columns.iter().filter_map(|(own, _)| schema.column_named(own));
            (Vec::from_iter(columns), it.target.as_ref(), it.constants(schema))
        });
        let followed = followed.iter().map(|key| {
            (
                key.columns.clone(),
                name_of(&tables[key.target].schema.table),
                key.constants().to_vec(),
            )
        });
        let all =
            Vec::from_iter(declared.chain(followed).flat_map(|(columns, target, constants)| {
                constants.into_iter().map(move |(column, value)| Constant {
                    columns: columns.clone(),
                    target: target.cloned(),
                    column,
                    value,
                })
            }));
        let has_a_rival = |one: &&Constant| {
            let mut alike =
                all.iter().filter(|it| it.columns == one.columns && it.column == one.column);
            alike.any(|it| it.target != one.target && it.value != one.value)
        };
        Self(all.iter().filter(has_a_rival).cloned().collect())
    }

    pub fn has(&self, key: &ForeignKey, column: ColumnIdx) -> bool {
        self.0.iter().any(|it| it.columns == key.columns && it.column == column)
    }

    /// `key` with the kind of its target, if only another relation declares that.
    pub fn complete(&self, tables: &Tables<'_>, mut key: ForeignKey) -> ForeignKey {
        let (holder, target) = (&tables[key.holder], name_of(&tables[key.target].schema.table));
        let columns = key.columns.clone();
        let kinds =
            self.0.iter().filter(|it| it.columns == columns && it.target.as_ref() == target);
        for Constant { column, value, .. } in kinds.clone() {
            let is_unclear = kinds.clone().any(|it| it.column == *column && it.value != *value);
            if is_unclear || key.all_columns().any(|it| it == *column) {
                continue;
            }
            let test = Expr::col((holder.schema.name, holder.schema.columns[*column].name))
                .eq(holder.models.save_as(*column, value.clone()));
            let filter = key.filter().into_iter().fold(test, ExprTrait::and);
            let constants = [key.constants(), &[(*column, value.clone())]].concat();
            key.condition = Some(Arc::new(Condition { filter, constants }));
        }
        key
    }

    /// Each of `keys` once, with only the constants that decide whether a row points at its target at all.
    /// `all` are the keys that the entity holds.
    pub fn joins(
        &self,
        tables: &Tables<'_>,
        keys: &[ForeignKey],
        all: &[ForeignKey],
    ) -> Vec<ForeignKey> {
        let mut joins = Vec::<ForeignKey>::new();
        for key in keys.iter().map(|key| self.complete(tables, key.clone())) {
            let mut alike = all.iter().filter(|it| it.joins_as(&key));
            let is_plain = alike.clone().any(|it| !it.is_conditional)
                || (tables.declarations_of(key.holder))
                    .any(|it| !it.is_conditional && tables.declares(it, &key));
            let condition = match self.kind(&key).or_else(|| alike.find_map(|it| self.kind(it))) {
                Some(kind) => Some(Arc::new(kind)),
                None => key.condition.clone().filter(|_| !is_plain),
            };
            let key = ForeignKey { condition, ..key };
            if !joins.iter().any(|it| it.joins_as(&key) && it.constants() == key.constants()) {
                joins.push(key);
            }
        }
        joins.sort_by_key(|it| (it.columns.clone(), it.target));
        joins
    }

    /// The condition of `key` with no other constants than its kind, if it has one.
    fn kind(&self, key: &ForeignKey) -> Option<Condition> {
        let (filter, mut constants) = (key.filter()?, key.constants().to_vec());
        constants.retain(|&(column, _)| self.has(key, column));
        (!constants.is_empty()).then_some(Condition { filter, constants })
    }
}
