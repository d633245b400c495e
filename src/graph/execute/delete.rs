//! Sending deletes.

use super::{Writer, refused};
use crate::{Error, graph::plan::Group};

pub(super) async fn delete(writer: &mut Writer<'_, '_>, group: &Group) -> Result<(), Error> {
    let (table, database, mut done) = (&writer.tables[group.table], &mut *writer.database, 0);
    while done < group.rows.len() {
        let (cells, rows) =
            database.cut_rows(table, &table.schema.key, &group.rows, done, &[]).await?;
        let sql = database.dialect.delete(table, cells);
        let result = database.db.0.run(sql).await.map_err(|error| refused(table, rows, error))?;
        writer.saved.deleted +=
            database.count(table, rows.len(), result.rows_affected()).await as usize;
        done += rows.len();
    }
    writer.has_written = true;
    Ok(())
}
