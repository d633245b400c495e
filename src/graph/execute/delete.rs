//! Sending deletes.

use super::{Writer, check_count, refused};
use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{RowIdx, Table},
        plan::Group,
    },
};

pub(super) async fn delete(writer: &mut Writer<'_, '_>, group: &Group) -> Result<(), Error> {
    let (table, mut done) = (&writer.tables[group.table], 0);
    while done < group.rows.len() {
        let database = &mut *writer.database;
        let (cells, rows) =
            database.cut_rows(table, &table.schema.key, &group.rows, done, &[]).await?;
        let sql = database.dialect.delete(table, cells);
        let result = database.db.0.run(sql).await.map_err(|error| refused(table, rows, error))?;
        let count = database.count(table, rows.len(), result.rows_affected()).await;
        count_deleted(writer, table, rows, count).await?;
        done += rows.len();
    }
    writer.has_written = true;
    Ok(())
}

/// Takes note that a delete of `rows` reported `count`. Rows that were gone before are no error, but
/// one that a trigger or a policy has spared is.
pub(super) async fn count_deleted(
    writer: &mut Writer<'_, '_>,
    table: &Table,
    rows: &[RowIdx],
    count: u64,
) -> Result<(), Error> {
    writer.saved.deleted += count as usize;
    if count >= rows.len() as u64 || writer.database.db.0.is_mock() {
        return Ok(());
    }
    let lookup =
        Lookup { lock: Lock::Latest, ..Lookup::new(table, &table.schema.key, Output::Nothing) };
    let gone = writer.database.missing(&lookup, rows).await?;
    check_count(table, rows, gone.len() as u64)
}
