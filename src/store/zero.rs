//! The id 0. MySQL takes it for "no id" in an `AUTO_INCREMENT` column, and silently stores the next number.

use sea_orm::{
    ConnectionTrait, DbBackend, DbErr, Statement, Value,
    sea_query::{MysqlQueryBuilder, QueryBuilder, TableRef},
};

/// Whether a 0 in a key needs a look at its column before it is inserted through `db`.
pub(crate) fn may_be_replaced(db: &impl ConnectionTrait) -> bool {
    db.get_database_backend() == DbBackend::MySql && !db.is_mock_connection()
}

pub(crate) fn is_zero(value: &Value) -> bool {
    use Value::*;

    matches!(
        value,
        TinyInt(Some(0))
            | SmallInt(Some(0))
            | Int(Some(0))
            | BigInt(Some(0))
            | TinyUnsigned(Some(0))
            | SmallUnsigned(Some(0))
            | Unsigned(Some(0))
            | BigUnsigned(Some(0))
    )
}

/// Why this session cannot insert a 0 into `column`, if it cannot.
pub(crate) async fn problem(
    table: &TableRef,
    column: &str,
    db: &impl ConnectionTrait,
) -> Result<Option<String>, DbErr> {
    // Unlike `information_schema`, this finds a temporary table too.
    let mut sql = String::from("SHOW COLUMNS FROM ");
    MysqlQueryBuilder.prepare_table_ref(table, &mut sql);
    sql += " WHERE LOWER(Field) = LOWER(?) AND Extra LIKE '%auto_increment%' \
            AND @@sql_mode NOT LIKE '%NO_AUTO_VALUE_ON_ZERO%'";
    let query = Statement::from_sql_and_values(DbBackend::MySql, sql, [column.into()]);
    Ok((!db.query_all_raw(query).await?.is_empty()).then(|| {
        format!(
            "`{column}` is 0, which its AUTO_INCREMENT would replace by another id; leave it unset, \
             or add NO_AUTO_VALUE_ON_ZERO to `sql_mode`"
        )
    }))
}
