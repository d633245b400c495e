//! What the caller asks for: models in, rows out. It takes nested models apart, gives them ids, fills in
//! their foreign keys, and lets one mention speak for each row and each link. A save never changes it.

mod copy;
pub mod describe;
mod draft;
pub mod field;
mod fold;
mod identify;
mod ids;
mod index;
mod inserts_only;
mod links;
mod lists;
mod moved;
mod natural;
mod only_children;
mod pointers;
mod tenants;
pub(super) mod typed;
mod walk;

use sea_orm::ConnectionTrait;

pub use self::typed::FlatModel;
pub(crate) use self::{
    draft::{Call, Outline},
    links::drop_respelt_links,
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
    connection::{Session, in_turn},
    database::Database,
    model::{
        EntityType, IdSource, ModelQueue, Origin, Placed, Row, RowId, Table, TableIdx, Tables,
        UnsurePointer, Want,
    },
    snapshot::{Reader, Source, View},
};
use crate::{Error, Id, KeyedActiveModel, KeyedEntity, entity::key_column};

/// Nested models of one entity, on their way into a graph.
pub struct Roots {
    pub(crate) entity: EntityType,
    pub(crate) models: Box<dyn ModelQueue>,
}

/// All that a graph has been given.
#[derive(Default)]
pub struct Intent {
    pub(crate) tables: Tables<'static>,
    /// Whether an update is left out if its values are stored already.
    pub(crate) skips_unchanged: bool,
    /// Whether natural keys find the rows that are committed now, also beside an older snapshot.
    pub(crate) finds_latest: bool,
    /// Whether a model sets a fixed column of a stored row. That is compared even if nothing is written.
    sets_fixed: bool,
    pub(crate) natural_keys: NaturalKeys,
    /// Whether the last connection seen was a mock. Its transactions do not say so themselves.
    pub(crate) is_for_a_mock: bool,
    /// The rows to insert or update, by their primary key.
    saved: Indexes,
    deleted: Indexes,
    /// The rows of each junction, by the link that they make.
    links: Indexes,
    replaces: lists::Replaces,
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

impl Intent {
    /// The number of rows to write, before any that the save finds to remove.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
            && self.tables.replaced_lists().next().is_none()
            && !self.sets_fixed
            && self.refusal.is_none()
    }

    /// Forgets the rows, and keeps the natural keys and the declared foreign keys.
    pub(crate) fn clear(&mut self) {
        let mut old = std::mem::take(self);
        old.tables.clear();
        self.natural_keys.by_entity = old.natural_keys.by_entity;
        (self.tables, self.skips_unchanged, self.is_for_a_mock) =
            (old.tables, old.skips_unchanged, old.is_for_a_mock);
    }

    /// Another intent with these settings, and no rows.
    pub(crate) fn for_an_import(&self) -> Self {
        let mut other = Self { skips_unchanged: self.skips_unchanged, ..Self::default() };
        other.natural_keys.by_entity.clone_from(&self.natural_keys.by_entity);
        other.tables.keeps_models_apart = true;
        other.tables.declared.clone_from(&self.tables.declared);
        other
    }

    /// A row that asks for more than an insert, if there is one.
    pub(crate) fn first_edit(&self) -> Option<RowId> {
        let edits = self.tables.enumerate().filter_map(|(table, rows)| {
            let is_edit = |row: &Row| !matches!(row.request(), Want::Insert | Want::Point);
            Some(RowId { table, row: rows.rows.position(is_edit)? })
        });
        let owners =
            self.tables.replaced_lists().filter(|list| !list.only_adds).map(|list| list.owner);
        edits.chain(owners).min_by_key(|&id| self.tables.row(id).arrival)
    }

    /// Whether the save may have to search for stored rows, or to compare one.
    pub(crate) fn needs_reads(&self) -> bool {
        let needs_a_read = |id: RowId| {
            let row = self.tables.row(id);
            row.may_be_stored
                || (row.want != Want::Insert && self.tables[id.table].schema.is_guarded())
        };
        let is_stored = |it: &UnsurePointer| self.tables.row(it.target).want != Want::Insert;
        self.tables.indices().any(|at| self.tables.reaches_beyond(at))
            || self.tables.has_removals()
            || self.tables.unsure_pointers.iter().any(is_stored)
            || self.tables.ids().any(needs_a_read)
    }

    /// Takes back the tenants that stored rows have inherited. In a model that is saved again, they would count
    /// as given.
    pub(crate) fn forget_inherited(&mut self) {
        for at in self.tables.indices() {
            let Table { placed, models, .. } = &mut self.tables[at];
            let inherited = placed.iter().filter(|(_, placed)| matches!(placed, Placed::Inherited));
            inherited.for_each(|(&(row, column), _)| models.unset(row, column));
        }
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
        let row = Row::new(Want::Insert, Origin::Model, arrival, position);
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
        self.tables[table].rows.last_mut().into_iter().for_each(|row| row.has_drawn_id = needs_id);
        Ok(id)
    }

    pub(crate) fn update<A: FlatModel>(&mut self, model: A) {
        let table = self.append(model);
        self.take_by_key(table, Want::Update);
    }

    pub(crate) fn delete<A: FlatModel>(&mut self, model: A) {
        let table = self.append(model);
        self.take_by_key(table, Want::Delete);
    }

    /// What is nested in the model does not count: its children are read from the database.
    pub(crate) fn cascade_delete(&mut self, Roots { entity, mut models }: Roots) {
        let table = self.tables.of_entity(entity);
        if let Some(model) = models.peek() {
            walk::drop_nested(&mut self.tables, table, model);
        }
        models.move_next(&mut *self.tables[table].models);
        self.take_by_key(table, Want::Cascade);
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
        let mut database = Database::new(session.connection());
        match in_turn(db, self.take_in_from(roots, call, db, &mut database)).await {
            Err(error) => Err(session.note_loss(error).await),
            taken => taken,
        }
    }

    /// Ids are drawn on `db`, whose type tells whether it is a pool. Rows are looked up in `source`.
    pub(crate) async fn take_in_from<C: ConnectionTrait>(
        &mut self,
        Roots { entity, models }: Roots,
        call: Call,
        db: &C,
        source: &mut dyn Source,
    ) -> Result<(Vec<RowId>, Outline), Error> {
        // Otherwise a merge takes the rows as the caller sees them.
        let reader = &mut Reader::new(
            source,
            if self.finds_latest { View::Overtaken } else { View::Latest },
        );
        self.is_for_a_mock = db.is_mock_connection();
        let (table, mut spare_ids) = (self.tables.of_entity(entity), self.spare_ids.take_out());
        let mut draft = Draft::new(&mut self.tables, call, self.arrivals, self.positions);

        let roots = walk::walk(&mut draft, table, models)?;
        tenants::note_crossings(&mut draft);
        moved::drop_outdated(&mut draft, reader).await?;
        let kept_keys = (call == Call::Copy).then(|| copy::make_copies(&mut draft)).transpose()?;
        identify::identify(&mut draft, &mut self.natural_keys, &mut spare_ids, db, reader).await?;
        kept_keys.map_or(Ok(()), |keys| keys.check(&draft))?;
        if call == Call::Add {
            inserts_only::refuse_edits(&draft)?;
        }
        let replaces = lists::add_lists(&mut draft, &self.replaces)?;
        fold::fold(&mut draft, &mut self.saved, &self.natural_keys)?;

        // Nothing can fail from here on.
        self.spare_ids = spare_ids.settled();
        self.replaces.extend(replaces);
        pointers::keep_unsure_pointers(&mut draft);
        self.sets_fixed |=
            draft.mentions.iter().filter(|it| it.exists).any(|&Mention { id, .. }| {
                let table = &draft.tables[id.table];
                table.is_misplaced(id.row)
                    || table.schema.fixed.iter().any(|&it| table.models.get(id.row, it).is_set())
            });
        self.only_children.extend(OnlyChild::all_of(&draft));
        links::watch_junctions(&draft, &mut self.links);
        let outline = draft.keep();
        self.arrivals += outline.mentions.len();
        let is_written = |it: &&Mention| self.tables.row(it.id).request() != Want::Point;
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

    /// Makes the model at the end of `table` an update or a delete.
    fn take_by_key(&mut self, table: TableIdx, want: Want) {
        let mut draft = Draft::new(&mut self.tables, Call::Merge, self.arrivals, self.positions);
        (self.arrivals, self.positions) = (self.arrivals + 1, self.positions + 1);
        let mention = draft.mention(table, Origin::Model, None);
        let id = draft.mentions[mention].id;
        draft.tables.row_mut(id).want = want;

        let rows = &mut draft.tables[table];
        let result = match rows.key(id.row) {
            None => {
                let names =
                    Vec::from_iter(rows.schema.key.iter().map(|&at| rows.schema.columns[at].name));
                let verb = if want == Want::Update { "update" } else { "delete" };
                Err(rows.refuse(
                    id.row,
                    format!("a row to {verb} has no key; set `{}`", names.join("`, `")),
                ))
            }
            Some(_) if want == Want::Update => {
                fold::fold(&mut draft, &mut self.saved, &self.natural_keys)
            }
            Some(key) => {
                let index = self.deleted.on(table, &rows.schema.key);
                index.catch_up(rows, id.row, usize::MAX, |row| rows.rows[row].want.deletes());
                rows.rows[id.row].repeats = index.get(&key);
                Ok(())
            }
        };
        match result {
            Ok(()) => {
                draft.keep();
                self.len += usize::from(self.tables.row(id).repeats.is_none());
            }
            Err(error) => _ = self.refusal.get_or_insert(error),
        }
    }
}
