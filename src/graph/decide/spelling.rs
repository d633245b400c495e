//! A text key may have several spellings. A relation gives a row its target's key as that is stored, and two
//! mentions are one row if the database says so.

use foldhash::HashSet;

use crate::{
    Error,
    graph::model::{
        Lock, Need, Output, Placed, RowId, Table, TableIdx, Tables, UnsurePointer, Want,
    },
};

/// The stored rows of a table that are pointed at by values which their models may not have right.
pub(crate) fn targets_to_spell(tables: &Tables<'_>, at: TableIdx) -> Need {
    let (table, mut need) = (&tables[at], Need::default());
    for &UnsurePointer { target: RowId { row, .. }, key, is_renamable, .. } in
        tables.unsure_pointers.iter().filter(|it| it.target.table == at)
    {
        let columns = &tables.foreign_key(key).target_columns;
        let is_open = match is_renamable {
            true => table.snapshot.whole(row).is_none() && !table.snapshot.is_absent(row),
            false => table.snapshot.is_unread(row) && !table.is_loaded(row),
        };
        if is_open && table.rows[table.first(row)].want != Want::Insert {
            let is_key = columns.iter().all(|it| table.schema.key.contains(it));
            need.add(row, Lock::None, Some(if is_key { Output::Keys } else { Output::Rows }));
        }
    }
    need
}

/// Gives the rows of a table the stored spelling, where their targets have been read.
pub(crate) fn respell(tables: &mut Tables<'_>, at: TableIdx) -> Result<(), Error> {
    let pointers =
        Vec::from_iter(tables.unsure_pointers.iter().copied().filter(|it| it.holder.table == at));
    for UnsurePointer { holder: RowId { row, .. }, target, key, .. } in pointers {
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

/// The tables in which it matters whether two keys that differ in Rust name one row.
pub(crate) fn tables_to_spell(tables: &Tables<'_>) -> Vec<TableIdx> {
    let matters = |&at: &TableIdx| {
        let table = &tables[at];
        let is_versioned = || {
            table.schema.version.is_some()
                && table.rows.indices().any(|it| table.snapshot.is_held(it))
        };
        table.rows.len() > 1
            && !table.schema.compares_exactly(&table.schema.key)
            && (is_versioned()
                || table.rows.iter().any(|row| row.want.deletes())
                || has_rival_lists(tables, at)
                || has_similar_updates(table))
    };
    tables.indices().filter(matters).collect()
}

/// Whether one mention of the table replaces a list, and another has a list too.
fn has_rival_lists(tables: &Tables<'_>, at: TableIdx) -> bool {
    let lists = Vec::from_iter(tables.lists.iter().filter(|it| it.owner.table == at));
    lists.iter().any(|it| it.replaces) && lists.iter().any(|it| it.owner != lists[0].owner)
}

/// Whether a common collation may find the keys of two updates equal. To ask the database about all others
/// would cost every plain edit a read.
fn has_similar_updates(table: &Table) -> bool {
    let (mut seen, updates) = (HashSet::default(), table.wanting(Want::Update));
    let mut keys = updates.clone().filter_map(|row| table.key(row));
    updates.count() > 1 && keys.any(|key| !key.is_ascii() || !seen.insert(key.loosened()))
}
