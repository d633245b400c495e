//! A `Replace` of a many-to-many field.

use foldhash::{HashMap, HashSet};

use super::{conflicts::removed_but_kept, removals::Removals};
use crate::{
    Error,
    graph::{
        model::{ForeignKeyIdx, Key, Operation, Origin, Row, RowId, RowIdx},
        read::links::{become_stored, filter},
    },
};

/// Deletes the stored links of `owners` that their `Replace` does not list, and leaves the others
/// unwritten. Gives all the graph's links of those owners, as it is now known which of them are new.
pub(super) async fn replace(
    removals: &mut Removals<'_, '_, '_>,
    keys: [ForeignKeyIdx; 2],
    owners: &[RowIdx],
) -> Result<Vec<RowId>, Error> {
    let (own, columns) =
        (removals.tables.foreign_key(keys[0]), removals.tables.columns_of_link(keys));
    let own = own.narrowed(filter(removals.tables, keys));
    let stored = removals.find(&own, owners, &columns).await?;

    let (junction, owner) = (&removals.tables[own.holder], &removals.tables[own.target]);
    let owners: HashSet<_> =
        owners.iter().filter_map(|&row| owner.old_key_in(row, &own.target_columns)).collect();
    let mut mentioned = HashMap::<Key, Vec<RowIdx>>::default();
    for (row, described) in junction.rows.iter_enumerated() {
        if described.operation != Operation::Delete
            && let Some(link) = junction.key_in(row, &columns)
        {
            mentioned.entry(link).or_default().push(row);
        }
    }
    let listed = removals.requests.listed_links.iter().filter(|(_, key)| *key == keys[0]);
    let listed: HashSet<_> = listed.map(|(link, _)| link.row).collect();

    let is_of_owners =
        |row: &RowIdx| junction.key_in(*row, &own.columns).is_some_and(|it| owners.contains(&it));
    let settled = mentioned.values().flatten().copied().filter(is_of_owners);
    let settled = settled.map(|row| RowId { table: own.holder, row }).collect();

    let (schema, mut left_out) = (junction.schema.clone(), Vec::new());
    for found in stored {
        let junction = &mut removals.tables[own.holder];
        let link = Key::of_all(&found.output.values(junction, &found.result, &columns)?);
        let Some((link, rows)) = link.and_then(|link| mentioned.get_key_value(&link)) else {
            left_out.push(found);
            continue;
        };
        if !rows.iter().any(|row| listed.contains(row)) {
            return Err(removed_but_kept(junction, rows[0], link));
        }
        let key = found.output.values(junction, &found.result, &junction.schema.key)?;
        for &row in rows {
            let Row { origin, operation, .. } = junction.rows[row];
            if (origin, operation) == (Origin::Link, Operation::Insert) {
                become_stored(junction, row, &schema.key, &key)?;
            }
        }
    }
    for found in removals.hold(&own, left_out).await? {
        removals.remove_link(&own, &found, Origin::LeftOut)?;
    }
    Ok(settled)
}
