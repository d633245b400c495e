//! A `has_one` holds one row. A graph must not give it a second in silence.

use foldhash::HashMap;

use super::draft::Draft;
use crate::{
    Error,
    graph::{
        dialect::{Database, Lock, Output},
        model::{Key, Path, RowId, Tables},
        resolve::{by_relation, stored_children},
    },
};

/// A row that was given in a `has_one` field.
#[derive(Clone, Copy)]
pub(super) struct OnlyChild {
    child: RowId,
    owner: RowId,
    relation: usize,
}

impl OnlyChild {
    pub fn all_of(draft: &Draft<'_>) -> impl Iterator<Item = Self> {
        draft.only_children().map(|(child, field, _)| {
            let field = draft.fields[field];
            Self {
                child: child.id,
                owner: draft.mentions[field.owner].id,
                relation: field.relation,
            }
        })
    }
}

/// Refuses a new child for those of `owners` that have a stored one, as only `merge` may remove that.
pub(super) async fn refuse_second(
    tables: &mut Tables<'_>,
    owners: &[(RowId, usize)],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    for ((table, relation), owners) in by_relation(owners) {
        let Path::Children(key) = tables.follow(table, relation)? else { continue };
        let key = tables.foreign_key(key).clone();
        let found =
            stored_children(tables, &key, &owners, (Output::Keys, Lock::None), database).await?;
        if let Some(child) = found.first() {
            let name = tables.relations(table).seen[relation].name;
            let problem = format!(
                "`{name}` has a stored row, which a new one would replace; use `merge` and `save`"
            );
            return Err(tables[table].refuse(child.owner.row, problem));
        }
    }
    Ok(())
}

/// Refuses two mentions of one row that each give it another only child.
pub(super) fn check_distinct(tables: &Tables<'_>, children: &[OnlyChild]) -> Result<(), Error> {
    let mut seen = HashMap::<_, Option<Key>>::default();
    for &OnlyChild { child, owner, relation } in children {
        let table = &tables[owner.table];
        let Some(key) = table.key(owner.row) else { continue };
        let child = tables[child.table].key(child.row);
        let earlier = seen.insert((owner.table, relation, key.clone()), child.clone());
        if earlier.is_some_and(|earlier| earlier.is_none() || earlier != child) {
            let name = tables.relations(owner.table).seen[relation].name;
            return Err(table.refuse(
                owner.row,
                format!("the row {key} is given two rows as its `{name}`; keep one"),
            ));
        }
    }
    Ok(())
}
