//! Planning: the order in which a graph's rows are written. This knows no SQL.
//!
//! Tables are ordered by their `belongs_to` relations. Only where tables point at themselves or at
//! each other are the rows looked at.

mod components;
mod order;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use self::{
    components::components,
    order::{Batch, Link, Strength},
};
use super::{key::Key, schema::name_of, table::Table};
use crate::Error;

#[derive(Debug)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// For each table, the rows that go in with NULL in some columns, and those columns.
    pub withheld: Vec<BTreeMap<usize, Vec<usize>>>,
}

#[derive(Debug)]
pub(super) enum Step {
    /// Rows of one table. If `is_chained`, they must keep their order.
    Rows { table: usize, rows: Vec<usize>, is_chained: bool },
    /// Cycles with no nullable link, each of which must be written at once.
    Knots(Vec<Vec<RowId>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowId {
    pub table: usize,
    pub row: usize,
}

/// A foreign key between two tables of the graph.
struct Edge {
    from: usize,
    to: usize,
    from_columns: Vec<usize>,
    to_columns: Vec<usize>,
    is_enforced: bool,
}

impl Plan {
    pub fn new(tables: &[&dyn Table]) -> Result<Self, Error> {
        tables.iter().try_for_each(|table| check_keys(*table))?;
        let edges = edges(tables);
        let group_of = components(tables.len(), edges.iter().map(|edge| (edge.from, edge.to)));
        let mut plan = Self { steps: Vec::new(), withheld: vec![BTreeMap::new(); tables.len()] };
        for group in 0..tables.len() {
            let members: Vec<_> =
                (0..tables.len()).filter(|&table| group_of[table] == group).collect();
            let is_inner =
                |edge: &&Edge| group_of[edge.from] == group && group_of[edge.to] == group;
            let inner: Vec<_> = edges.iter().filter(is_inner).collect();
            if !inner.is_empty() {
                plan.order_rows(tables, &members, &inner);
            } else if let [table] = *members {
                let rows = (0..tables[table].len()).collect();
                plan.steps.push(Step::Rows { table, rows, is_chained: false });
            }
        }
        Ok(plan)
    }

    /// Every row, parents first.
    pub fn rows(&self) -> Vec<RowId> {
        let mut all = Vec::new();
        for step in &self.steps {
            match *step {
                Step::Rows { table, ref rows, .. } => {
                    all.extend(rows.iter().map(|&row| RowId { table, row }))
                }
                Step::Knots(ref knots) => all.extend(knots.iter().flatten()),
            }
        }
        all
    }

    /// Plans `members`, a group of tables that `edges` join in a cycle.
    fn order_rows(&mut self, tables: &[&dyn Table], members: &[usize], edges: &[&Edge]) {
        let (mut ids, mut first) = (Vec::new(), vec![0; tables.len()]);
        for &table in members {
            first[table] = ids.len();
            ids.extend((0..tables[table].len()).map(|row| RowId { table, row }));
        }

        let spare: Vec<_> =
            edges.iter().map(|edge| nullable_columns(tables[edge.from], edge, edges)).collect();
        let (mut links, mut spare_of_link) = (Vec::new(), Vec::new());
        let mut is_chained = vec![false; tables.len()];
        for (edge, spare) in edges.iter().zip(&spare) {
            let (from, to) = (tables[edge.from], tables[edge.to]);
            let targets: HashMap<Key, usize> = (0..to.len())
                .filter_map(|row| Some((to.key_in(row, &edge.to_columns)?, row)))
                .collect();
            for row in 0..from.len() {
                let Some(target) =
                    from.key_in(row, &edge.from_columns).and_then(|key| targets.get(&key))
                else {
                    continue;
                };
                let strength = match edge.is_enforced {
                    false => Strength::Unenforced,
                    // The update finds its row by the primary key.
                    true if !spare.is_empty() && from.has_key(row) => Strength::Nullable,
                    true => Strength::Required,
                };
                links.push(Link {
                    from: first[edge.from] + row,
                    to: first[edge.to] + target,
                    strength,
                });
                spare_of_link.push(spare);
                is_chained[edge.from] |= edge.from == edge.to;
            }
        }

        let table_of: Vec<_> = ids.iter().map(|id| id.table).collect();
        let order = order::order(&table_of, &links);
        for link in order.deferred {
            let RowId { table, row } = ids[links[link].from];
            let columns = self.withheld[table].entry(row).or_default();
            columns.extend(spare_of_link[link]);
            columns.sort_unstable();
            columns.dedup();
        }
        self.steps.extend(order.batches.into_iter().map(|batch| match batch {
            Batch::Rows(rows) => {
                let table = table_of[rows[0]];
                let rows = rows.into_iter().map(|row| ids[row].row).collect();
                Step::Rows { table, rows, is_chained: is_chained[table] }
            }
            Batch::Knots(knots) => Step::Knots(
                knots.iter().map(|knot| knot.iter().map(|&row| ids[row]).collect()).collect(),
            ),
        }));
    }
}

fn edges(tables: &[&dyn Table]) -> Vec<Edge> {
    let mut edges = Vec::new();
    for (from, holder) in tables.iter().map(|table| table.schema()).enumerate() {
        for key in &holder.foreign_keys {
            let targets = tables.iter().map(|table| table.schema()).enumerate();
            for (to, target) in
                targets.filter(|(_, target)| name_of(&target.table) == key.target.as_ref())
            {
                // A second entity over the target's table may lack the columns. It still goes first.
                let pair =
                    |(own, other): &_| Some((holder.position(own)?, target.position(other)?));
                let pairs: Option<Vec<_>> = key.columns.iter().map(pair).collect();
                let (from_columns, to_columns) = pairs.into_iter().flatten().unzip();
                edges.push(Edge {
                    from,
                    to,
                    from_columns,
                    to_columns,
                    is_enforced: key.is_enforced,
                });
            }
        }
    }
    edges
}

/// The columns of `edge` that can be NULL for a while: those that nothing finds the row by.
fn nullable_columns(holder: &dyn Table, edge: &Edge, edges: &[&Edge]) -> Vec<usize> {
    let schema = holder.schema();
    let is_target = |column| {
        edges.iter().any(|other| other.to == edge.from && other.to_columns.contains(column))
    };
    (edge.from_columns.iter())
        .filter(|&column| {
            schema.columns[*column].is_nullable
                && !schema.key.contains(column)
                && !is_target(column)
        })
        .copied()
        .collect()
}

fn check_keys(table: &dyn Table) -> Result<(), Error> {
    let keys = || (0..table.len()).filter_map(|row| table.key(row));
    // Ids from the generator mostly ascend, which proves them distinct with no hashing.
    if keys().is_sorted_by(|a, b| matches!((a, b), (Key::Integer(a), Key::Integer(b)) if a < b)) {
        return Ok(());
    }
    let mut seen = HashSet::default();
    match keys().find_map(|key| seen.replace(key)) {
        Some(key) => {
            Err(Error::DuplicateKey { table: table.schema().name.into(), key: key.to_string() })
        }
        None => Ok(()),
    }
}
