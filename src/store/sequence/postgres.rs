//! A column's identity or default sequence on PostgreSQL.

use std::ops::RangeInclusive;

use sea_orm::{ConnectionTrait, DbBackend, DbErr, Statement, Value};

use super::{Draw, ROOM_PER_SPARE_ID, Sequence};
use crate::{Error, error::Fault, store::statements::DURABLE_COMMIT, support::is_pool};

/// Gives the `regclass` of the sequence behind the column `$column` of `$schema`.`$table`, or NULL.
///
/// `pg_get_serial_sequence` names any sequence that the column owns, whether or not an insert uses it.
/// So this looks for:
///
/// - The identity's own sequence. From PostgreSQL 17 on, that of a partition belongs to an ancestor.
/// - Else the `nextval` in the default of the column or its domain. Only casts may surround it, since the
///   values of `nextval(..) * 10` are not the sequence's. If it names the sequence by text, the catalog
///   records no dependency, and the name is looked up as an insert would.
pub const POSTGRES_SEQUENCE: &str = "(
    SELECT CASE WHEN a.attidentity <> '' THEN (
        WITH RECURSIVE up(rel, depth) AS (SELECT a.attrelid, 0
            UNION ALL SELECT inhparent, depth + 1 FROM up JOIN pg_inherits ON inhrelid = rel)
        SELECT objid::regclass FROM up, LATERAL (
            SELECT objid FROM pg_attribute b JOIN pg_depend ON refobjsubid = b.attnum
            WHERE b.attrelid = rel AND b.attname = a.attname AND refclassid = 'pg_class'::regclass
            AND refobjid = rel AND classid = 'pg_class'::regclass AND deptype = 'i' LIMIT 1) AS owned
        ORDER BY depth LIMIT 1)
    ELSE (
        SELECT coalesce(
            (SELECT refobjid::regclass FROM pg_depend WHERE classid = 'pg_attrdef'::regclass
                AND objid = d.oid AND refclassid = 'pg_class'::regclass AND refobjsubid = 0 LIMIT 1),
            to_regclass(replace(name, '''''', '''')))
        FROM pg_type t LEFT JOIN pg_attrdef d ON adrelid = a.attrelid AND adnum = a.attnum,
            substring(coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) FROM
                '^[(]*nextval[(]+''((?:[^'']|'''')+)''(?:[)]|::(?:text|character varying|regclass|smallint|integer|bigint))+$')
                AS name
        WHERE t.oid = a.atttypid AND name IS NOT NULL) END
    FROM pg_attribute a WHERE a.attname = $column::name
    AND a.attrelid = to_regclass(concat_ws('.', quote_ident($schema), quote_ident($table))))";

/// Whether this user may call `pg_sequence_last_value` on a row of `pg_sequence`, and its ids only ever
/// move one way.
const IS_PREDICTABLE: &str = "NOT seqcycle AND has_sequence_privilege(seqrelid, 'SELECT, USAGE')";

/// Makes the commit of a draw wait for the disk. PostgreSQL logs a sequence 32 values ahead, so a draw may
/// log nothing, and rely on a record that another session has not flushed. A commit that has logged nothing
/// does not wait, and an empty message is the only thing to log that needs no table.
const LOG_SOMETHING: &str = "CASE WHEN txid_current_if_assigned() IS NULL \
    THEN pg_logical_emit_message(true, 'sea-orm-key-table', '')::text END";

const NO_SEQUENCE: &str = "make it an identity column, or make `nextval(..)` its whole default";
const NO_USAGE: &str = "grant this user USAGE on its sequence";

pub(super) async fn draw<C: ConnectionTrait>(
    wanted: &[Draw],
    db: &C,
) -> Result<Vec<Vec<i64>>, Error> {
    let (mut lists, mut values) = (Vec::new(), Vec::new());
    for Draw { sequence, count, ahead } in wanted {
        let source = source(sequence, &mut values);
        // If the planner could see the numbers, it would plan the look at the catalog anew for each call.
        let [count, ahead, max] = [*count as i64, *ahead as i64, sequence.max].map(|number| {
            values.push(number.into());
            format!("(SELECT ${})", values.len())
        });
        // Each list is the highest possible id, and then the ids. A draw that failed half-way would use up
        // the ids that are left, so one that cannot fit draws none. The session may have some cached.
        lists.push(format!(
            "(SELECT concat_ws(' ', top, (
                SELECT string_agg(id::text, ' ') FROM (SELECT nextval(seqrelid) AS id FROM generate_series(1, CASE
                    WHEN room IS NULL THEN {count}
                    WHEN room + seqcache <= {count} THEN 0
                    ELSE {count} + least({ahead}, greatest(0, div(room - {count}, {ROOM_PER_SPARE_ID})))::bigint END)
                ) AS ids))
            FROM (SELECT seqrelid, seqcache, least(seqmax, {max}) AS top,
                CASE WHEN seqincrement > 0 AND {IS_PREDICTABLE} THEN div(least(seqmax, {max})
                    - coalesce(pg_sequence_last_value(seqrelid), seqmin::numeric - seqincrement), seqincrement)
                END AS room
                FROM pg_sequence WHERE seqrelid = {source} OFFSET 0) AS s)"
        ));
    }
    if is_pool::<C>() {
        lists.extend([DURABLE_COMMIT, LOG_SOMETHING].map(String::from));
    }
    let query = statement(format!("SELECT {}", lists.join(", ")), values);
    let all = Vec::from_iter(wanted.iter().map(|draw| &draw.sequence));
    let rows = db.query_all_raw(query).await.map_err(|error| explain(error, &all, NO_USAGE))?;

    let ids = |(at, Draw { sequence, count, .. }): (usize, &Draw)| {
        let list = rows.first().map(|row| row.try_get_by_index::<Option<String>>(at));
        let list = list.transpose()?.flatten().unwrap_or_default();
        let mut numbers = list.split(' ').filter_map(|id| id.parse::<i64>().ok());
        let max = numbers.next().ok_or_else(|| sequence.missing(NO_SEQUENCE))?;
        let ids = Vec::from_iter(numbers.filter(|&id| id <= max));
        match ids.iter().min() {
            Some(..0) => Err(sequence.missing("its sequence gives negative numbers")),
            _ if ids.len() < *count => Err(Error::Exhausted { name: sequence.table(), max }),
            _ => Ok(ids),
        }
    };
    wanted.iter().enumerate().map(ids).collect()
}

/// This draws until the sequence is past `ids`, because `setval` can move it back beside other writers.
pub(super) async fn pass(
    sequence: &Sequence,
    ids: RangeInclusive<i64>,
    db: &impl ConnectionTrait,
) -> Result<(), Error> {
    let mut values = vec![(*ids.start()).into(), (*ids.end()).into()];
    let sql = format!(
        "SELECT count(nextval(seqrelid)) FROM (
            SELECT seqrelid, seqcache, ceil((CASE WHEN seqincrement > 0 THEN $2 ELSE $1 END::numeric
                - coalesce(pg_sequence_last_value(seqrelid), nextval(seqrelid))) / seqincrement) AS steps
            FROM pg_sequence WHERE seqrelid = {} AND {IS_PREDICTABLE} OFFSET 0
        ) AS s, generate_series(1, CASE WHEN steps > 0 THEN steps + seqcache - 1 END)",
        source(sequence, &mut values)
    );
    let passed = db.query_all_raw(statement(sql, values)).await;
    passed.map(drop).map_err(|error| explain(error, &[sequence], NO_USAGE))
}

pub(super) async fn reseed(sequence: &Sequence, db: &impl ConnectionTrait) -> Result<(), Error> {
    let grant =
        "grant this user SELECT and UPDATE on its sequence; one with a CACHE needs its owner";
    let failed = |error| explain(error, &[sequence], grant);
    let mut values = Vec::new();
    let sql = format!(
        "SELECT seqrelid::regclass::text, seqcache, seqincrement > 0 FROM pg_sequence WHERE seqrelid = {}",
        source(sequence, &mut values)
    );
    let row = db.query_one_raw(statement(sql, values)).await.map_err(failed)?;
    // As the text of a `regclass`, the name is quoted.
    let (name, cache, rises): (String, i64, bool) =
        row.ok_or_else(|| sequence.missing(NO_SEQUENCE))?.try_get_many_by_index()?;
    // Moving a falling sequence up to its highest row would move it back.
    if !rises {
        return Ok(());
    }

    let highest = sequence.key.first_free(i64::MAX - 1, db).await? - 1;
    let sql = format!(
        "SELECT setval($1::regclass, $2) FROM {name} WHERE $2 > last_value - (NOT is_called)::int"
    );
    db.query_all_raw(statement(sql, vec![(&name).into(), highest.into()])).await.map_err(failed)?;
    if cache > 1 {
        // Other sessions may have cached the ids of those rows, and only an ALTER makes them forget.
        db.execute_unprepared(&format!("ALTER SEQUENCE {name} CACHE {cache}"))
            .await
            .map_err(failed)?;
    }
    Ok(())
}

fn statement(sql: String, values: Vec<Value>) -> Statement {
    Statement::from_sql_and_values(DbBackend::Postgres, sql, values)
}

/// [`POSTGRES_SEQUENCE`] for one column, whose names it appends to `values`.
fn source(sequence: &Sequence, values: &mut Vec<Value>) -> String {
    let names = [
        ("$schema", sequence.schema()),
        ("$table", Some(sequence.table())),
        ("$column", Some(sequence.key.column.to_string())),
    ];
    names.into_iter().fold(POSTGRES_SEQUENCE.into(), |sql: String, (placeholder, name)| {
        values.push(name.into());
        sql.replace(placeholder, &format!("${}", values.len()))
    })
}

/// One statement draws from all of `sequences`, and its error names only the sequence itself.
fn explain(error: DbErr, sequences: &[&Sequence], grant: &'static str) -> Error {
    let tables = Vec::from_iter(sequences.iter().map(|sequence| sequence.table())).join(", ");
    match Fault::of(&error) {
        Fault::Denied => Error::denied(tables, grant, error),
        Fault::SequenceEnded => {
            // The message ends with the sequence's limit, in brackets.
            let text = error.to_string();
            let limit = text.rsplit(['(', ')']).nth(1).and_then(|limit| limit.parse().ok());
            Error::Exhausted { name: tables, max: limit.unwrap_or(sequences[0].max) }
        }
        _ => error.into(),
    }
}
