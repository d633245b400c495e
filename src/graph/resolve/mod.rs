//! Resolving: the reads that tell what the models alone cannot. Each is made for all rows at once.
//!
//! Rows are locked before anything is read about them, so that no write rests on a read that another
//! transaction has outdated.

mod conflicts;
mod guards;
mod links;
mod listed;
mod locks;
mod removals;
mod unchanged;
mod versions;

use foldhash::HashSet;

pub(crate) use self::{
    conflicts::check_pointers,
    locks::{lock_updates, read_for_plan, read_old_rows},
    versions::set_versions,
};
use self::{guards::Comparison, removals::Removals};
use super::{
    dialect::Lock,
    model::{ForeignKeyIdx, Origin, Path, Requests, RowId, Tables, by_relation},
    read::{Database, links::skip_stored_links},
};
use crate::Error;

/// Turns `requests` into rows: it adds those that are removed, and leaves stored links unwritten.
/// If another writer has overtaken the reads of an earlier attempt, these see the latest rows.
pub(crate) async fn resolve(
    tables: &mut Tables<'_>,
    requests: &Requests,
    is_overtaken: bool,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut compared = Vec::new();
    if requests.skips_unchanged {
        unchanged::skip_as_found(tables);
        compared = unchanged::undecided(tables);
    }
    let mut comparison = Comparison::new(tables, requests)?;
    compared.extend(&comparison.locked);
    locks::lock_owners(tables, requests, &compared, database).await?;
    comparison.compare_fixed(tables);
    if requests.skips_unchanged {
        unchanged::skip_as_read(tables, database.engine);
    }
    let mut emptied = HashSet::default();
    let mut removed = Ok(());
    if requests.needs_reads() || is_overtaken {
        removed = remove(
            tables,
            requests,
            is_overtaken,
            (&mut comparison.missing, &mut emptied),
            database,
        )
        .await;
    }
    // A contradiction among the removals may come from a model that is stale, or not this caller's.
    if let Ok(()) | Err(Error::Inexpressible { .. }) = removed {
        comparison.judge(tables, requests, &emptied, database).await?;
    }
    removed?;
    guards::void_repeated_deletes(tables);
    set_versions(tables)?;
    conflicts::check_deletes(tables, requests, database).await?;
    check_pointers(tables, database).await
}

/// Finds the rows that replacements and cascades remove, and the links that are stored. It adds the listed
/// rows that are not there to `missing`, and the owners that lose a row to `emptied`.
async fn remove(
    tables: &mut Tables<'_>,
    requests: &Requests,
    is_overtaken: bool,
    (missing, emptied): (&mut HashSet<RowId>, &mut HashSet<RowId>),
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut unsure = requests.unsure_links.clone();
    if is_overtaken {
        unsure.extend(&requests.added_links);
    }
    // A `Replace` tells its links from the stored ones in Rust, so these must be known before.
    let early = Vec::from_iter(unsure.extract_if(.., |(link, keys)| {
        let is_inexact = |&key: &ForeignKeyIdx| {
            database.must_compare(&tables[link.table], &tables.foreign_key(key).columns)
        };
        is_overtaken || (!requests.listed_links.is_empty() && keys.iter().any(is_inexact))
    }));
    let lock = if is_overtaken { Lock::Latest } else { Lock::None };
    skip_stored_links(tables, &early, lock, database).await?;

    let mut replacements = requests.replacements.clone();
    replacements.retain(|(owner, _)| !missing.contains(owner));
    let (mut removals, mut settled) =
        (Removals::new(tables, requests, is_overtaken, emptied, database), HashSet::default());
    for ((table, relation), owners) in by_relation(&replacements) {
        match removals.tables.follow(table, relation)? {
            Path::Children(key) => {
                let children = removals.left_out(key, &owners).await?;
                missing.extend(removals.missing_from_lists(key).await?);
                removals.remove_children(key, children, Origin::LeftOut).await?;
            }
            Path::Links { own, other } => {
                settled.extend(links::replace(&mut removals, [own, other], &owners).await?)
            }
            Path::Parent(_) => {}
        }
    }
    removals.cascade().await?;
    unsure.retain(|(link, _)| !settled.contains(link));
    skip_stored_links(tables, &unsure, Lock::None, database).await
}
