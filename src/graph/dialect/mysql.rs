//! MySQL and MariaDB.

mod defaults;
mod given;
mod strict_mode;

use std::fmt::Write;

use sea_orm::{
    Condition, DbBackend, DbErr, Statement,
    sea_query::{
        Expr, JoinType, MysqlQueryBuilder, Query, QueryBuilder, SelectStatement, SqlWriterValues,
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
    /// The bytes that a statement may carry, once the server has been asked.
    bytes: Option<usize>,
    strict_mode: StrictMode,
}

impl MySql {
    pub fn new(db: Connection<'_>) -> Self {
        Self {
            takes_text: db.0.takes_text(),
            has_returning: db.0.has_returning(),
            bytes: None,
            strict_mode: StrictMode::Presumed,
        }
    }

    /// `{head} given STRAIGHT_JOIN t ON t.a = given.a`, and the given values of `others`, which
    /// follow the key in a row of `cells`.
    ///
    /// With a plain join the optimizer may scan a small table, and so lock every row of it.
    fn join_by_key(
        &self,
        head: &str,
        table: &Table,
        others: &[ColumnIdx],
        cells: Cells,
    ) -> (SqlWriterValues, Vec<Expr>) {
        let key = &table.schema.key;
        let Given { table: given, mut columns } =
            self.given(table, key, &[key, others].concat(), cells);
        let rest = columns.split_off(key.len());
        let mut sql = SqlWriterValues::new("?", false);
        write(&mut sql, head);
        MysqlQueryBuilder.prepare_table_ref(&given, &mut sql);
        write(&mut sql, " STRAIGHT_JOIN ");
        MysqlQueryBuilder.prepare_table_ref(&table.schema.table, &mut sql);
        write(&mut sql, " ON ");
        MysqlQueryBuilder.prepare_expr(&standard::equal(table, key, columns).into(), &mut sql);
        (sql, rest)
    }
}

#[async_trait::async_trait]
impl Dialect for MySql {
    fn limits(&self) -> Limits {
        Limits {
            binds: 65_535,
            bytes: self.bytes.unwrap_or(ALWAYS_FITS),
            // A prepared union takes the server some kilobytes per row.
            keys: 3600,
            unbindable: unbindable::rich_type,
        }
    }

    async fn raise_limits(&mut self, db: Connection<'_>) -> Result<bool, DbErr> {
        if self.bytes.is_some() {
            return Ok(false);
        }
        let limit = as_bigint(Expr::cust("@@max_allowed_packet"), DbBackend::MySql);
        let answer = db.0.fetch(Sql::Select(Query::select().expr(limit).take())).await?;
        let packet = answer.first().map(|row| row.try_get_by_index::<i64>(0)).transpose()?;
        // A quarter is kept for what the sizes of the values leave out.
        self.bytes = Some(MOST_BYTES.min(packet.unwrap_or(0) as usize / 4 * 3));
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

    fn may_share_insert(&mut self, table: &Table, rows: &[RowIdx]) -> usize {
        self.strict_mode.may_share_insert(table, rows)
    }

    fn insert(&self, mut insert: Insert<'_>) -> Sql {
        self.strict_mode.demand(&mut insert.cells);
        standard::insert_by_repeating(insert, DbBackend::MySql, self.takes_text)
    }

    fn retries_insert(&mut self, error: &DbErr) -> bool {
        self.strict_mode.is_refuted_by(error)
    }

    fn given(
        &self,
        table: &Table,
        matched: &[ColumnIdx],
        all: &[ColumnIdx],
        cells: Cells,
    ) -> Given {
        given::given(table, matched, all, cells)
    }

    fn update(&self, update: Update<'_>) -> Sql {
        if update.cells.rows == 1 || !self.takes_text {
            return Sql::Update(standard::update(self, update));
        }
        let Update { table, columns, pinned, cells, .. } = update;
        let (mut sql, values) = self.join_by_key("UPDATE ", table, columns, cells);
        let values =
            values.into_iter().chain(pinned.iter().map(|&column| qualified(table, column)));
        for (at, (&column, value)) in columns.iter().chain(pinned).zip(values).enumerate() {
            write(&mut sql, if at == 0 { " SET " } else { ", " });
            MysqlQueryBuilder.prepare_expr(&qualified(table, column), &mut sql);
            write(&mut sql, " = ");
            MysqlQueryBuilder.prepare_expr(&value, &mut sql);
        }
        text(sql)
    }

    /// A scan of the table would lock every row. MariaDB scans for a subquery or a list of one tuple, and
    /// both engines for a list that names a large share of the rows.
    fn delete(&self, table: &Table, keys: Cells) -> Sql {
        let (key, name) = (&table.schema.key, &table.schema.table);
        if keys.rows > 1 && self.takes_text {
            let mut head = String::from("DELETE ");
            MysqlQueryBuilder.prepare_table_ref(name, &mut head);
            return text(self.join_by_key(&(head + " FROM "), table, &[], keys).0);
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

fn write(sql: &mut SqlWriterValues, text: &str) {
    sql.write_str(text).expect("it writes to a `String`");
}

fn text(sql: SqlWriterValues) -> Sql {
    let (sql, values) = sql.into_parts();
    Sql::Text(Statement { sql, values: Some(values), db_backend: DbBackend::MySql })
}
