//! Staging: models in, rows out. It takes nested models apart, gives them ids, fills in their
//! foreign keys, and keeps one row per key and per link.

mod copy;
pub mod describe;
mod draft;
pub mod field;
mod fold;
mod ids;
mod index;
mod links;
mod moved;
mod natural;
mod only_children;
mod pointers;
mod walk;

use sea_orm::ConnectionTrait;

use self::{
    draft::{Draft, Mention},
    ids::SpareIds,
    index::Indexes,
    natural::{Matcher, NaturalKeys},
    only_children::OnlyChild,
    pointers::Pending,
};
pub(crate) use self::{
    draft::{Mode, Outline},
    natural::NaturalKey,
};
use super::{
    connection::Connection,
    dialect::{Database, Lock},
    model::{
        EntityType, FlatModel, IdSource, ModelQueue, Operation, Origin, Requests, Row, RowId,
        Tables,
    },
    resolve,
};
use crate::{Error, Id, KeyedActiveModel, KeyedEntity, entity::key_column};

/// Nested models of one entity, on their way into a graph.
pub struct Roots {
    pub(crate) entity: EntityType,
    pub(crate) models: Box<dyn ModelQueue>,
}

/// All that a graph has been given.
#[derive(Default)]
pub struct Stage {
    pub(crate) tables: Tables<'static>,
    pub(crate) requests: Requests,
    pub(crate) natural_keys: NaturalKeys,
    /// The rows to insert or update, by their primary key.
    saved: Indexes,
    deleted: Indexes,
    /// The rows of each junction, by the link that they make.
    links: Indexes,
    only_children: Vec<OnlyChild>,
    spare_ids: SpareIds,
    /// The first error of the calls that return none. The save reports it.
    refusal: Option<Error>,
    /// The rows to write.
    len: usize,
    /// The rows so far, whether or not they are written.
    arrivals: usize,
    /// The models so far, each with all that is nested in it.
    positions: usize,
}

impl Stage {
    /// The number of rows to write, before any that the save finds to remove.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0 && self.requests.replacements.is_empty() && self.refusal.is_none()
    }

    /// Forgets the rows, and keeps the natural keys and the declared foreign keys.
    pub(crate) fn clear(&mut self) {
        let old = std::mem::take(self);
        self.natural_keys.by_entity = old.natural_keys.by_entity;
        self.tables.declared = old.tables.declared;
    }

    /// A row that asks for more than an insert, if there is one.
    pub(crate) fn first_edit(&self) -> Option<RowId> {
        let edits = self.tables.iter().enumerate().filter_map(|(table, rows)| {
            let is_edit =
                |row: &Row| matches!(row.operation, Operation::Update | Operation::Delete);
            Some(RowId { table, row: rows.rows.iter().position(is_edit)? })
        });
        let owners = self.requests.replacements.first().map(|&(owner, _)| owner);
        edits.chain(owners).min_by_key(|&id| self.tables.row(id).arrival)
    }

    /// Refuses what the calls could not, and what only the whole graph shows to be wrong.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        only_children::check_distinct(&self.tables, &self.only_children)
    }

    /// Takes in a row to insert as it is.
    pub(crate) fn push<A: FlatModel>(&mut self, model: A) {
        let table = self.append(model);
        let (arrival, position) = (self.arrivals, self.positions);
        let row = Row { operation: Operation::Insert, origin: Origin::Model, arrival, position };
        self.tables[table].rows.push(row);
        (self.arrivals, self.positions) = (arrival + 1, position + 1);
        self.len = self.len + 1 - links::drop_repeated(&mut self.tables, &mut self.links);
    }

    /// Takes in a row to insert, with an id unless it has one.
    pub(crate) async fn add<A, C>(&mut self, mut model: A, db: &C) -> Result<Id<A::Entity>, Error>
    where
        A: FlatModel<Entity: KeyedEntity>,
        C: ConnectionTrait,
    {
        let (source, column) = (IdSource::of::<A::Entity>(), key_column::<A::Entity>()?);
        let needs_id = model.is_not_set(column);
        if needs_id && source.draws_from_a_sequence() {
            let mut spare = std::mem::take(&mut self.spare_ids);
            Box::pin(spare.stock(&[(source.counter, 1)], db)).await?;
            if let Some(id) = spare.take(source.counter) {
                model.try_set(column, (source.value)(id)?)?;
            }
            self.spare_ids = spare.settled();
        }
        let id = model.assign_id(db).await?;
        self.push(model);
        let table = self.tables.of_model::<A>();
        self.tables[table].has_drawn_ids |= needs_id;
        Ok(id)
    }

    pub(crate) fn update<A: FlatModel>(&mut self, model: A) {
        let table = self.append(model);
        self.take_by_key(table, Operation::Update);
    }

    pub(crate) fn delete<A: FlatModel>(&mut self, model: A) {
        let table = self.append(model);
        self.take_by_key(table, Operation::Delete);
    }

    /// What is nested in the model does not count: its children are read from the database.
    pub(crate) fn cascade_delete(&mut self, Roots { entity, mut models }: Roots) {
        let table = self.tables.of_entity(entity);
        if let Some(model) = models.peek() {
            walk::drop_nested(&mut self.tables, table, model);
        }
        models.move_next(&mut *self.tables[table].models);
        let row = self.take_by_key(table, Operation::Delete);
        self.requests.cascades.extend(row);
    }

    /// Takes in models with all that is nested in them, and gives their own rows. If this fails or
    /// is dropped, nothing has changed.
    pub(crate) async fn take_in<C: ConnectionTrait>(
        &mut self,
        Roots { entity, models }: Roots,
        mode: Mode,
        db: &C,
    ) -> Result<(Vec<RowId>, Outline), Error> {
        let table = self.tables.of_entity(entity);
        let mut draft = Draft::new(&mut self.tables, mode, self.arrivals, self.positions);
        let roots = walk::walk(&mut draft, table, models)?;
        let contested = moved::contested(&draft);
        if !contested.is_empty() {
            Box::pin(moved::drop_outdated(
                &mut draft,
                contested,
                &mut Database::new(Connection(db)),
            ))
            .await?;
        }
        let kept_keys = (mode == Mode::Copy).then(|| copy::make_copies(&mut draft)).transpose()?;
        let matcher = match mode == Mode::Merge && !self.natural_keys.by_entity.is_empty() {
            true => Matcher::new(&mut draft, &mut self.natural_keys)?,
            false => None,
        };
        let mut spare_ids = std::mem::take(&mut self.spare_ids);
        ids::sort_out(&mut draft);
        let all = Vec::from_iter(0..draft.mentions.len());
        ids::assign(&mut draft, &all, &mut spare_ids, db).await?;
        let mut pending = Pending::fill_in(&mut draft)?;
        if let Some(mut matcher) = matcher {
            let mut database = Database::new(Connection(db));
            matcher.start(&draft, pending.iter());
            loop {
                let decided = Box::pin(matcher.round(&mut draft, &mut database)).await?;
                if decided.is_empty() {
                    break;
                }
                ids::assign(&mut draft, &decided, &mut spare_ids, db).await?;
                let filled = pending.wake(&mut draft, decided)?;
                matcher.advance(&draft, filled);
            }
        }
        pending.finish(&mut draft)?;
        kept_keys.map_or(Ok(()), |keys| keys.check(&draft))?;
        require_keys(&draft)?;
        let mut requests = draft.requests();
        if mode == Mode::Add && requests.needs_reads() {
            Box::pin(read_at_once(&mut draft, &mut requests, Connection(db))).await?;
        }
        fold::fold(&mut draft, &mut self.saved)?;

        // Nothing can fail from here on.
        self.spare_ids = spare_ids.settled();
        self.requests.extend(requests);
        self.only_children.extend(OnlyChild::all_of(&draft));
        links::watch_junctions(&draft, &mut self.links);
        let outline = draft.keep();
        self.arrivals += outline.mentions.len();
        let is_written = |it: &&Mention| self.tables.row(it.id).operation != Operation::None;
        self.len += outline.mentions.iter().filter(is_written).count();
        self.positions += roots.len();
        self.len -= links::drop_repeated(&mut self.tables, &mut self.links);
        Ok((roots, outline))
    }

    /// Puts `model` at the end of its table, and gives that table.
    fn append<A: FlatModel>(&mut self, model: A) -> usize {
        let table = self.tables.of_model::<A>();
        self.tables[table].models.typed().push(model);
        table
    }

    /// Makes the model at the end of `table` an update or a delete. Gives the row that does it,
    /// unless it is refused.
    fn take_by_key(&mut self, table: usize, operation: Operation) -> Option<RowId> {
        let mut draft = Draft::new(&mut self.tables, Mode::Merge, self.arrivals, self.positions);
        (self.arrivals, self.positions) = (self.arrivals + 1, self.positions + 1);
        let mention = draft.mention(table, Origin::Model, None);
        let mut id = draft.mentions[mention].id;
        draft.tables.row_mut(id).operation = operation;

        let rows = &mut draft.tables[table];
        let result = match rows.key(id.row) {
            None => {
                let names: Vec<_> =
                    rows.schema.key.iter().map(|&at| rows.schema.columns[at].name).collect();
                let verb = if operation == Operation::Update { "update" } else { "delete" };
                Err(rows.refuse(
                    id.row,
                    format!("a row to {verb} has no key; set `{}`", names.join("`, `")),
                ))
            }
            Some(_) if operation == Operation::Update => fold::fold(&mut draft, &mut self.saved),
            Some(key) => {
                let index = self.deleted.on(table, &rows.schema.key);
                index.catch_up(rows, id.row, usize::MAX, |row| {
                    rows.rows[row].operation == Operation::Delete
                });
                if let Some(first) = index.get(&key) {
                    // Dropping the draft takes the repeat out.
                    id.row = first;
                    self.requests.last_deletes.insert(id, self.arrivals - 1);
                    return Some(id);
                }
                Ok(())
            }
        };
        match result {
            Ok(()) => {
                draft.keep();
                self.len += usize::from(self.tables.row(id).operation != Operation::None);
            }
            Err(error) => {
                self.refusal.get_or_insert(error);
                return None;
            }
        }
        Some(id)
    }
}

/// `add` leaves nothing for the save to read, so that the graph's rows are known when it returns.
async fn read_at_once(
    draft: &mut Draft<'_>,
    requests: &mut Requests,
    db: Connection<'_>,
) -> Result<(), Error> {
    let mut database = Database::new(db);
    let (links, owners) =
        (std::mem::take(&mut requests.unsure_links), std::mem::take(&mut requests.replacements));
    resolve::skip_stored_links(draft.tables, &links, Lock::None, &mut database).await?;
    requests.added_links = links;
    only_children::refuse_second(draft.tables, &owners, &mut database).await
}

/// `add` tells every key, and `merge` those of the roots.
fn require_keys(draft: &Draft<'_>) -> Result<(), Error> {
    for mention in &draft.mentions {
        let (table, row) = (&draft.tables[mention.id.table], mention.id.row);
        let is_told = match draft.mode {
            Mode::Add => true,
            Mode::Merge | Mode::Copy => mention.field.is_none(),
            Mode::MergeAlone => false,
        };
        if is_told
            && !mention.has_fresh_id
            && table.rows[row].origin == Origin::Model
            && !table.has_key(row)
        {
            let problem = "a row has no key, and only the database or a hook could give it one; set \
                           its key, or let `#[key_table]` assign it";
            return Err(table.refuse(row, problem));
        }
    }
    Ok(())
}
