//! Commands as SQL. Only this folder knows which engine it is on.
//!
//! [`standard`] has the statements that the engines share. Each engine's file has all that differs
//! from them: its limits, its own forms, and its workarounds.

mod database;
mod lookup;
mod mysql;
mod postgres;
mod sqlite;
mod standard;
mod unbindable;

use sea_orm::{
    DbBackend, DbErr, Value,
    sea_query::{Expr, ExprTrait, InsertStatement, JoinType, SelectStatement},
};

use self::standard::Given;
pub(crate) use self::{
    database::Database,
    lookup::{Lock, Lookup, Output},
    sqlite::READ_THEN_WRITE,
};
use super::{
    batch::{Cells, Defaults, Limits},
    connection::{Connection, Sql},
    model::{Table, Tables},
};

/// An engine's dialect, with what it has learnt about the server during one call.
pub(crate) fn dialect(db: Connection<'_>) -> Box<dyn Dialect> {
    match db.0.backend() {
        DbBackend::Postgres => Box::new(postgres::Postgres::new(db)),
        DbBackend::MySql => Box::new(mysql::MySql::new(db)),
        _ => Box::new(sqlite::Sqlite::new(db)),
    }
}

/// What a driver makes of a future that is dropped half-way through a round trip.
#[derive(Clone, Copy)]
pub(crate) struct DropHazards {
    /// Whether a dropped `begin` on the pool harms the connection.
    pub in_begin: bool,
    /// Whether a dropped statement in the graph's own transaction does.
    pub in_statement: bool,
    /// Whether the answer can arrive only while one of the runtime's threads polls the sockets.
    pub needs_runtime: bool,
}

impl DropHazards {
    pub fn of(backend: DbBackend) -> Self {
        match backend {
            DbBackend::Postgres => postgres::DROP_HAZARDS,
            DbBackend::MySql => mysql::DROP_HAZARDS,
            _ => sqlite::DROP_HAZARDS,
        }
    }
}

/// How an engine stores a knot: a cycle of rows with no nullable foreign key.
#[derive(Clone, Copy)]
pub(crate) enum Knots {
    /// By [`Dialect::insert_at_once`].
    InOneStatement,
    /// Table by table, after this statement has put the checks off until the commit.
    After(&'static str),
    /// It cannot. The text completes "a cycle with no nullable link, which …".
    Refused(&'static str),
}

/// One statement's worth of new rows.
pub(crate) struct Insert<'a> {
    pub table: &'a Table,
    pub columns: &'a [usize],
    pub cells: Cells,
    pub returns_rows: bool,
}

/// One statement's worth of changes. A row of `cells` has a primary key, and then `columns`.
pub(crate) struct Update<'a> {
    pub table: &'a Table,
    pub columns: &'a [usize],
    /// The columns that must keep their values: see [`Dialect::changes_unasked`].
    pub pinned: &'a [usize],
    pub cells: Cells,
    pub returns_rows: bool,
}

#[async_trait::async_trait]
pub(crate) trait Dialect: Send + Sync {
    fn limits(&self) -> Limits;

    /// Asks the server whether statements may be longer than [`limits`](Self::limits) says. False
    /// if there is nothing more to learn.
    async fn raise_limits(&mut self, _db: Connection<'_>) -> Result<bool, DbErr> {
        Ok(false)
    }

    /// After the database has refused a statement with `error`: whether it has also ended the whole
    /// transaction. The driver does not notice that, so later statements would commit one by one.
    /// Then this opens a transaction in its place, which stores nothing, and which the driver can
    /// roll back level by level.
    async fn replace_lost_transaction(&self, _error: &DbErr, _db: Connection<'_>) -> bool {
        false
    }

    /// Fails now if a deferred constraint would fail the commit, where the engine can tell.
    async fn check_deferred(&self, _db: Connection<'_>) -> Result<(), DbErr> {
        Ok(())
    }

    /// Whether a write to `table` may succeed and yet report no rows.
    async fn hides_counts(&self, _table: &Table, _db: Connection<'_>) -> Result<bool, DbErr> {
        Ok(false)
    }

    fn knots(&self, in_callers_transaction: bool) -> Knots;

    /// Whether an insert can return its rows.
    fn returns_inserted_rows(&self) -> bool {
        true
    }

    fn returns_updated_rows(&self) -> bool {
        true
    }

    /// Whether rows are locked one by one, so that two transactions can deadlock on them.
    fn locks_rows(&self) -> bool {
        true
    }

    /// Whether so many update commands, for so many rows that are sorted by key, lock them in that order.
    fn updates_in_order(&self, commands: usize, _rows: usize) -> bool {
        commands == 1
    }

    /// Whether [`lock`](Self::lock) keeps its order for a list of keys too, and not only for a join.
    fn locks_lists_in_order(&self) -> bool {
        true
    }

    /// Makes `select` lock the rows of `table` that it finds, in the order of their keys.
    fn lock(&self, table: &Table, lock: Lock, select: &mut SelectStatement);

    /// Whether plain reads see the snapshot of the transaction's first, at the default isolation level.
    fn reads_a_snapshot(&self) -> bool {
        false
    }

    /// Whether pointing a row at another takes a lock on that one, which blocks its updates.
    fn locks_targets(&self) -> bool {
        false
    }

    /// See [`Schema::text_casts`](super::model::Schema::text_casts).
    async fn text_casts(
        &self,
        _table: &Table,
        _db: Connection<'_>,
    ) -> Result<Vec<Option<&'static str>>, DbErr> {
        Ok(Vec::new())
    }

    /// Whether a transaction should write before it reads.
    fn writes_first(&self) -> bool {
        false
    }

    /// Whether an update can change this column without being asked to.
    fn changes_unasked(&self, _table: &Table, _column: usize) -> bool {
        false
    }

    /// Whether the text of a statement for `cells` is the same for any number of rows.
    fn binds_arrays(&self, _table: &Table, _columns: &[usize], _cells: &Cells) -> bool {
        false
    }

    /// Stand-ins for those of the columns `mixed` that have one, for an insert of `rows`.
    async fn defaults(
        &mut self,
        tables: &Tables<'_>,
        table: usize,
        rows: &[usize],
        mixed: &[usize],
        db: Connection<'_>,
    ) -> Result<Defaults, DbErr>;

    /// How many of `rows`, from the first on, may share the next insert.
    fn may_share_insert(&mut self, _table: &Table, rows: &[usize]) -> usize {
        rows.len()
    }

    fn insert(&self, insert: Insert<'_>) -> Sql;

    /// Whether a failed insert stored nothing, and is worth cutting and sending anew.
    fn retries_insert(&mut self, _error: &DbErr) -> bool {
        false
    }

    /// One statement for the new rows of several tables, if the engine has one and they fit. It
    /// gives a row with the count stored by each; or, unless `in_transaction`, fails if one is short.
    fn insert_at_once(&self, _inserts: Vec<Insert<'_>>, _in_transaction: bool) -> Option<Sql> {
        None
    }

    /// `cells` as a table to join with. A row starts with values of `all`, of which those of
    /// `matched` come first, and are compared with the table's.
    fn given(&self, _table: &Table, _matched: &[usize], _all: &[usize], cells: Cells) -> Given {
        standard::values_list(cells)
    }

    /// The condition that a column has one of the values in `cells`.
    fn is_among(&self, table: &Table, column: usize, cells: Cells) -> Expr {
        standard::qualified(table, column).is_in(cells.into_exprs())
    }

    /// The join from the given rows to the table that they are looked up in.
    fn join(&self) -> JoinType {
        JoinType::InnerJoin
    }

    fn update(&self, update: Update<'_>) -> Sql {
        Sql::Update(standard::update(self, update))
    }

    /// A row of `keys` is a primary key.
    fn delete(&self, table: &Table, keys: Cells) -> Sql {
        Sql::Delete(standard::delete(self, table, keys))
    }

    /// One statement that deletes from several tables, if the engine has one. It gives a row with the
    /// count of each.
    fn delete_at_once(&self, _deletes: Vec<(&Table, Cells)>) -> Option<Sql> {
        None
    }
}

/// As text where the connection takes that, so that it can be built while another statement runs.
fn as_sql(insert: InsertStatement, backend: DbBackend, takes_text: bool) -> Sql {
    if takes_text { Sql::Text(backend.build(&insert)) } else { Sql::Insert(insert) }
}

/// Whether `value` is of one of these variants. Many exist only with a feature of SeaORM, which this
/// crate cannot test for, so they are known by name.
fn is_variant(value: &Value, names: &[&str]) -> bool {
    let variant = format!("{:?}", value.as_null());
    names.iter().any(|name| variant.starts_with(name))
}
