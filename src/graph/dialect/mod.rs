//! Commands as SQL. Only this folder knows which engine it is on.
//!
//! [`standard`] has the statements that the engines share. Each engine's file has all that differs
//! from them: its limits, its own forms, and its workarounds.

mod engine;
mod lookup;
mod mysql;
mod postgres;
mod sqlite;
mod standard;
mod unbindable;

use sea_orm::{
    DbBackend, DbErr, Value,
    sea_query::{Expr, ExprTrait, InsertStatement, SelectStatement},
};

use self::standard::Given;
pub(crate) use self::{
    engine::{Engine, Knots},
    lookup::Lookup,
    standard::{SOUGHT, count, select},
};
use super::{
    batch::{Cells, Defaults, Limits},
    connection::{Connection, Sql},
    model::{ColumnIdx, IndexVec, Lock, Output, RowIdx, Table, TableIdx, Tables},
};

/// An engine's dialect, with what it has learnt about the server during one call.
pub(crate) fn dialect(db: Connection<'_>) -> Box<dyn Dialect> {
    match db.0.backend() {
        DbBackend::Postgres => Box::new(postgres::Postgres::new(db)),
        DbBackend::MySql => Box::new(mysql::MySql::new(db)),
        _ => Box::new(sqlite::Sqlite::new(db)),
    }
}

pub(crate) fn engine(backend: DbBackend) -> &'static Engine {
    match backend {
        DbBackend::Postgres => &postgres::ENGINE,
        DbBackend::MySql => &mysql::ENGINE,
        _ => &sqlite::ENGINE,
    }
}

/// One statement's worth of new rows.
pub(crate) struct Insert<'a> {
    pub table: &'a Table,
    pub columns: &'a [ColumnIdx],
    pub cells: Cells,
    pub returns_rows: bool,
}

/// One statement's worth of changes. A row of `cells` has a primary key, and then `columns`.
pub(crate) struct Update<'a> {
    pub table: &'a Table,
    pub columns: &'a [ColumnIdx],
    /// The columns that must keep their values: see [`Engine::stamps_updates`].
    pub pinned: &'a [ColumnIdx],
    pub cells: Cells,
    pub returns_rows: bool,
}

/// How an engine's statements are written, and what it must be asked for that.
#[async_trait::async_trait]
pub(crate) trait Dialect: Send + Sync {
    fn limits(&self) -> Limits;

    /// The limits for the cells of an update of `table` that sets `written` columns.
    fn update_limits(&self, _table: &Table, _written: usize) -> Limits {
        self.limits()
    }

    /// Asks the server whether statements may be longer than [`limits`](Self::limits) says. False
    /// if there is nothing more to learn.
    async fn raise_limits(&mut self, _db: Connection<'_>) -> Result<bool, DbErr> {
        Ok(false)
    }

    /// Fails now if a deferred constraint would fail the commit, where the engine can tell.
    async fn check_deferred(&self, _db: Connection<'_>) -> Result<(), DbErr> {
        Ok(())
    }

    /// Whether a write to `table` may succeed and yet report no rows.
    async fn hides_counts(&self, _table: &Table, _db: Connection<'_>) -> Result<bool, DbErr> {
        Ok(false)
    }

    /// Whether an insert can return its rows.
    fn returns_inserted_rows(&self) -> bool {
        true
    }

    /// Makes `select` lock the rows of `table` that it finds, in the order of their keys.
    fn lock(&self, _table: &Table, _lock: Lock, _select: &mut SelectStatement) {}

    /// A finished look-up that takes `lock`, as it is sent.
    fn query(&self, select: SelectStatement, _lock: Lock) -> Sql {
        Sql::Select(select)
    }

    /// See [`Schema::text_casts`](super::model::Schema::text_casts).
    async fn text_casts(
        &self,
        _table: &Table,
        _db: Connection<'_>,
    ) -> Result<IndexVec<ColumnIdx, Option<&'static str>>, DbErr> {
        Ok(IndexVec::new())
    }

    /// Whether a transaction should write before it reads.
    fn writes_first(&self) -> bool {
        false
    }

    /// Whether the text of a statement for `cells` is the same for any number of rows.
    fn binds_arrays(&self, _table: &Table, _columns: &[ColumnIdx], _cells: &Cells) -> bool {
        false
    }

    /// Stand-ins for those of the columns `mixed` that have one, for an insert of `rows`.
    async fn defaults(
        &mut self,
        tables: &Tables<'_>,
        table: TableIdx,
        rows: &[RowIdx],
        mixed: &[ColumnIdx],
        db: Connection<'_>,
    ) -> Result<Defaults, DbErr>;

    /// Asks the server what [`may_share_insert`](Self::may_share_insert) must know of `table`, if anything.
    async fn learn_for_insert(&mut self, _table: &Table, _db: Connection<'_>) -> Result<(), DbErr> {
        Ok(())
    }

    /// How many of `rows`, from the first on, may share the next insert.
    fn may_share_insert(&self, _table: &Table, rows: &[RowIdx]) -> usize {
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
    fn given(
        &self,
        _table: &Table,
        _matched: &[ColumnIdx],
        _all: &[ColumnIdx],
        cells: Cells,
    ) -> Given {
        standard::values_list(cells)
    }

    /// The condition that a column has one of the values in `cells`.
    fn is_among(&self, table: &Table, column: ColumnIdx, cells: Cells) -> Expr {
        standard::qualified(table, column).is_in(cells.into_exprs())
    }

    /// Whether an update of `table` locks its rows in the order of their keys, and so needs no lock
    /// ahead of it.
    fn updates_in_key_order(&self, _table: &Table) -> bool {
        false
    }

    fn update(&self, update: Update<'_>) -> Sql {
        Sql::Update(standard::update(self, update))
    }

    /// Whether a failed update changed nothing, and is worth cutting and sending anew.
    fn retries_update(&mut self, _table: &Table, _error: &DbErr) -> bool {
        false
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
