//! MySQL and MariaDB.

mod defaults;
mod given;
mod nulls;
mod strict_mode;
mod update;

use std::{any::TypeId, fmt::Write};

use sea_orm::{
    Condition, DbBackend, DbErr, Statement,
    sea_query::{
        Expr, ExprTrait, JoinType, MysqlQueryBuilder, Query, QueryBuilder, SelectStatement,
        SqlWriterValues,
    },
};

use self::strict_mode::StrictMode;
use super::{
    Dialect, Engine, Insert, Knots, Lock, Update,
    standard::{self, Given, qualified},
    unbindable,
};
use crate::{
    graph::{
        batch::{Cells, Defaults, Limits, MOST_BYTES},
        connection::{Connection, Sql},
        model::{ColumnIdx, RowIdx, Table, TableIdx, Tables},
    },
    support::as_bigint,
};

/// It checks foreign keys row by row, and turning the checks off would admit any dangling one.
const KNOTS: Knots = Knots::Refused("MySQL cannot store; make one of its links nullable");

pub(super) static ENGINE: Engine = Engine {
    knots: KNOTS,
    knots_in_callers_transaction: KNOTS,
    returns_updated_rows: false,
    locks_rows: true,
    locks_as_it_joins: true,
    reads_a_snapshot: true,
    stamps_updates: true,
    stores_offsets: false,
    stores_scales: false,
    join: JoinType::StraightJoin,
};

/// What any server accepts, so that a small graph need not ask.
const ALWAYS_FITS: usize = 768 << 10;

pub(super) struct MySql {
    takes_text: bool,
    /// Only MariaDB has RETURNING, and only a feature of SeaORM tells that it is MariaDB.
    has_returning: bool,
    /// Its `max_allowed_packet`, once the server has been asked.
    packet: Option<usize>,
    strict_mode: StrictMode,
    /// The entities that take no index hint. Only an update of one row is sure not to scan them.
    unhinted: Vec<TypeId>,
}

impl MySql {
    pub fn new(db: Connection<'_>) -> Self {
        Self {
            takes_text: db.0.takes_text(),
            has_returning: db.0.has_returning(),
            packet: None,
            strict_mode: StrictMode::Presumed,
            unhinted: Vec::new(),
        }
    }
}

#[async_trait::async_trait]
impl Dialect for MySql {
    fn limits(&self) -> Limits {
        Limits {
            binds: 65_535,
            // A quarter is kept for what the sizes of the values leave out.
            bytes: self.packet.map_or(ALWAYS_FITS, |packet| MOST_BYTES.min(packet / 4 * 3)),
            packet: self.packet,
            // A prepared union takes the server some kilobytes per row.
            keys: 3600,
            unbindable: unbindable::rich_type,
        }
    }

    fn update_limits(&self, table: &Table, written: usize) -> Limits {
        match self.unhinted.contains(&table.schema.entity) {
            true => Limits { keys: 1, ..self.limits() },
            false => update::limits(table, written, self.limits()),
        }
    }

    async fn raise_limits(&mut self, db: Connection<'_>) -> Result<bool, DbErr> {
        if self.packet.is_some() {
            return Ok(false);
        }
        let limit = as_bigint(Expr::cust("@@max_allowed_packet"), DbBackend::MySql);
        let answer = db.0.fetch(Sql::Select(Query::select().expr(limit).take())).await?;
        let packet = answer.first().map(|row| row.try_get_by_index::<i64>(0)).transpose()?;
        self.packet = Some(packet.unwrap_or(0) as usize);
        Ok(true)
    }

    fn returns_inserted_rows(&self) -> bool {
        self.has_returning
    }

    /// The join goes along the given rows.
    fn lock(&self, _: &Table, lock: Lock, select: &mut SelectStatement) {
        match lock {
            Lock::None => select,
            Lock::Latest => select.lock_shared(),
            Lock::ForUpdate | Lock::ForDelete => select.lock_exclusive(),
        };
    }

    /// With a join buffer, the optimizer would rather scan a small table, and so lock every row of it.
    /// Unlike an index hint, these settings suit a view and any column. Each server reads only its own.
    fn query(&self, select: SelectStatement, lock: Lock) -> Sql {
        const HEAD: &str = "/*M! SET STATEMENT join_cache_level = 0 FOR */ \
            SELECT /*+ SET_VAR(optimizer_switch = 'block_nested_loop=off') */";
        if lock == Lock::None || !self.takes_text {
            return Sql::Select(select);
        }
        let mut statement = DbBackend::MySql.build(&select);
        statement.sql = statement.sql.replacen("SELECT", HEAD, 1);
        Sql::Text(statement)
    }

    async fn defaults(
        &mut self,
        tables: &Tables<'_>,
        table: TableIdx,
        rows: &[RowIdx],
        mixed: &[ColumnIdx],
        db: Connection<'_>,
    ) -> Result<Defaults, DbErr> {
        match self.takes_text {
            true => defaults::stand_ins(&tables[table], rows, mixed, db).await,
            false => Ok(Defaults::new()),
        }
    }

    async fn learn_for_insert(&mut self, table: &Table, db: Connection<'_>) -> Result<(), DbErr> {
        self.strict_mode.learn_columns(table, db).await
    }

    fn may_share_insert(&self, table: &Table, rows: &[RowIdx]) -> usize {
        self.strict_mode.may_share_insert(table, rows)
    }

    fn insert(&self, mut insert: Insert<'_>) -> Sql {
        self.strict_mode.demand(&mut insert.cells);
        standard::insert_by_repeating(insert, DbBackend::MySql, self.takes_text)
    }

    fn retries_insert(&mut self, error: &DbErr) -> bool {
        self.strict_mode.is_refuted_by(error)
    }

    fn given(&self, table: &Table, matched: &[ColumnIdx], _: &[ColumnIdx], cells: Cells) -> Given {
        given::given(table, matched, cells)
    }

    fn is_among(&self, table: &Table, column: ColumnIdx, cells: Cells) -> Expr {
        let mut values = Vec::from_iter(cells.into_exprs());
        nulls::repeat_instead(&mut values, 1);
        qualified(table, column).is_in(values)
    }

    /// It goes along the key's index, whose order is the graph's own only for one integer.
    fn updates_in_key_order(&self, table: &Table) -> bool {
        update::has_integer_key(table)
    }

    fn update(&self, update: Update<'_>) -> Sql {
        let table = update.table;
        match (update.cells.rows, self.takes_text) {
            (1, _) => Sql::Update(standard::update(self, update)),
            (_, true) => Sql::Text(update::without_scan(table, &update::statement(update))),
            (_, false) => Sql::Update(update::statement(update)),
        }
    }

    fn retries_update(&mut self, table: &Table, error: &DbErr) -> bool {
        let retries = update::refuses_hint(error) && !self.unhinted.contains(&table.schema.entity);
        self.unhinted.extend(retries.then_some(table.schema.entity));
        retries
    }

    /// A scan of the table would lock every row. MariaDB scans for a subquery or a list of one tuple, and
    /// both engines for a list that names a large share of the rows.
    fn delete(&self, table: &Table, keys: Cells) -> Sql {
        let (key, name) = (&table.schema.key, &table.schema.table);
        if keys.rows > 1 && self.takes_text {
            return Sql::Text(delete_by_join(table, keys));
        }
        if key.len() == 1 {
            return Sql::Delete(standard::delete(self, table, keys));
        }
        let (rows, mut values) = (keys.rows, keys.into_exprs());
        let each = (0..rows).map(|_| standard::equal(table, key, values.by_ref().take(key.len())));
        Sql::Delete(
            Query::delete()
                .from_table(name.clone())
                .cond_where(each.fold(Condition::any(), Condition::add))
                .take(),
        )
    }
}

/// `DELETE t FROM given STRAIGHT_JOIN t ON t.a = given.a`. With a plain join the optimizer may scan a
/// small table, and so lock every row of it.
fn delete_by_join(table: &Table, keys: Cells) -> Statement {
    let (key, name) = (&table.schema.key, &table.schema.table);
    let (given, mut sql) = (given::given(table, key, keys), SqlWriterValues::new("?", false));
    for (words, table) in [("DELETE ", name), (" FROM ", &given.table), (" STRAIGHT_JOIN ", name)] {
        write(&mut sql, words);
        MysqlQueryBuilder.prepare_table_ref(table, &mut sql);
    }
    write(&mut sql, " ON ");
    MysqlQueryBuilder.prepare_expr(&standard::equal(table, key, given.columns).into(), &mut sql);
    let (sql, values) = sql.into_parts();
    Statement { sql, values: Some(values), db_backend: DbBackend::MySql }
}

fn write(sql: &mut SqlWriterValues, text: &str) {
    sql.write_str(text).expect("it writes to a `String`");
}
