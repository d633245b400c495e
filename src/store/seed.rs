//! Reading where a table's existing rows end.

use sea_orm::{
    ConnectionTrait, DbBackend, DbErr, QueryResult, Statement,
    sea_query::{
        DynIden, Expr, ExprTrait, IntoTableRef, PostgresQueryBuilder, Query, QueryBuilder,
        SelectStatement, TableRef,
    },
};

use super::Store;
use crate::{Error, ErrorKind, connection::watched, error::Fault, support::as_bigint};

/// The key column of a table that draws its ids from a counter.
#[derive(Clone, Debug)]
pub(crate) struct KeyColumn {
    pub table: TableRef,
    pub column: DynIden,
}

impl KeyColumn {
    /// The first id above every row up to `max` that the caller sees, with its uncommitted ones.
    ///
    /// This must be a plain SELECT: inside MySQL's UPDATE it would wait behind the caller's inserts.
    pub(crate) async fn first_free(
        &self,
        max: i64,
        db: &impl ConnectionTrait,
    ) -> Result<i64, Error> {
        Ok(floor_of(&self.read(&self.select(max, db.get_database_backend()), db).await?)?)
    }

    /// [`first_free`](Self::first_free), and this column by a name that leads to it on any connection.
    /// On PostgreSQL the caller's session may have a search path of its own.
    pub(crate) async fn find(
        &self,
        max: i64,
        db: &impl ConnectionTrait,
    ) -> Result<(i64, Self), Error> {
        if db.get_database_backend() != DbBackend::Postgres {
            return Ok((self.first_free(max, db).await?, self.clone()));
        }
        let (mut select, mut name) = (self.select(max, DbBackend::Postgres), String::new());
        PostgresQueryBuilder.prepare_table_ref(&self.table, &mut name);
        let schema = "(SELECT nspname::text FROM pg_namespace WHERE oid = \
                      (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1)))";
        let rows = self.read(select.expr(Expr::cust_with_values(schema, [name])), db).await?;
        let schema = rows.first().map(|row| row.try_get_by_index::<Option<String>>(1));
        let table = match schema.transpose()?.flatten() {
            Some(schema) => (schema, self.table.sea_orm_table().clone()).into_table_ref(),
            None => self.table.clone(),
        };
        Ok((floor_of(&rows)?, Self { table, column: self.column.clone() }))
    }

    fn select(&self, max: i64, backend: DbBackend) -> SelectStatement {
        let id = Expr::col((self.table.sea_orm_table().clone(), self.column.clone()));
        Query::select()
            .expr(as_bigint(ExprTrait::max(id.clone()), backend))
            .from(self.table.clone())
            .and_where(id.lte(Expr::Constant(max.into())))
            .take()
    }

    async fn read(
        &self,
        select: &SelectStatement,
        db: &impl ConnectionTrait,
    ) -> Result<Vec<QueryResult>, Error> {
        let explain = |error: DbErr| {
            let fix = match Fault::of(&error) {
                Fault::Login => Fault::LOGIN_ADVICE,
                Fault::Denied => {
                    "grant this user SELECT on it, or write `#[key_table(seed = false)]`"
                }
                _ => return error.into(),
            };
            Error::denied(self.table.sea_orm_table().to_string(), fix, error)
        };
        watched(db, async { db.query_all(select).await.map_err(explain) }).await
    }
}

impl Store {
    /// The first id above every committed row up to `max`. The caller does not see those that its
    /// transaction has deleted, and a rollback brings them back.
    ///
    /// `None` if they cannot be read now. This never waits for a lock, which may be the caller's own.
    #[cfg_attr(not(feature = "sqlx-sqlite"), allow(unused_variables))]
    pub(crate) async fn first_free(
        &self,
        key: &KeyColumn,
        max: i64,
        caller_is_pool: bool,
    ) -> Result<Option<i64>, Error> {
        let select = self.backend.build(&key.select(max, self.backend)).sql;
        let sql = match self.backend {
            #[cfg(feature = "sqlx-sqlite")]
            DbBackend::Sqlite => {
                use super::own_sqlite::{committing, read_beside};

                let db = self.connections.get()?;
                return match caller_is_pool {
                    true => judge(committing(select, &db).await),
                    false => read_beside(&select, &db).await.map_or(Ok(None), |it| judge(Ok(it))),
                };
            }
            DbBackend::Postgres => format!("SET LOCAL lock_timeout = 1; {select}"),
            // MariaDB obeys the first comment, and MySQL, whose lock timeout is at least a second,
            // the second.
            _ => select.replacen(
                "SELECT",
                "/*M! SET STATEMENT lock_wait_timeout = 0 FOR */ SELECT /*+ MAX_EXECUTION_TIME(100) */",
                1,
            ),
        };
        let query = &Statement::from_string(self.backend, sql);
        self.run("", |_, db| async move { judge(db.query_all_raw(query.clone()).await) }).await
    }
}

/// What a read of the committed rows comes to.
fn judge(read: Result<Vec<QueryResult>, DbErr>) -> Result<Option<i64>, Error> {
    match read {
        Ok(rows) => Ok(Some(floor_of(&rows)?)),
        Err(error) if Fault::of(&error) == Fault::Conflict => Ok(None),
        Err(error) => match Error::from(error) {
            error @ Error::WrongCall { .. } => Err(error),
            error if error.kind() == ErrorKind::Unavailable => Err(error),
            // The table is uncommitted or temporary, or needs the role of the caller's session. Asking
            // again would not help.
            _ => Ok(Some(1)),
        },
    }
}

fn floor_of(rows: &[QueryResult]) -> Result<i64, DbErr> {
    let highest = rows.first().map(|row| row.try_get_by_index::<Option<i64>>(0)).transpose()?;
    Ok(highest.flatten().map_or(1, |id| id.saturating_add(1)))
}
