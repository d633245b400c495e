//! Sending updates, with a value of its own for each row.

use super::{Writer, check_count, refused};
use crate::{
    Error,
    graph::{
        batch,
        dialect::{Lookup, Update},
        model::{ColumnIdx, Lock, RowIdx, Table, TableIdx},
        plan::Group,
    },
};

/// Why rows are updated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The caller has changed them.
    Edit,
    /// They were inserted with NULL in a foreign key.
    Close,
    /// A foreign key must be NULL until they are deleted or updated.
    Open,
}

pub(super) async fn update(writer: &mut Writer<'_, '_>, group: &Group) -> Result<(), Error> {
    let table = &writer.tables[group.table];
    let commands = batch::updates(group.rows.iter().map(|&row| (row, table.changed_columns(row))));
    let locks_in_order = commands.len() == 1 && writer.database.dialect.updates_in_key_order(table);
    let is_unlocked = || group.rows.iter().any(|&row| !table.snapshot.is_held(row));
    if group.rows.len() > 1 && !locks_in_order && writer.database.engine.locks_rows && is_unlocked()
    {
        writer.database.lock_rows(table, &group.rows, Lock::ForUpdate).await?;
    }
    for command in &commands {
        if command.columns.is_empty() {
            // There is nothing to write, but the row must be there, as for SeaORM's `update`.
            require_rows(writer, table, &command.rows).await?;
            continue;
        }
        send(writer, group.table, &command.rows, (&command.columns, &[]), Purpose::Edit).await?;
        writer.saved.updated += command.rows.len();
    }
    Ok(())
}

/// Sets the foreign keys that were inserted as NULL.
pub(super) async fn close_cycles(writer: &mut Writer<'_, '_>) -> Result<(), Error> {
    for (at, set_late) in writer.plan.set_late.iter_enumerated() {
        let (table, engine) = (&writer.tables[at], writer.database.engine);
        // To the caller this is still the insert, so the update must change nothing else. Its
        // list has the columns to set, and then those to keep.
        let with_pinned = |(&row, columns): (&RowIdx, &Vec<ColumnIdx>)| {
            let is_pinned = |column: &ColumnIdx| {
                engine.stamps_updates
                    && table.schema.columns[*column].may_be_a_time()
                    && table.models.has_value(row, *column)
                    && !table.schema.key.contains(column)
                    && !columns.contains(column)
            };
            let pinned = table.schema.columns.indices().filter(is_pinned);
            (row, columns.iter().copied().chain(pinned).collect::<Vec<_>>())
        };
        for command in batch::updates(set_late.iter().map(with_pinned)) {
            let columns = command.columns.split_at(set_late[&command.rows[0]].len());
            send(writer, at, &command.rows, columns, Purpose::Close).await?;
        }
    }
    Ok(())
}

/// Sets to NULL the foreign keys that hold cycles of stored rows together.
pub(super) async fn open_cycles(writer: &mut Writer<'_, '_>) -> Result<(), Error> {
    for (at, cleared_early) in writer.plan.cleared_early.iter_enumerated() {
        for command in
            batch::updates(cleared_early.iter().map(|(&row, columns)| (row, columns.clone())))
        {
            send(writer, at, &command.rows, (&command.columns, &[]), Purpose::Open).await?;
        }
    }
    Ok(())
}

async fn send(
    writer: &mut Writer<'_, '_>,
    at: TableIdx,
    all_rows: &[RowIdx],
    (columns, pinned): (&[ColumnIdx], &[ColumnIdx]),
    purpose: Purpose,
) -> Result<(), Error> {
    let table = &writer.tables[at];
    let with_key = [&table.schema.key, columns].concat();
    let nulls = if purpose == Purpose::Open { columns } else { &[] };
    let returns_rows = purpose != Purpose::Open
        && writer.stored.wants(at)
        && writer.database.engine.returns_updated_rows;
    let (mut done, mut is_repeat) = (0, false);
    while done < all_rows.len() {
        let database = &mut *writer.database;
        let (cells, rows) = database.cut_rows(table, &with_key, all_rows, done, nulls).await?;
        let sql = database.dialect.update(Update { table, columns, pinned, cells, returns_rows });
        let failed = |error| refused(table, rows, error);
        rows.iter().for_each(|&row| writer.stored.forget(at, row));
        let count = if returns_rows {
            let results = database.db.0.fetch(sql).await.map_err(failed)?;
            writer.stored.keep_returned(at, table, rows, &results).map_err(failed)?;
            results.len() as u64
        } else {
            match database.db.0.run(sql).await {
                Err(error) if database.dialect.retries_update(table, &error) => continue,
                result => result.map_err(failed)?.rows_affected(),
            }
        };
        if count != rows.len() as u64 && purpose != Purpose::Open {
            require_rows(writer, table, rows).await?;
            let count = writer.database.count(table, rows.len(), count).await;
            // Another writer may have deleted a row and stored it anew. Now that it is locked, only a
            // trigger or a policy can make the statement miss it again.
            if count < rows.len() as u64 && writer.database.has_other_writers() && !is_repeat {
                is_repeat = true;
                continue;
            }
            check_count(table, rows, count)?;
        }
        (done, is_repeat) = (done + rows.len(), false);
    }
    writer.has_written = true;
    Ok(())
}

/// Fails with the key of the first of `rows` that is not in the database.
async fn require_rows(
    writer: &mut Writer<'_, '_>,
    table: &Table,
    rows: &[RowIdx],
) -> Result<(), Error> {
    let lookup = Lookup::by_key(table, Lock::ForUpdate);
    let missing = writer.database.missing(&lookup, rows).await?;
    missing.into_iter().min().map_or(Ok(()), |row| Err(table.missing(row)))
}
