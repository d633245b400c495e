//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{Sought, removals::Removals};
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{Key, Operation, Origin, RowId, Tables},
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
        let sought = Sought::of_rows(table, &columns, &rows);
        let lookup = Lookup::new(table, &columns, Output::Nothing);
        for (found, _) in database.look_up(&lookup, &sought.values).await? {
            for row in sought.askers(found) {
                tables[junction].rows[row].operation = Operation::None;
            }
        }
    }
    Ok(())
}

/// Deletes the stored links of `owners` that the graph does not list, and leaves the others
/// unwritten. Gives the listed links of those owners, as it is now known which of them are new.
pub(super) async fn replace(
    removals: &mut Removals<'_, '_, '_>,
    keys: [usize; 2],
    owners: &[usize],
) -> Result<Vec<RowId>, Error> {
    let (own, columns) =
        (removals.tables.foreign_key(keys[0]).clone(), removals.tables.columns_of_link(keys));
    let stored = removals.find(None, &own, owners, &columns, |_| true).await?;

    let (junction, owner) = (&removals.tables[own.holder], &removals.tables[own.target]);
    let owners: HashSet<_> =
        owners.iter().filter_map(|&row| owner.old_key_in(row, &own.target_columns)).collect();
    let mut listed = HashMap::<Key, Vec<usize>>::default();
    for (row, described) in junction.rows.iter().enumerate() {
        if described.operation != Operation::Delete
            && junction.key_in(row, &own.columns).is_some_and(|owner| owners.contains(&owner))
            && let Some(link) = junction.key_in(row, &columns)
        {
            listed.entry(link).or_default().push(row);
        }
    }

    for found in stored {
        let link = found.output.values(&removals.tables[own.holder], &found.result, &columns)?;
        let Some(rows) = Key::of_all(&link).and_then(|link| listed.get(&link)) else {
            removals.remove_link(&own, &found, Origin::Removal)?;
            continue;
        };
        for &row in rows {
            let row = removals.tables.row_mut(RowId { table: own.holder, row });
            if row.origin == Origin::Link {
                row.operation = Operation::None;
            }
        }
    }
    Ok(listed.into_values().flatten().map(|row| RowId { table: own.holder, row }).collect())
}
