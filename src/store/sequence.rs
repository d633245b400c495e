//! Ids from where a plain INSERT gets them: a sequence on PostgreSQL, and `sqlite_sequence` on SQLite.
//!
//! Everything runs on the caller's connection, and nothing is remembered between calls. So the
//! search path of a tenant, and a pooler, need no thought.

mod postgres;
mod sqlite;

use sea_orm::{ConnectionTrait, DbBackend, sea_query::TableRef};

pub use self::postgres::POSTGRES_SEQUENCE;
use super::KeyColumn;
use crate::Error;

/// A key column that gives its own ids.
#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    pub key: KeyColumn,
    /// The highest id that the key's type holds; less than `i64::MAX`.
    pub max: i64,
}

impl Sequence {
    /// So many ids from each sequence. On PostgreSQL that is one statement.
    pub async fn draw(
        wanted: &[(Self, usize)],
        db: &impl ConnectionTrait,
    ) -> Result<Vec<Vec<i64>>, Error> {
        let mut drawn = Vec::new();
        match db.get_database_backend() {
            DbBackend::Postgres => return postgres::draw(wanted, db).await,
            DbBackend::Sqlite => {
                for (sequence, count) in wanted {
                    drawn.push(sqlite::reserve(sequence, *count as i64, db).await?.collect());
                }
            }
            _ => wanted.iter().try_for_each(|(sequence, _)| Err(sequence.none_on_mysql()))?,
        }
        Ok(drawn)
    }

    /// Moves the sequence to `MAX(id)`, if that is ahead of it.
    pub async fn reseed(&self, db: &impl ConnectionTrait) -> Result<(), Error> {
        match db.get_database_backend() {
            DbBackend::Postgres => postgres::reseed(self, db).await,
            DbBackend::Sqlite => sqlite::reserve(self, 0, db).await.map(drop),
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
