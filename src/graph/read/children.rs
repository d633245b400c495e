//! The stored rows that point at rows of the graph.

use sea_orm::QueryResult;

use super::{Sought, stored_values::read_stored_values};
use crate::{
    Error,
    graph::{
        dialect::{Lock, Lookup, Output},
        model::{ForeignKey, Key, RowId, RowIdx, Tables},
        read::Database,
    },
};

/// A stored row that points at `owner`.
pub(crate) struct Child {
    pub owner: RowId,
    pub key: Key,
    pub output: Output,
    pub result: QueryResult,
}

/// The stored rows that point at `owners` by `key`.
pub(crate) async fn stored_children(
    tables: &mut Tables<'_>,
    key: &ForeignKey,
    owners: &[RowIdx],
    (output, lock): (Output, Lock),
    database: &mut Database<'_>,
) -> Result<Vec<Child>, Error> {
    let columns = &key.target_columns;
    let is_unread =
        |row| columns.iter().any(|&column| tables[key.target].old(row, column).is_none());
    let unread = owners.iter().filter(|&&row| is_unread(row));
    let unread: Vec<_> = unread.map(|&row| RowId { table: key.target, row }).collect();
    read_stored_values(tables, unread, database).await?;

    let (table, mut sought) = (&tables[key.target], Sought::with_capacity(owners.len()));
    for &row in owners {
        sought.add(row, columns.iter().map(|&column| table.old(row, column)));
    }
    let holder = &tables[key.holder];
    let lookup = Lookup { lock, filter: key.filter(), ..Lookup::new(holder, &key.columns, output) };
    let found = database.look_up(&lookup, &sought.values).await?;
    let mut children = Vec::with_capacity(found.len());
    for (at, result) in found {
        let owner = RowId { table: key.target, row: sought.first(at) };
        children.extend(output.key(holder, &result)?.map(|key| Child {
            owner,
            key,
            output,
            result,
        }));
    }
    Ok(children)
}

/// Locks `children`, which a plain read has found, and gives those that are still with their owners.
pub(crate) async fn lock_children(
    tables: &Tables<'_>,
    key: &ForeignKey,
    mut children: Vec<Child>,
    lock: Lock,
    database: &mut Database<'_>,
) -> Result<Vec<Child>, Error> {
    let (table, owners) = (&tables[key.holder], &tables[key.target]);
    let (columns, mut held) = ([&table.schema.key[..], &key.columns].concat(), Vec::new());
    children.sort_by_cached_key(|child| child.key.rank());
    // A row-level security policy can hide a row from a lock alone. Such a row has not moved.
    for lock in [lock, Lock::Latest] {
        let Some(&Child { output, .. }) = children.first() else { break };
        let mut sought = Vec::with_capacity(children.len() * columns.len());
        for child in &children {
            sought.extend(output.values(table, &child.result, &table.schema.key)?);
            sought.extend(
                key.target_columns.iter().filter_map(|&it| owners.old(child.owner.row, it)),
            );
        }
        let lookup = Lookup { lock, filter: key.filter(), ..Lookup::new(table, &columns, output) };
        let mut asked: Vec<_> = children.into_iter().map(Some).collect();
        for (at, result) in database.look_up(&lookup, &sought).await? {
            held.extend(asked[at].take().map(|child| Child { result, ..child }));
        }
        children = asked.into_iter().flatten().collect();
    }
    Ok(held)
}
