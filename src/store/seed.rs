//! Reading where a table's existing rows end.

use sea_orm::{
    ConnectionTrait,
    sea_query::{DynIden, Expr, ExprTrait, Query, TableRef},
};

use crate::{Error, error::Fault, support::as_bigint};

/// The key column of a table that draws its ids from a counter.
#[derive(Clone, Debug)]
pub(crate) struct KeyColumn {
    pub table: TableRef,
    pub column: DynIden,
}

impl KeyColumn {
    /// The first id above every row up to `max`.
    ///
    /// This must be a plain SELECT on the caller's connection. On another connection it would
    /// wait behind the caller's DDL; inside MySQL's UPDATE, behind the caller's inserts.
    pub(crate) async fn first_free(
        &self,
        max: i64,
        db: &impl ConnectionTrait,
    ) -> Result<i64, Error> {
        let table = self.table.sea_orm_table();
        let id = Expr::col((table.clone(), self.column.clone()));
        let select = Query::select()
            .expr(as_bigint(ExprTrait::max(id.clone()), db.get_database_backend()))
            .from(self.table.clone())
            .and_where(id.lte(max))
            .to_owned();
        let rows = db.query_all(&select).await.map_err(|error| {
            let fix = match Fault::of(&error) {
                Fault::Login => Fault::LOGIN_ADVICE,
                Fault::Denied => {
                    "grant this user SELECT on it, or write `#[key_table(seed = false)]`"
                }
                _ => return error.into(),
            };
            Error::denied(table.to_string(), fix, error)
        })?;
        let highest = rows.first().map(|row| row.try_get_by_index::<Option<i64>>(0)).transpose()?;
        Ok(highest.flatten().map_or(1, |id| id.saturating_add(1)))
    }
}
