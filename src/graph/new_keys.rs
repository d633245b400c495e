//! The last look at the keys of new rows: each must be stored as it is, and never be issued again.

use super::{
    connection::Connection,
    intent::Intent,
    model::{Operation, Tables},
};
use crate::{Error, store::zero};

/// Runs in the save's transaction, before its first write. It sends nothing for most graphs.
pub(super) async fn secure(
    intent: &Intent,
    tables: &Tables<'_>,
    db: Connection<'_>,
) -> Result<(), Error> {
    intent.spare_ids.confirm(&db).await?;
    if !zero::may_be_replaced(&db) || db.0.is_mock() {
        return Ok(());
    }
    for table in tables.iter() {
        let schema = &table.schema;
        for &column in &schema.key {
            let is_zero = |&row: &_| table.get(row, column).as_ref().is_some_and(zero::is_zero);
            let Some(row) = table.rows_to(Operation::Insert).find(is_zero) else { continue };
            let problem = zero::problem(&schema.table, schema.columns[column].name, &db).await;
            if let Some(problem) = problem.map_err(|error| Error::insert(schema.name, error))? {
                return Err(table.refuse(row, problem));
            }
        }
    }
    Ok(())
}
