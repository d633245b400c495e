//! Related rows, linked in memory and saved in a few statements.

mod batch;
mod connection;
mod dialect;
mod execute;
#[cfg(test)]
mod fixtures;
mod inputs;
pub(crate) mod model;
mod plan;
mod resolve;
mod save;
pub(crate) mod stage;

use std::{any::TypeId, fmt};

use sea_orm::{
    ActiveModelBehavior, ConnectionTrait, DatabaseConnection, DbBackend, EntityTrait,
    TransactionTrait, sea_query::FromValueTuple,
};

pub use self::inputs::GraphModel;
use self::{
    model::{Operation, value_tuple},
    stage::Stage,
};
use crate::{Error, Id};

/// New rows of any number of tables, which are inserted together: parents first, in multi-row
/// statements, all or nothing.
///
/// It stores what inserting the rows one by one would. Hooks run, and an unset column gets the
/// database's default. `docs/graphs.md` has examples, and the limits.
#[derive(Default)]
pub struct Graph {
    stage: Stage,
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
    /// errors of [`next_id`](crate::KeyedEntity::next_id).
    pub async fn add<M, Shape, C>(&mut self, model: M, db: &C) -> Result<Id<M::Entity>, Error>
    where
        M: GraphModel<Shape>,
        C: ConnectionTrait,
    {
        self.backend = Some(db.get_database_backend());
        model.add_to(&mut self.stage, db).await
    }

    /// Adds a row of any entity as it is: a junction row, or one with a UUID key.
    pub fn push<A: ActiveModelBehavior + Send + Sync + 'static>(&mut self, model: A) {
        self.stage.push(model);
    }

    /// The keys of the rows of `E`, nested ones too, in order of arrival. A pushed row that has no
    /// key yet is left out.
    pub fn ids<E: EntityTrait>(&self) -> Vec<Id<E>> {
        let tables =
            self.stage.tables.iter().filter(|table| table.schema.entity == TypeId::of::<E>());
        let keys = tables.flat_map(|table| {
            table
                .rows_to(Operation::Insert)
                .filter_map(|row| table.values_in(row, &table.schema.key))
        });
        keys.map(|key| Id::<E>::from_value_tuple(value_tuple(key))).collect()
    }

    /// The number of rows to insert.
    pub fn len(&self) -> usize {
        self.stage.len()
    }

    /// Whether there is no row to insert.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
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
        let outcome = save::save(&self.stage, self.backend, db).await?;
        Ok(Inserted { rows: outcome.inserted, statements: outcome.statements })
    }

    /// Like [`insert`](Self::insert), in one round trip where it takes four: on PostgreSQL a small
    /// graph goes as one statement, with no BEGIN and COMMIT.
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
        let outcome = save::save_at_once(&self.stage, db).await?;
        Ok(Inserted { rows: outcome.inserted, statements: outcome.statements })
    }
}

/// Shows the rows per table, and none of their values.
impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut graph = f.debug_struct("Graph");
        for (table, rows) in self.stage.tables.written() {
            graph.field(table.schema.name, &rows);
        }
        graph.finish()
    }
}
