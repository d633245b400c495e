//! Comparing the caller's stored rows with the database in their guarded columns.
//!
//! A row that differs in a fixed column counts as not there. A version is compared only if its row is
//! written, and that is known only once the removals are. So failures are collected, and judged last.

use foldhash::{HashMap, HashSet};

use super::versions;
use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup},
        model::{Key, Operation, Origin, Requests, RowId, RowIdx, Table, Tables},
        read::{Database, read_stored_values},
    },
};

#[derive(Default)]
pub(super) struct Comparison {
    /// The mentions of stored rows that are read for a comparison, under a lock as they may be written.
    pub locked: Vec<RowId>,
    /// Those that are only pointed at.
    unlocked: Vec<RowId>,
    /// The mentions whose rows are not there.
    pub missing: HashSet<RowId>,
}

impl Comparison {
    /// Finds the mentions to compare.
    pub fn new(tables: &mut Tables<'_>, requests: &Requests) -> Result<Self, Error> {
        let mut comparison = Self::default();
        if !tables.has_guards() {
            return Ok(comparison);
        }
        let owners: HashSet<_> = requests.replacements.iter().map(|&(owner, _)| owner).collect();
        let is_passive = |operation| matches!(operation, Operation::PointedAt | Operation::Skipped);
        let may_change = |id: RowId| !is_passive(tables.row(id).operation) || owners.contains(&id);
        let may_be_raised = versions::guards_of(requests, may_change);
        let listed = listed_by_their_fixed_columns(tables, requests, &owners);
        for at in tables.indices() {
            if !tables[at].schema.is_guarded() {
                continue;
            }
            let new: HashMap<_, _> = (tables[at].rows_to(Operation::Insert))
                .filter_map(|row| Some((tables[at].key(row)?, row)))
                .collect();
            for row in tables[at].rows.indices() {
                let (table, id) = (&tables[at], RowId { table: at, row });
                let described = table.rows[row];
                if described.origin != Origin::Model
                    || described.operation == Operation::Insert
                    || !table.has_key(row)
                {
                    continue;
                }
                let same_key = (!new.is_empty()).then(|| new.get(&table.key(row)?)).flatten();
                if let Some(&first) = same_key.filter(|_| described.operation != Operation::Delete)
                {
                    add_to_new_row(tables, id, first)?;
                    continue;
                }
                let is_written = !is_passive(described.operation)
                    || may_be_raised.contains(&id)
                    || owners.contains(&id);
                // A natural key, or the read of a list's children, compares the fixed columns too.
                let has_fixed = described.is_misplaced
                    || (described.found.is_none()
                        && !listed.contains(&id)
                        && table.schema.fixed.iter().any(|&it| table.models.has_value(row, it)));
                match is_written {
                    true if has_fixed || table.schema.version.is_some() => {
                        comparison.locked.push(id)
                    }
                    false if has_fixed => comparison.unlocked.push(id),
                    _ => {}
                }
            }
        }
        Ok(comparison)
    }

    /// Once the [`locked`](Self::locked) rows are read, finds those that are not there. Their deletes are void.
    pub fn compare_fixed(&mut self, tables: &mut Tables<'_>) {
        for &id in &self.locked {
            match tables.row(id).operation {
                _ if is_there(&tables[id.table], id.row) => {}
                Operation::Delete => tables.row_mut(id).operation = Operation::Void,
                _ => _ = self.missing.insert(id),
            }
        }
    }

    /// Updates the rows whose versions guard a change, and fails if any row is missing or stale. `emptied`
    /// are the owners whose `Replace` leaves a stored row out.
    pub async fn judge(
        mut self,
        tables: &mut Tables<'_>,
        requests: &Requests,
        emptied: &HashSet<RowId>,
        database: &mut Database<'_>,
    ) -> Result<(), Error> {
        // Last, because on MySQL the first read without a lock fixes the snapshot.
        read_stored_values(tables, self.unlocked.iter().copied(), database).await?;
        self.missing.extend(self.unlocked.iter().filter(|id| !is_there(&tables[id.table], id.row)));
        versions::update_guards(tables, requests, &self.locked, |id| {
            emptied.contains(&id) || self.missing.contains(&id)
        });
        let compared = versions::read_compared(tables, database).await?;
        let is_lost = |id: &&RowId| {
            tables.row(**id).operation == Operation::Update && tables[id.table].is_gone(id.row)
        };
        self.missing.extend(compared.iter().filter(is_lost));
        let stale = compared.into_iter().filter(|&id| versions::is_stale(tables, id));

        let missing = self.missing.iter().map(|&id| (id, false));
        let mut failures = Vec::from_iter(missing.chain(stale.map(|id| (id, true))));
        let Some(last) = failures.iter().map(|&(id, _)| tables.row(id).position).max() else {
            return Ok(());
        };
        failures
            .extend(gone_updates(tables, last, database).await?.into_iter().map(|id| (id, false)));
        // An owner arrives before what is nested in it. The first failure of a model decides what it is.
        failures.sort_by_key(|&(id, is_stale)| (tables.row(id).arrival, is_stale));
        failures.dedup_by_key(|&mut (id, _)| tables.row(id).position);
        let stale = failures
            .iter()
            .filter(|(_, is_stale)| *is_stale)
            .map(|&(id, _)| tables.row(id).position);
        Err(match failures[0] {
            (id, true) => tables[id.table].stale(id.row, stale.collect()),
            (id, false) => tables[id.table].missing(id.row),
        })
    }
}

/// Leaves only the last of the deletes of one row. Staging keeps them all if they have to be compared.
pub(super) fn void_repeated_deletes(tables: &mut Tables<'_>) {
    for at in tables.indices() {
        if tables[at].schema.is_guarded() {
            let mut last = HashMap::default();
            for row in Vec::from_iter(tables[at].rows_to(Operation::Delete)) {
                if let Some(earlier) = last.insert(tables[at].stored_key(row), row) {
                    tables[at].rows[earlier].operation = Operation::Void;
                }
            }
        }
    }
}

/// Whether the row has been found, with the mention's values in its fixed columns.
fn is_there(table: &Table, row: RowIdx) -> bool {
    let agrees = |&column| {
        table
            .get(row, column)
            .is_none_or(|own| Some(Key::of(own)) == table.old(row, column).map(Key::of))
    };
    !table.is_gone(row) && !table.rows[row].is_misplaced && table.schema.fixed.iter().all(agrees)
}

/// The listed children whose fixed columns are all in the foreign key to the list's owner, if that is one
/// of the `owners` whose children are read. Those of a new row are not.
fn listed_by_their_fixed_columns(
    tables: &Tables<'_>,
    requests: &Requests,
    owners: &HashSet<RowId>,
) -> HashSet<RowId> {
    let mut rows = HashSet::default();
    for alike in requests.listed_children.chunk_by(|a, b| a.foreign_key == b.foreign_key) {
        let key = tables.foreign_key(alike[0].foreign_key);
        let schema = &tables[key.holder].schema;
        if key.columns.iter().all(|it| schema.fixed.contains(it))
            && schema.fixed.iter().all(|it| key.columns.contains(it))
            && schema.compares_exactly(&key.columns)
        {
            rows.extend(alike.iter().filter(|it| owners.contains(&it.owner)).map(|it| it.child));
        }
    }
    rows
}

/// Gives the new row `first` what another mention of it has in the guarded columns.
fn add_to_new_row(tables: &mut Tables<'_>, id: RowId, first: RowIdx) -> Result<(), Error> {
    for column in Vec::from_iter(tables[id.table].schema.guarded()) {
        let table = &tables[id.table];
        match (table.get(first, column), table.get(id.row, column)) {
            _ if table.rows[id.row].is_misplaced => return Err(table.missing(id.row)),
            (None, Some(value)) => tables[id.table].set(first, column, value)?,
            (Some(own), Some(other)) if own != other => {
                return Err(table.disagreement(id.row, column));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The rows to update that are gone and have not been read, in the models before this position. The update
/// itself would find that, but then a later model would decide the error.
async fn gone_updates(
    tables: &Tables<'_>,
    position: usize,
    database: &mut Database<'_>,
) -> Result<Vec<RowId>, Error> {
    let (mut gone, is_mock) = (Vec::new(), database.db.0.is_mock());
    for at in tables.indices().filter(|_| !is_mock) {
        let table = &tables[at];
        let is_open =
            |row: &RowIdx| table.rows[*row].position < position && !table.stored.contains_key(row);
        let rows = Vec::from_iter(table.rows_to(Operation::Update).filter(is_open));
        let lookup = Lookup::by_key(table, Lock::Latest);
        gone.extend(
            database.missing(&lookup, &rows).await?.into_iter().map(|row| RowId { table: at, row }),
        );
    }
    Ok(gone)
}
