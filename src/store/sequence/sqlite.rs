//! The row of an `AUTOINCREMENT` table in `sqlite_sequence`. Plain inserts continue after its number, so
//! adding to that reserves a range.

use std::ops::Range;

use sea_orm::{ConnectionTrait, DbBackend, Statement};

use super::Sequence;
use crate::{Error, error::Fault, store::explain_raw_begin, support::is_pool};

/// Reserves `count` ids, above the number and above every row, if that leaves `kept_free` more.
pub(super) async fn reserve<C: ConnectionTrait>(
    sequence: &Sequence,
    count: i64,
    kept_free: i64,
    db: &C,
) -> Result<Range<i64>, Error> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let (table, column) = (sequence.table(), sequence.key.column.to_string());
    let schema = sequence.schema().unwrap_or_else(|| "main".into());
    let [in_schema, from, id] = [&schema, &table, &column].map(|name| quoted(name));
    // This changes nothing for the temporary database, but fails inside a transaction.
    let outside_a_transaction = if is_pool::<C>() { "PRAGMA temp.synchronous = OFF;" } else { "" };
    let statement = |sql: String| {
        let values = [
            (&table).into(),
            (&column).into(),
            (&schema).into(),
            count.into(),
            (sequence.max - kept_free).into(),
        ];
        let unused = "WITH given AS (SELECT ?1, ?2, ?3, ?4, ?5)";
        let sql = format!("{outside_a_transaction} {unused} {sql}");
        Statement::from_sql_and_values(DbBackend::Sqlite, sql, values)
    };
    // The row must have the name as the table spells it.
    let definition = format!(
        "FROM {in_schema}.sqlite_master WHERE type = 'table' AND name = ?1 COLLATE NOCASE \
         AND EXISTS (SELECT 1 FROM pragma_table_info(?1, ?3) WHERE pk AND name = ?2 COLLATE NOCASE)"
    );
    // The number can be NULL or text, which a plain insert reads as this does.
    let last = format!(
        "max(coalesce(CAST(seq AS INTEGER), 0), (SELECT coalesce(max({id}), 0) FROM {in_schema}.{from}))"
    );
    // A write comes first, because a transaction that has read cannot wait for the write lock.
    let add = format!(
        "UPDATE {in_schema}.sqlite_sequence SET seq = {last} + ?4 \
         WHERE name = (SELECT name {definition}) AND {last} <= ?5 - ?4 RETURNING seq, (SELECT sql {definition})"
    );
    let no_source = || sequence.missing("declare it `INTEGER PRIMARY KEY AUTOINCREMENT`");
    let failed = |error| match Fault::of(&error) {
        Fault::MissingTable => no_source(),
        _ => explain_raw_begin(error).into(),
    };

    let mut added = db.query_all_raw(statement(add.clone())).await.map_err(failed)?;
    if added.is_empty() {
        let found = db.query_all_raw(statement(format!("SELECT sql {definition}"))).await?;
        let sql = found.first().map(|row| row.try_get_by_index::<String>(0)).transpose()?;
        if !sql.is_some_and(|sql| has_autoincrement(&sql)) {
            return Err(no_source());
        }
        // SQLite makes the row at the table's first insert, and has no unique index on it.
        let create = format!(
            "INSERT INTO {in_schema}.sqlite_sequence SELECT name, 0 {definition} \
             AND name NOT IN (SELECT name FROM {in_schema}.sqlite_sequence)"
        );
        db.execute_raw(statement(create)).await?;
        added = db.query_all_raw(statement(add)).await?;
    }
    let (last, sql): (i64, String) =
        added.first().ok_or_else(|| sequence.exhausted())?.try_get_many_by_index()?;
    // Without that word, SQLite ignores the row.
    if has_autoincrement(&sql) { Ok(last - count + 1..last + 1) } else { Err(no_source()) }
}

/// Whether a CREATE TABLE has the keyword, which no pragma tells. In a comment, a string or a quoted name
/// it does not count.
fn has_autoincrement(mut sql: &str) -> bool {
    const ENCLOSED: [(&str, &str); 6] =
        [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]")];
    let is_in_a_word =
        |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    while !sql.is_empty() {
        if let Some((inside, end)) =
            ENCLOSED.iter().find_map(|(start, end)| Some((sql.strip_prefix(start)?, end)))
        {
            sql = inside.split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let (word, rest) = sql.split_at(sql.find(|c| !is_in_a_word(c)).unwrap_or(sql.len()).max(1));
        if word.eq_ignore_ascii_case("autoincrement") {
            return true;
        }
        sql = rest;
    }
    false
}
