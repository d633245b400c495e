//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use std::collections::BTreeMap;

use super::Sought;
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{Operation, RowId, Tables},
    },
};

/// Looks for `links`, each with the junction's two foreign keys, and leaves the stored ones unwritten.
pub(crate) async fn skip_stored_links(
    tables: &mut Tables<'_>,
    links: &[(RowId, [usize; 2])],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut by_keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(id, [own, other]) in links {
        if tables.row(id).operation == Operation::Insert {
            by_keys.entry((id.table, [own.min(other), own.max(other)])).or_default().push(id.row);
        }
    }
    for ((junction, keys), rows) in by_keys {
        let (table, columns) = (&tables[junction], tables.columns_of_link(keys));
        let sought: Sought<_> = rows
            .into_iter()
            .filter_map(|row| Some((table.values_in(row, &columns)?, row)))
            .collect();
        let lookup = Lookup::new(table, &columns, Output::Nothing);
        for (found, _) in database.look_up(&lookup, &sought.values).await? {
            for &row in &sought.askers[found] {
                tables[junction].rows[row].operation = Operation::None;
            }
        }
    }
    Ok(())
}
