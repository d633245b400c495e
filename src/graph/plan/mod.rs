//! Planning: the order in which a graph's rows are written. This knows no SQL.
//!
//! The rows of one table that have one operation are a *group*. Groups keep their order of arrival,
//! but for one that a [rule](rules) makes wait. Only where groups wait for themselves or for each
//! other are single rows ordered.

mod components;
mod groups;
mod order;
mod prefixes;
mod rows;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use foldhash::{HashSet, HashSetExt};

pub(crate) use self::prefixes::{Prefixes, first_awaited_model};
use self::rules::{Rule, rules};
use super::model::{
    ColumnIdx, ForeignKey, IndexVec, Key, Operation, RowId, RowIdx, Table, TableIdx, Tables, Want,
};
use crate::Error;

/// What a plan prefers, where no rule decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    /// Few statements.
    #[default]
    Batched,
    /// Each row in its turn, and each update by itself, as SeaORM's own calls would go.
    OfArrival,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// For each table, the rows that break a cycle: they go in with NULL in some columns, which an
    /// update sets after the last step.
    pub set_late: IndexVec<TableIdx, Nulls>,
    /// The same for stored rows, whose columns an update makes NULL before the first step.
    pub cleared_early: IndexVec<TableIdx, Nulls>,
    /// The stored rows whose values in the database could change this plan.
    pub unread: Vec<RowId>,
}

/// Rows of one table, each with the columns that are NULL for a while.
pub(crate) type Nulls = BTreeMap<RowIdx, Vec<ColumnIdx>>;

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Rows(Group),
    /// Knots are cycles with no nullable foreign key. Each must be written at once.
    Knots(Operation, Vec<Vec<RowId>>),
}

/// Rows of one table that have one operation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    pub table: TableIdx,
    pub operation: Operation,
    pub rows: Vec<RowIdx>,
    /// Whether some of the rows point at others among them.
    pub is_chained: bool,
}

impl Plan {
    pub fn new(tables: &Tables<'_>, can_store_knots: bool, order: Order) -> Self {
        let (groups, foreign_keys) = (groups::groups(tables), tables.foreign_keys());
        let mut rules = rules(tables, &groups, &foreign_keys);
        // A rule that agrees with the order of arrival moves nothing, so its rows need no look.
        rules.retain(|rule| {
            rule.awaited < rule.waiter || order == Order::OfArrival || {
                let matches = rule.matches(tables, &groups);
                matches.is_unsure || !matches.pairs.is_empty()
            }
        });

        let nulls = tables.for_each_table(Nulls::new());
        let mut plan = Self {
            steps: Vec::new(),
            set_late: nulls.clone(),
            cleared_early: nulls,
            unread: Vec::new(),
        };
        if order == Order::OfArrival {
            let (all, rules) = (Vec::from_iter(0..groups.len()), Vec::from_iter(&rules));
            rows::order_rows(&mut plan, tables, (&groups, &all), &rules, (can_store_knots, order));
            return plan;
        }
        let mut waits: Vec<_> = rules.iter().map(|rule| (rule.waiter, rule.awaited)).collect();
        groups::add_preferences(tables, &groups, &mut waits);
        for members in groups::cycles_in_order(groups.len(), &waits) {
            let is_inner = |rule: &&Rule<'_>| {
                members.contains(&rule.waiter) && members.contains(&rule.awaited)
            };
            let inner: Vec<_> = rules.iter().filter(is_inner).collect();
            match inner.is_empty() {
                true => plan.steps.push(Step::Rows(groups[members[0]].clone())),
                false => rows::order_rows(
                    &mut plan,
                    tables,
                    (&groups, &members),
                    &inner,
                    (can_store_knots, order),
                ),
            }
        }
        plan
    }

    /// The tables that are updated only after rows have been pointed at them.
    pub fn updated_late(&self, tables: &Tables<'_>) -> Vec<TableIdx> {
        let groups = Vec::from_iter(self.steps.iter().filter_map(Step::group));
        let is_late = |key: &ForeignKey| {
            let points = |it: &&Group| it.table == key.holder && it.operation != Operation::Delete;
            let updates = |it: &&Group| it.table == key.target && it.operation == Operation::Update;
            groups
                .iter()
                .position(points)
                .is_some_and(|first| groups[first + 1..].iter().any(updates))
        };
        match groups.iter().skip(1).any(|group| group.operation == Operation::Update) {
            true => {
                tables.foreign_keys().into_iter().filter(is_late).map(|key| key.target).collect()
            }
            false => Vec::new(),
        }
    }

    /// Whether it may write an update or a delete at another time than SeaORM's own calls would.
    pub fn reorders_edits(&self) -> bool {
        let mut groups = self.steps.iter().filter_map(Step::group);
        groups.clone().map(|it| it.rows.len()).sum::<usize>() > 1
            && groups.any(|it| it.operation != Operation::Insert)
    }

    /// Every row, in the order of the steps.
    pub fn rows(&self) -> Vec<RowId> {
        let mut all = Vec::new();
        for step in &self.steps {
            match step {
                Step::Rows(group) => all.extend(group.ids()),
                Step::Knots(_, knots) => all.extend(knots.iter().flatten()),
            }
        }
        all
    }
}

impl Step {
    pub fn group(&self) -> Option<&Group> {
        match self {
            Self::Rows(group) => Some(group),
            Self::Knots(..) => None,
        }
    }
}

impl Group {
    pub fn ids(&self) -> impl Iterator<Item = RowId> {
        self.rows.iter().map(|&row| RowId { table: self.table, row })
    }
}

/// Refuses two new rows with one primary key.
pub(crate) fn check_keys(table: &Table) -> Result<(), Error> {
    let is_new = |&row: &RowIdx| {
        table.write(row) == Some(Operation::Insert)
            || (table.rows[row].request() == Want::Insert && !table.rows[row].may_be_stored)
    };
    let keys =
        || table.rows.indices().filter(is_new).filter_map(|row| Some((table.key(row)?, row)));
    // Ids from the `KeyTable` mostly ascend, which proves them distinct with no hashing.
    if keys().is_sorted_by(
        |a, b| matches!((a, b), ((Key::Integer(a), _), (Key::Integer(b), _)) if a < b),
    ) {
        return Ok(());
    }
    let mut seen = HashSet::with_capacity(table.rows.len());
    match keys().find_map(|(key, row)| Some((seen.replace(key)?, row))) {
        Some((key, row)) => {
            let error = Error::duplicate_key(table.schema.name, key, "add each row once");
            Err(error.at(table.position_of(&[row])))
        }
        None => Ok(()),
    }
}
