//! Filling in the foreign keys of a draft.

use sea_orm::Value;

use super::draft::{Draft, Matching, Mode, Pointer};
use crate::{
    Error,
    graph::model::{Key, Operation, RowId},
};

/// All the pointers of the draft.
///
/// A column that is pointed at may itself be a foreign key, so a row should be complete before it is
/// copied from: `belongs_to` targets from the leaves up, then children from the root down.
pub(super) fn in_order(draft: &Draft<'_>) -> Vec<Pointer> {
    draft.upward.iter().rev().chain(&draft.downward).copied().collect()
}

/// Fills in those of `pending` whose targets are known, and leaves the others there.
pub(super) fn fill_in_ready(
    draft: &mut Draft<'_>,
    pending: &mut Vec<Pointer>,
) -> Result<(), Error> {
    loop {
        let (count, mut left) = (pending.len(), Vec::new());
        for &pointer in pending.iter() {
            if is_ready(draft, pointer) { apply(draft, pointer)? } else { left.push(pointer) }
        }
        *pending = left;
        if pending.is_empty() || pending.len() == count {
            return Ok(());
        }
    }
}

/// Fails if a pointer is left in `pending`, or if two give a column different values.
pub(super) fn finish(draft: &mut Draft<'_>, pending: &[Pointer]) -> Result<(), Error> {
    pending.iter().try_for_each(|&pointer| apply(draft, pointer))?;
    let mut pointers = draft.upward.iter().chain(&draft.downward);
    pointers.try_for_each(|&pointer| verify(draft, pointer))
}

fn is_ready(draft: &Draft<'_>, pointer: Pointer) -> bool {
    let Some(target) = pointer.target.map(|target| &draft.mentions[target]) else { return true };
    let mut columns = draft.tables.foreign_key(pointer.foreign_key).target_columns.iter();
    !target.awaits_match()
        && columns
            .all(|&column| draft.tables[target.id.table].models.has_value(target.id.row, column))
}

fn apply(draft: &mut Draft<'_>, pointer: Pointer) -> Result<(), Error> {
    let holder = &mut draft.mentions[pointer.holder];
    if holder.is_reused() {
        return Ok(());
    }
    for column in &draft.tables.foreign_key(pointer.foreign_key).columns {
        let bit = 1 << (column % 64);
        holder.is_contested |= holder.filled & bit != 0;
        holder.filled |= bit;
    }
    let (RowId { table, row }, exists, is_upserted) =
        (holder.id, holder.exists, holder.matching == Matching::Upserted);
    // As in SeaORM, a `belongs_to` that is set to none is written even if it was NULL when loaded.
    let clears = pointer.target.is_none() && draft.mode != Mode::Add;
    for part in 0..draft.tables.foreign_key(pointer.foreign_key).columns.len() {
        let Some((column, value)) = wanted(draft, pointer, part)? else { continue };
        let table = &mut draft.tables[table];
        // An upsert sets it even to the stored value, so that a mention that disagrees is noticed.
        let insists = clears || (is_upserted && !table.schema.key.contains(&column));
        if !exists {
            table.set(row, column, value)?;
        } else if insists || table.get(row, column).map(Key::of) != Some(Key::of(value.clone())) {
            let name = table.schema.columns[column].name;
            if table.schema.key.contains(&column) {
                let problem = format!(
                    "linking a row that exists would update its `{name}`, which is part of its key; delete the row, and add a new one"
                );
                return Err(table.refuse(row, problem));
            }
            if draft.mode == Mode::Add {
                let problem = format!(
                    "linking a row that exists would update its `{name}`; use `merge` and `save`"
                );
                return Err(table.refuse(row, problem));
            }
            table.set(row, column, value)?;
            table.rows[row].operation = Operation::Update;
        }
    }
    Ok(())
}

/// Fails if another pointer of the same row has overwritten this one.
fn verify(draft: &Draft<'_>, pointer: Pointer) -> Result<(), Error> {
    let holder = &draft.mentions[pointer.holder];
    if holder.is_reused() || !holder.is_contested {
        return Ok(());
    }
    let (table, row) = (&draft.tables[holder.id.table], holder.id.row);
    for part in 0..draft.tables.foreign_key(pointer.foreign_key).columns.len() {
        let Some((column, value)) = wanted(draft, pointer, part)? else { continue };
        if table.get(row, column).map(Key::of) != Some(Key::of(value)) {
            let name = table.schema.columns[column].name;
            let problem =
                format!("two relations give one row different values for `{name}`; keep one");
            return Err(table.refuse(row, problem));
        }
    }
    Ok(())
}

/// One column of the foreign key, and the value that it is to have. A pointer at nothing leaves the
/// columns alone that cannot be NULL.
fn wanted(
    draft: &Draft<'_>,
    pointer: Pointer,
    part: usize,
) -> Result<Option<(usize, Value)>, Error> {
    let foreign_key = draft.tables.foreign_key(pointer.foreign_key);
    let (column, target_column) = (foreign_key.columns[part], foreign_key.target_columns[part]);
    let Some(target) = pointer.target else {
        return Ok(draft.tables[foreign_key.holder].models.null(column).map(|null| (column, null)));
    };
    let (table, row) = (&draft.tables[foreign_key.target], draft.mentions[target].id.row);
    match table.get(row, target_column).filter(Value::is_some) {
        Some(value) => Ok(Some((column, value))),
        None => {
            let name = table.schema.columns[target_column].name;
            Err(table.refuse(
                row,
                format!("a related row points at `{name}`, which has no value; set it"),
            ))
        }
    }
}
