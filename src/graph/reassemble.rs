//! Putting a nested model together again, from its rows as they were stored.

use std::any::Any;

use foldhash::HashMap;

use super::{
    intent::Outline,
    model::{FieldIdx, IndexVec, MentionIdx, Origin, StoredTable, Tables},
};

/// The one model that `outline` describes. A row that was not written is as it was given.
pub(super) fn reassemble(
    tables: &Tables<'_>,
    outline: &Outline,
    stored: &[StoredTable],
) -> Option<Box<dyn Any + Send>> {
    // Another mention may have done a row's writing, and a row may have had no key before it.
    let (mut by_row, mut by_key) = (HashMap::default(), HashMap::default());
    for (at, table) in tables.indices().zip(stored) {
        for (row, stored) in &table.rows {
            by_row.insert((at, *row), &**stored);
            by_key.extend(stored.key_in(&table.schema.key).map(|key| ((at, key), &**stored)));
        }
    }

    // What has left a field is not built at all, as dropping a deep model would recurse.
    let mut is_gone = IndexVec::<MentionIdx, bool>::with_capacity(outline.mentions.len());
    for mention in &outline.mentions {
        let field = mention.field.map(|field| &outline.fields[field]);
        is_gone.push(
            mention.has_left
                || mention.is_of_another_kind
                || field.is_some_and(|it| it.is_outdated || is_gone[it.owner]),
        );
    }

    // From the last mention back, so that what is nested in a model is ready before it.
    let mut contents: IndexVec<FieldIdx, Vec<_>> =
        outline.fields.iter().map(|_| Vec::new()).collect();
    for (number, mention) in outline.mentions.iter_enumerated().rev() {
        let (at, row, table) = (mention.id.table, mention.id.row, &tables[mention.id.table]);
        if table.rows[row].origin == Origin::Link {
            continue;
        }
        let own_fields = outline.fields.raw[..contents.len()].iter().rev();
        if is_gone[number] {
            contents
                .truncate(contents.len() - own_fields.take_while(|it| it.owner == number).count());
            continue;
        }
        let (entity, relations) = table.entity.as_ref()?;
        let stored = by_row.get(&(at, row)).or_else(|| by_key.get(&(at, table.key(row)?)));
        let mut model = (entity.nest)(&*table.models, row, stored.copied())?;
        while let Some(field) =
            outline.fields.raw[..contents.len()].last().filter(|field| field.owner == number)
        {
            let mut models = contents.pop()?;
            models.reverse();
            if !field.is_outdated {
                relations.seen[field.relation].field.put(&mut *model, models, field.replaces);
            }
        }
        match mention.field {
            Some(field) => contents[field].push(model),
            None => return Some(model),
        }
    }
    None
}
