//! Sending updates, with a value of its own for each row.

use super::{Writer, check_count, refused_insert};
use crate::{
    Error,
    graph::{
        batch::{self, Cells},
        dialect::Update,
    },
};

/// Sets the foreign keys that were inserted as NULL.
pub(super) async fn close_cycles(writer: &mut Writer<'_, '_>) -> Result<(), Error> {
    for (at, withheld) in writer.plan.withheld.iter().enumerate() {
        let (table, database) = (&writer.tables[at], &mut *writer.database);
        let key = &table.schema.key;
        // To the caller this is still the insert, so the update must change nothing else. Its
        // list has the columns to set, and then those to keep.
        let with_pinned = |(&row, columns): (&usize, &Vec<usize>)| {
            let is_pinned = |column: &usize| {
                database.dialect.changes_unasked(table, *column)
                    && table.models.has_value(row, *column)
                    && !key.contains(column)
                    && !columns.contains(column)
            };
            let pinned = (0..table.schema.columns.len()).filter(is_pinned);
            (row, columns.iter().copied().chain(pinned).collect())
        };
        for command in batch::updates(withheld.iter().map(with_pinned)) {
            let (columns, pinned) = command.columns.split_at(withheld[&command.rows[0]].len());
            let (all, mut done) = ([key, columns].concat(), 0);
            while done < command.rows.len() {
                let push_row = |cells: &mut Cells, at: usize| {
                    let values = all
                        .iter()
                        .filter_map(|&column| Some((column, table.get(command.rows[at], column)?)));
                    values
                        .into_iter()
                        .try_for_each(|(column, value)| cells.push(table, column, value))
                };
                let left = done..command.rows.len();
                let (cells, count) =
                    database.cut_keys(table, &all, all.len(), left, push_row).await?;
                let rows = &command.rows[done..done + count];
                let sql = database.dialect.update(Update {
                    table,
                    columns,
                    pinned,
                    cells,
                    returns_rows: false,
                });
                let result = database
                    .db
                    .0
                    .run(sql)
                    .await
                    .map_err(|error| refused_insert(table, rows, error))?;
                check_count(
                    table,
                    rows,
                    database.count(table, count, result.rows_affected()).await,
                )?;
                rows.iter().for_each(|&row| writer.stored.forget(at, row));
                done += count;
            }
        }
    }
    Ok(())
}
