//! The values that updated and deleted rows have in the database, where their models do not tell.

use std::collections::BTreeMap;

use super::Sought;
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{RowId, Tables},
    },
};

/// Reads `rows`, so that [`Table::old`](crate::graph::model::Table::old) knows all their columns.
pub(crate) async fn read_stored_values(
    tables: &mut Tables<'_>,
    rows: impl IntoIterator<Item = RowId>,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut by_table: BTreeMap<_, Vec<_>> = BTreeMap::new();
    rows.into_iter().for_each(|id| by_table.entry(id.table).or_default().push(id.row));
    for (at, rows) in by_table {
        let table = &mut tables[at];
        let (schema, all) = (table.schema.clone(), Vec::from_iter(0..table.schema.columns.len()));
        let sought = Sought::of_rows(table, &schema.key, &rows);
        let found = database
            .look_up(&Lookup::new(table, &schema.key, Output::Rows), &sought.values)
            .await?;
        // A row that is gone holds no value and points nowhere, which is what NULL says.
        for &row in &rows {
            let cells = all.iter().filter(|column| !schema.key.contains(column));
            table.stored.extend(cells.map(|&column| ((row, column), sea_orm::Value::Int(None))));
        }
        for (which, result) in found {
            let values = Output::Rows.values(table, &result, &all)?;
            for row in sought.askers(which) {
                table
                    .stored
                    .extend(all.iter().map(|&column| (row, column)).zip(values.iter().cloned()));
            }
        }
    }
    Ok(())
}
