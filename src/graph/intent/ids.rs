//! Giving ids to the new rows of a draft.

use std::{any::TypeId, collections::VecDeque};

use foldhash::HashMap;
use sea_orm::{ConnectionTrait, Value};

use super::draft::Draft;
use crate::{
    Error,
    generator::EntityCounter,
    graph::{
        connection::Connection,
        model::{IdSource, MentionIdx, RowId},
    },
    store::{Draw, Sequence},
};

/// The most ids that a graph draws ahead for one table.
const MOST_SPARE: usize = 1000;

/// Ids that a graph has drawn ahead from sequences, so that a call does not take a statement each.
///
/// A call [takes the ids out](Self::take_out) of the graph, and puts them back only if it succeeds. On
/// SQLite they go back with the rollback that follows a failure.
#[derive(Default)]
pub(crate) struct SpareIds {
    by_entity: HashMap<TypeId, Spare>,
    /// The lowest and the highest id of each entity that its sequence may forget in a crash.
    unconfirmed: Vec<(EntityCounter, i64, i64)>,
}

#[derive(Default)]
struct Spare {
    ids: VecDeque<i64>,
    /// How many the graph's earlier calls have used. It draws no more ahead, which bounds the gaps.
    used_before: usize,
    used: usize,
}

impl SpareIds {
    /// Starts a call.
    pub fn take_out(&mut self) -> Self {
        let by_entity = std::mem::take(&mut self.by_entity);
        Self { by_entity, unconfirmed: self.unconfirmed.clone() }
    }

    pub fn are_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    /// Makes sure that no sequence gives the graph's ids again. A graph can outlive the transaction that
    /// drew them, as when it is saved again after a crash of the server.
    pub async fn confirm(&self, db: &impl ConnectionTrait) -> Result<(), Error> {
        for &(counter, lowest, highest) in &self.unconfirmed {
            if let Some(sequence) = counter.sequence(0)? {
                sequence.pass(lowest..=highest, db).await?;
            }
        }
        Ok(())
    }

    /// Ends a call.
    pub fn settled(mut self) -> Self {
        self.by_entity.values_mut().for_each(|spare| spare.used_before = spare.used);
        self
    }

    /// Makes sure that so many ids are at hand for each entity.
    pub async fn stock(
        &mut self,
        wanted: &[(EntityCounter, usize)],
        db: &impl ConnectionTrait,
    ) -> Result<(), Error> {
        let (mut entities, mut draws) = (Vec::new(), Vec::new());
        for &(counter, count) in wanted {
            let spare = self.by_entity.entry(counter.id).or_default();
            let Some(missing) = count.checked_sub(spare.ids.len()).filter(|&it| it > 0) else {
                continue;
            };
            match counter.sequence(missing)? {
                Some(sequence) => {
                    let ahead = spare.used_before.min(MOST_SPARE);
                    entities.push(counter);
                    draws.push(Draw { sequence, count: missing, ahead });
                }
                None => spare.ids.extend(counter.draw(missing, db).await?.into_iter().flatten()),
            }
        }
        if !draws.is_empty() {
            for (counter, ids) in entities.into_iter().zip(Sequence::draw(&draws, db).await?) {
                if Sequence::may_forget(db) {
                    ids.iter().for_each(|&id| self.note_unconfirmed(counter, id));
                }
                self.by_entity.entry(counter.id).or_default().ids.extend(ids);
            }
        }
        Ok(())
    }

    fn note_unconfirmed(&mut self, counter: EntityCounter, id: i64) {
        match self.unconfirmed.iter_mut().find(|(known, ..)| known.id == counter.id) {
            Some((_, lowest, highest)) => (*lowest, *highest) = (id.min(*lowest), id.max(*highest)),
            None => self.unconfirmed.push((counter, id, id)),
        }
    }

    pub fn take(&mut self, counter: EntityCounter) -> Option<i64> {
        let spare = self.by_entity.get_mut(&counter.id)?;
        spare.ids.pop_front().inspect(|_| spare.used += 1)
    }
}

/// Leaves `needs_id` on only where the entity's source of ids is to give the key.
pub(super) fn exempt_shared_keys(draft: &mut Draft<'_>) {
    for pointer in draft.upward.iter().chain(&draft.downward) {
        // A key that is also a foreign key is the parent's, not the counter's.
        let foreign_key = draft.tables.foreign_key(pointer.foreign_key);
        let key = &draft.tables[foreign_key.holder].schema.key;
        if key.iter().all(|column| foreign_key.columns.contains(column)) {
            draft.mentions[pointer.holder].needs_id = false;
        }
    }
}

/// Gives an id to each of `mentions` that needs one, with at most one reservation per counter, and one
/// statement for all sequences.
pub(super) async fn assign<C: ConnectionTrait>(
    draft: &mut Draft<'_>,
    mentions: &[MentionIdx],
    spare: &mut SpareIds,
    db: &C,
) -> Result<(), Error> {
    for (done, &at) in mentions.iter().enumerate() {
        let Some(source) = awaited_source(draft, at) else { continue };
        let (name, counter) =
            (draft.tables[draft.mentions[at].id.table].schema.name, source.counter);
        let failed = |error: Error| error.drawing_for(name);
        if let Some(next_id) = source.next_id {
            set_id(draft, at, next_id(Connection(db)).await.map_err(failed)?)?;
            continue;
        }
        let mut id = spare.take(counter).or_else(|| counter.cached_id(db.get_database_backend()));
        if id.is_none() {
            let mut wanted = vec![(counter, 0)];
            for other in mentions[done..].iter().filter_map(|&other| awaited_source(draft, other)) {
                match wanted.iter_mut().find(|(known, _)| known.id == other.counter.id) {
                    Some((_, count)) => *count += 1,
                    None if counter.has_sequence && other.draws_from_a_sequence() => {
                        wanted.push((other.counter, 1))
                    }
                    None => {}
                }
            }
            Box::pin(spare.stock(&wanted, db)).await.map_err(failed)?;
            id = spare.take(counter);
        }
        set_id(draft, at, (source.value)(id.expect("the stock has an id for each row"))?)?;
    }
    Ok(())
}

/// Where the id of a mention comes from, if it is to get one now.
fn awaited_source(draft: &Draft<'_>, mention: MentionIdx) -> Option<IdSource> {
    let mention = Some(&draft.mentions[mention]).filter(|mention| mention.is_ready_for_id())?;
    draft.tables[mention.id.table].entity.as_ref()?.0.ids
}

fn set_id(draft: &mut Draft<'_>, mention: MentionIdx, id: Value) -> Result<(), Error> {
    let mention = &mut draft.mentions[mention];
    (mention.needs_id, mention.has_fresh_id) = (false, true);
    let RowId { table, row } = mention.id;
    let table = &mut draft.tables[table];
    table.rows[row].has_drawn_id = true;
    table.set(row, table.schema.key[0], id)
}
