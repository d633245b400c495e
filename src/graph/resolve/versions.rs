//! Versions: which rows they make a save update, which are stale, and their next values.

use foldhash::{HashMap, HashSet};
use sea_orm::Value;

use crate::{
    Error,
    graph::{
        dialect::Lock,
        model::{
            ColumnIdx, Found, Key, Operation, Origin, Requests, RowId, RowIdx, Table, Tables,
            in_every_type, integer,
        },
        read::{Database, read_rows, read_stored_keys},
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

/// Makes an update of each row whose version guards a change; those are among the mentions `read`.
/// `is_changed` tells of a change at a mention that is not its own write.
pub(super) fn update_guards(
    tables: &mut Tables<'_>,
    requests: &Requests,
    read: &[RowId],
    is_changed: impl Fn(RowId) -> bool,
) {
    let mut written = HashMap::<_, HashSet<_>>::default();
    let mut guards = guards_of(requests, |id| {
        let (table, operation) = (&tables[id.table], tables.row(id).operation);
        let mut is_written_by_another = || {
            let columns = naming_columns(table, id.row);
            let own = table.key_in(id.row, &columns);
            let keys = written.entry((id.table, columns)).or_insert_with_key(|(_, columns)| {
                let rows = table.rows.indices().filter(|&it| table.rows[it].operation.is_write());
                rows.map(|row| table.key_in(row, columns)).collect()
            });
            keys.contains(&own)
        };
        operation.is_write()
            || is_changed(id)
            || (operation == Operation::Folded && is_written_by_another())
    });
    let is_versioned = |id: &RowId| tables[id.table].schema.version.is_some();
    let versioned = Vec::from_iter(read.iter().copied().filter(is_versioned));
    guards.extend(
        versioned
            .iter()
            .filter(|&&id| is_changed(id) && tables.row(id).found != Some(Found::Reused)),
    );

    let mut written = HashMap::default();
    for id in versioned.into_iter().filter(|id| guards.contains(id)) {
        let table = &mut tables[id.table];
        let keys = written
            .entry(id.table)
            .or_insert_with(|| keys_of(table, &[Operation::Update, Operation::Delete]));
        if keys.insert(table.stored_key(id.row)) {
            table.rows[id.row].operation = Operation::Update;
        }
    }
    for (at, keys) in written {
        for row in Vec::from_iter(tables[at].rows_to(Operation::Skipped)) {
            if keys.contains(&tables[at].stored_key(row)) {
                tables[at].rows[row].operation = Operation::Folded;
            }
        }
    }
}

/// The mentions whose versions count: all those of a row that is updated, deleted or skipped. Most have
/// been read by now. It reads those that only another mention, or a removal, has turned out to write.
pub(super) async fn read_compared(
    tables: &mut Tables<'_>,
    database: &mut Database<'_>,
) -> Result<Vec<RowId>, Error> {
    let mut compared = Vec::new();
    for at in tables.indices() {
        let Some(version) = tables[at].schema.version else { continue };
        let (mut rows, mut others) = (Vec::new(), Vec::new());
        for (row, described) in
            tables[at].rows.iter_enumerated().filter(|(_, it)| it.origin == Origin::Model)
        {
            match described.operation {
                Operation::Update | Operation::Delete => rows.push(row),
                // One that was skipped as found has been compared, as of the merge.
                Operation::Skipped if tables[at].is_held(row) => rows.push(row),
                Operation::PointedAt | Operation::Folded
                    if tables[at].models.has_value(row, version) =>
                {
                    others.push(row)
                }
                _ => {}
            }
        }
        let counted = [Operation::Update, Operation::Delete, Operation::Skipped];
        if !others.is_empty() && tables[at].rows.iter().any(|it| counted.contains(&it.operation)) {
            read_stored_keys(tables, at, database).await?;
            let table = &tables[at];
            let (keys, new) = (keys_of(table, &counted), keys_of(table, &[Operation::Insert]));
            rows.extend(others.into_iter().filter(|&row| {
                let key = table.stored_key(row);
                keys.contains(&key) && !new.contains(&key)
            }));
        }
        read_rows(&mut tables[at], &rows, Lock::ForUpdate, database).await?;
        compared.extend(rows.into_iter().map(|row| RowId { table: at, row }));
    }
    Ok(compared)
}

/// Whether a mention that has been read has another version than its row.
pub(super) fn is_stale(tables: &Tables<'_>, RowId { table, row }: RowId) -> bool {
    let table = &tables[table];
    let versions = table.schema.version.and_then(|it| table.get(row, it).zip(table.old(row, it)));
    !table.is_gone(row) && versions.is_some_and(|(own, stored)| Key::of(own) != Key::of(stored))
}

fn keys_of(table: &Table, operations: &[Operation]) -> HashSet<Option<Key>> {
    let rows = operations.iter().flat_map(|&operation| table.rows_to(operation));
    rows.map(|row| table.stored_key(row)).collect()
}

/// The columns that tell which row a mention is. A link with an id of its own is known by its ends.
fn naming_columns(table: &Table, row: RowIdx) -> Vec<ColumnIdx> {
    if table.rows[row].origin != Origin::Link || !table.has_issued_ids() {
        return table.schema.key.clone();
    }
    let columns = table.schema.columns.indices();
    columns
        .filter(|it| !table.schema.key.contains(it) && table.models.has_value(row, *it))
        .collect()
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
                let (table, name) = (&tables[at], tables[at].schema.columns[version].name);
                let top = table.old(row, version).as_ref().and_then(integer).unwrap_or(0);
                let (name, max) =
                    (format!("{}.{name}", table.schema.name), top.try_into().unwrap_or(i64::MAX));
                return Err(Error::Exhausted { name, max });
            }
        }
    }
    Ok(())
}
