//! Related rows, linked in memory and saved in a few statements.

mod attempt;
mod batch;
pub(crate) mod catalog;
mod changes;
mod check;
mod database;
mod decide;
mod dialect;
mod execute;
#[cfg(test)]
mod fixtures;
mod follow;
mod import;
mod inputs;
pub(crate) mod intent;
mod lock_order;
pub(crate) mod model;
mod new_keys;
mod outcomes;
mod plan;
mod reassemble;
mod resolve;
mod retries;
mod save;
mod snapshot;

use std::{any::TypeId, fmt};

use sea_orm::{
    ConnectionTrait, DatabaseConnection, EntityName, EntityTrait, IdenStatic, Iterable,
    RelationDef, TransactionTrait, sea_query::FromValueTuple,
};

use self::{
    attempt::Job,
    execute::Wanted,
    import::Import,
    inputs::id_of,
    intent::{Call, Intent, NaturalKey},
    model::{ColumnIdx, Declaration, RowId, TableIdx, Want, value_tuple},
};
pub use self::{
    changes::{Change, ChangeKind, Changes, ColumnChange},
    inputs::{GraphModel, SaveGraph},
    intent::FlatModel,
    outcomes::{Imported, Inserted, Returned, Saved},
};
use crate::{
    Error, Id,
    connection::{self, Session, in_turn},
};

/// Changes to rows of any number of tables, which are written together: in an order that their
/// foreign keys allow, in a few statements, all or nothing.
///
/// [`merge`](Self::merge) takes models in, new or edited, and [`save`](Self::save) writes them.
/// [`add`](Self::add), [`push`](Self::push) and [`insert`](Self::insert) are specialists for new rows.
///
/// A graph stores what SeaORM's own calls would, row by row. Hooks run, and an unset column gets the
/// database's default. The manual has [the rules](crate::manual::saving) and [the limits](crate::manual::limits).
///
/// ```
/// use sea_orm::{Database, Schema, entity::prelude::*};
/// use sea_orm_key_table::prelude::*;
///
/// #[key_table]
/// #[sea_orm::model]
/// #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
/// #[sea_orm(table_name = "task")]
/// pub struct Model {
///     #[sea_orm(primary_key)]
///     pub id: i64,
///     pub waits_for: Option<i64>,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Error> {
/// # let db = Database::connect("sqlite::memory:").await?;
/// # db.execute(&Schema::new(db.get_database_backend()).create_table_from_entity(Entity)).await?;
/// # KeyTable::builder().create_if_missing().connect(&db).await?.install()?;
/// let mut graph = Graph::new();
/// let first = graph.merge(ActiveModel::builder(), &db).await?; // an id, and no row yet
/// let second = graph.merge(ActiveModel::builder().set_waits_for(first), &db).await?;
/// assert_eq!(graph.save(&db).await?.inserted(), 2);
///
/// graph.clear();
/// graph.merge(Entity::reference(second).set_waits_for(None), &db).await?;
/// graph.cascade_delete(Entity::reference(first));
/// let saved = graph.save(&db).await?;
/// assert_eq!((saved.updated(), saved.deleted()), (1, 1));
/// # Ok(()) }
/// ```
#[derive(Default)]
pub struct Graph {
    intent: Intent,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a row, or a nested model with all its rows, and returns its id. Ids that are unset are
    /// assigned now; no row is written.
    ///
    /// A flat `ActiveModel` is always inserted. In a nested model the foreign keys are filled in,
    /// and a row whose key is `Unchanged` exists already: it is linked to, not written.
    ///
    /// If this fails or is dropped, the graph is as it was. Inside a transaction on SQLite, each call takes
    /// a statement to draw from a counter; [`merge_all`](Self::merge_all) draws for many models at once.
    ///
    /// # Errors
    ///
    /// [`Error::Inexpressible`] if a nested model holds anything but inserts and links. Only the save can
    /// tell whether a `has_one` of a stored row is taken, and then gives the same error.
    /// [`Error::DuplicateKey`] if two nested mentions of one id set a column to different values, and
    /// the errors of [`next_id`](crate::KeyedEntity::next_id).
    pub async fn add<M, Shape, C>(&mut self, model: M, db: &C) -> Result<Id<M::Entity>, Error>
    where
        M: GraphModel<Shape>,
        C: ConnectionTrait,
    {
        match model.add_to(&mut self.intent, db).await {
            Ok(id) => Ok(id),
            Err(error) => Err(Session::on(db).note_loss(error).await),
        }
    }

    /// Adds the flat `ActiveModel` of any entity as it is: a junction row, or one with a UUID key.
    ///
    /// A keyed row with no id gets one from its hook, and so another on each attempt to store the
    /// graph. Use [`add`](Self::add) to fix it now.
    pub fn push<A: FlatModel>(&mut self, model: A) {
        self.intent.push(model);
    }

    /// Like [`add`](Self::add), for an `ActiveModel` or an `ActiveModelEx` that may hold edits. Gives
    /// the id of the model's own row.
    ///
    /// A row whose key is `Unchanged` exists, and its `Set` columns are updated. **Any other row is
    /// new, even if its key is `Set`.** A `Replace` and a `has_one` remove the stored rows that they do
    /// not list. Mentions of one key are merged into one row.
    ///
    /// Nothing is written, and stored children are read only by the save. If this fails or is dropped,
    /// the graph is as it was.
    ///
    /// # Errors
    ///
    /// [`Error::DuplicateKey`] if two mentions of a row set one column to different values,
    /// [`Error::Inexpressible`] if a key that is needed is missing, and the errors of
    /// [`next_id`](crate::KeyedEntity::next_id).
    pub async fn merge<M: SaveGraph, C: ConnectionTrait>(
        &mut self,
        model: M,
        db: &C,
    ) -> Result<Id<M::Entity>, Error> {
        Ok(self.take_in(vec![model], Call::Merge, db).await?.remove(0))
    }

    /// [`merge`](Self::merge) for many models, with the look-ups of their natural keys batched. Gives
    /// their ids, in order. If one of them fails, none is merged.
    pub fn merge_all<M: SaveGraph, C: ConnectionTrait>(
        &mut self,
        models: impl IntoIterator<Item = M>,
        db: &C,
    ) -> impl Future<Output = Result<Vec<Id<M::Entity>>, Error>> + Send {
        self.take_in(models.into_iter().collect(), Call::Merge, db)
    }

    /// Adds a deep copy of a loaded model under new ids, and gives the id of the new root.
    ///
    /// The copy takes the root and all under its `has_one` and `has_many` fields, with any changes made
    /// to them. The targets of `belongs_to` and many-to-many fields are shared. A foreign key that
    /// points at a copied row points at its copy.
    ///
    /// # Errors
    ///
    /// [`Error::Inexpressible`] for a copied row whose key is its own and would stay the same, and the
    /// errors of [`merge`](Self::merge). The graph is then as it was.
    pub async fn add_copy<M: SaveGraph, C: ConnectionTrait>(
        &mut self,
        model: M,
        db: &C,
    ) -> Result<Id<M::Entity>, Error> {
        Ok(self.take_in(vec![model], Call::Copy, db).await?.remove(0))
    }

    /// Find or create: in later merges, a row of `E` with no key that equals a stored row in `columns`
    /// is that row, which is left as it is. The columns are the row's *natural key*.
    ///
    /// The database decides what equals a stored row, by its collation. New rows that are equal in Rust
    /// are one row, and the first gives its values. A NULL matches nothing.
    ///
    /// The look-up happens in the merge, which fails if the natural key names no column, is unset in a
    /// row, or matches two stored rows. If another process stores the row before this graph does, the
    /// save fails on the table's unique index. [`import`](Self::import) then starts again by itself.
    pub fn reuse_by<E: EntityTrait>(&mut self, columns: impl IntoIterator<Item = E::Column>) {
        self.match_by::<E>(columns, false);
    }

    /// Like [`reuse_by`](Self::reuse_by), but the row's other `Set` columns are written to the stored
    /// row. Two rows of one natural key must not set a column to different values.
    pub fn upsert_by<E: EntityTrait>(&mut self, columns: impl IntoIterator<Item = E::Column>) {
        self.match_by::<E>(columns, true);
    }

    /// From now on, an update whose `Set` columns all equal the stored row is no update: it writes nothing, runs
    /// no hook and raises no version. [`Saved::unchanged`] counts such rows.
    ///
    /// Values are compared by Rust's `==`, before any hook runs; a decimal's scale and a time's
    /// offset count too where the database stores them. A row that [`upsert_by`](Self::upsert_by) has
    /// found is compared as of the merge; any other is read by the save, under a lock. The version and the
    /// fixed columns of a skipped row are still compared.
    pub fn skip_unchanged(&mut self) {
        self.intent.skips_unchanged = true;
    }

    /// Forgets the rows and any ids drawn ahead, and counts [positions](Error::position) from 0 again. Natural
    /// keys, declared relations and [`skip_unchanged`](Self::skip_unchanged) stay.
    pub fn clear(&mut self) {
        self.intent.clear();
    }

    /// Writes the `Set` columns of a flat `ActiveModel` to the row with its key, whether that is `Set`
    /// or `Unchanged`. The save fails if it has no key, or if there is no such row.
    pub fn update<A: FlatModel>(&mut self, model: A) {
        self.intent.update(model);
    }

    /// Deletes the row of a flat `ActiveModel`, and nothing else. The save fails if it has no key, but
    /// not if the row is gone already.
    pub fn delete<A: FlatModel>(&mut self, model: A) {
        self.intent.delete(model);
    }

    /// Deletes a row with its children, at any depth.
    ///
    /// The save reads its children from the database, whatever the model holds. One whose foreign key
    /// is nullable is updated to NULL, and any other is deleted in the same way. Junction rows go too.
    /// A relation's `on_delete` overrules that: `Cascade` always deletes, and `Restrict` fails the save with
    /// [`Error::Restricted`]. The save also fails if it reaches an entity whose relations `#[key_table]` has not seen.
    pub fn cascade_delete<M: SaveGraph>(&mut self, model: M) {
        self.intent.cascade_delete(M::roots(vec![model]));
    }

    /// Tells this graph of a foreign key that no entity declares, so that it orders rows by it, and keeps it
    /// inside a tenant. No cascade follows it. If an entity declares it too, this `on_delete` overrides that one.
    pub fn declare(&mut self, relation: RelationDef) {
        self.intent.tables.declared.push(Declaration::of(&relation));
    }

    /// The keys of the new rows of `E`, nested ones too, in order of arrival. A pushed row that has no
    /// key yet is left out. Only the save knows which links are stored already, so those are listed too.
    pub fn ids<E: EntityTrait>(&self) -> Vec<Id<E>> {
        let is_of_entity =
            |&table: &TableIdx| self.intent.tables[table].schema.entity == TypeId::of::<E>();
        let Some(at) = self.intent.tables.indices().find(is_of_entity) else { return Vec::new() };
        let table = &self.intent.tables[at];
        let rows = table.wanting(Want::Insert).filter(|&row| table.has_key(row));
        rows.map(|row| id_of::<E>(&self.intent, RowId { table: at, row })).collect()
    }

    /// The number of rows to insert, update or delete. A save may find more rows to remove, and some
    /// links to be stored already.
    pub fn len(&self) -> usize {
        self.intent.len()
    }

    /// Whether there is nothing to save. An empty `Replace` is something, as it may remove stored rows.
    pub fn is_empty(&self) -> bool {
        self.intent.is_empty()
    }

    /// [`save`](Self::save), for a graph of new rows.
    ///
    /// # Errors
    ///
    /// Those of `save`, and [`Error::Inexpressible`] if the graph holds an edit.
    pub async fn insert<T: ConnectionTrait + TransactionTrait>(
        &self,
        db: &T,
    ) -> Result<Inserted, Error> {
        save::refuse_edits(&self.intent)?;
        Ok(Inserted::new(self.save(db).await?))
    }

    /// Writes everything in one transaction; inside the caller's transaction, under a savepoint.
    ///
    /// After an error nothing is stored, and the graph can be saved again with the same ids. The
    /// caller's transaction is still usable, unless [`Error::transaction_is_lost`] says otherwise. Only
    /// after [`Error::InDoubt`], when the answer to the commit is lost, may the graph be stored whole.
    ///
    /// Saves that share a transaction take turns.
    ///
    /// # Dropping the future
    ///
    /// The graph is rolled back, unless its commit was already sent. In your own transaction, the drop
    /// waits for the round trip that is under way. Where it cannot, as on a current-thread runtime, roll
    /// your transaction back. [The manual](crate::manual::cancellation) has the details.
    ///
    /// # Errors
    ///
    /// [`Error::DuplicateKey`], [`Error::Cycle`] and [`Error::Inexpressible`] for a graph that cannot
    /// be stored. [`Error::MissingRow`] for a row that is gone or not this caller's, [`Error::Stale`] and
    /// [`Error::Unguarded`] from the [guards](crate::manual::guards), and [`Error::Restricted`]. [`Error::Insert`] and
    /// [`Error::Statement`] for what the database or a hook refuses, and [`Error::RowsLost`] for what
    /// it silently skips.
    pub async fn save<T: ConnectionTrait + TransactionTrait>(
        &self,
        db: &T,
    ) -> Result<Saved, Error> {
        Ok(in_turn(db, save::run(&self.intent, Job::Save(Wanted::ForHooks), db)).await?.saved)
    }

    /// Like [`save`](Self::save), and gives the inserted and updated rows as they are stored.
    ///
    /// On PostgreSQL and SQLite they come by RETURNING. On MySQL they take one more statement per table.
    pub async fn save_with_returning<T: ConnectionTrait + TransactionTrait>(
        &self,
        db: &T,
    ) -> Result<Returned, Error> {
        let outcome = in_turn(db, save::run(&self.intent, Job::Save(Wanted::All), db)).await?;
        Ok(Returned::new(outcome.saved, outcome.stored))
    }

    /// Like [`save`](Self::save), and gives the old and new values of each row that it inserted, deleted, or
    /// updated to other values. Junction rows and removed children are among them, but the rows that hooks,
    /// triggers and `ON DELETE` write are not.
    ///
    /// The old values are read under the lock of the write, so two saves never report the same one. That
    /// takes a statement for each table with updates or deletes.
    pub async fn save_with_changes<T: ConnectionTrait + TransactionTrait>(
        &self,
        db: &T,
    ) -> Result<Changes, Error> {
        let outcome = in_turn(db, save::run(&self.intent, Job::Save(Wanted::Changes), db)).await?;
        Ok(Changes::new(outcome.saved, outcome.changes))
    }

    /// Stores every one of `models` that can be stored, and tells why the others cannot. It uses this graph's natural
    /// keys and other settings, and leaves its rows alone.
    ///
    /// It stores what a [`merge`](Self::merge) and a [`save`](Self::save) of each model in turn would. So a model
    /// is stored whole or not at all, and of two for one row the later wins. To find a bad one, it saves parts of
    /// `models` under savepoints, so **hooks and triggers can run more than once**.
    ///
    /// A model is refused for its own fault: a [`violation`](Error::violation), an error of the kind `InvalidInput` or
    /// `Conflict`, or a refusal by a hook, a trigger or a policy. A race with another writer is no such fault, and on
    /// the pool the import then starts again by itself.
    ///
    /// # Errors
    ///
    /// Any other error, and the first refusal if all of 100 or more models are refused. The call is one transaction,
    /// or one savepoint in yours, so nothing is stored then.
    pub fn import<M: SaveGraph + Clone, T: ConnectionTrait + TransactionTrait>(
        &self,
        models: impl IntoIterator<Item = M>,
        db: &T,
    ) -> impl Future<Output = Result<Imported<M::Entity>, Error>> + Send {
        let importing = self.import_for(Wanted::ForHooks, models.into_iter().collect(), db);
        async { Ok(importing.await?.0) }
    }

    /// Like [`import`](Self::import), and gives the changes as [`save_with_changes`](Self::save_with_changes) does. The
    /// position of a change is the index of its model.
    pub fn import_with_changes<M: SaveGraph + Clone, T: ConnectionTrait + TransactionTrait>(
        &self,
        models: impl IntoIterator<Item = M>,
        db: &T,
    ) -> impl Future<Output = Result<(Imported<M::Entity>, Changes), Error>> + Send {
        self.import_for(Wanted::Changes, models.into_iter().collect(), db)
    }

    /// A dry run of [`save`](Self::save): it writes, and always rolls back.
    ///
    /// The error is that of the first model that the database or a hook refuses, with its
    /// [`position`](Error::position). To find it, the graph is written again in halves, in a number of
    /// statements that grows with the logarithm of its size. So **hooks and triggers run again**, some
    /// several times, and what they do outside the transaction is not undone.
    ///
    /// SQLite checks a deferred foreign key only at a commit, so this does not find one that dangles.
    pub async fn check<T: ConnectionTrait + TransactionTrait>(&self, db: &T) -> Result<(), Error> {
        in_turn(db, check::check(&self.intent, db)).await
    }

    /// Like [`insert`](Self::insert), but on PostgreSQL a small graph goes as one statement, with no
    /// BEGIN and COMMIT, and so in one round trip.
    ///
    /// **Triggers see another picture**, which is why this is not the default. A parent's `AFTER`
    /// trigger finds its children already there, and a cycle is closed by no UPDATE.
    ///
    /// It falls back to `insert` on other engines, above about 20,000 values, and if an entity has
    /// a `before_save` or an `after_save` of its own, or no `#[key_table]`. It also does so when the
    /// database refuses the statement.
    ///
    /// If the future is dropped, a statement that was sent is stored whole or not at all.
    pub async fn insert_at_once(&self, db: &DatabaseConnection) -> Result<Inserted, Error> {
        save::refuse_edits(&self.intent)?;
        Ok(Inserted::new(save::insert_at_once(&self.intent, db).await?))
    }

    async fn import_for<M: SaveGraph + Clone, T: ConnectionTrait + TransactionTrait>(
        &self,
        wanted: Wanted,
        models: Vec<M>,
        db: &T,
    ) -> Result<(Imported<M::Entity>, Changes), Error> {
        let (intent, len) = (self.intent.for_an_import(), models.len());
        let table = M::Entity::default().table_name();
        let records =
            Box::new(move |range: std::ops::Range<usize>| M::roots(models[range].to_vec()));
        let done = in_turn(db, Import { intent, table, len, records, wanted }.run(db)).await?;
        let id = |key| FromValueTuple::from_value_tuple(value_tuple(key));
        let records = done.records.into_iter().map(|record| record.map(id)).collect();
        Ok((Imported { records, saved: done.saved }, Changes::new(done.saved, done.changes)))
    }

    async fn take_in<M: SaveGraph, C: ConnectionTrait>(
        &mut self,
        models: Vec<M>,
        call: Call,
        db: &C,
    ) -> Result<Vec<Id<M::Entity>>, Error> {
        let (roots, _) = self.intent.take_in(M::roots(models), call, db).await?;
        Ok(roots.into_iter().map(|root| id_of::<M::Entity>(&self.intent, root)).collect())
    }

    fn match_by<E: EntityTrait>(
        &mut self,
        columns: impl IntoIterator<Item = E::Column>,
        upserts: bool,
    ) {
        let names: Vec<_> = columns.into_iter().map(|column| column.as_str()).collect();
        let columns =
            E::Column::iter().enumerate().filter(|(_, column)| names.contains(&column.as_str()));
        let columns = columns.map(|(at, _)| ColumnIdx::new(at)).collect();
        self.intent
            .natural_keys
            .by_entity
            .insert(TypeId::of::<E>(), NaturalKey { columns, upserts });
    }
}

/// Shows the rows per table, and none of their values.
impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut graph = f.debug_struct("Graph");
        for (table, rows) in self.intent.tables.requested() {
            graph.field(table.schema.name, &rows);
        }
        graph.finish()
    }
}
