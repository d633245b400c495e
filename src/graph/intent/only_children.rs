//! A `has_one` holds one row. A graph must not give it a second in silence.

use foldhash::HashMap;

use super::draft::Draft;
use crate::{
    Error,
    graph::model::{Key, RelationIdx, RowId, Tables},
};

/// A row that was given in a `has_one` field.
#[derive(Clone, Copy)]
pub(super) struct OnlyChild {
    child: RowId,
    owner: RowId,
    relation: RelationIdx,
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
