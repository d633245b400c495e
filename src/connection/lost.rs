//! A transaction that the database has ended by itself.
//!
//! The driver does not notice that, so later statements would commit one by one. Therefore a stand-in
//! takes its place: a transaction that stores nothing, and that the driver can roll back level by level.

use sea_orm::{DbBackend, DbErr};

use super::Erased;
use crate::error::{Fault, ends_transaction, mysql_number};

/// After the database has refused a statement with `error`: whether it has also ended the whole
/// transaction. If so, this opens the stand-in. `db` must be known to have been a transaction.
pub(super) async fn replace(error: &DbErr, db: &dyn Erased) -> bool {
    match db.backend() {
        // It keeps an aborted transaction open until the rollback.
        DbBackend::Postgres => false,
        DbBackend::MySql => replace_on_mysql(error, db).await,
        _ => replace_on_sqlite(db).await,
    }
}

/// Makes the commit of the stand-in fail, for a caller who gets no error. On SQLite it fails anyway. MySQL
/// has no state in which a commit fails and a rollback succeeds, so there the session ends.
pub(super) async fn fail_commit(db: &dyn Erased) {
    if db.backend() == DbBackend::MySql {
        db.run_unprepared("ROLLBACK AND NO CHAIN RELEASE").await.ok();
    }
}

/// A deadlock ends the transaction, and so do some other errors under some settings. The stand-in is
/// read-only, so every write is refused, much as in a transaction that PostgreSQL has aborted.
async fn replace_on_mysql(error: &DbErr, db: &dyn Erased) -> bool {
    const NO_SUCH_SAVEPOINT: u16 = 1305;
    let is_lost = if Fault::of(error) == Fault::ReadOnly {
        // The mark is there if this is the stand-in, on which the caller has tried again.
        db.run_unprepared("ROLLBACK TO SAVEPOINT key_table_lost").await.is_ok()
    } else {
        // Outside a transaction, a savepoint ends with its own statement.
        let probe = "SAVEPOINT key_table_probe; RELEASE SAVEPOINT key_table_probe";
        ends_transaction(error)
            || db.run_unprepared(probe).await.err().as_ref().and_then(mysql_number)
                == Some(NO_SUCH_SAVEPOINT)
    };
    if is_lost {
        let savepoints = savepoints_of_the_driver();
        let sql = format!(
            "ROLLBACK; START TRANSACTION READ ONLY; SAVEPOINT key_table_lost; {savepoints}"
        );
        // If this fails, the rollback that follows fails too, and reports the loss.
        db.run_unprepared(&sql).await.ok();
    }
    is_lost
}

/// `RAISE(ROLLBACK)`, `ON CONFLICT ROLLBACK` and a full disk end the transaction. SQLite has no
/// read-only one to put in its place, so the stand-in gets a dangling row, which fails its commit.
async fn replace_on_sqlite(db: &dyn Erased) -> bool {
    const DOOM: &str = "
        CREATE TEMP TABLE IF NOT EXISTS key_table_lost (id PRIMARY KEY, parent
            REFERENCES key_table_lost DEFERRABLE INITIALLY DEFERRED);
        INSERT OR REPLACE INTO temp.key_table_lost VALUES (1, 2);";
    // BEGIN is refused while a transaction is open.
    let is_lost = db.run_unprepared("BEGIN").await.is_ok();
    if is_lost {
        // The row is outside the savepoints, so that it outlasts their rollback. They are needed
        // even if it cannot be written, as on a full disk.
        for sql in [DOOM, &savepoints_of_the_driver()] {
            db.run_unprepared(sql).await.ok();
        }
    }
    is_lost
}

/// The savepoints that sqlx may believe in. It does not tell how deep it is, so these are plenty.
fn savepoints_of_the_driver() -> String {
    (1..=64).map(|depth| format!("SAVEPOINT _sqlx_savepoint_{depth};")).collect()
}
