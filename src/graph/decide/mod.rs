//! One decision for each row, from what was asked and what is stored. Nothing here waits or sends: a
//! [`Decision`] names the reads that it needs, and `resolve.rs` has them made.
//!
//! 1. A version is compared if the caller asks for anything on or through its row. It is raised only if
//!    something is written.
//! 2. A write rests only on a read under its lock, in its own attempt. What a merge has seen may spare a
//!    write, but never justifies one.
//! 3. Keys and fixed columns are equal as in the database, but a fixed column always heeds case.

mod cuts;
mod deletes;
mod entries;
mod failures;
mod links;
mod lists;
mod marks;
mod members;
mod needs;
mod new_rows;
mod on_delete;
mod parts;
mod removals;
mod renames;
mod required;
mod spelling;
mod tenants;
#[cfg(test)]
mod tests;
mod unchanged;
mod versions;

use foldhash::{HashMap, HashSet};

pub(crate) use self::{
    cuts::first_cut,
    deletes::{check_targets, pointing_near_deletes},
    links::moving_ends,
    members::needs_of_members,
    needs::partly_pointing,
    parts::{NewParts, add_owners, load_owners, need_owners, orphans},
    renames::note_renames,
    required::require_new_tenant,
    spelling::{respell, tables_to_spell, targets_to_spell},
    tenants::Links,
    versions::set_versions,
};
use self::{
    entries::{Entries, Fate},
    marks::Marks,
    removals::Removals,
};
use super::{
    dialect::Engine,
    model::{Operation, Origin, RowId, RowIdx, TableIdx, Tables, Want},
};
use crate::Error;

/// What the caller wants of a save, beside its rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    /// Whether an update is left out if its values are stored already.
    pub skips_unchanged: bool,
    /// Whether the old values of the written rows are reported.
    pub reports: bool,
    /// Whether a merge may have read a snapshot that was old already.
    pub doubts_merges: bool,
}

pub(crate) struct Decision {
    options: Options,
    engine: &'static Engine,
    /// The mentions that only point at a new row of the graph, by its key.
    of_new_rows: HashSet<RowId>,
    /// The updates that are written even if their values are stored.
    never_spared: HashSet<RowId>,
    /// The mentions on or through which the caller asks for something.
    asking: Marks,
    /// The stored rows of the tables that have been looked at.
    entries: HashMap<TableIdx, Entries>,
    removals: Removals,
    /// The first contradiction. It may come from a model that is stale or not this caller's, and is then
    /// not the error to give.
    contradiction: Option<Error>,
}

impl Decision {
    pub fn new(
        tables: &mut Tables<'_>,
        options: Options,
        engine: &'static Engine,
    ) -> Result<Self, Error> {
        renames::point_at_renamers(tables);
        let mut decision = Self {
            options,
            engine,
            of_new_rows: new_rows::join_new_rows(tables)?,
            never_spared: HashSet::default(),
            asking: Marks::default(),
            entries: HashMap::default(),
            removals: Removals::default(),
            contradiction: None,
        };
        decision.asking = Marks::of_requests(tables, |id| tables.row(id).want != Want::Point);
        decision.require_guards(tables)?;
        decision.find_never_spared(tables);
        Ok(decision)
    }

    /// Takes note of the rows that the graph names, once they have been read.
    pub fn review(&mut self, tables: &Tables<'_>) {
        self.check_renames(tables);
        if !self.never_spared.is_empty() {
            self.find_never_spared(tables);
        }
    }

    /// Once all is read, gives each row its [`write`](super::model::Table::write). Tells how many updates
    /// were spared.
    pub fn finish(mut self, tables: &mut Tables<'_>) -> Result<usize, Error> {
        self.check_deletes(tables);
        self.contradiction.take().map_or(Ok(()), Err)?;
        lists::check_replaces(tables)?;
        links::check_relinked(tables)?;
        self.check_listed(tables)?;
        self.check_restricted(tables)?;
        self.raise_owners(tables);
        self.check_records(tables)?;

        let mut spared = 0;
        for at in tables.indices() {
            let is_inserted = |&row: &RowIdx| {
                let (table, described) = (&tables[at], &tables[at].rows[row]);
                described.request() == Want::Insert
                    && (described.origin != Origin::Link || table.snapshot.image(row).is_none())
            };
            let inserts = tables[at].rows.indices().filter(is_inserted);
            let mut writes = Vec::from_iter(inserts.map(|row| (row, Operation::Insert)));
            for entry in self.entries.get(&at).into_iter().flat_map(|entries| &entries.all) {
                match entry.fate {
                    Fate::Kept => {}
                    Fate::Spared(_) => spared += 1,
                    Fate::Updated(row) => writes.push((row, Operation::Update)),
                    Fate::Deleted(row) => writes.push((row, Operation::Delete)),
                }
            }
            if !writes.is_empty() {
                tables[at].set_writes(writes);
            }
        }
        set_versions(tables)?;
        Ok(spared)
    }

    /// Whether a mention is of a row that the graph brings, or of a link.
    fn is_new(&self, tables: &Tables<'_>, id: RowId) -> bool {
        let table = &tables[id.table];
        table.rows[table.first(id.row)].want == Want::Insert
            || table.rows[id.row].origin == Origin::Link
            || self.of_new_rows.contains(&id)
    }

    /// The caller's mentions of stored rows in one table.
    fn stored_mentions(&self, tables: &Tables<'_>, table: TableIdx) -> impl Iterator<Item = RowId> {
        let ids = tables.ids_of(table);
        ids.filter(|&id| tables.row(id).origin == Origin::Model && !self.is_new(tables, id))
    }

    fn contradict(&mut self, error: Error) {
        self.contradiction.get_or_insert(error);
    }
}
