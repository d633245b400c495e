//! The statements on the key table. Their numbers are stored values, not ids.

use sea_orm::{
    DbBackend, Value,
    sea_query::{
        DynIden, Expr, ExprTrait, Func, InsertStatement, OnConflict, Query, SelectStatement,
        UpdateStatement,
    },
};

use crate::{
    layout::{Layout, Names},
    support::as_bigint,
};

/// Makes this one commit durable and synchronously replicated, whatever the session's setting.
/// It is local to the transaction, so a pooler has nothing to leak to its next client.
pub(super) const DURABLE_COMMIT: &str = "set_config('synchronous_commit', \
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, \
    true)";

/// Whose connection a statement runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whose {
    /// The `KeyTable`'s, where each statement commits.
    Own,
    /// The caller's, which may be a transaction, and whose settings are not ours to change.
    Callers,
}

#[derive(Debug)]
pub(super) struct Statements {
    pub backend: DbBackend,
    pub whose: Whose,
    pub names: Names,
    /// Whether an UPDATE matches only the name as it is spelled, whatever the column's collation.
    pub has_exact_names: bool,
    extra: Option<(&'static str, i32)>,
}

impl Statements {
    pub fn new(layout: &Layout, backend: DbBackend, whose: Whose) -> Self {
        Self {
            backend,
            whose,
            names: layout.names(backend),
            has_exact_names: false,
            extra: layout.extra(),
        }
    }

    /// Sets the counter to `max(counter, floor) + size` if it lies in `lowest..=highest`, and
    /// reports the sum: as a row, or on MySQL as the last insert id.
    pub fn add(
        &self,
        name: &str,
        floor: i64,
        size: i64,
        lowest: i64,
        highest: i64,
    ) -> UpdateStatement {
        let sum = Expr::from(Func::greatest([self.value(), self.arg(floor)])).add(self.arg(size));
        let sum = match self.backend {
            DbBackend::MySql => Func::cust("LAST_INSERT_ID").arg(sum).into(),
            _ => sum,
        };
        let mut update = self.update(name, sum);
        update.and_where(self.value().between(self.arg(lowest), self.arg(highest)));
        update
    }

    /// Sets the counter to `to` if it is at most `highest`.
    pub fn set(&self, name: &str, to: i64, highest: i64) -> UpdateStatement {
        let mut update = self.update(name, self.arg(to));
        update.and_where(self.value().lte(self.arg(highest)));
        update
    }

    /// Creates the counter unless it exists.
    pub fn create(&self, name: &str, value: i64) -> InsertStatement {
        let key = &self.names.name_column;
        let mut columns = vec![key.clone(), self.names.value_column.clone()];
        let mut values = vec![self.arg(name), self.arg(value)];
        if let Some((column, value)) = self.extra {
            columns.push(column.into());
            values.push(self.arg(value));
        }
        Query::insert()
            .into_table(self.names.table_ref())
            .columns(columns)
            .values_panic(values)
            .on_conflict(OnConflict::column(key.clone()).do_nothing_on([key.clone()]).to_owned())
            .to_owned()
    }

    /// Every counter as `name` and `next_id`, which is NULL unless it is an integer.
    pub fn list(&self) -> SelectStatement {
        let name = match self.backend {
            DbBackend::MySql => self.name().cast_as("CHAR"),
            _ => self.name().cast_as("TEXT"),
        };
        let value = Expr::case(self.is_integer(), as_bigint(self.value(), self.backend));
        Query::select()
            .expr_as(name, "name")
            .expr_as(value, "next_id")
            .from(self.names.table_ref())
            .to_owned()
    }

    /// One row of [`list`](Self::list).
    pub fn read(&self, name: &str) -> SelectStatement {
        let mut select = self.list();
        if self.whose == Whose::Callers {
            // The lock makes a transaction see past its snapshot.
            select.lock_exclusive();
        }
        select.and_where(self.name().eq(self.arg(name))).take()
    }

    /// The rows of [`list`](Self::list) that hold no integer.
    pub fn find_bad(&self) -> SelectStatement {
        self.list().and_where(self.is_integer().not()).to_owned()
    }

    /// Changes nothing, and fails where a reservation would be refused.
    pub fn probe(&self) -> UpdateStatement {
        self.update("", self.value()).and_where(Expr::cust("1 = 0")).to_owned()
    }

    fn update(&self, name: &str, value: Expr) -> UpdateStatement {
        let mut update = Query::update();
        update
            .table(self.names.table_ref())
            .value(self.names.value_column.clone(), value)
            .and_where(self.name().eq(self.arg(name)))
            .and_where(self.is_integer());
        let bytewise = match self.backend {
            DbBackend::Postgres => Some("CAST($1 AS TEXT) COLLATE \"C\""),
            DbBackend::Sqlite => Some("? COLLATE BINARY"),
            // A caller's connection to MySQL reads the row before it updates it, and compares the name then.
            _ => None,
        };
        if let Some(bytewise) = bytewise.filter(|_| self.has_exact_names) {
            update.and_where(Expr::cust_with_expr(bytewise, self.name()).eq(self.arg(name)));
        }
        let stored = as_bigint(Expr::col(self.names.value_column.clone()), self.backend);
        match (self.backend, self.whose) {
            // Without autocommit the reservation would be acknowledged and never committed.
            (DbBackend::MySql, Whose::Own) => update.and_where(Expr::cust("@@autocommit = 1")),
            (DbBackend::MySql, Whose::Callers) => &mut update,
            (DbBackend::Postgres, Whose::Own) => {
                update.returning(Query::returning().exprs([stored, Expr::cust(DURABLE_COMMIT)]))
            }
            _ => update.returning(Query::returning().expr(stored)),
        };
        update
    }

    /// A bound value; or an escaped literal, where the `KeyTable`'s own connection binds none.
    fn arg(&self, value: impl Into<Value>) -> Expr {
        match (self.backend, self.whose) {
            (DbBackend::Postgres | DbBackend::Sqlite, Whose::Own) => Expr::Constant(value.into()),
            _ => Expr::Value(value.into()),
        }
    }

    fn is_integer(&self) -> Expr {
        match self.backend {
            // Any column of SQLite's can hold text, which counts as 0, or a float, which repeats.
            DbBackend::Sqlite => {
                Expr::from(Func::cust("typeof").arg(self.value())).eq(Expr::cust("'integer'"))
            }
            _ => self.value().is_not_null(),
        }
    }

    fn name(&self) -> Expr {
        self.column(&self.names.name_column)
    }

    fn value(&self) -> Expr {
        self.column(&self.names.value_column)
    }

    /// Qualified, because SQLite reads a bare quoted name that matches no column as a string.
    fn column(&self, column: &DynIden) -> Expr {
        Expr::col((self.names.table.clone(), column.clone()))
    }
}
