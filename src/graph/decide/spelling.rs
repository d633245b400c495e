//! A child's place gives it the owner's key as that is stored, however the caller has spelt it.

use crate::{
    Error,
    graph::model::{ForeignKey, Lock, Need, Output, Path, Placed, RowId, TableIdx, Tables, Want},
};

/// The stored rows of a table that give their children a key which has several spellings.
pub(crate) fn owners_to_spell(tables: &Tables<'_>, at: TableIdx) -> Need {
    let (table, mut need) = (&tables[at], Need::default());
    for (_, owner, key) in members(tables).filter(|(_, owner, _)| owner.table == at) {
        let is_key = key.target_columns.iter().all(|it| table.schema.key.contains(it));
        let is_known = tables.row(owner).want == Want::Insert || tables.row(owner).found.is_some();
        if !is_known && table.snapshot.is_unread(owner.row) {
            need.add(owner.row, Lock::None, Some(if is_key { Output::Keys } else { Output::Rows }));
        }
    }
    need
}

/// Gives the children in a table the stored spelling, where their owners have been read.
pub(crate) fn respell(tables: &mut Tables<'_>, at: TableIdx) -> Result<(), Error> {
    let members = members(tables).filter(|(member, ..)| member.table == at);
    for (RowId { row, .. }, owner, key) in
        Vec::from_iter(members.map(|(a, b, key)| (a, b, key.clone())))
    {
        for (&column, &target) in key.columns.iter().zip(&key.target_columns) {
            let (table, owners) = (&tables[at], &tables[owner.table]);
            let given = owners.get(owner.row, target);
            let is_new =
                tables.row(owner).want == Want::Insert || owners.changes(owner.row, target);
            let stored = if is_new { given.clone() } else { owners.old(owner.row, target) };
            let Some(stored) = stored.filter(|it| it.is_some()) else { continue };
            let is_from_its_place = match table.placed.get(&(row, column)) {
                Some(Placed::Also(_)) => {
                    tables[at].placed.insert((row, column), Placed::Also(stored));
                    continue;
                }
                Some(Placed::Only) => true,
                None => {
                    !table.schema.fixed.contains(&column) && table.models.get(row, column).is_set()
                }
            };
            // A child that is moving out of the list has another value than its owner's model.
            let own = table.get(row, column);
            if is_from_its_place && (is_new || own == given) && own.as_ref() != Some(&stored) {
                tables[at].set(row, column, stored)?;
            }
        }
    }
    Ok(())
}

/// Whether the children of any list point at text.
pub(crate) fn has_spellings(tables: &Tables<'_>) -> bool {
    tables.paths.values().any(|&path| text_key(tables, path).is_some())
}

fn text_key<'a>(tables: &'a Tables<'_>, path: Path) -> Option<&'a ForeignKey> {
    let Path::Children(key) = path else { return None };
    let key = tables.foreign_key(key);
    key.target_columns
        .iter()
        .any(|&it| tables[key.target].schema.columns[it].is_text())
        .then_some(key)
}

/// Each child that points at text, with the owner of its list.
fn members<'a>(tables: &'a Tables<'_>) -> impl Iterator<Item = (RowId, RowId, &'a ForeignKey)> {
    has_spellings(tables).then(|| tables.ids()).into_iter().flatten().filter_map(|id| {
        let list = tables.list_of(id)?;
        Some((id, list.owner, text_key(tables, list.path)?))
    })
}
