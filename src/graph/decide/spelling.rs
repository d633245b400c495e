//! A relation gives a row its target's key as that is stored, however the caller has spelt it.

use crate::{
    Error,
    graph::model::{Lock, Need, Output, Placed, RowId, TableIdx, Tables, TextPointer, Want},
};

/// The stored rows of a table that are pointed at by text, which may have several spellings.
pub(crate) fn targets_to_spell(tables: &Tables<'_>, at: TableIdx) -> Need {
    let (table, mut need) = (&tables[at], Need::default());
    for &TextPointer { target, key, .. } in
        tables.text_pointers.iter().filter(|it| it.target.table == at)
    {
        let is_key =
            tables.foreign_key(key).target_columns.iter().all(|it| table.schema.key.contains(it));
        let is_known =
            table.rows[table.first(target.row)].want == Want::Insert || table.is_loaded(target.row);
        if !is_known && table.snapshot.is_unread(target.row) {
            need.add(
                target.row,
                Lock::None,
                Some(if is_key { Output::Keys } else { Output::Rows }),
            );
        }
    }
    need
}

/// Gives the rows of a table the stored spelling, where their targets have been read.
pub(crate) fn respell(tables: &mut Tables<'_>, at: TableIdx) -> Result<(), Error> {
    let pointers =
        Vec::from_iter(tables.text_pointers.iter().copied().filter(|it| it.holder.table == at));
    for TextPointer { holder: RowId { row, .. }, target, key } in pointers {
        let key = tables.foreign_key(key).clone();
        for (column, pointed_at) in key.columns.into_iter().zip(key.target_columns) {
            let (table, targets) = (&tables[at], &tables[target.table]);
            let stored = match tables.row(target).want == Want::Insert
                || targets.changes(target.row, pointed_at)
            {
                true => targets.get(target.row, pointed_at),
                false => targets.old(target.row, pointed_at),
            };
            let Some(stored) = stored.filter(|it| it.is_some()) else { continue };
            let is_from_the_relation = match table.placed.get(&(row, column)) {
                Some(Placed::Also(_)) => {
                    tables[at].placed.insert((row, column), Placed::Also(stored));
                    continue;
                }
                Some(Placed::Only) => true,
                // Another mention has set it, to move the row.
                Some(Placed::Folded) => false,
                _ => {
                    !table.schema.fixed.contains(&column) && table.models.get(row, column).is_set()
                }
            };
            if is_from_the_relation && table.get(row, column).as_ref() != Some(&stored) {
                tables[at].set(row, column, stored)?;
            }
        }
    }
    Ok(())
}
