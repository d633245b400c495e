//! PostgreSQL.

#[cfg(feature = "sqlx-postgres")]
mod arrays;
mod identities;

use std::collections::BTreeSet;

use sea_orm::{
    DbBackend, DbErr,
    sea_query::{
        Asterisk, CommonTableExpression, Expr, ExprTrait, Func, InsertStatement, JoinType,
        LockType, Order, Query, SelectStatement, SubQueryStatement, WithClause,
    },
};

use self::identities::overriding;
use super::{Dialect, Engine, Insert, Knots, Lock, as_sql, standard, unbindable};
use crate::graph::{
    batch::{Cells, Defaults, Limits, MOST_BYTES},
    connection::{Connection, Sql},
    model::{ColumnIdx, IndexVec, RowIdx, Table, TableIdx, Tables},
};

pub(super) static ENGINE: Engine = Engine {
    // It checks foreign keys when a statement ends.
    knots: Knots::InOneStatement,
    knots_in_callers_transaction: Knots::InOneStatement,
    returns_updated_rows: true,
    locks_rows: true,
    locks_as_it_joins: false,
    reads_a_snapshot: false,
    stamps_updates: false,
    stores_offsets: false,
    stores_scales: true,
    join: JoinType::InnerJoin,
};

pub(super) struct Postgres {
    takes_text: bool,
    /// A mock's log should show the values as they were given.
    #[cfg(feature = "sqlx-postgres")]
    is_mock: bool,
}

impl Postgres {
    pub fn new(db: Connection<'_>) -> Self {
        Self {
            takes_text: db.0.takes_text(),
            #[cfg(feature = "sqlx-postgres")]
            is_mock: db.0.is_mock(),
        }
    }

    /// The key's place in a row, if `insert` may have to override a `GENERATED ALWAYS` identity.
    fn key_to_override(&self, insert: &Insert<'_>) -> Option<usize> {
        let Insert { table, columns, .. } = insert;
        let overrides = self.takes_text && table.has_sequence();
        columns.iter().position(|&column| overrides && column == table.schema.key[0])
    }

    fn head_to_override(&self, insert: &Insert<'_>) -> Option<String> {
        self.key_to_override(insert).map(|_| identities::head(insert))
    }

    fn insert_statement(&self, mut insert: Insert<'_>) -> InsertStatement {
        let guard = self.key_to_override(&insert);
        let guard = guard.and_then(|at| Some((at, identities::refusal_of_others(&insert)?)));
        #[cfg(feature = "sqlx-postgres")]
        if self.binds_arrays(insert.table, insert.columns, &insert.cells) {
            let mut statement = standard::insert_into(&insert);
            let (given, mut select) = (arrays::unnest(insert.cells), Query::select());
            select.exprs(given.columns).from(given.table);
            select.and_where_option(guard.map(|(_, condition)| condition));
            statement.select_from(select).expect("the SELECT has an expression per column");
            return statement;
        }
        // A list of values has no WHERE, so the condition goes around the first key.
        if let Some((at, condition)) = guard {
            let cells = &mut insert.cells;
            let key = cells.exprs.remove(&at);
            let key = key.unwrap_or_else(|| cells.cast(at, cells.values[at].clone().into()));
            cells.exprs.insert(at, Expr::case(condition, key).into());
        }
        standard::insert(insert)
    }
}

#[async_trait::async_trait]
impl Dialect for Postgres {
    fn limits(&self) -> Limits {
        Limits {
            binds: 65_535,
            bytes: MOST_BYTES,
            packet: None,
            keys: usize::MAX,
            unbindable: |value, _| unbindable::huge_number(value),
        }
    }

    /// The rollback makes the constraints deferred again.
    async fn check_deferred(&self, db: Connection<'_>) -> Result<(), DbErr> {
        const CHECK: &str = "SAVEPOINT key_table_check; SET CONSTRAINTS ALL IMMEDIATE; \
            ROLLBACK TO SAVEPOINT key_table_check";
        if self.takes_text {
            db.0.run_unprepared(CHECK).await?;
        }
        Ok(())
    }

    fn lock(&self, table: &Table, lock: Lock, select: &mut SelectStatement) {
        let lock = match lock {
            Lock::None | Lock::Latest => return,
            Lock::ForUpdate => LockType::NoKeyUpdate,
            Lock::ForDelete => LockType::Update,
        };
        for &column in &table.schema.key {
            select.order_by_expr(standard::qualified(table, column), Order::Asc);
        }
        select.lock_with_tables(lock, [table.schema.name]);
    }

    /// The driver binds a string as `text`, and a column of `char(n)` or `citext` would then be compared
    /// as `text` too. The casts name no length, so they cut nothing.
    async fn text_casts(
        &self,
        table: &Table,
        db: Connection<'_>,
    ) -> Result<IndexVec<ColumnIdx, Option<&'static str>>, DbErr> {
        let (columns, mut types) = (table.schema.columns.indices(), Query::select());
        let is_text = |&column: &ColumnIdx| !table.schema.columns[column].is_small();
        for column in columns.clone().filter(is_text) {
            let mut none = Query::select();
            none.expr(standard::qualified(table, column)).from(table.schema.table.clone());
            // Beside a NULL, a domain becomes its base type.
            let value =
                Func::coalesce([none.and_where(Expr::cust("FALSE")).take().into(), Expr::null()]);
            types.expr_as(
                Expr::from(Func::cust("pg_typeof").arg(value)).cast_as("text"),
                column.index().to_string(),
            );
        }
        let answer = db.0.fetch(Sql::Select(types)).await?;
        let cast = |column: ColumnIdx| match &*answer
            .first()?
            .try_get::<String>("", &column.index().to_string())
            .ok()?
        {
            "character" => Some("bpchar"),
            "citext" => Some("citext"),
            _ => None,
        };
        Ok(columns.map(cast).collect())
    }

    #[cfg(feature = "sqlx-postgres")]
    fn binds_arrays(&self, table: &Table, columns: &[ColumnIdx], cells: &Cells) -> bool {
        !self.is_mock && arrays::can_hold(table, columns, cells)
    }

    async fn defaults(
        &mut self,
        _: &Tables<'_>,
        _: TableIdx,
        _: &[RowIdx],
        mixed: &[ColumnIdx],
        _: Connection<'_>,
    ) -> Result<Defaults, DbErr> {
        Ok(mixed.iter().map(|&column| (column, Expr::cust("DEFAULT"))).collect())
    }

    fn insert(&self, insert: Insert<'_>) -> Sql {
        let heads = Vec::from_iter(self.head_to_override(&insert));
        overriding(
            as_sql(self.insert_statement(insert), DbBackend::Postgres, self.takes_text),
            &heads,
        )
    }

    /// `WITH a AS (INSERT … RETURNING 1), b AS (…) SELECT (SELECT count(*) FROM a), (…)`.
    fn insert_at_once(&self, inserts: Vec<Insert<'_>>, in_transaction: bool) -> Option<Sql> {
        let (mut with, mut counts) = (WithClause::new(), Query::select());
        let (mut binds, mut bytes, mut number) = (0, 0, 0);
        let heads: BTreeSet<_> =
            inserts.iter().filter_map(|insert| self.head_to_override(insert)).collect();
        for insert in inserts {
            let sent = insert.cells.rows as i64;
            bytes += insert.cells.bytes;
            binds += match self.binds_arrays(insert.table, insert.columns, &insert.cells) {
                true => 2 * insert.cells.width,
                false => insert.cells.binds(),
            };
            let mut statement = self.insert_statement(insert);
            statement.returning(Query::returning().expr(Expr::cust("1")));
            let stored = add_counted(&mut with, &mut number, statement.into());
            counts.expr(match in_transaction {
                true => stored,
                // Nothing could be rolled back, so a missing row must divide by zero.
                false => Expr::cust("1").div(stored.eq(sent).cast_as("int")),
            });
            binds += 1;
        }
        let limits = self.limits();
        (binds <= limits.binds && bytes <= limits.bytes).then(|| match heads.is_empty() {
            true => Sql::With(counts.with(with)),
            false => overriding(Sql::Text(DbBackend::Postgres.build(&counts.with(with))), &heads),
        })
    }

    fn delete_at_once(&self, deletes: Vec<(&Table, Cells)>) -> Option<Sql> {
        let (mut with, mut counts, mut binds, mut number) =
            (WithClause::new(), Query::select(), 0, 0);
        for (table, keys) in deletes {
            binds += if self.binds_arrays(table, &table.schema.key, &keys) {
                keys.width
            } else {
                keys.binds()
            };
            let mut statement = standard::delete(self, table, keys);
            statement.returning(Query::returning().expr(Expr::cust("1")));
            counts.expr(add_counted(&mut with, &mut number, statement.into()));
        }
        (binds <= self.limits().binds).then(|| Sql::With(counts.with(with)))
    }

    #[cfg(feature = "sqlx-postgres")]
    fn given(
        &self,
        table: &Table,
        _: &[ColumnIdx],
        all: &[ColumnIdx],
        cells: Cells,
    ) -> standard::Given {
        match self.binds_arrays(table, all, &cells) {
            true => arrays::unnest(cells),
            false => standard::values_list(cells),
        }
    }

    #[cfg(feature = "sqlx-postgres")]
    fn is_among(&self, table: &Table, column: ColumnIdx, mut cells: Cells) -> Expr {
        let name = standard::qualified(table, column);
        if !self.binds_arrays(table, &[column], &cells) {
            return name.is_in(cells.into_exprs());
        }
        // A list may have been padded with NULL, which the driver cannot bind inside an array.
        cells.values.retain(sea_orm::Value::is_some);
        let array = Expr::Value(arrays::array(cells.values));
        name.eq(Func::cust("ANY").arg(match cells.casts.get(&0) {
            Some(element) => array.as_enum(format!("{element}[]")),
            None => array,
        }))
    }
}

/// Adds a statement that returns a row for each that it writes, and gives their count. A CTE runs
/// when it is first read, so the statements run in the order of their counts.
fn add_counted(with: &mut WithClause, number: &mut usize, statement: SubQueryStatement) -> Expr {
    *number += 1;
    let name = format!("written_{number}");
    with.cte(CommonTableExpression::new().table_name(name.clone()).query(statement).to_owned());
    Query::select().expr(Expr::col(Asterisk).count()).from(name).take().into()
}
