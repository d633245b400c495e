//! Statements that MySQL still runs after the `KeyTable` has given up on them.
//!
//! A statement that waits for a row lock does not notice that its client has gone, and MySQL has
//! no way to limit that wait for one statement. So each timeout would leave a connection behind,
//! until the server is full. Instead the `KeyTable` labels its statements with a comment, and after
//! a timeout it looks for them in the process list before it sends more.

use std::{
    hash::BuildHasher,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use foldhash::fast::FixedState;
use sea_orm::{ConnectionTrait, DbBackend, DbErr, Statement};

use super::own_pool::CONNECTIONS;

const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Abandoned {
    /// The start of every label of this `KeyTable`, and of no other.
    prefix: String,
    may_exist: AtomicBool,
}

impl Abandoned {
    pub fn new() -> Self {
        let prefix = format!("/* key-table {:016x}", fastrand::u64(..));
        Self { prefix, may_exist: AtomicBool::new(false) }
    }

    /// The comment that starts each statement on `counter`. A name could end a comment, so this
    /// holds its hash.
    pub fn label(&self, counter: &str) -> String {
        format!("{} {:016x} */ ", self.prefix, FixedState::default().hash_one(counter))
    }

    pub fn note_timeout(&self) {
        self.may_exist.store(true, Relaxed);
    }

    /// Waits while the server runs a statement with this `label`, behind which the next would only
    /// queue, or so many with any label that one more would leave no connection to look with.
    pub async fn wait_for_room(&self, label: &str, db: &impl ConnectionTrait) -> Result<(), DbErr> {
        while self.may_exist.load(Relaxed) {
            let running = self.running(db).await?;
            if running.is_empty() {
                self.may_exist.store(false, Relaxed);
            }
            let has_room = running.len() + 1 < CONNECTIONS as usize;
            if has_room && !running.iter().any(|sql| sql.starts_with(label)) {
                break;
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    /// Every user may see its own sessions, so this needs no grant.
    async fn running(&self, db: &impl ConnectionTrait) -> Result<Vec<String>, DbErr> {
        let sql = "SELECT CAST(info AS CHAR) FROM information_schema.processlist WHERE info LIKE ?";
        let pattern = format!("{}%", self.prefix);
        let query = Statement::from_sql_and_values(DbBackend::MySql, sql, [pattern.into()]);
        db.query_all_raw(query).await?.iter().map(|row| row.try_get_by_index(0)).collect()
    }
}
