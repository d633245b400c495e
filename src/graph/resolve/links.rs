//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet, HashSetExt};
use sea_orm::Value;

use super::{Sought, conflicts::removed_but_kept, removals::Removals};
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{Key, Operation, Origin, Row, RowId, Table, Tables},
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
        let (columns, table) = (tables.columns_of_link(keys), &mut tables[junction]);
        if !among_all_links(table, &columns, &rows, database).await? {
            by_both_ends(table, &columns, &rows, database).await?;
        }
    }
    Ok(())
}

/// Leaves those of the junction's `rows` unwritten that are stored.
async fn by_both_ends(
    junction: &mut Table,
    columns: &[usize],
    rows: &[usize],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let sought = Sought::of_rows(junction, columns, rows);
    let lookup = Lookup::new(junction, columns, Output::Keys);
    for (link, result) in database.look_up(&lookup, &sought.values).await? {
        let key = Output::Keys.values(junction, &result, &junction.schema.key)?;
        sought.askers(link).try_for_each(|row| become_stored(junction, row, &key))?;
    }
    Ok(())
}

/// Makes a link the stored junction row with this primary key, so that a delete of that row is seen
/// to conflict with it.
fn become_stored(junction: &mut Table, row: usize, key: &[Value]) -> Result<(), Error> {
    junction.rows[row].operation = Operation::None;
    let schema = junction.schema.clone();
    schema
        .key
        .iter()
        .zip(key)
        .try_for_each(|(&column, value)| junction.set(row, column, value.clone()))
}

/// [`by_both_ends`] for many links, from all the links of the end that leads the junction's key. A
/// model mostly lists all its links, and a list of ids is several times as quick as a join with pairs.
///
/// False if the key is not those two integers, or if the ends have far more links than `rows`.
async fn among_all_links(
    junction: &mut Table,
    columns: &[usize],
    rows: &[usize],
    database: &mut Database<'_>,
) -> Result<bool, Error> {
    const FEWEST_LINKS: usize = 100;
    let (key, limit) = (&junction.schema.key, 3 * rows.len());
    let is_end =
        |column: &usize| columns.contains(column) && junction.schema.columns[*column].is_integer();
    if rows.len() < FEWEST_LINKS || (key.len(), columns.len()) != (2, 2) || !key.iter().all(is_end)
    {
        return Ok(false);
    }
    let ends = Sought::of_rows(junction, &key[..1], rows);
    let lookup = Lookup { limit: Some(limit), ..Lookup::new(junction, &key[..1], Output::Keys) };
    let found = database.look_up(&lookup, &ends.values).await?;
    if found.len() >= limit {
        return Ok(false);
    }
    let mut stored = HashSet::with_capacity(found.len());
    for (_, result) in found {
        stored.extend(Output::Keys.key(junction, &result)?);
    }
    for &row in rows {
        if junction.key(row).is_some_and(|link| stored.contains(&link)) {
            junction.rows[row].operation = Operation::None;
        }
    }
    Ok(true)
}

/// Deletes the stored links of `owners` that their `Replace` does not list, and leaves the others
/// unwritten. Gives all the graph's links of those owners, as it is now known which of them are new.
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
    let mut mentioned = HashMap::<Key, Vec<usize>>::default();
    for (row, described) in junction.rows.iter().enumerate() {
        if described.operation != Operation::Delete
            && junction.key_in(row, &own.columns).is_some_and(|owner| owners.contains(&owner))
            && let Some(link) = junction.key_in(row, &columns)
        {
            mentioned.entry(link).or_default().push(row);
        }
    }
    let listed = removals.requests.listed_links.iter().filter(|(_, key)| *key == keys[0]);
    let listed: HashSet<_> = listed.map(|(link, _)| link.row).collect();

    for found in stored {
        let junction = &mut removals.tables[own.holder];
        let link = Key::of_all(&found.output.values(junction, &found.result, &columns)?);
        let Some((link, rows)) = link.and_then(|link| mentioned.get_key_value(&link)) else {
            removals.remove_link(&own, &found, Origin::Removal)?;
            continue;
        };
        if !rows.iter().any(|row| listed.contains(row)) {
            return Err(removed_but_kept(junction, rows[0], link));
        }
        let key = found.output.values(junction, &found.result, &junction.schema.key)?;
        for &row in rows {
            let Row { origin, operation, .. } = junction.rows[row];
            if (origin, operation) == (Origin::Link, Operation::Insert) {
                become_stored(junction, row, &key)?;
            }
        }
    }
    Ok(mentioned.into_values().flatten().map(|row| RowId { table: own.holder, row }).collect())
}
