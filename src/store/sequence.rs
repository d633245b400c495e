//! Ids from where a plain INSERT gets them: a sequence on PostgreSQL, and `sqlite_sequence` on SQLite.
//!
//! Everything runs on the caller's connection, and nothing is remembered between calls. So the
//! search path of a tenant, and a pooler, need no thought.

mod postgres;
mod sqlite;

use std::ops::RangeInclusive;

use sea_orm::{ConnectionTrait, DbBackend, sea_query::TableRef};

pub use self::postgres::POSTGRES_SEQUENCE;
use super::KeyColumn;
use crate::{Error, connection::watched, support::is_pool};

/// A key column that gives its own ids.
#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    pub key: KeyColumn,
    /// The highest id that the key's type holds; less than `i64::MAX`.
    pub max: i64,
}

/// A request for ids from one sequence.
pub(crate) struct Draw {
    pub sequence: Sequence,
    pub count: usize,
    /// How many more are welcome. They may never be used, so a sequence gives them only while it has
    /// [`ROOM_PER_SPARE_ID`] ids left for each.
    pub ahead: usize,
}

const ROOM_PER_SPARE_ID: i64 = 1000;

impl Sequence {
    /// The ids for each of `wanted`. On PostgreSQL that is one statement.
    pub async fn draw(wanted: &[Draw], db: &impl ConnectionTrait) -> Result<Vec<Vec<i64>>, Error> {
        watched(db, Self::draw_now(wanted, db)).await
    }

    async fn draw_now(wanted: &[Draw], db: &impl ConnectionTrait) -> Result<Vec<Vec<i64>>, Error> {
        let mut drawn = Vec::new();
        match db.get_database_backend() {
            DbBackend::Postgres => return postgres::draw(wanted, db).await,
            DbBackend::Sqlite => {
                for Draw { sequence, count, ahead } in wanted {
                    let (count, ahead) = (*count as i64, *ahead as i64);
                    let kept_free = ahead * ROOM_PER_SPARE_ID;
                    let ids = match sqlite::reserve(sequence, count + ahead, kept_free, db).await {
                        Err(Error::Exhausted { .. }) if ahead > 0 => {
                            sqlite::reserve(sequence, count, 0, db).await
                        }
                        reserved => reserved,
                    };
                    drawn.push(ids?.collect());
                }
            }
            _ => wanted.iter().try_for_each(|draw| Err(draw.sequence.none_on_mysql()))?,
        }
        Ok(drawn)
    }

    /// Whether a crash can make the sequence forget a draw on `db`, and not notice when its ids are stored.
    /// PostgreSQL writes a draw to the disk only with a commit. SQLite continues after the highest row.
    pub fn may_forget<C: ConnectionTrait>(db: &C) -> bool {
        db.get_database_backend() == DbBackend::Postgres && !is_pool::<C>()
    }

    /// Moves the sequence past `ids`, if it [has forgotten](Self::may_forget) that it gave them.
    pub async fn pass(
        &self,
        ids: RangeInclusive<i64>,
        db: &impl ConnectionTrait,
    ) -> Result<(), Error> {
        postgres::pass(self, ids, db).await
    }

    /// Moves the sequence to `MAX(id)`, if that is ahead of it.
    pub async fn reseed(&self, db: &impl ConnectionTrait) -> Result<(), Error> {
        match db.get_database_backend() {
            DbBackend::Postgres => postgres::reseed(self, db).await,
            DbBackend::Sqlite => sqlite::reserve(self, 0, 0, db).await.map(drop),
            _ => Err(self.none_on_mysql()),
        }
    }

    fn table(&self) -> String {
        self.key.table.sea_orm_table().to_string()
    }

    fn schema(&self) -> Option<String> {
        let TableRef::Table(name, _) = &self.key.table else { return None };
        name.0.as_ref().map(|schema| schema.1.to_string())
    }

    fn exhausted(&self) -> Error {
        Error::Exhausted { name: self.table(), max: self.max }
    }

    fn missing(&self, fix: &str) -> Error {
        Error::invalid_option(format!(
            "`sequence` finds no source of ids for the column `{}` of {:?}: {fix}; see docs/adopting.md",
            self.key.column,
            self.table()
        ))
    }

    fn none_on_mysql(&self) -> Error {
        self.missing(
            "nothing can be reserved from AUTO_INCREMENT, so use the key table, and keep the two ranges apart",
        )
    }
}
