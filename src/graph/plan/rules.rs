//! Why one row must wait for another.
//!
//! A row is inserted before a row points at it.

use foldhash::HashMap;

use super::{Group, order::Strength};
use crate::graph::model::{Constraint, ForeignKey, Key, Tables};

/// A reason why rows of the group `waiter` may have to wait for rows of the group `awaited`.
pub(super) struct Rule<'a> {
    pub waiter: usize,
    pub awaited: usize,
    pub foreign_key: &'a ForeignKey,
}

/// The rows that a rule applies to.
#[derive(Default)]
pub(super) struct Matches {
    /// A row that waits, and the row that it waits for, as positions in their groups.
    pub pairs: Vec<(usize, usize)>,
    /// Whether the database might find a pair that Rust cannot see.
    pub is_unsure: bool,
}

pub(super) fn rules<'a>(groups: &[Group], foreign_keys: &'a [ForeignKey]) -> Vec<Rule<'a>> {
    let groups_of = |table| (0..groups.len()).filter(move |&group| groups[group].table == table);
    let mut rules = Vec::new();
    for foreign_key in foreign_keys {
        for waiter in groups_of(foreign_key.holder) {
            let targets = groups_of(foreign_key.target);
            rules.extend(targets.map(|awaited| Rule { waiter, awaited, foreign_key }));
        }
    }
    rules
}

impl Rule<'_> {
    pub fn matches(&self, tables: &Tables<'_>, groups: &[Group]) -> Matches {
        let ForeignKey { holder, columns, target, target_columns, .. } = self.foreign_key;
        let mut matches = Matches::default();
        let mut targets = HashMap::<Key, usize>::default();
        for (at, &row) in groups[self.awaited].rows.iter().enumerate() {
            match tables[*target].key_in(row, target_columns) {
                Some(key) => drop(targets.insert(key, at)),
                None => matches.is_unsure = true,
            }
        }
        for (at, &row) in groups[self.waiter].rows.iter().enumerate() {
            let Some(key) = tables[*holder].key_in(row, columns) else { continue };
            match targets.get(&key) {
                Some(&target) => matches.pairs.push((at, target)),
                None => matches.is_unsure |= !key.is_exact(),
            }
        }
        matches
    }

    /// The columns of the foreign key that can be NULL for a while: those that nothing finds the
    /// row by.
    pub fn spare_columns(&self, tables: &Tables<'_>, rules: &[&Self]) -> Vec<usize> {
        let ForeignKey { holder, columns, .. } = self.foreign_key;
        let schema = &tables[*holder].schema;
        let is_pointed_at = |column: &usize| {
            let mut keys = rules.iter().map(|rule| rule.foreign_key);
            keys.any(|key| key.target == *holder && key.target_columns.contains(column))
        };
        let is_spare = |column: &&usize| {
            schema.columns[**column].is_nullable
                && !schema.key.contains(column)
                && !is_pointed_at(column)
        };
        columns.iter().filter(is_spare).copied().collect()
    }

    /// `can_be_null` says whether the row that holds the foreign key can do without it for a while.
    pub fn strength(&self, can_be_null: bool, can_store_knots: bool) -> Strength {
        match self.foreign_key.constraint {
            Constraint::Absent => Strength::Unenforced,
            _ if can_be_null => Strength::Nullable,
            // The alternative is to refuse the rows, so let the database judge them.
            Constraint::Unproven if !can_store_knots => Strength::Unenforced,
            _ => Strength::Required,
        }
    }
}
