//! A column's identity or default sequence on PostgreSQL.

use sea_orm::{ConnectionTrait, DbBackend, DbErr, Statement, Value};

use super::Sequence;
use crate::{Error, error::Fault};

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

pub(super) async fn draw(
    wanted: &[(Sequence, usize)],
    db: &impl ConnectionTrait,
) -> Result<Vec<Vec<i64>>, Error> {
    let (mut parts, mut values) = (Vec::new(), Vec::new());
    for (at, (sequence, count)) in wanted.iter().enumerate() {
        let source = source(sequence, &mut values);
        values.push((*count as i64).into());
        // If the planner could see the count, it would plan the look at the catalog anew for each call.
        let count = format!("(SELECT ${})", values.len());
        parts.push(format!("SELECT {at}, nextval({source}) FROM generate_series(1, {count})"));
    }
    let query =
        Statement::from_sql_and_values(DbBackend::Postgres, parts.join(" UNION ALL "), values);
    let all = Vec::from_iter(wanted.iter().map(|(sequence, _)| sequence));
    let rows = db
        .query_all_raw(query)
        .await
        .map_err(|error| explain(error, &all, "grant this user USAGE on its sequence"))?;

    let mut drawn = Vec::from_iter(wanted.iter().map(|(_, count)| Vec::with_capacity(*count)));
    for row in rows {
        let (at, id) =
            (row.try_get_by_index::<i32>(0)? as usize, row.try_get_by_index::<Option<i64>>(1)?);
        let Some((sequence, ids)) = all.get(at).zip(drawn.get_mut(at)) else { continue };
        match id {
            None => return Err(sequence.missing(NO_SEQUENCE)),
            Some(..0) => return Err(sequence.missing("its sequence gives negative numbers")),
            Some(id) if id > sequence.max => return Err(sequence.exhausted()),
            Some(id) => ids.push(id),
        }
    }
    if drawn.iter().zip(wanted).any(|(ids, (_, count))| ids.len() != *count) {
        return Err(
            DbErr::Type("a sequence gave another number of ids than was asked for".into()).into()
        );
    }
    Ok(drawn)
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
