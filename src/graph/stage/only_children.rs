//! A `has_one` holds one row. A graph must not give it a second in silence.

use foldhash::HashMap;

use super::draft::Draft;
use crate::{
    Error,
    graph::{
        dialect::{Database, Output},
        model::{Key, RowId, Tables},
        resolve::stored_children,
    },
};

/// A row that was given in a `has_one` field.
#[derive(Clone, Copy)]
pub(crate) struct OnlyChild {
    pub child: RowId,
    pub owner: RowId,
    pub relation: usize,
    pub foreign_key: usize,
}

/// Refuses a new child for a stored row that has one, as only `merge` may remove the old one.
pub(super) async fn refuse_second(
    draft: &Draft<'_>,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let tables = &*draft.tables;
    let mut unsure = draft.replacing_children.clone();
    unsure.sort_by_key(|only| (only.owner.table, only.relation));
    for alike in unsure.chunk_by(|a, b| (a.owner.table, a.relation) == (b.owner.table, b.relation))
    {
        let OnlyChild { owner: RowId { table, .. }, relation, foreign_key, .. } = alike[0];
        let (relations, foreign_key) = (tables.relations(table), tables.foreign_key(foreign_key));
        let relation = &relations.seen[relation];
        let owners: Vec<_> = alike.iter().map(|only| only.owner.row).collect();
        let found =
            stored_children(tables, (foreign_key, relation), &owners, Output::Nothing, database);
        if let Some(&(owner, _)) = found.await?.first() {
            let problem = format!(
                "`{}` has a stored row, which a new one would replace; use `merge` and `save`",
                relation.name
            );
            return Err(tables[table].refuse(owner, problem));
        }
    }
    Ok(())
}

/// Refuses two mentions of one row that each give it another only child.
pub(super) fn check_distinct(tables: &Tables<'_>, children: &[OnlyChild]) -> Result<(), Error> {
    let mut seen = HashMap::<_, Option<Key>>::default();
    for &OnlyChild { child, owner, relation, .. } in children {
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
