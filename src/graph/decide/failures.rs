//! The mentions whose rows are missing or stale, and which of them decides the error.

use foldhash::HashSet;

use super::{Decision, entries::Fate, members::key_of};
use crate::{
    Error,
    graph::model::{Lock, Need, Origin, Output, Placed, RowId, TableIdx, Tables, is_same_text},
};

/// Of two failures of one mention, the first counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Failure {
    Missing,
    Stale,
}

impl Decision {
    /// Fails if any mention does. The first failure of a model decides what it is, and an owner arrives
    /// before what is nested in it.
    pub fn judge(&self, tables: &Tables<'_>) -> Result<(), Error> {
        let mut failures = Vec::from_iter(self.missing(tables).map(|id| (id, Failure::Missing)));
        for at in tables.indices() {
            failures.extend(self.stale(tables, at).into_iter().map(|id| (id, Failure::Stale)));
        }
        failures.sort_by_key(|&(id, failure)| (tables.row(id).arrival, failure));
        failures.dedup_by_key(|&mut (id, _)| tables.row(id).position);
        let stale = failures.iter().filter(|(_, failure)| *failure == Failure::Stale);
        match failures.first() {
            None => Ok(()),
            Some(&(id, Failure::Missing)) => Err(missing(tables, id)),
            Some(&(id, Failure::Stale)) => Err(tables[id.table]
                .stale(id.row, stale.map(|&(id, _)| tables.row(id).position).collect())),
        }
    }

    /// The updates that have not been read, in the models that come before a `failure`. If their rows are
    /// gone, they decide the error.
    pub fn unread_before(&self, tables: &Tables<'_>, at: TableIdx, failure: &Error) -> Need {
        let (table, mut rows) = (&tables[at], self.updates(tables, at));
        let last = failure.positions().last();
        rows.retain(|&row| Some(&table.rows[row].position) < last && table.snapshot.is_unread(row));
        Need { rows, lock: Lock::Latest, output: Some(Output::Nothing) }
    }

    fn missing(&self, tables: &Tables<'_>) -> impl Iterator<Item = RowId> {
        let is_absent = |id: RowId| tables[id.table].snapshot.is_absent(id.row);
        let replaced = |id| tables.list_of(id).filter(|list| list.replaces);
        // Rows that are listed under an owner that is gone could end up with another that takes its key.
        let owners = tables
            .ids()
            .filter_map(replaced)
            .map(|list| list.owner)
            .filter(move |&it| is_absent(it));
        owners.chain(tables.ids().filter(move |&id| {
            let (table, want) = (&tables[id.table], tables.row(id).want);
            if is_absent(id) {
                let is_needed = self.asking.has(id)
                    || table.gives_fixed(id.row)
                    || tables.row(id).list.is_some();
                return is_needed && !want.deletes() && tables.row(id).origin != Origin::Owner;
            }
            let differs = |(column, placed): (_, &Placed)| match placed {
                Placed::Also(value) => {
                    !table.get(id.row, column).is_some_and(|own| is_same_text(&own, value))
                }
                _ => false,
            };
            match self.is_new(tables, id) {
                true => table.placed_in(id.row).any(differs),
                // Only a model that itself gives NULL may write a shared row.
                false => {
                    table.has_inherited(id.row)
                        && self.asking.has(id)
                        && tables.tenant_of(id).is_some_and(|it| !it.is_some())
                }
            }
        }))
    }

    /// Every mention of a row counts, once the row is written or any of them asks for something.
    fn stale(&self, tables: &Tables<'_>, at: TableIdx) -> Vec<RowId> {
        let table = &tables[at];
        let Some((version, entries)) = table.schema.version.zip(self.entries.get(&at)) else {
            return Vec::new();
        };
        let asking = self.stored_mentions(tables, at).filter(|&id| self.asking.has(id));
        let asked = HashSet::from_iter(asking.map(|id| entries.number(id.row)));
        let is_stale = |id: &RowId| {
            let Some(entry) = entries.of(id.row) else { return false };
            let versions = table.key_in(id.row, &[version]).zip(entry.version.as_ref());
            (entry.fate != Fate::Kept || asked.contains(&entries.number(id.row)))
                && versions.is_some_and(|(own, stored)| own != *stored)
        };
        self.stored_mentions(tables, at).filter(is_stale).collect()
    }
}

fn missing(tables: &Tables<'_>, id: RowId) -> Error {
    let mut error = tables[id.table].missing(id.row);
    if let (Error::MissingRow { advice, .. }, Some(list), Some(key)) =
        (&mut error, tables.list_of(id), key_of(tables, id))
    {
        let (field, schema) =
            (tables.relations(list.owner.table).seen[list.relation].name, &tables[id.table].schema);
        *advice += &format!("; `{field}` takes no other parent's child");
        if !key.columns.iter().all(|it| schema.fixed.contains(it) || schema.key.contains(it)) {
            *advice += &format!(
                ", so to move one, load it, or save it by itself with {} set",
                schema.names(&key.columns)
            );
        }
    }
    error
}
