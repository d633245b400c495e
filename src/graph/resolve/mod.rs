//! Resolving: the reads that tell what the models alone cannot. Each is made for all rows at once.

mod children;
mod conflicts;
mod links;
mod removals;
mod sought;
mod stored_values;

use std::collections::BTreeMap;

use foldhash::HashSet;

use self::removals::Removals;
pub(crate) use self::{
    children::stored_children, links::skip_stored_links, sought::Sought,
    stored_values::read_stored_values,
};
use super::{
    dialect::Database,
    model::{Operation, Path, Requests, RowId, Tables},
};
use crate::Error;

/// Turns `requests` into rows: it adds those that are removed, and leaves stored links unwritten.
pub(crate) async fn resolve(
    tables: &mut Tables<'_>,
    requests: &Requests,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    if requests.needs_reads() {
        lock_owners(tables, requests, database).await?;
        let (mut removals, mut settled) =
            (Removals::new(tables, requests, database), HashSet::default());
        for ((table, relation), owners) in by_relation(&requests.replacements) {
            match removals.tables.follow(table, relation)? {
                Path::Children(key) => removals.remove_children(relation, key, &owners).await?,
                Path::Links { own, other } => {
                    settled.extend(links::replace(&mut removals, [own, other], &owners).await?);
                }
                Path::Parent(_) => {}
            }
        }
        removals.cascade().await?;
        let mut unsure = requests.unsure_links.clone();
        unsure.retain(|(link, _)| !settled.contains(link));
        skip_stored_links(tables, &unsure, database).await?;
    }
    conflicts::check_deletes(tables, requests)
}

/// Locks the rows whose children are about to be read. Else two graphs that replace one row's
/// children at the same time would each miss the other's, and both sets would stay.
///
/// The updated rows of those tables, and of any before them, are locked too, to keep the order.
async fn lock_owners(
    tables: &Tables<'_>,
    requests: &Requests,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut owners = vec![Vec::new(); tables.len()];
    for id in requests.replacements.iter().map(|(owner, _)| owner).chain(&requests.cascades) {
        owners[id.table].push(id.row);
    }
    let mut order = tables.in_lock_order();
    while order.pop_if(|table| owners[*table].is_empty()).is_some() {}
    for table in order {
        let mut rows = std::mem::take(&mut owners[table]);
        rows.extend(tables[table].rows_to(Operation::Update));
        tables[table].sort_by_key(&mut rows);
        rows.dedup_by_key(|&mut row| tables[table].key(row));
        database.lock_once(&tables[table], &rows).await?;
    }
    Ok(())
}

/// Rows that each name a relation, by their table and that relation.
pub(crate) fn by_relation(owners: &[(RowId, usize)]) -> BTreeMap<(usize, usize), Vec<usize>> {
    let mut sorted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    owners
        .iter()
        .for_each(|&(id, relation)| sorted.entry((id.table, relation)).or_default().push(id.row));
    sorted
}
