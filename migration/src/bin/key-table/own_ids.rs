//! Whether the ids that a key column gives by itself can meet those of its counter.

use sea_orm_key_table::__private::POSTGRES_SEQUENCE;
use sea_orm_migration::sea_orm::{
    ConnectionTrait, DatabaseConnection, DbBackend, DbErr, Statement, TransactionTrait,
};

/// A sequence with less room than this before the counter's ids is about to run into them.
const LEAST_ROOM: i64 = 100_000;

/// The ids that a plain INSERT has yet to get.
pub struct OwnIds {
    pub next: i64,
    pub last: i64,
}

impl OwnIds {
    /// `None` if the column gives no ids, or this user may not see its sequence.
    pub async fn of(
        schema: Option<&str>,
        table: &str,
        column: &str,
        db: &DatabaseConnection,
    ) -> Result<Option<Self>, DbErr> {
        let (backend, transaction) = (db.get_database_backend(), db.begin().await?);
        let mut values = vec![schema.map(str::to_owned).into(), table.into()];
        let sql = match backend {
            DbBackend::Postgres => {
                values.push(column.into());
                let source = POSTGRES_SEQUENCE
                    .replace("$schema", "$1")
                    .replace("$table", "$2")
                    .replace("$column", "$3");
                let sql = format!(
                    "SELECT seqrelid::regclass::text, has_sequence_privilege(seqrelid, 'SELECT') FROM pg_sequence \
                     WHERE seqrelid = {source} AND seqincrement > 0 AND has_sequence_privilege(seqrelid, 'SELECT, USAGE')"
                );
                let query = Statement::from_sql_and_values(backend, sql, values);
                let Some(row) = transaction.query_one_raw(query).await? else { return Ok(None) };
                let (name, is_readable): (String, bool) = row.try_get_many_by_index()?;
                // Until its first use, and after a RESTART, only the sequence itself tells what comes next.
                let unused = match is_readable {
                    true => format!("(SELECT last_value FROM {name})"),
                    false => "seqstart".into(),
                };
                values = vec![name.into()];
                format!(
                    "SELECT least(coalesce(pg_sequence_last_value(seqrelid)::numeric + seqincrement, {unused}), \
                     seqmax)::bigint, seqmax FROM pg_sequence WHERE seqrelid = $1::regclass"
                )
            }
            DbBackend::MySql => {
                // MySQL 8 would answer from statistics that can be a day old. MariaDB skips the comment.
                transaction
                    .execute_unprepared("DO 0; /*!80000 SET information_schema_stats_expiry = 0 */")
                    .await?;
                format!(
                    "SELECT CAST(auto_increment AS SIGNED), {} FROM information_schema.tables \
                     WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? AND auto_increment IS NOT NULL",
                    i64::MAX
                )
            }
            _ => {
                let exists = Statement::from_string(
                    backend,
                    "SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'",
                );
                if transaction.query_one_raw(exists).await?.is_none() {
                    return Ok(None);
                }
                format!(
                    "SELECT min(coalesce(CAST(seq AS INTEGER), 0), {0} - 1) + 1, {0} FROM sqlite_sequence WHERE ?1 IS NULL AND name = ?2 COLLATE NOCASE",
                    i64::MAX
                )
            }
        };
        let row =
            transaction.query_one_raw(Statement::from_sql_and_values(backend, sql, values)).await?;
        let ends = row.map(|row| row.try_get_many_by_index()).transpose()?;
        Ok(ends.map(|(next, last)| Self { next, last }))
    }

    /// How these ids stand to the counter's, which end at `limit`, if that is worth a warning. `first_taken`
    /// is the counter's next id, or a lower one that a row from `next` on has.
    pub fn warning(&self, first_taken: i64, limit: i64) -> Option<String> {
        let (next, room) = (self.next, first_taken.saturating_sub(self.next));
        match room {
            _ if next > limit || self.last < first_taken => None,
            ..=0 => Some(format!("gives {next} next, which lies in the counter's range")),
            _ if room < LEAST_ROOM.max(first_taken / 10) => Some(format!(
                "gives {next} next, and will run into the counter's range within {room} ids"
            )),
            _ => None,
        }
    }
}
