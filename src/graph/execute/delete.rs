//! Sending deletes.

use foldhash::HashSet;

use super::{Writer, check_count, refused};
use crate::{
    Error,
    graph::{
        dialect::Lookup,
        model::{Lock, RowIdx, Table},
        plan::Group,
    },
};

/// How often the delete of a row is sent again. It misses one that another writer deletes and stores anew
/// meanwhile, and only by repeating can that be told from a trigger or a policy that spares it.
const REPEATS: usize = 5;

pub(super) async fn delete(writer: &mut Writer<'_, '_>, group: &Group) -> Result<(), Error> {
    let table = &writer.tables[group.table];
    let count = send(writer, table, &group.rows).await?;
    writer.has_written = true;
    make_sure(writer, table, &group.rows, count).await
}

/// Follows up a delete of `rows` that reported `count`. Rows that were gone before are no error, but
/// one that a trigger or a policy has spared is.
pub(super) async fn make_sure(
    writer: &mut Writer<'_, '_>,
    table: &Table,
    rows: &[RowIdx],
    count: u64,
) -> Result<(), Error> {
    writer.saved.deleted += count as usize;
    if count >= rows.len() as u64 || writer.database.db.0.is_mock() {
        return Ok(());
    }
    let lookup = Lookup::by_key(table, Lock::Latest);
    let mut repeats = if writer.database.has_other_writers() { REPEATS } else { 0 };
    let mut left = rows.to_vec();
    loop {
        let gone = HashSet::from_iter(writer.database.missing(&lookup, &left).await?);
        left.retain(|row| !gone.contains(row));
        if left.is_empty() || repeats == 0 {
            return check_count(table, rows, (rows.len() - left.len()) as u64);
        }
        let count = send(writer, table, &left).await? as usize;
        writer.saved.deleted += count;
        if count >= left.len() {
            return Ok(());
        }
        repeats -= 1;
    }
}

/// Gives the number of rows that were deleted.
async fn send(writer: &mut Writer<'_, '_>, table: &Table, all: &[RowIdx]) -> Result<u64, Error> {
    let (database, mut done, mut count) = (&mut *writer.database, 0, 0);
    while done < all.len() {
        let (cells, rows) = database.cut_rows(table, &table.schema.key, all, done, &[]).await?;
        let sql = database.dialect.delete(table, cells);
        let result = database.db.0.run(sql).await.map_err(|error| refused(table, rows, error))?;
        count += database.count(table, rows.len(), result.rows_affected()).await;
        done += rows.len();
    }
    Ok(count)
}
