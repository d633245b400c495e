//! A deadlock ends the whole transaction, and so do some other errors under some settings.
//!
//! A read-only transaction takes its place. The caller's rollback then succeeds, and until then
//! every write is refused, much as in a transaction that PostgreSQL has aborted.

use sea_orm::DbErr;

use crate::{
    error::{Fault, ends_transaction, mysql_number},
    graph::{connection::Connection, dialect::standard::savepoints_of_the_driver},
};

const NO_SUCH_SAVEPOINT: u16 = 1305;

pub(crate) async fn replace(error: &DbErr, db: Connection<'_>) -> bool {
    let is_lost = if Fault::of(error) == Fault::ReadOnly {
        // The mark is there if this is the replacement, on which the caller has tried again.
        db.0.run_unprepared("ROLLBACK TO SAVEPOINT key_table_lost").await.is_ok()
    } else {
        // Outside a transaction, a savepoint ends with its own statement.
        let probe = "SAVEPOINT key_table_probe; RELEASE SAVEPOINT key_table_probe";
        let refusal = db.0.run_unprepared(probe).await.err();
        refusal.as_ref().and_then(mysql_number) == Some(NO_SUCH_SAVEPOINT)
            || ends_transaction(error)
    };
    if is_lost {
        let savepoints = savepoints_of_the_driver();
        let sql = format!(
            "ROLLBACK; START TRANSACTION READ ONLY; SAVEPOINT key_table_lost; {savepoints}"
        );
        // If this fails, the rollback that follows fails too, and reports the loss.
        db.0.run_unprepared(&sql).await.ok();
    }
    is_lost
}
