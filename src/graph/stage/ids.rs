//! Giving ids to the new rows of a draft.

use sea_orm::{ConnectionTrait, Value};

use super::draft::Draft;
use crate::{
    Error,
    graph::{connection::Connection, model::RowId},
};

/// Leaves `needs_id` on only where the key table is to give the key.
pub(super) fn sort_out(draft: &mut Draft<'_>) {
    for pointer in draft.upward.iter().chain(&draft.downward) {
        // A key that is also a foreign key is the parent's, not the counter's.
        let foreign_key = draft.tables.foreign_key(pointer.foreign_key);
        let key = &draft.tables[foreign_key.holder].schema.key;
        if key.iter().all(|column| foreign_key.columns.contains(column)) {
            draft.mentions[pointer.holder].needs_id = false;
        }
    }
}

/// Gives an id to each of `mentions` that needs one, with at most one reservation per entity.
pub(super) async fn assign<C: ConnectionTrait>(
    draft: &mut Draft<'_>,
    mentions: &[usize],
    db: &C,
) -> Result<(), Error> {
    for (done, &at) in mentions.iter().enumerate() {
        let table = draft.mentions[at].id.table;
        let source = draft.tables[table].entity.as_ref().and_then(|(entity, _)| entity.ids);
        let Some(source) = source.filter(|_| draft.mentions[at].is_ready_for_id()) else {
            continue;
        };
        let name = draft.tables[table].schema.name;
        if let Some(next_id) = source.next_id {
            let id = next_id(Connection(db)).await.map_err(|error| error.drawing_for(name))?;
            set_id(draft, at, id)?;
            continue;
        }
        if let Some(id) = source.counter.cached_id(db.get_database_backend()) {
            set_id(draft, at, (source.value)(id)?)?;
            continue;
        }
        let is_alike = |&other: &usize| {
            draft.mentions[other].is_ready_for_id() && draft.mentions[other].id.table == table
        };
        let waiting: Vec<_> = mentions[done..].iter().copied().filter(is_alike).collect();
        let runs = Box::pin(source.counter.draw(waiting.len(), db))
            .await
            .map_err(|error| error.drawing_for(name))?;
        for (mention, id) in waiting.into_iter().zip(runs.into_iter().flatten()) {
            set_id(draft, mention, (source.value)(id)?)?;
        }
    }
    Ok(())
}

fn set_id(draft: &mut Draft<'_>, mention: usize, id: Value) -> Result<(), Error> {
    let mention = &mut draft.mentions[mention];
    (mention.needs_id, mention.has_fresh_id) = (false, true);
    let RowId { table, row } = mention.id;
    let table = &mut draft.tables[table];
    table.set(row, table.schema.key[0], id)
}
