//! A column's identity or default sequence on PostgreSQL.

use sea_orm::{ConnectionTrait, DbBackend, DbErr, Statement, Value};

use super::Sequence;
use crate::{Error, error::Fault, support::is_pool};

/// Gives the `regclass` of the sequence behind the column `$column` of `$schema`.`$table`, or NULL.
///
/// `pg_get_serial_sequence` alone would miss a sequence that the column does not own, and would still
/// name one that its default no longer uses. The default must be the bare `nextval`, since the values of
/// `nextval(..) * 10` are not the sequence's.
pub const POSTGRES_SEQUENCE: &str = "(
    SELECT CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass
        ELSE (SELECT refobjid::regclass FROM pg_attrdef d
            JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
            WHERE adrelid = attrelid AND adnum = attnum AND refclassid = 'pg_class'::regclass
            AND pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', refobjid::regclass)) END
    FROM pg_attribute WHERE attname = $column::name
    AND attrelid = to_regclass(concat_ws('.', quote_ident($schema), quote_ident($table))))";

const NO_SEQUENCE: &str = "make it an identity column, or make `nextval(..)` its whole default";

pub(super) async fn draw<C: ConnectionTrait>(
    wanted: &[(Sequence, usize)],
    db: &C,
) -> Result<Vec<Vec<i64>>, Error> {
    let (mut lists, mut values) = (Vec::new(), Vec::new());
    for (sequence, count) in wanted {
        let source = source(sequence, &mut values);
        values.push((*count as i64).into());
        // If the planner could see the count, it would plan the look at the catalog anew for each call.
        let count = format!("(SELECT ${})", values.len());
        lists.push(format!(
            "(SELECT string_agg(nextval({source})::text, ' ') FROM generate_series(1, {count}))"
        ));
    }
    if is_pool::<C>() {
        // This statement need not wait for the disk: the commit of a row with one of its ids will.
        lists.push("set_config('synchronous_commit', 'off', true)".into());
    }
    let query = Statement::from_sql_and_values(
        DbBackend::Postgres,
        format!("SELECT {}", lists.join(", ")),
        values,
    );
    let all = Vec::from_iter(wanted.iter().map(|(sequence, _)| sequence));
    let rows = db
        .query_all_raw(query)
        .await
        .map_err(|error| explain(error, &all, "grant this user USAGE on its sequence"))?;

    let ids = |(at, (sequence, count)): (usize, &(Sequence, usize))| {
        let list = rows
            .first()
            .map(|row| row.try_get_by_index::<Option<String>>(at))
            .transpose()?
            .flatten();
        let ids = Vec::from_iter(
            list.iter().flat_map(|list| list.split(' ')).filter_map(|id| id.parse::<i64>().ok()),
        );
        match (ids.iter().min(), ids.iter().max()) {
            _ if ids.len() != *count => Err(sequence.missing(NO_SEQUENCE)),
            (Some(..0), _) => Err(sequence.missing("its sequence gives negative numbers")),
            (_, Some(&id)) if id > sequence.max => Err(sequence.exhausted()),
            _ => Ok(ids),
        }
    };
    wanted.iter().enumerate().map(ids).collect()
}

pub(super) async fn reseed(sequence: &Sequence, db: &impl ConnectionTrait) -> Result<(), Error> {
    let failed =
        |error| explain(error, &[sequence], "grant this user SELECT and UPDATE on its sequence");
    let mut values = Vec::new();
    let sql = format!("SELECT {}::text", source(sequence, &mut values));
    let row = db
        .query_one_raw(Statement::from_sql_and_values(DbBackend::Postgres, sql, values))
        .await
        .map_err(failed)?;
    let name = row.map(|row| row.try_get_by_index::<Option<String>>(0)).transpose()?.flatten();
    // As the text of a `regclass`, the name is quoted.
    let name = name.ok_or_else(|| sequence.missing(NO_SEQUENCE))?;

    let highest = sequence.key.first_free(i64::MAX - 1, db).await? - 1;
    let sql = format!(
        "SELECT setval($1::regclass, $2) FROM {name} WHERE $2 > last_value - (NOT is_called)::int"
    );
    let update =
        Statement::from_sql_and_values(DbBackend::Postgres, sql, [name.into(), highest.into()]);
    db.query_all_raw(update).await.map(drop).map_err(failed)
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
