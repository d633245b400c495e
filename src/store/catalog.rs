//! The start-up checks: what the catalog shows that would silently let an id be issued twice.

use sea_orm::{ConnectionTrait, DbBackend, Statement, Value};

use crate::{
    Error,
    layout::{NAME_LIMIT, Names},
};

// Each query takes the schema, the table, the name column and the value column, and gives one row
// with the same columns.

// `parts` is the table with its partitions at every depth. Neon runs with fsync=off, because a
// service of its own stores the log; and CockroachDB has no such setting.
const POSTGRES: &str = "
    WITH RECURSIVE t AS (
        SELECT oid, relhastriggers, relnamespace FROM pg_class
        WHERE oid = to_regclass(concat_ws('.', quote_ident($1), quote_ident($2)))
    ), parts AS (
        SELECT oid FROM t UNION SELECT inhrelid FROM pg_inherits JOIN parts ON inhparent = parts.oid
    ), c AS (
        SELECT attname::text AS name, attnum, CASE typtype
            WHEN 'd' THEN format_type(typbasetype, typtypmod)
            ELSE format_type(atttypid, atttypmod) END AS type
        FROM t JOIN pg_attribute ON attrelid = t.oid JOIN pg_type ON pg_type.oid = atttypid
    )
    SELECT (SELECT type FROM c WHERE name = $3) AS name_type,
        (SELECT type FROM c WHERE name = $4) AS value_type,
        (SELECT count(*) FROM pg_index JOIN c ON attnum = indkey[0]
            WHERE indrelid = t.oid AND name = $3 AND indnkeyatts = 1 AND indisunique
            AND indisvalid AND indimmediate AND indpred IS NULL) AS unique_indexes,
        (SELECT nspname::text FROM pg_namespace n WHERE n.oid = relnamespace) AS home,
        relhastriggers::int::bigint AS triggers,
        CASE WHEN EXISTS (SELECT 1 FROM parts JOIN pg_class r ON r.oid = parts.oid
            WHERE relpersistence <> 'p')
            THEN 'it or a partition of it is UNLOGGED or temporary, so a crash would reset its \
counters; run ALTER TABLE .. SET LOGGED' END AS hazard,
        CASE WHEN current_setting('fsync', true) = 'off'
            AND current_setting('neon.timeline_id', true) IS NULL THEN 'fsync=off' END AS weak_setting
    FROM t";

const MYSQL: &str = "
    SELECT CAST((SELECT column_type FROM information_schema.columns
            WHERE table_schema = COALESCE($1, DATABASE()) AND table_name = $2 AND column_name = $3)
            AS CHAR) AS name_type,
        CAST((SELECT column_type FROM information_schema.columns
            WHERE table_schema = COALESCE($1, DATABASE()) AND table_name = $2 AND column_name = $4)
            AS CHAR) AS value_type,
        (SELECT COUNT(*) FROM (SELECT 1 FROM information_schema.statistics
            WHERE table_schema = COALESCE($1, DATABASE()) AND table_name = $2 AND non_unique = 0
            GROUP BY index_name HAVING COUNT(*) = 1 AND SUM(column_name = $3) = 1) AS i)
            AS unique_indexes,
        (SELECT COUNT(*) FROM information_schema.triggers
            WHERE event_object_schema = COALESCE($1, DATABASE()) AND event_object_table = $2)
            AS triggers,
        NULL AS home,
        CASE WHEN @@autocommit = 0 THEN 'connections start with autocommit=0, so a reservation \
would never be committed; turn autocommit on'
        WHEN EXISTS (SELECT 1 FROM information_schema.tables JOIN information_schema.engines
            USING (engine) WHERE table_schema = COALESCE($1, DATABASE()) AND table_name = $2
            AND transactions <> 'YES') THEN 'its storage engine is not transactional, so a crash \
could reset its counters; run ALTER TABLE .. ENGINE=InnoDB' END AS hazard,
        NULLIF(CONCAT_WS(', ',
            CASE WHEN @@innodb_flush_log_at_trx_commit IN (0, 2)
                THEN CONCAT('innodb_flush_log_at_trx_commit=', @@innodb_flush_log_at_trx_commit) END,
            CASE WHEN @@log_bin AND @@sync_binlog <> 1
                THEN CONCAT('sync_binlog=', @@sync_binlog) END), '') AS weak_setting";

// SQLite takes any name for a type. A column keeps integers as they are unless its type's name
// has the affinity TEXT or REAL, which these parts of the name decide.
const SQLITE: &str = "
    SELECT (SELECT 'text' FROM pragma_table_info($2, $1) WHERE name = $3 COLLATE NOCASE) AS name_type,
        (SELECT CASE WHEN type LIKE '%int%' THEN 'bigint'
            WHEN type LIKE '%char%' OR type LIKE '%clob%' OR type LIKE '%text%'
                OR type LIKE '%real%' OR type LIKE '%floa%' OR type LIKE '%doub%' THEN type
            ELSE 'bigint' END
            FROM pragma_table_info($2, $1) WHERE name = $4 COLLATE NOCASE) AS value_type,
        (SELECT count(*) FROM pragma_index_list($2, $1) AS i WHERE i.\"unique\" AND NOT i.partial
            AND (SELECT count(*) = 1 AND min(name) = $3 COLLATE NOCASE
                FROM pragma_index_info(i.name, $1))) AS unique_indexes,
        0 AS triggers,
        NULL AS home,
        NULL AS hazard,
        (SELECT 'synchronous=OFF' FROM pragma_synchronous WHERE synchronous = 0) AS weak_setting";

/// What a key table that passed the checks can hold.
#[derive(Debug)]
pub(super) struct Facts {
    /// The highest number that the value column holds.
    pub capacity: i64,
    /// The longest name that the name column holds.
    pub name_limit: usize,
    pub has_triggers: bool,
    /// The schema that holds it, where a search path can decide that.
    pub schema: Option<String>,
}

pub(super) async fn inspect(names: &Names, db: &impl ConnectionTrait) -> Result<Facts, Error> {
    let Some(row) = db.query_all_raw(describe(names, db.get_database_backend())).await?.pop()
    else {
        return Err(Error::missing_table(names.table.clone()));
    };
    let text = |column| row.try_get::<Option<String>>("", column);
    let (Some(name_type), Some(value_type)) = (text("name_type")?, text("value_type")?) else {
        return Err(missing_column(names));
    };
    if let Some(hazard) = text("hazard")? {
        return Err(unsafe_table(names, hazard));
    }
    if row.try_get::<i64>("", "unique_indexes")? == 0 {
        return Err(not_unique(names));
    }
    let Some(capacity) = integer_capacity(&value_type) else {
        let column = &names.value_column;
        let problem =
            format!("its column `{column}` is {value_type}, not an integer; make it BIGINT");
        return Err(unsafe_table(names, problem));
    };
    if let Some(setting) = text("weak_setting")? {
        tracing::warn!(
            setting,
            "commits are not durable, so a crash could let ids be issued twice"
        );
    }
    let name_limit = type_arguments(&name_type).next().map_or(NAME_LIMIT, |length| length as usize);
    Ok(Facts {
        capacity,
        name_limit: name_limit.min(NAME_LIMIT),
        has_triggers: row.try_get::<i64>("", "triggers")? > 0,
        schema: text("home")?,
    })
}

/// Whether PostgreSQL finds the table, anywhere on the search path. A missing one is no error.
pub(super) async fn exists_on_postgres(
    names: &Names,
    db: &impl ConnectionTrait,
) -> Result<bool, Error> {
    let sql =
        "SELECT 1 WHERE to_regclass(concat_ws('.', quote_ident($1), quote_ident($2))) IS NOT NULL";
    let arguments = [names.schema.clone().into(), names.table.clone().into()];
    let query = Statement::from_sql_and_values(DbBackend::Postgres, sql, arguments);
    Ok(!db.query_all_raw(query).await?.is_empty())
}

fn describe(names: &Names, backend: DbBackend) -> Statement {
    let arguments: [Value; 4] = [
        names.schema.clone().into(),
        names.table.clone().into(),
        names.name_column.to_string().into(),
        names.value_column.to_string().into(),
    ];
    let (sql, values) = match backend {
        DbBackend::Postgres => (POSTGRES.to_owned(), arguments.to_vec()),
        // MySQL's placeholders have no numbers, so each use is bound again.
        DbBackend::MySql => {
            let uses = MYSQL.split('$').skip(1).map(|rest| usize::from(rest.as_bytes()[0] - b'1'));
            let sql = ["$1", "$2", "$3", "$4"]
                .iter()
                .fold(MYSQL.to_owned(), |sql, n| sql.replace(n, "?"));
            (sql, uses.map(|index| arguments[index].clone()).collect())
        }
        _ => (SQLITE.to_owned(), arguments.to_vec()),
    };
    Statement::from_sql_and_values(backend, sql, values)
}

/// The highest value of a server's column type, as its catalog spells it, up to `i64::MAX`.
/// `None` if the type holds anything but integers.
pub fn integer_capacity(column_type: &str) -> Option<i64> {
    let column_type = column_type.to_lowercase();
    let bits = match column_type.split(['(', ' ']).next()? {
        "tinyint" => 8,
        "smallint" => 16,
        "mediumint" => 24,
        "int" | "integer" => 32,
        "bigint" => 64,
        "decimal" | "numeric" => {
            let mut arguments = type_arguments(&column_type);
            let power = 10_i64.checked_pow(arguments.next().map_or(u32::MAX, i32::unsigned_abs));
            // A negative scale rounds to tens or more, so a sum could be stored too low.
            let is_whole = arguments.next().unwrap_or(0) == 0;
            return is_whole.then(|| power.map_or(i64::MAX, |power| power - 1));
        }
        _ => return None,
    };
    let bits = if column_type.contains("unsigned") { bits } else { bits - 1 };
    Some(i64::MAX >> (63 - bits.min(63)))
}

/// The numbers in `varchar(32)` or `decimal(38,0)`.
fn type_arguments(column_type: &str) -> impl Iterator<Item = i32> {
    let arguments = column_type.split(['(', ')']).nth(1).unwrap_or_default();
    arguments.split(',').filter_map(|number| number.trim().parse().ok())
}

pub(super) fn unsafe_table(names: &Names, problem: impl Into<String>) -> Error {
    Error::UnsafeTable {
        table: names.table.clone(),
        problem: problem.into(),
        transaction_is_lost: false,
    }
}

pub(super) fn not_unique(names: &Names) -> Error {
    let column = &names.name_column;
    let problem = format!(
        "it has no unique index on `{column}` alone, so a counter could get two rows; make that \
         column its primary key"
    );
    unsafe_table(names, problem)
}

pub(super) fn missing_column(names: &Names) -> Error {
    let Names { name_column, value_column, .. } = names;
    let problem = format!(
        "it lacks the column `{name_column}` or `{value_column}`; pass a `Layout` that matches it"
    );
    unsafe_table(names, problem)
}

#[cfg(test)]
mod tests {
    use super::integer_capacity;

    #[test]
    fn capacity_follows_the_column_type() {
        for (column_type, capacity) in [
            ("bigint", Some(i64::MAX)),
            ("bigint(20) unsigned", Some(i64::MAX)),
            ("int(11)", Some(i32::MAX.into())),
            ("int unsigned", Some(u32::MAX.into())),
            ("mediumint(9)", Some(8_388_607)),
            ("decimal(38,0)", Some(i64::MAX)),
            ("numeric(5,0)", Some(99_999)),
            ("numeric", Some(i64::MAX)),
            ("numeric(10,2)", None),
            ("numeric(10,-2)", None),
            ("double precision", None),
            ("interval", None),
        ] {
            assert_eq!(integer_capacity(column_type), capacity, "{column_type}");
        }
    }
}
