//! Resolving: the reads that tell what the models alone cannot. Each is made for all rows at once.
//!
//! Rows are locked before anything is read about them, so that no write rests on a read that another
//! transaction has outdated.

mod conflicts;
mod links;
mod listed;
mod locks;
mod removals;

use foldhash::HashSet;

use self::removals::Removals;
pub(crate) use self::{
    conflicts::check_pointers,
    locks::{lock_updates, read_for_plan},
};
use super::{
    dialect::Lock,
    model::{ForeignKeyIdx, Origin, Path, Requests, Tables, by_relation},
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
    if requests.needs_reads() || is_overtaken {
        locks::lock_owners(tables, requests, database).await?;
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

        let (mut removals, mut settled) =
            (Removals::new(tables, requests, is_overtaken, database), HashSet::default());
        for ((table, relation), owners) in by_relation(&requests.replacements) {
            match removals.tables.follow(table, relation)? {
                Path::Children(key) => {
                    removals.remove_children(key, &owners, Origin::LeftOut).await?
                }
                Path::Links { own, other } => {
                    settled.extend(links::replace(&mut removals, [own, other], &owners).await?);
                }
                Path::Parent(_) => {}
            }
        }
        removals.cascade().await?;
        unsure.retain(|(link, _)| !settled.contains(link));
        skip_stored_links(tables, &unsure, Lock::None, database).await?;
    }
    conflicts::check_deletes(tables, requests, database).await?;
    check_pointers(tables, database).await
}
