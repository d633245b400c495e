//! The values that updated and deleted rows have in the database, where their models do not tell.

use std::collections::BTreeMap;

use super::Sought;
use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{Origin, RowId, RowIdx, Table, TableIdx, Tables},
        read::Database,
    },
};

/// Reads the rows that the graph names in a table whose keys the database may spell otherwise, so that
/// [`Table::stored_key`](crate::graph::model::Table::stored_key) is the same for all mentions of a row.
pub(crate) async fn read_stored_keys(
    tables: &mut Tables<'_>,
    at: TableIdx,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let table = &tables[at];
    if table.has_stored_keys || !database.must_compare(table, &table.schema.key) {
        return Ok(());
    }
    let named = table.rows.indices().filter(|&row| table.rows[row].origin == Origin::Model);
    let named: Vec<_> = named.map(|row| RowId { table: at, row }).collect();
    tables[at].has_stored_keys = true;
    read_stored_values(tables, named, database).await
}

/// Reads `rows`, so that [`Table::old`](crate::graph::model::Table::old) knows all their columns.
pub(crate) async fn read_stored_values(
    tables: &mut Tables<'_>,
    rows: impl IntoIterator<Item = RowId>,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut by_table: BTreeMap<_, Vec<_>> = BTreeMap::new();
    rows.into_iter().for_each(|id| by_table.entry(id.table).or_default().push(id.row));
    for (at, rows) in by_table {
        read_rows(&mut tables[at], &rows, Lock::None, database).await?;
    }
    Ok(())
}

/// The same for rows of one table, under a lock.
pub(crate) async fn read_rows(
    table: &mut Table,
    rows: &[RowIdx],
    lock: Lock,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let (schema, all) = (table.schema.clone(), Vec::from_iter(table.schema.columns.indices()));
    let sought = Sought::of_rows(table, &schema.key, rows);
    let found = database
        .look_up(&Lookup { lock, ..Lookup::new(table, &schema.key, Output::Rows) }, &sought.values)
        .await?;
    // A row that is gone holds no value and points nowhere, which is what NULL says.
    for &row in rows {
        let cells = all.iter().filter(|column| !schema.key.contains(column));
        table.stored.extend(cells.map(|&column| ((row, column), sea_orm::Value::Int(None))));
    }
    for (which, result) in found {
        let values = Output::Rows.values(table, &result, &all)?;
        for row in sought.all(which) {
            table
                .stored
                .extend(all.iter().map(|&column| (row, column)).zip(values.iter().cloned()));
        }
    }
    Ok(())
}
