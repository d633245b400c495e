//! Versions: which rows they make a save update, which are stale, and their next values.

use foldhash::{HashMap, HashSet};
use sea_orm::Value;

use crate::{
    Error,
    graph::model::{
        Found, Key, Operation, Origin, Requests, RowId, Tables, in_every_type, integer,
    },
};

/// The versioned rows that a mention which `changes` is saved through, at any depth.
pub(super) fn guards_of(
    requests: &Requests,
    mut changes: impl FnMut(RowId) -> bool,
) -> HashSet<RowId> {
    let mut guards = HashSet::default();
    // From the last back, so that each row is seen after all that is nested in it.
    for &(id, guard) in requests.guarded_by.iter().rev() {
        if !guards.contains(&guard) && (guards.contains(&id) || changes(id)) {
            guards.insert(guard);
        }
    }
    guards
}

/// Makes an update of each row whose version guards a change. Gives those of the mentions `read` that
/// have another version than their row, if that is written. `is_changed` tells of a change at a mention
/// that is not its own write.
pub(super) fn update_guards(
    tables: &mut Tables<'_>,
    requests: &Requests,
    read: &[RowId],
    is_changed: impl Fn(RowId) -> bool,
) -> Vec<RowId> {
    let mut written = HashMap::<_, HashSet<_>>::default();
    let mut guards = guards_of(requests, |id| {
        let (table, row) = (&tables[id.table], *tables.row(id));
        let mut is_written_by_another = || {
            let keys = written.entry(id.table).or_insert_with(|| {
                let rows = table.rows.indices().filter(|&it| table.rows[it].operation.is_write());
                rows.map(|row| table.key(row)).collect()
            });
            // A link with an id of its own is not known by its key.
            (row.origin == Origin::Link && table.has_issued_ids())
                || keys.contains(&table.key(id.row))
        };
        row.operation.is_write()
            || is_changed(id)
            || (row.operation == Operation::Folded && is_written_by_another())
    });
    let versioned =
        Vec::from_iter(read.iter().copied().filter(|id| tables[id.table].schema.version.is_some()));
    guards.extend(
        versioned
            .iter()
            .filter(|&&id| is_changed(id) && tables.row(id).found != Some(Found::Reused)),
    );

    let identity = |tables: &Tables<'_>, id: RowId| (id.table, tables[id.table].stored_key(id.row));
    let writes = versioned.iter().filter(|&&id| tables.row(id).operation.is_write());
    let mut written: HashSet<_> = writes.map(|&id| identity(tables, id)).collect();
    for &id in versioned.iter().filter(|id| guards.contains(id)) {
        if written.insert(identity(tables, id)) {
            tables.row_mut(id).operation = Operation::Update;
        }
    }

    // The version of a skipped row is compared all the same.
    let mut compared = written.clone();
    for &id in &versioned {
        if tables.row(id).operation == Operation::Skipped {
            if written.contains(&identity(tables, id)) {
                tables.row_mut(id).operation = Operation::Folded;
            }
            compared.insert(identity(tables, id));
        }
    }

    let is_stale = |&id: &RowId| {
        let table = &tables[id.table];
        let given =
            table.schema.version.and_then(|it| table.get(id.row, it).zip(table.old(id.row, it)));
        tables.row(id).operation != Operation::Void
            && compared.contains(&identity(tables, id))
            && given.is_some_and(|(own, stored)| Key::of(own) != Key::of(stored))
    };
    versioned.into_iter().filter(is_stale).collect()
}

/// Gives a new row with no version 1, and an updated row one more than it has in the database.
pub(crate) fn set_versions(tables: &mut Tables<'_>) -> Result<(), Error> {
    for at in tables.indices() {
        let Some(version) = tables[at].schema.version else { continue };
        for row in tables[at].rows.indices() {
            let table = &tables[at];
            let next = match table.rows[row].operation {
                Operation::Insert if !table.models.has_value(row, version) => Some(Value::from(1)),
                Operation::Update => {
                    table.old(row, version).and_then(|old| in_every_type(integer(&old)? + 1).next())
                }
                _ => continue,
            };
            if !next.is_some_and(|next| tables[at].models.set(row, version, next)) {
                return Err(tables[at]
                    .refuse(row, "its version is at the top of its type; widen the column"));
            }
        }
    }
    Ok(())
}
