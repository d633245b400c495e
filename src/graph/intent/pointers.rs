//! Filling in the foreign keys of a draft.

use sea_orm::{ActiveValue, Value};

use super::draft::{Call, Draft, Matching, Pointer};
use crate::{
    Error,
    graph::model::{ColumnIdx, IndexVec, Key, MentionIdx, Placed, RowId, UnsurePointer, Want},
};

/// The pointers that wait for their target to get a key, or a value from a pointer of its own.
#[derive(Default)]
pub(super) struct Pending {
    /// Each pointer that has had to wait, until it is filled in; and the one before it with the same target.
    pointers: Vec<(Option<Pointer>, Option<usize>)>,
    /// By mention, the last of `pointers` that waits for it.
    last: IndexVec<MentionIdx, Option<usize>>,
}

impl Pending {
    /// Fills in the pointers of the draft whose targets are known, and keeps the others.
    ///
    /// A column that is pointed at may itself be a foreign key, so a row should be complete before it is
    /// copied from: `belongs_to` targets from the leaves up, then children from the root down.
    pub fn fill_in(draft: &mut Draft<'_>) -> Result<Self, Error> {
        let (mut pending, mut holders) = (Self::default(), Vec::new());
        for pointer in Vec::from_iter(draft.upward.iter().rev().chain(&draft.downward).copied()) {
            if pending.offer(draft, pointer)? && !pending.pointers.is_empty() {
                holders.push(pointer.holder);
            }
        }
        pending.wake(draft, holders)?;
        Ok(pending)
    }

    pub fn iter(&self) -> impl Iterator<Item = Pointer> {
        self.pointers.iter().filter_map(|&(pointer, _)| pointer)
    }

    /// Fills in what has waited for the mentions that have `changed`, and gives those pointers.
    pub fn wake(
        &mut self,
        draft: &mut Draft<'_>,
        mut changed: Vec<MentionIdx>,
    ) -> Result<Vec<Pointer>, Error> {
        let mut filled = Vec::new();
        while let Some(target) = changed.pop() {
            let mut next = self.last.get_mut(target).and_then(Option::take);
            while let Some(at) = next {
                let pointer = self.pointers[at].0.take().expect("a pointer is in one list");
                next = self.pointers[at].1;
                if self.offer(draft, pointer)? {
                    changed.push(pointer.holder);
                    filled.push(pointer);
                }
            }
        }
        Ok(filled)
    }

    /// Fails if a pointer is left, or if two give a column different values.
    pub fn finish(self, draft: &mut Draft<'_>) -> Result<(), Error> {
        self.iter().try_for_each(|pointer| apply(draft, pointer))?;
        let mut pointers = draft.upward.iter().chain(&draft.downward);
        pointers.try_for_each(|&pointer| verify(draft, pointer))
    }

    /// Fills in `pointer`, or else keeps it. Tells which.
    fn offer(&mut self, draft: &mut Draft<'_>, pointer: Pointer) -> Result<bool, Error> {
        let Some(target) = pointer.target.filter(|_| !is_ready(draft, pointer)) else {
            return apply(draft, pointer).map(|()| true);
        };
        self.last.resize(draft.mentions.len(), None);
        self.pointers.push((Some(pointer), self.last[target].replace(self.pointers.len())));
        Ok(false)
    }
}

fn is_ready(draft: &Draft<'_>, pointer: Pointer) -> bool {
    let Some(target) = pointer.target.map(|target| &draft.mentions[target]) else { return true };
    let mut columns = draft.tables.foreign_key(pointer.foreign_key).target_columns.iter();
    !target.awaits_match()
        && columns
            .all(|&column| draft.tables[target.id.table].models.has_value(target.id.row, column))
}

fn apply(draft: &mut Draft<'_>, pointer: Pointer) -> Result<(), Error> {
    let holder = &draft.mentions[pointer.holder];
    if holder.is_reused() {
        return Ok(());
    }
    let (RowId { table, row }, exists, is_upserted) =
        (holder.id, holder.exists, holder.matching == Matching::Upserted);
    // As in SeaORM, a `belongs_to` that is set to none is written even if it was NULL when loaded.
    let clears = pointer.target.is_none() && draft.call != Call::Add;
    let parts = count_parts(draft, pointer);
    let is_moved = exists && moves(draft, pointer);
    for part in 0..parts {
        let Some((column, value)) = wanted(draft, pointer, part)? else { continue };
        let key = draft.tables.foreign_key(pointer.foreign_key);
        let is_renamable = (key.target_columns.get(part))
            .is_some_and(|&it| draft.tables[key.target].schema.is_writable(it));
        let table = &mut draft.tables[table];
        // An upsert sets it even to the stored value, so that a mention that disagrees is noticed.
        let insists = clears || ((is_upserted || is_moved) && !table.schema.key.contains(&column));
        let is_respelt_key = exists
            && table.schema.key.contains(&column)
            && table.key_in(row, &[column]).map(Key::loosened)
                == Key::of(value.clone()).map(Key::loosened);
        if table.schema.fixed.contains(&column) || is_respelt_key {
            // A value that is given is never overwritten. The save compares both with the stored row.
            match table.get(row, column) {
                // Of a foreign key with several columns, the others can point nowhere by themselves.
                Some(_) if pointer.target.is_none() && parts > 1 => {}
                Some(own) if Key::of(own.clone()) == Key::of(value.clone()) => {}
                Some(_) => _ = table.placed.insert((row, column), Placed::Also(value)),
                None => {
                    if is_renamable || table.schema.columns[column].is_text() {
                        table.placed.insert((row, column), Placed::Only);
                    }
                    table.set(row, column, value)?;
                }
            }
        } else if !exists {
            table.set(row, column, value)?;
        } else if insists || table.get(row, column).map(Key::of) != Some(Key::of(value.clone())) {
            let name = table.schema.columns[column].name;
            if table.schema.key.contains(&column) {
                let problem = format!(
                    "linking a row that exists would update its `{name}`, which is part of its key; delete the row, and add a new one"
                );
                return Err(table.refuse(row, problem));
            }
            // What a natural key has loaded says nothing of what the caller means to move.
            if let (ActiveValue::Unchanged(former), false) =
                (table.models.get(row, column), is_upserted)
            {
                table.placed.insert((row, column), Placed::From(former));
            }
            table.set(row, column, value)?;
            table.rows[row].want = Want::Update;
        }
    }
    Ok(())
}

/// Whether a pointer of a stored row must write also the columns that seem to have their values already. The model
/// may be out of date in those, or a new target may take them over from the old one.
fn moves(draft: &Draft<'_>, pointer: Pointer) -> bool {
    let RowId { table, row } = draft.mentions[pointer.holder].id;
    let is_written = |(column, value)| {
        let table = &draft.tables[table];
        table.changes(row, column)
            || (table.schema.is_writable(column) && table.key_in(row, &[column]) != Key::of(value))
    };
    pointer.target.is_some_and(|target| !draft.mentions[target].exists)
        || (count_parts(draft, pointer) > 1 && all_wanted(draft, pointer).flatten().any(is_written))
}

/// Fails if another pointer of the same row has overwritten this one.
fn verify(draft: &Draft<'_>, pointer: Pointer) -> Result<(), Error> {
    let holder = &draft.mentions[pointer.holder];
    if holder.is_reused() {
        return Ok(());
    }
    let (table, row) = (&draft.tables[holder.id.table], holder.id.row);
    for part in 0..count_parts(draft, pointer) {
        let Some((column, value)) = wanted(draft, pointer, part)? else { continue };
        // The database has compared the natural key of a row that it has found, and the save will compare these.
        let is_compared = table.schema.fixed.contains(&column)
            || matches!(table.placed.get(&(row, column)), Some(Placed::Also(_)))
            || (table.rows[row].found.is_some() && table.natural_key.contains(&column));
        if !is_compared && table.get(row, column).map(Key::of) != Some(Key::of(value)) {
            let name = table.schema.columns[column].name;
            let problem =
                format!("two relations give one row different values for `{name}`; keep one");
            return Err(table.refuse(row, problem));
        }
    }
    Ok(())
}

/// How many columns a pointer fills in: those of its foreign key, and those that tell the kind of its target.
fn count_parts(draft: &Draft<'_>, pointer: Pointer) -> usize {
    let key = draft.tables.foreign_key(pointer.foreign_key);
    key.columns.len() + pointer.target.map_or(0, |_| draft.tables.kind_of(key).count())
}

/// One of those columns, and the value that it is to have. A pointer at nothing leaves the columns alone that
/// cannot or need not be NULL.
fn wanted(
    draft: &Draft<'_>,
    pointer: Pointer,
    part: usize,
) -> Result<Option<(ColumnIdx, Value)>, Error> {
    let foreign_key = draft.tables.foreign_key(pointer.foreign_key);
    if let Some(at) = part.checked_sub(foreign_key.columns.len()) {
        return Ok(draft.tables.kind_of(foreign_key).nth(at).cloned());
    }
    let (column, target_column) = (foreign_key.columns[part], foreign_key.target_columns[part]);
    let Some(target) = pointer.target else {
        let null = draft.tables[foreign_key.holder].models.null(column);
        return Ok(null
            .filter(|_| draft.tables.clears(foreign_key, column))
            .map(|it| (column, it)));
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

/// What is [`wanted`] of each column, as far as that is known yet.
pub(super) fn all_wanted(
    draft: &Draft<'_>,
    pointer: Pointer,
) -> impl Iterator<Item = Option<(ColumnIdx, Value)>> {
    (0..count_parts(draft, pointer)).map(move |part| wanted(draft, pointer, part).ok()?)
}

/// Tells the graph of the pointers whose values only a save can confirm.
pub(super) fn keep_unsure_pointers(draft: &mut Draft<'_>) {
    let unsure = |&Pointer { holder: mention, target, foreign_key: key }: &Pointer| {
        let (mention, target) = (&draft.mentions[mention], draft.mentions[target?].id);
        let (holder, foreign_key) = (mention.id, draft.tables.foreign_key(key));
        let (table, targets) = (&draft.tables[holder.table], &draft.tables[target.table]);
        let mut pairs = foreign_key.columns.iter().zip(&foreign_key.target_columns);
        let is_renamable = pairs.clone().any(|(&own, &other)| {
            // Such a column is neither written nor compared, so it does no harm if it is out of date.
            let is_idle = || {
                mention.exists && table.schema.is_writable(own) && !table.changes(holder.row, own)
            };
            targets.schema.is_writable(other) && (targets.changes(target.row, other) || !is_idle())
        });
        let is_unsure = is_renamable || pairs.any(|(_, &it)| targets.schema.columns[it].is_text());
        (is_unsure && !mention.is_reused()).then_some(UnsurePointer {
            holder,
            target,
            key,
            is_renamable,
        })
    };
    let kept = Vec::from_iter(draft.upward.iter().rev().chain(&draft.downward).filter_map(unsure));
    draft.tables.unsure_pointers.to_mut().extend(kept);
}
