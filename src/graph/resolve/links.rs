//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet, HashSetExt};

use super::{Sought, removals::Removals};
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{Key, Operation, Origin, RowId, Table, Tables},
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
        let stored = match among_all_links(table, &columns, &rows, database).await? {
            Some(stored) => stored,
            None => by_both_ends(table, &columns, &rows, database).await?,
        };
        stored.into_iter().for_each(|row| tables[junction].rows[row].operation = Operation::None);
    }
    Ok(())
}

/// Those of the junction's `rows` that are stored.
async fn by_both_ends(
    junction: &Table,
    columns: &[usize],
    rows: &[usize],
    database: &mut Database<'_>,
) -> Result<Vec<usize>, Error> {
    let sought = Sought::of_rows(junction, columns, rows);
    let lookup = Lookup::new(junction, columns, Output::Nothing);
    let found = database.look_up(&lookup, &sought.values).await?;
    Ok(found.into_iter().flat_map(|(link, _)| sought.askers(link)).collect())
}

/// [`by_both_ends`] for many links, from all the links of the end that leads the junction's key. A
/// model mostly lists all its links, and a list of ids is several times as quick as a join with pairs.
///
/// `None` if the key is not those two integers, or if the ends have far more links than `rows`.
async fn among_all_links(
    junction: &Table,
    columns: &[usize],
    rows: &[usize],
    database: &mut Database<'_>,
) -> Result<Option<Vec<usize>>, Error> {
    const FEWEST_LINKS: usize = 100;
    let (key, limit) = (&junction.schema.key, 3 * rows.len());
    let is_end =
        |column: &usize| columns.contains(column) && junction.schema.columns[*column].is_integer();
    if rows.len() < FEWEST_LINKS || (key.len(), columns.len()) != (2, 2) || !key.iter().all(is_end)
    {
        return Ok(None);
    }
    let ends = Sought::of_rows(junction, &key[..1], rows);
    let lookup = Lookup { limit: Some(limit), ..Lookup::new(junction, &key[..1], Output::Keys) };
    let found = database.look_up(&lookup, &ends.values).await?;
    if found.len() >= limit {
        return Ok(None);
    }
    let mut stored = HashSet::with_capacity(found.len());
    for (_, result) in found {
        stored.extend(Output::Keys.key(junction, &result)?);
    }
    let is_stored = |&row: &usize| junction.key(row).is_some_and(|link| stored.contains(&link));
    Ok(Some(rows.iter().copied().filter(is_stored).collect()))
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
