//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use std::sync::Arc;

use sea_orm::{
    Condition, ConnectionTrait,
    sea_query::{CaseStatement, Query},
};

use super::walk::Walk;
use crate::{Error, support::as_bigint};

const LINKS_PER_STATEMENT: usize = 200;

/// Marks the junction rows that are stored as existing, so that they are not written again.
pub(super) async fn mark(walk: &mut Walk, db: &impl ConnectionTrait) -> Result<(), Error> {
    let Walk { nodes, maybe_stored, .. } = walk;
    maybe_stored.sort_by_key(|(_, [own, _])| Arc::as_ptr(own).addr());
    let batches: Vec<_> = maybe_stored
        .chunk_by(|(_, [a, _]), (_, [b, _])| Arc::ptr_eq(a, b))
        .flat_map(|field| field.chunks(LINKS_PER_STATEMENT))
        .collect();
    for links in batches {
        let (mut any, mut which) = (Condition::any(), CaseStatement::new());
        for (node, keys) in links {
            let columns = keys.iter().flat_map(|key| &key.columns);
            let matches = columns.filter_map(|(own, _)| nodes[*node].row.matches(&own.inner()));
            let is_this_link = matches.fold(Condition::all(), Condition::add);
            which = which.case(is_this_link.clone(), *node as i64);
            any = any.add(is_this_link);
        }
        let select = Query::select()
            .expr(as_bigint(which, db.get_database_backend()))
            .from(nodes[links[0].0].row.table_ref())
            .cond_where(any)
            .take();
        for row in db.query_all(&select).await? {
            if let Some(node) = nodes.get_mut(row.try_get_by_index::<i64>(0)? as usize) {
                node.exists = true;
            }
        }
    }
    Ok(())
}
