//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use std::collections::BTreeMap;

use foldhash::{HashSet, HashSetExt};
use sea_orm::{
    Value,
    sea_query::{Expr, ExprTrait},
};

use super::{Database, Sought};
use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{ColumnIdx, ForeignKeyIdx, LinkRow, Operation, RowIdx, Table, Tables},
    },
};

/// Looks for `links`, and leaves the stored ones unwritten.
pub(crate) async fn skip_stored_links(
    tables: &mut Tables<'_>,
    links: &[LinkRow],
    lock: Lock,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    for (keys, rows) in new_by_keys(tables, links) {
        let (columns, filter) = (tables.columns_of_link(keys), filter(tables, keys));
        let junction = tables.foreign_key(keys[0]).holder;
        let junction = &mut tables[junction];
        if lock == Lock::None
            && filter.is_none()
            && among_all_links(junction, &columns, &rows, database).await?
        {
            continue;
        }
        // The link takes on the stored row's spelling, and its key.
        let mut taken = [&junction.schema.key[..], &columns].concat();
        taken.retain(|it| {
            junction.schema.key.contains(it) || database.must_compare(junction, &[*it])
        });
        let is_key_enough = taken.iter().all(|column| junction.schema.key.contains(column));
        let output = if is_key_enough { Output::Keys } else { Output::Rows };
        let sought = Sought::of_rows(junction, &columns, &rows);
        let lookup = Lookup { lock, filter, ..Lookup::new(junction, &columns, output) };
        for (link, result) in database.look_up(&lookup, &sought.values).await? {
            let values = output.values(junction, &result, &taken)?;
            sought.all(link).try_for_each(|row| become_stored(junction, row, &taken, &values))?;
        }
    }
    Ok(())
}

/// Once `links` are inserted, refuses one that its relation's condition hides.
pub(crate) async fn check_conditions(
    tables: &Tables<'_>,
    links: &[LinkRow],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    if database.db.0.is_mock() {
        return Ok(());
    }
    for (keys, rows) in new_by_keys(tables, links) {
        let (junction, columns) =
            (&tables[tables.foreign_key(keys[0]).holder], tables.columns_of_link(keys));
        let lookup = Lookup {
            filter: filter(tables, keys),
            ..Lookup::new(junction, &columns, Output::Nothing)
        };
        if let Some(&row) = database.missing(&lookup, &rows).await?.first() {
            let problem = "a new link does not meet its relation's `on_condition`; push the junction's row instead";
            return Err(junction.refuse(row, problem));
        }
    }
    Ok(())
}

/// Those of `links` that are to be inserted, by the junction's two foreign keys.
fn new_by_keys(
    tables: &Tables<'_>,
    links: &[LinkRow],
) -> BTreeMap<[ForeignKeyIdx; 2], Vec<RowIdx>> {
    let mut by_keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(id, [own, other]) in links {
        if tables.row(id).operation == Operation::Insert {
            by_keys.entry([own.min(other), own.max(other)]).or_default().push(id.row);
        }
    }
    by_keys
}

/// What a junction row must satisfy to be a link by these two foreign keys.
pub(crate) fn filter(tables: &Tables<'_>, keys: [ForeignKeyIdx; 2]) -> Option<Expr> {
    keys.into_iter().filter_map(|key| tables.foreign_key(key).filter()).reduce(ExprTrait::and)
}

/// Makes a link the stored junction row that has these values, so that a delete of that row is seen to
/// conflict with it.
pub(crate) fn become_stored(
    junction: &mut Table,
    row: RowIdx,
    columns: &[ColumnIdx],
    values: &[Value],
) -> Result<(), Error> {
    junction.rows[row].operation = Operation::Stored;
    columns
        .iter()
        .zip(values)
        .try_for_each(|(&column, value)| junction.set(row, column, value.clone()))
}

/// Finds many links, from all the links of the end that leads the junction's key. A
/// model mostly lists all its links, and a list of ids is several times as quick as a join with pairs.
///
/// False if the key is not those two integers, or if the ends have far more links than `rows`.
async fn among_all_links(
    junction: &mut Table,
    columns: &[ColumnIdx],
    rows: &[RowIdx],
    database: &mut Database<'_>,
) -> Result<bool, Error> {
    const FEWEST_LINKS: usize = 100;
    let (key, limit) = (&junction.schema.key, 3 * rows.len());
    let is_end = |column: &ColumnIdx| {
        columns.contains(column) && junction.schema.columns[*column].is_integer()
    };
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
            junction.rows[row].operation = Operation::Stored;
        }
    }
    Ok(true)
}
