//! The values that updated and deleted rows have in the database, where their models do not tell.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::{Database, Sought};
use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{Origin, Reading, RowId, RowIdx, Table, TableIdx, Tables},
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
    let is_locked = lock >= Lock::ForUpdate || !database.engine.locks_rows;
    // A second read without a lock could tell no more.
    let is_needed =
        |row: &RowIdx| table.stored.get(row).is_none_or(|known| is_locked && !known.is_locked);
    let rows = Vec::from_iter(rows.iter().copied().filter(is_needed));
    let (schema, sought) = (table.schema.clone(), Sought::of_rows(table, &table.schema.key, &rows));
    let lookup = Lookup { lock, ..Lookup::new(table, &schema.key, Output::Rows) };
    let found = database.look_up(&lookup, &sought.values).await?;
    table.stored.extend(rows.into_iter().map(|row| (row, Reading { row: None, is_locked })));
    for (entry, result) in found {
        let stored = table.models.decode(&result).map_err(|error| table.unreadable(error))?;
        let reading = Reading { row: Some(Arc::new(Mutex::new(stored))), is_locked };
        table.stored.extend(sought.all(entry).map(|row| (row, reading.clone())));
    }
    Ok(())
}
