//! What a constant in an `on_condition` means. `kind = 'post'` says which table a foreign key leads to, if
//! the same columns lead to another table under `kind = 'video'`. `approved = true` only narrows a list: a
//! child that does not meet it still has that parent.

use std::sync::Arc;

use crate::graph::model::{ColumnIdx, Condition, ForeignKey, Tables};

/// For one entity, the columns that tell the kind of a parent, each with those of its foreign key.
#[derive(Clone, Default)]
pub(super) struct Kinds(Vec<(Vec<ColumnIdx>, ColumnIdx)>);

impl Kinds {
    /// `keys` are all that the entity holds.
    pub fn of(keys: &[ForeignKey]) -> Self {
        let mut kinds = Vec::new();
        for key in keys {
            let rivals =
                keys.iter().filter(|it| it.columns == key.columns && it.target != key.target);
            for (column, value) in key.constants() {
                let mut others = rivals.clone().flat_map(ForeignKey::constants);
                if others.any(|(other, its)| other == column && its != value) {
                    kinds.push((key.columns.clone(), *column));
                }
            }
        }
        Self(kinds)
    }

    pub fn has(&self, key: &ForeignKey, column: ColumnIdx) -> bool {
        self.0.iter().any(|(columns, kind)| *columns == key.columns && *kind == column)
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
        for key in keys {
            let mut alike = all.iter().filter(|it| it.joins_as(key));
            let is_plain = alike.clone().any(|it| !it.is_conditional)
                || (tables.declarations_of(key.holder))
                    .any(|it| !it.is_conditional && tables.declares(it, key));
            let condition = match self.kind(key).or_else(|| alike.find_map(|it| self.kind(it))) {
                Some(kind) => Some(Arc::new(kind)),
                None => key.condition.clone().filter(|_| !is_plain),
            };
            let key = ForeignKey { condition, ..key.clone() };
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
