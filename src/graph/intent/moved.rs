//! A stored row whose columns say one thing, while a relation that was loaded with it says another.
//!
//! A relation that only repeats what is stored asks for nothing, so a `Set` column wins. One that names
//! another row is an edit too, and wins as it does in SeaORM. The model no longer has the column's old
//! value, so only the database can tell the two apart.

use std::collections::BTreeMap;

use foldhash::HashSet;
use sea_orm::ActiveValue;

use super::{
    draft::{Draft, Pointer},
    pointers::all_wanted,
};
use crate::{
    Error,
    graph::{
        model::{FieldKind, ForeignKeyIdx, Key, Lock, MentionIdx, Output, Path, Want},
        snapshot::{Ask, Reader, Reason, Sought},
    },
};

/// The pointers that would overwrite a `Set` column of a stored row, by their foreign key. A `Replace`
/// is never just what was loaded, so it has none of them.
fn contested(draft: &Draft<'_>) -> BTreeMap<ForeignKeyIdx, Vec<Pointer>> {
    let is_in_a_replace = |pointer: &&Pointer| {
        let field = draft.mentions[pointer.holder].field.map(|field| draft.fields[field]);
        field.is_some_and(|field| field.kind == FieldKind::HasMany && field.replaces)
    };
    let mut contested: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &pointer in
        draft.upward.iter().chain(draft.downward.iter().filter(|it| !is_in_a_replace(it)))
    {
        let id = draft.mentions[pointer.holder].id;
        let table = &draft.tables[id.table];
        let overwrites = |(column, value)| table.moves(id.row, column, Key::of(value));
        if table.rows[id.row].want == Want::Update
            && pointer.target.is_none_or(|target| draft.mentions[target].exists)
            && all_wanted(draft, pointer).flatten().any(overwrites)
        {
            contested.entry(pointer.foreign_key).or_default().push(pointer);
        }
    }
    contested
}

/// Takes those of the [`contested`] pointers out of the draft that only repeat what is stored.
pub(super) async fn drop_outdated(
    draft: &mut Draft<'_>,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    drop_other_kinds(draft);
    let contested = contested(draft);
    if contested.is_empty() {
        return Ok(());
    }
    let mut outdated = HashSet::default();
    for (foreign_key, pointers) in contested {
        let key = draft.tables.foreign_key(foreign_key);
        let table = &draft.tables[key.holder];
        // Where Rust cannot tell which values are equal, the look-up compares them.
        let is_sought = |column| {
            !table.schema.compares_exactly(&[column]) && !table.schema.fixed.contains(&column)
        };
        let mut sought = Sought::default();
        for pointer in pointers {
            let row = draft.mentions[pointer.holder].id.row;
            sought.equal_to(table, row, &table.schema.key).with_fixed(table, row);
            for (column, value) in all_wanted(draft, pointer).flatten() {
                if pointer.target.is_some() && is_sought(column) {
                    sought.equal(column, Some(value));
                }
            }
            sought.add(pointer);
        }
        let ask = Ask::new(Output::Rows, Lock::None);
        for hit in
            reader.find(Reason::SetForeignKey, table, &sought, &ask).await?.into_iter().flatten()
        {
            let stored = |columns: &[_]| hit.image.key_in(&table.schema, columns);
            let is_stored =
                |(column, value)| is_sought(column) || stored(&[column]) == Key::of(value);
            outdated.extend(hit.wanters().filter(|&pointer| match pointer.target {
                None => stored(&key.columns).is_none(),
                Some(_) => all_wanted(draft, pointer).all(|it| it.is_some_and(is_stored)),
            }));
        }
    }
    for child in take_out(draft, &outdated) {
        draft.mentions[child].has_left = true;
    }
    Ok(())
}

/// SeaORM's loader ignores an `on_condition`. So it gives a post the comments of the video with the same id, and
/// such a comment that post, or none. To save those models must move nothing.
fn drop_other_kinds(draft: &mut Draft<'_>) {
    let is_of_another_kind = |pointer: &Pointer| {
        let key = draft.tables.foreign_key(pointer.foreign_key);
        let (holder, table) = (&draft.mentions[pointer.holder], &draft.tables[key.holder]);
        let loaded = |column| match table.models.get(holder.id.row, column) {
            ActiveValue::Unchanged(value) => Key::of(value).map(Key::loosened),
            _ => None,
        };
        let mut kind = draft.tables.kind_of(key);
        holder.exists
            && kind.any(|(column, own)| {
                loaded(*column)
                    .is_some_and(|it| Some(it) != Key::of(own.clone()).map(Key::loosened))
            })
            && !table.changes_any(holder.id.row, &key.columns)
            && (pointer.target).is_none_or(|it| {
                draft.points_at(holder.id, pointer.foreign_key, draft.mentions[it].id)
            })
    };
    // A parent that lacks a column, as a `reference` does, has not come from the loader.
    let may_be_loaded = |pointer: &&Pointer| {
        pointer
            .target
            .map(|it| draft.mentions[it].id)
            .is_none_or(|id| draft.tables[id.table].has_every_column(id.row))
    };
    let pointers = draft.upward.iter().filter(may_be_loaded).chain(&draft.downward).copied();
    let others = HashSet::from_iter(pointers.filter(is_of_another_kind));
    for child in take_out(draft, &others) {
        draft.mentions[child].is_of_another_kind = true;
    }
}

/// Takes `pointers` out of the draft, and gives the children that are then no longer in their fields.
fn take_out(draft: &mut Draft<'_>, pointers: &HashSet<Pointer>) -> Vec<MentionIdx> {
    if pointers.is_empty() {
        return Vec::new();
    }
    let parents = draft.upward.extract_if(.., |it| pointers.contains(it));
    let parents = HashSet::from_iter(parents.map(|it| (it.holder, it.foreign_key)));
    for field in &mut draft.fields {
        field.is_outdated |=
            matches!(field.path, Some(Path::Parent(key)) if parents.contains(&(field.owner, key)));
    }
    let children = draft.downward.extract_if(.., |it| pointers.contains(it));
    let children = Vec::from_iter(children.map(|it| it.holder));
    for field in children.iter().filter_map(|&child| draft.mentions[child].field) {
        let field = &mut draft.fields[field];
        if field.kind == FieldKind::HasOne {
            (field.is_outdated, field.replaces) = (true, false);
        }
    }
    children
}
