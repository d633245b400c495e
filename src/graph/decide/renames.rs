//! A foreign key may point at a column that can be updated, such as a unique code. A model may then be out of date
//! in that column, or *rename* its row by setting it. Either way the relation means the row, and not the value.

use foldhash::{HashMap, HashSet};
use sea_orm::ActiveValue;

use super::Decision;
use crate::{
    Error,
    graph::model::{
        ColumnIdx, Origin, Placed, RowId, TableIdx, Tables, UnsurePointer, Want, is_same_text,
    },
};

/// A cell of a foreign key, and the writable cell that a relation has filled it from.
#[derive(Clone, Copy)]
struct Copied {
    holder: RowId,
    column: ColumnIdx,
    target: RowId,
    pointed_at: ColumnIdx,
}

fn copied_cells(tables: &Tables<'_>) -> impl Iterator<Item = Copied> {
    let pointers = tables.unsure_pointers.iter().filter(|it| it.is_renamable);
    pointers.flat_map(move |&UnsurePointer { holder, target, key, .. }| {
        let key = tables.foreign_key(key);
        let pairs = key.columns.iter().zip(&key.target_columns);
        pairs
            .filter(move |&(_, &it)| tables[target.table].schema.is_writable(it))
            .map(move |(&column, &pointed_at)| Copied { holder, column, target, pointed_at })
    })
}

/// A relation means its target's row. So if another mention of that row sets the column, it points at that one too.
pub(super) fn point_at_renamers(tables: &mut Tables<'_>) {
    let (mut updates, mut added) = (HashMap::<_, HashMap<_, _>>::default(), Vec::new());
    for &pointer in tables.unsure_pointers.iter().filter(|it| it.is_renamable) {
        let (at, columns) = (pointer.target.table, &tables.foreign_key(pointer.key).target_columns);
        let table = &tables[at];
        let updates = updates.entry(at).or_insert_with(|| {
            table.wanting(Want::Update).map(|row| (table.key(row), row)).collect()
        });
        if let Some(&row) = updates.get(&table.key(pointer.target.row))
            && row != pointer.target.row
            && table.changes_any(row, columns)
        {
            added.push(UnsurePointer { target: RowId { table: at, row }, ..pointer });
        }
    }
    if !added.is_empty() {
        tables.unsure_pointers.to_mut().extend(added);
    }
}

/// The rows that relations point at by a writable column, each with whether it sets one.
pub(super) fn renamable(tables: &Tables<'_>) -> HashSet<(RowId, bool)> {
    let sets = |it: Copied| tables[it.target.table].changes(it.target.row, it.pointed_at);
    copied_cells(tables).map(|it| (it.target, sets(it))).collect()
}

fn is_renamed(tables: &Tables<'_>, Copied { target, pointed_at, .. }: Copied) -> bool {
    let (table, row) = (&tables[target.table], target.row);
    table.snapshot.whole(row).is_some()
        && table.moves(row, pointed_at, table.old_key_in(row, &[pointed_at]))
}

/// Whether the holder's cell has the value that its target is given.
fn has_new_value(tables: &Tables<'_>, cell: Copied) -> bool {
    tables[cell.holder.table].key_in(cell.holder.row, &[cell.column])
        == tables[cell.target.table].key_in(cell.target.row, &[cell.pointed_at])
}

/// Until the save writes, the database has a renamed target's old value in the rows that point at it. So this notes
/// that value for the stored rows and the links of a table, which are then sought by it.
pub(crate) fn note_renames(tables: &mut Tables<'_>, at: TableIdx) {
    let cells = copied_cells(tables).filter(|&it| it.holder.table == at && is_renamed(tables, it));
    for cell @ Copied { holder, column, target, pointed_at } in Vec::from_iter(cells) {
        let (row, place) = (tables.row(holder), (holder.row, column));
        let is_new = (row.want, row.origin) == (Want::Insert, Origin::Model);
        let Some(old) = tables[target.table].old(target.row, pointed_at).filter(|_| !is_new) else {
            continue;
        };
        if has_new_value(tables, cell) {
            tables[at].snapshot.renamed.insert(place, old);
        } else if let Some(Placed::Also(value)) = tables[at].placed.get_mut(&place) {
            *value = old;
        }
    }
}

impl Decision {
    /// Once the targets have been read, refuses the relations that would lead to other rows than they name.
    pub(super) fn check_renames(&mut self, tables: &Tables<'_>) {
        let checked = copied_cells(tables).try_for_each(|cell| match is_renamed(tables, cell) {
            true => check_holder(tables, cell),
            false => check_up_to_date(tables, cell),
        });
        checked.unwrap_or_else(|error| self.contradict(error));
    }
}

/// Another row may have taken the value that the model still has.
fn check_up_to_date(
    tables: &Tables<'_>,
    Copied { target, pointed_at, .. }: Copied,
) -> Result<(), Error> {
    let (table, row) = (&tables[target.table], target.row);
    match table.get(row, pointed_at).zip(table.old(row, pointed_at)) {
        Some((own, stored))
            if table.snapshot.whole(row).is_some() && !is_same_text(&own, &stored) =>
        {
            let name = table.schema.columns[pointed_at].name;
            let advice =
                format!("; a relation points at its `{name}`, which has changed, so load it again");
            Err(table.missing_with(row, advice))
        }
        _ => Ok(()),
    }
}

/// A merge cannot know that a value is new. So it may have sought a natural key under that value in vain, or have
/// taken a loaded child that holds it for the target's own, although it is the child of the value's last holder.
fn check_holder(tables: &Tables<'_>, cell: Copied) -> Result<(), Error> {
    let (table, row) = (&tables[cell.holder.table], cell.holder.row);
    let is_looked_up = table.rows[row].has_natural_key && table.natural_key.contains(&cell.column);
    let is_anothers = table.rows[row].want != Want::Insert
        && matches!(table.models.get(row, cell.column), ActiveValue::Unchanged(_));
    if !(is_looked_up || is_anothers) || !has_new_value(tables, cell) {
        return Ok(());
    }
    let (targets, target) = (&tables[cell.target.table], cell.target.row);
    let problem = format!(
        "`{}` changes to {}, and the same graph finds or moves a row of {:?} by that value; save the new value first",
        targets.schema.columns[cell.pointed_at].name,
        targets.key_text(target, &[cell.pointed_at]),
        table.schema.name
    );
    Err(targets.refuse(target, problem))
}
