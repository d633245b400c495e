//! Raising versions: of the rows that are updated, and of those through which something is written.

use sea_orm::Value;

use super::{Decision, entries::Fate, marks::Marks};
use crate::{
    Error,
    graph::model::{Found, Operation, Origin, RowId, Tables, Want, in_every_type, integer},
};

impl Decision {
    /// Makes an update of each versioned row under whose mention something is written.
    pub(super) fn raise_owners(&mut self, tables: &Tables<'_>) {
        if tables.iter().all(|table| table.schema.version.is_none()) {
            return;
        }
        let mut changed = Marks::new(tables, |id| self.is_written(tables, id));
        self.removed_parts(tables).into_iter().for_each(|id| changed.add(tables, id));
        for list in tables.replaced_lists() {
            let RowId { table, row } = list.owner;
            if self.removals.emptied.contains(&(
                table,
                list.relation,
                tables[table].stored_key(row),
            )) {
                changed.add(tables, list.owner);
            }
        }
        for id in tables
            .ids()
            .filter(|&id| changed.has(id) && tables.row(id).found != Some(Found::Reused))
        {
            let table = &tables[id.table];
            let Some(entries) =
                self.entries.get_mut(&id.table).filter(|_| table.schema.version.is_some())
            else {
                continue;
            };
            let Some(number) = entries.number(id.row) else { continue };
            let fate = &mut entries.all[number].fate;
            *fate = match *fate {
                Fate::Spared(row) if table.snapshot.is_held(row) => Fate::Updated(row),
                Fate::Spared(_) | Fate::Kept => Fate::Updated(id.row),
                written => written,
            };
        }
    }

    /// Whether the mention has asked for a write of its row, and that is made.
    fn is_written(&self, tables: &Tables<'_>, id: RowId) -> bool {
        let (table, row) = (&tables[id.table], tables.row(id));
        match self.entries.get(&id.table).and_then(|entries| entries.of(id.row)) {
            _ if row.want == Want::Point => false,
            _ if row.origin == Origin::Link => table.snapshot.image(table.first(id.row)).is_none(),
            Some(entry) => matches!(entry.fate, Fate::Updated(_) | Fate::Deleted(_)),
            None => self.is_new(tables, id),
        }
    }
}

/// Gives a new row with no version 1, and an updated row one more than it has in the database.
pub(crate) fn set_versions(tables: &mut Tables<'_>) -> Result<(), Error> {
    for at in tables.indices() {
        let Some(version) = tables[at].schema.version else { continue };
        for row in tables[at].rows.indices() {
            let table = &tables[at];
            let old = || table.old(row, version).as_ref().and_then(integer).unwrap_or(0);
            let old = match table.write(row) {
                Some(Operation::Insert) if !table.models.has_value(row, version) => 0,
                Some(Operation::Update) => old(),
                _ => continue,
            };
            let next: Option<Value> = in_every_type(old + 1).next();
            if !next.is_some_and(|next| tables[at].models.set(row, version, next)) {
                let schema = &tables[at].schema;
                let name = format!("{}.{}", schema.name, schema.columns[version].name);
                return Err(Error::Exhausted { name, max: old.try_into().unwrap_or(i64::MAX) });
            }
        }
    }
    Ok(())
}
