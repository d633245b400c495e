//! A mention may name by its key a row that the same graph inserts. It then gets no entry, as nothing is stored.

use foldhash::{HashMap, HashSet};

use super::members::key_of;
use crate::{
    Error,
    graph::model::{Origin, Placed, RowId, RowIdx, Tables, Want},
};

/// Finds the mentions that only point at a new row. A new row gets its guarded columns from any mention, and
/// its parent from any list that holds it.
pub(super) fn join_new_rows(tables: &mut Tables<'_>) -> Result<HashSet<RowId>, Error> {
    let mut pointing = HashSet::default();
    for at in tables.indices() {
        let table = &tables[at];
        let is_by_key = |&row: &RowIdx| {
            let row = &table.rows[row];
            let may_be_new =
                row.want == Want::Update || (row.want == Want::Point && row.repeats.is_none());
            may_be_new && row.origin == Origin::Model && row.found.is_none()
        };
        let mentions = Vec::from_iter(table.rows.indices().filter(is_by_key));
        let new = table.wanting(Want::Insert).filter(|_| !mentions.is_empty());
        let new = HashMap::from_iter(new.filter_map(|row| Some((table.key(row)?, row))));
        for row in mentions.into_iter().filter(|_| !new.is_empty()) {
            let Some(&first) = tables[at].key(row).and_then(|key| new.get(&key)) else { continue };
            // An update that the intent has not folded is of the stored row, beside one that was pushed later.
            if tables[at].rows[row].request() == Want::Update {
                continue;
            }
            pointing.insert(RowId { table: at, row });
            let to_its_owner =
                key_of(tables, RowId { table: at, row }).map_or(&[][..], |key| &key.columns);
            for column in
                Vec::from_iter(tables[at].schema.guarded().chain(to_its_owner.iter().copied()))
            {
                let table = &tables[at];
                let is_inherited =
                    matches!(table.placed.get(&(row, column)), Some(Placed::Inherited));
                match (table.get(first, column), table.get(row, column)) {
                    (None, Some(value)) => tables[at].set(first, column, value)?,
                    (Some(own), Some(other)) if own != other && !is_inherited => {
                        return Err(table.disagreement(row, column, &table.schema.key));
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(pointing)
}
