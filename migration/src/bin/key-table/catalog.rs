//! How far ids have come and can go, found through the catalog.

use sea_orm_key_table::__private::{Names, as_bigint, integer_capacity};
use sea_orm_migration::{
    prelude::*,
    sea_orm::{DatabaseConnection, DbBackend, Statement},
};

use crate::{Failure, own_ids::OwnIds};

// Each takes a schema or NULL, and a table, and gives the name and type of each key column.
// PostgreSQL's `indkey` lists an index's INCLUDE columns too, after those of its key.
const POSTGRES: &str = "
    SELECT attname::text, format_type(coalesce(nullif(typbasetype, 0), atttypid), atttypmod)
    FROM pg_index JOIN pg_attribute ON attrelid = indrelid
        AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
    JOIN pg_type ON pg_type.oid = atttypid
    WHERE indisprimary AND indrelid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))";
const MYSQL: &str = "
    SELECT CAST(column_name AS CHAR), CAST(column_type AS CHAR) FROM information_schema.columns
    WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? AND column_key = 'PRI'";
// Whatever an integer column is called in SQLite, it has 64 bits.
const SQLITE: &str = "
    SELECT name, CASE WHEN type LIKE '%int%' OR type LIKE 'long' OR type LIKE 'number%'
        THEN 'bigint' ELSE type END
    FROM pragma_table_info(?2, ?1) WHERE pk";

/// How far a table's ids have come, and can go.
pub struct Extent {
    pub max_id: Option<i64>,
    pub capacity: i64,
    /// The ids that the key column gives by itself, and the lowest of them that a row has already.
    pub own_ids: Option<(OwnIds, Option<i64>)>,
}

/// The extent of `table`, counting rows up to `max`. `None` if there is no such table with one
/// integer column as its key.
pub async fn extent(
    schema: Option<&str>,
    table: &str,
    max: i64,
    db: &DatabaseConnection,
) -> Result<Option<Extent>, Failure> {
    let backend = db.get_database_backend();
    let sql = match backend {
        DbBackend::Postgres => POSTGRES,
        DbBackend::MySql => MYSQL,
        _ => SQLITE,
    };
    let arguments = [schema.map(str::to_owned).into(), table.into()];
    let keys = db.query_all_raw(Statement::from_sql_and_values(backend, sql, arguments)).await?;
    let [key] = &*keys else { return Ok(None) };
    let (column, column_type): (String, String) = key.try_get_many_by_index()?;
    let Some(capacity) = integer_capacity(&column_type) else { return Ok(None) };

    let from = match schema {
        Some(schema) => (schema.to_owned(), table.to_owned()).into_table_ref(),
        None => table.to_owned().into_table_ref(),
    };
    let own_ids = OwnIds::of(schema, table, &column, db).await?;
    let id = Expr::col(column);
    let read = async |id: FunctionCall, among: Expr| {
        let select =
            Query::select().expr(as_bigint(id, backend)).from(from.clone()).and_where(among).take();
        let unreadable =
            |error| Failure::CouldNotLook(format!("could not read the table {table:?}: {error}"));
        let row = db.query_one(&select).await.map_err(unreadable)?;
        Ok::<_, Failure>(
            row.map(|row| row.try_get_by_index::<Option<i64>>(0)).transpose()?.flatten(),
        )
    };
    let max_id = read(Func::max(id.clone()), id.clone().lte(max)).await?;
    let own_ids = match own_ids {
        Some(own) => {
            Some(read(Func::min(id.clone()), id.gte(own.next)).await.map(|taken| (own, taken))?)
        }
        None => None,
    };
    Ok(Some(Extent { max_id, capacity, own_ids }))
}

/// The highest value that the key table's value column holds.
pub async fn column_capacity(names: &Names, db: &DatabaseConnection) -> Result<i64, Failure> {
    let backend = db.get_database_backend();
    let sql = match backend {
        DbBackend::Postgres => {
            "SELECT CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) \
             ELSE format_type(atttypid, atttypmod) END \
             FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attname = $3 \
             AND attrelid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))"
        }
        DbBackend::MySql => {
            "SELECT CAST(column_type AS CHAR) FROM information_schema.columns \
             WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? AND column_name = ?"
        }
        _ => return Ok(i64::MAX),
    };
    let arguments = [
        names.schema.clone().into(),
        names.table.clone().into(),
        names.value_column.to_string().into(),
    ];
    let row = db.query_one_raw(Statement::from_sql_and_values(backend, sql, arguments)).await?;
    let column_type = row.map(|row| row.try_get_by_index::<String>(0)).transpose()?;
    Ok(column_type.as_deref().and_then(integer_capacity).unwrap_or(i64::MAX))
}
