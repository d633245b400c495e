//! Staging: models in, rows out. It takes nested models apart, gives them ids, fills in their
//! foreign keys, and keeps one row per key and per link.

mod copy;
pub mod describe;
mod draft;
pub mod field;
mod fold;
mod guards;
mod identify;
mod ids;
mod index;
mod inserts_only;
mod links;
mod moved;
mod natural;
mod only_children;
mod pointers;
mod typed;
mod walk;

use sea_orm::ConnectionTrait;

pub use self::typed::FlatModel;
pub(crate) use self::{
    draft::{Call, Outline},
    natural::NaturalKey,
};
use self::{
    draft::{Draft, Mention},
    ids::SpareIds,
    index::Indexes,
    natural::NaturalKeys,
    only_children::OnlyChild,
    typed::{ModelsOf, table_of},
};
use super::{
    connection::{Connection, Session, in_turn},
    model::{
        EntityType, IdSource, ModelQueue, Operation, Origin, Requests, Row, RowId, TableIdx, Tables,
    },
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
    /// Whether the last connection seen was a mock. Its transactions do not say so themselves.
    pub(crate) is_for_a_mock: bool,
    /// The rows to insert or update, by their primary key.
    saved: Indexes,
    deleted: Indexes,
    /// The rows of each junction, by the link that they make.
    links: Indexes,
    only_children: Vec<OnlyChild>,
    pub(crate) spare_ids: SpareIds,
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
        self.len() == 0
            && self.requests.replacements.is_empty()
            && !self.requests.sets_fixed
            && self.refusal.is_none()
    }

    /// Forgets the rows, and keeps the natural keys and the declared foreign keys.
    pub(crate) fn clear(&mut self) {
        let old = std::mem::take(self);
        self.natural_keys.by_entity = old.natural_keys.by_entity;
        self.requests.skips_unchanged = old.requests.skips_unchanged;
        (self.tables.declared, self.is_for_a_mock) = (old.tables.declared, old.is_for_a_mock);
    }

    /// A row that asks for more than an insert, if there is one.
    pub(crate) fn first_edit(&self) -> Option<RowId> {
        let edits = self.tables.enumerate().filter_map(|(table, rows)| {
            let is_edit =
                |row: &Row| matches!(row.operation, Operation::Update | Operation::Delete);
            Some(RowId { table, row: rows.rows.position(is_edit)? })
        });
        let owners = self.requests.replacements.first().map(|&(owner, _)| owner);
        edits.chain(owners).min_by_key(|&id| self.tables.row(id).arrival)
    }

    /// Whether the save may have to compare a stored row.
    pub(crate) fn names_guarded_rows(&self) -> bool {
        let mut guarded = self.tables.iter().filter(|table| table.schema.is_guarded());
        guarded.any(|table| table.rows.iter().any(|row| row.operation != Operation::Insert))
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
        let row = Row::new(Operation::Insert, Origin::Model, arrival, position);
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
        self.is_for_a_mock = db.is_mock_connection();
        let (source, column) = (IdSource::of::<A::Entity>(), key_column::<A::Entity>()?);
        let needs_id = model.is_not_set(column);
        if needs_id && source.draws_from_a_sequence() {
            let mut spare = self.spare_ids.take_out();
            Box::pin(spare.stock(&[(source.counter, 1)], db)).await?;
            if let Some(id) = spare.take(source.counter) {
                model.try_set(column, (source.value)(id)?)?;
            }
            self.spare_ids = spare.settled();
        }
        let id = model.assign_id(db).await?;
        self.push(model);
        let table = table_of::<A>(&mut self.tables);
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
        roots: Roots,
        call: Call,
        db: &C,
    ) -> Result<(Vec<RowId>, Outline), Error> {
        let session = Session::on(db);
        match in_turn(db, self.try_take_in(roots, call, db, session.connection())).await {
            Err(error) => Err(session.note_loss(error).await),
            taken => taken,
        }
    }

    /// Ids are drawn on `db`, whose type tells whether it is a pool. Rows are looked up on `reader`.
    async fn try_take_in<C: ConnectionTrait>(
        &mut self,
        Roots { entity, models }: Roots,
        call: Call,
        db: &C,
        reader: Connection<'_>,
    ) -> Result<(Vec<RowId>, Outline), Error> {
        self.is_for_a_mock = db.is_mock_connection();
        let (table, mut spare_ids) = (self.tables.of_entity(entity), self.spare_ids.take_out());
        let mut draft = Draft::new(&mut self.tables, call, self.arrivals, self.positions);

        let roots = walk::walk(&mut draft, table, models)?;
        moved::drop_outdated(&mut draft, reader).await?;
        let kept_keys = (call == Call::Copy).then(|| copy::make_copies(&mut draft)).transpose()?;
        identify::identify(&mut draft, &mut self.natural_keys, &mut spare_ids, db, reader).await?;
        kept_keys.map_or(Ok(()), |keys| keys.check(&draft))?;
        let mut requests = draft.requests();
        guards::note_guards(&draft, &mut requests);
        if call == Call::Add {
            inserts_only::refuse_edits(&mut draft, &mut requests, reader).await?;
        }
        fold::fold(&mut draft, &mut self.saved)?;

        // Nothing can fail from here on.
        self.spare_ids = spare_ids.settled();
        self.requests.extend(requests);
        self.only_children.extend(OnlyChild::all_of(&draft));
        links::watch_junctions(&draft, &mut self.links);
        let outline = draft.keep();
        self.arrivals += outline.mentions.len();
        let is_written = |it: &&Mention| self.tables.row(it.id).operation.is_write();
        self.len += outline.mentions.iter().filter(is_written).count();
        self.positions += roots.len();
        self.len -= links::drop_repeated(&mut self.tables, &mut self.links);
        Ok((roots, outline))
    }

    /// Puts `model` at the end of its table, and gives that table.
    fn append<A: FlatModel>(&mut self, model: A) -> TableIdx {
        let table = table_of::<A>(&mut self.tables);
        ModelsOf::of(&mut *self.tables[table].models).push(model);
        table
    }

    /// Makes the model at the end of `table` an update or a delete. Gives the row that does it,
    /// unless it is refused.
    fn take_by_key(&mut self, table: TableIdx, operation: Operation) -> Option<RowId> {
        let mut draft = Draft::new(&mut self.tables, Call::Merge, self.arrivals, self.positions);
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
                    if rows.schema.is_guarded() {
                        // The save compares each mention, and then lets only one delete the row.
                        draft.keep();
                        return Some(id);
                    }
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
                self.len += usize::from(self.tables.row(id).operation.is_write());
            }
            Err(error) => {
                self.refusal.get_or_insert(error);
                return None;
            }
        }
        Some(id)
    }
}
