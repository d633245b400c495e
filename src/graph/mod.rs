//! Related rows, linked in memory and saved in a few statements.

mod connection;
mod grace;
mod key;
pub(crate) mod nested;
mod plan;
mod schema;
mod table;
mod write;

use std::{
    any::{Any, TypeId},
    fmt,
};

use sea_orm::{
    ActiveModelBehavior, ActiveModelTrait, ConnectionTrait, DatabaseConnection, DbBackend, DbErr,
    EntityTrait, TransactionSession, TransactionTrait,
    sea_query::{FromValueTuple, ValueTuple},
};

use self::{
    connection::Connection,
    grace::Grace,
    nested::{Nested, walk::Splits},
    plan::Plan,
    table::{Row, Rows, Table},
};
use crate::{
    Error, Id, KeyedActiveModel, KeyedEntity,
    error::Fault,
    support::{BoxFuture, is_pool},
};

/// New rows of any number of tables, which are inserted together: parents first, in multi-row
/// statements, all or nothing.
///
/// It stores what inserting the rows one by one would. Hooks run, and an unset column gets the
/// database's default. `docs/graphs.md` has examples, and the limits.
#[derive(Default)]
pub struct Graph {
    /// In order of arrival.
    tables: Vec<Box<dyn Table>>,
    /// The backend of the last connection seen. `insert` cannot ask before it has begun.
    backend: Option<DbBackend>,
}

/// What [`Graph::insert`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inserted {
    rows: usize,
    statements: usize,
}

impl Inserted {
    /// The rows stored.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The statements sent, not counting BEGIN, COMMIT and the hooks' own.
    pub fn statements(&self) -> usize {
        self.statements
    }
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
    /// If this fails or is dropped, the graph is as it was.
    ///
    /// # Errors
    ///
    /// [`Error::Inexpressible`] if a nested model holds anything but inserts and links, and the
    /// errors of [`KeyedEntity::next_id`].
    pub async fn add<M, Shape, C>(&mut self, model: M, db: &C) -> Result<Id<M::Entity>, Error>
    where
        M: GraphModel<Shape>,
        C: ConnectionTrait,
    {
        self.backend = Some(db.get_database_backend());
        model.add_to(self, db).await
    }

    /// Adds a row of any entity as it is: a junction row, or one with a UUID key.
    pub fn push<A: ActiveModelBehavior + Send + Sync + 'static>(&mut self, model: A) {
        let mut tables = self.tables.iter_mut();
        match tables.find_map(|table| (&mut **table as &mut dyn Any).downcast_mut::<Rows<A>>()) {
            Some(rows) => rows.models.push(model),
            None => self.tables.push(Box::new(Rows::new(vec![model]))),
        }
    }

    /// The keys of the rows of `E`, nested ones too, in order of arrival. A pushed row that has no
    /// key yet is left out.
    pub fn ids<E: EntityTrait>(&self) -> Vec<Id<E>> {
        let key = |table: &dyn Table, row| {
            let mut parts: Vec<_> = table
                .schema()
                .key
                .iter()
                .map(|&column| table.get(row, column))
                .collect::<Option<_>>()?;
            let tuple = match parts.len() {
                1 => ValueTuple::One(parts.remove(0)),
                2 => ValueTuple::Two(parts.remove(0), parts.remove(0)),
                3 => ValueTuple::Three(parts.remove(0), parts.remove(0), parts.remove(0)),
                _ => ValueTuple::Many(parts),
            };
            Some(Id::<E>::from_value_tuple(tuple))
        };
        (self.tables().filter(|table| table.schema().entity == TypeId::of::<E>()))
            .flat_map(|table| (0..table.len()).filter_map(move |row| key(table, row)))
            .collect()
    }

    /// The number of rows to insert.
    pub fn len(&self) -> usize {
        self.tables().map(Table::len).sum()
    }

    /// Whether there is no row to insert.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Inserts every row in one transaction; inside the caller's transaction, under a savepoint.
    ///
    /// After an error nothing is stored, the caller's transaction is still usable, and the graph can
    /// be inserted again with the same ids. (A deadlock on MySQL ends the caller's transaction too.)
    /// If the connection is lost during the commit, the graph may be stored whole; a second attempt
    /// then fails on the primary key.
    ///
    /// # Dropping the future
    ///
    /// The graph is rolled back, unless its commit was already sent. SeaORM cannot safely drop a
    /// `SAVEPOINT` in mid-flight, nor a `BEGIN` or `PREPARE` on MySQL, so then the drop blocks until
    /// that round trip ends: for at most 20 ms, or a second inside the caller's transaction. With a
    /// server this takes a multi-threaded runtime. On a current-thread runtime, roll your own
    /// transaction back after you drop an insert inside it.
    ///
    /// # Errors
    ///
    /// [`Error::DuplicateKey`] and [`Error::Cycle`] before any write. [`Error::Insert`] for what
    /// the database or a hook refuses, and [`Error::RowsLost`] for what it silently skips.
    pub async fn insert<T: TransactionTrait>(&self, db: &T) -> Result<Inserted, Error> {
        let tables: Vec<_> = self.tables().collect();
        self.insert_planned(&tables, Plan::new(&tables)?, db).await
    }

    async fn insert_planned<T: TransactionTrait>(
        &self,
        tables: &[&dyn Table],
        plan: Plan,
        db: &T,
    ) -> Result<Inserted, Error> {
        if self.is_empty() {
            return Ok(Inserted { rows: 0, statements: 0 });
        }
        let mut grace = Grace { backend: self.backend, in_callers_transaction: !is_pool::<T>() };
        let transaction = grace.control(db.begin()).await?;
        grace.backend = Some(transaction.get_database_backend());
        let writing: BoxFuture<'_, _> =
            Box::pin(write::write(tables, plan, Connection(&transaction), grace));
        let written = writing.await;
        if written.is_err() {
            // The first error says more, and a failed rollback has lost the connection anyway.
            let _ = grace.control(transaction.rollback()).await;
            return written;
        }
        grace.control(transaction.commit()).await.map_err(|error| self.failure(error))?;
        written
    }

    /// Like [`insert`](Self::insert), in one round trip where it takes four: on PostgreSQL a small
    /// graph goes as one statement, with no BEGIN and COMMIT.
    ///
    /// **Triggers see another picture**, which is why this is not the default. A parent's `AFTER`
    /// trigger finds its children already there, and a cycle is closed by no UPDATE.
    ///
    /// It falls back to `insert` on other engines, above about 20,000 values, and if an entity has
    /// a `before_save` or an `after_save` of its own, or no `#[key_table]`. It also does so for an
    /// entity's first rows in the process, and when the database refuses the statement.
    ///
    /// If the future is dropped, a statement that was sent is stored whole or not at all.
    pub async fn insert_at_once(&self, db: &DatabaseConnection) -> Result<Inserted, Error> {
        let tables: Vec<_> = self.tables().collect();
        let plan = Plan::new(&tables)?;
        let Some(statement) = write::whole_graph(&tables, &plan, Connection(db))? else {
            return self.insert_planned(&tables, plan, db).await;
        };
        match db.execute(&statement).await {
            Ok(_) => Ok(Inserted { rows: self.len(), statements: 1 }),
            Err(error) if Fault::of(&error) == Fault::Connection => Err(self.failure(error)),
            // Nothing is stored. Table by table it may yet succeed, or else name the culprit.
            Err(_) => self
                .insert_planned(&tables, plan, db)
                .await
                .map(|then| Inserted { statements: then.statements + 1, ..then }),
        }
    }

    /// An error that belongs to no one table.
    fn failure(&self, error: DbErr) -> Error {
        let names: Vec<_> = self.tables().map(|table| table.schema().name).collect();
        Error::insert(&names.join(", "), error)
    }

    fn tables(&self) -> impl Iterator<Item = &dyn Table> {
        self.tables.iter().map(|table| &**table)
    }
}

/// Shows the rows per table, and none of their values.
impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut graph = f.debug_struct("Graph");
        for table in self.tables() {
            graph.field(table.schema().name, &table.len());
        }
        graph.finish()
    }
}

/// What [`Graph::add`] takes: the `ActiveModel` of a [`KeyedEntity`], or its nested
/// `ActiveModelEx`. The compiler infers `Shape`, which tells the two apart.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`Graph::add` cannot take `{Self}`",
    label = "not a model that `#[key_table]` has seen",
    note = "put `#[key_table]` on the entity's `Model`; for a row whose key is its own, use `Graph::push`",
    note = "for a generated entity, write `impl KeyedEntity for Entity {{}}`, and list the relation fields of \
            its nested model: `#[key_table(nested(lines, customer))] impl ActiveModelBehavior for ActiveModel {{}}`"
)]
pub trait GraphModel<Shape>:
    ActiveModelTrait<Entity: KeyedEntity> + Send + sealed::Sealed<Shape>
{
    #[doc(hidden)]
    fn add_to<C: ConnectionTrait>(
        self,
        graph: &mut Graph,
        db: &C,
    ) -> impl Future<Output = Result<Id<Self::Entity>, Error>> + Send;
}

#[diagnostic::do_not_recommend]
impl<A: Row<Entity: KeyedEntity>> GraphModel<sealed::Flat> for A {
    async fn add_to<C: ConnectionTrait>(
        mut self,
        graph: &mut Graph,
        db: &C,
    ) -> Result<Id<A::Entity>, Error> {
        let id = self.assign_id(db).await?;
        graph.push(self);
        Ok(id)
    }
}

#[diagnostic::do_not_recommend]
impl<M> GraphModel<sealed::Deep> for M
where
    M: Nested<Entity: KeyedEntity + Splits<ActiveModelEx = M>>,
{
    async fn add_to<C: ConnectionTrait>(
        self,
        graph: &mut Graph,
        db: &C,
    ) -> Result<Id<M::Entity>, Error> {
        nested::add::<M::Entity, C>(graph, self, db).await
    }
}

mod sealed {
    pub enum Flat {}
    pub enum Deep {}

    pub trait Sealed<Shape> {}

    impl<M> Sealed<Flat> for M {}
    impl<M> Sealed<Deep> for M {}
}
