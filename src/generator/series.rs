//! Numbers without gaps.

use std::ops::Range;

use sea_orm::{ConnectionTrait, DbBackend, Statement};

use super::{
    KeyTable, Mode, Shared,
    consumer::{HIGHEST_ID, admit_count},
};
use crate::{
    Error,
    connection::{is_transaction, watched},
    layout::NAME_LIMIT,
    store::{Claim, check_name},
};

/// Numbers without gaps, such as those of invoices: a counter that is drawn from in your transaction.
///
/// Committed numbers never repeat, are in the order of their commits, and have no gap if each one that
/// is drawn is stored or rolled back. The price is that the counter is **locked until the transaction
/// ends**, so the writers of one series take turns.
///
/// A `Series` holds no state, so make one whenever you need it. Its counter is a row of the current
/// [`KeyTable`]'s table; with none, of the table in the default [`Layout`](crate::Layout).
///
/// ```
/// # use sea_orm::TransactionTrait;
/// # use sea_orm_key_table::{KeyTable, Series};
/// # #[tokio::main] async fn main() -> Result<(), sea_orm::DbErr> {
/// # let db = sea_orm::Database::connect("sqlite::memory:").await?;
/// # KeyTable::builder().create_if_missing().connect(&db).await?;
/// let series = Series::new("invoice:2026").start(1000);
/// let transaction = db.begin().await?;
/// assert_eq!(series.next(&transaction).await?, 1000);
/// transaction.rollback().await?; // gives the number back
/// assert_eq!(series.take(3, &db.begin().await?).await?, 1000..1003);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Series {
    counter: String,
    start: i64,
}

impl Series {
    /// The series whose counter is called `series:` and then `name`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { counter: format!("series:{}", name.as_ref()), start: 1 }
    }

    /// This series with another first number than 1. It applies only when the counter is created.
    #[must_use]
    pub fn start(self, start: i64) -> Self {
        Self { start, ..self }
    }

    /// The next number.
    ///
    /// # Errors
    ///
    /// [`Error::WrongCall`] unless `db` is a `DatabaseTransaction`, or the connection of a graph's hooks.
    /// The same for a name that the key table cannot tell from another: on MySQL one that ends with a
    /// space, and anywhere one that the name column's collation makes equal to an older one.
    /// After any other error, roll back. One of the kind [`Unavailable`](crate::ErrorKind::Unavailable)
    /// is worth another transaction.
    pub async fn next<C: ConnectionTrait>(&self, db: &C) -> Result<i64, Error> {
        Ok(self.take(1, db).await?.start)
    }

    /// The next `count` numbers.
    ///
    /// # Errors
    ///
    /// Those of [`next`](Self::next), and [`Error::TooMany`] for more than 100,000,000.
    pub async fn take<C: ConnectionTrait>(
        &self,
        count: usize,
        db: &C,
    ) -> Result<Range<i64>, Error> {
        let Self { counter: name, start } = self;
        if !is_transaction::<C>() {
            let problem = format!(
                "the counter {name:?} needs a transaction, or its number would be committed apart from its row; pass the result of `begin`"
            );
            return Err(Error::WrongCall { problem });
        }
        check_name(name, NAME_LIMIT)?;
        if !(1..=HIGHEST_ID).contains(start) {
            return Err(Error::invalid_option(format!(
                "`start` of the counter {name:?} is {start}; use 1 to {HIGHEST_ID}"
            )));
        }
        let count = admit_count(name, count, i64::MAX)?;
        let keys = match KeyTable::current() {
            Err(Error::NotInstalled) => KeyTable::transactional(),
            current => current?,
        };
        let shared = &*keys.shared;
        shared.check_backend(db)?;
        match shared.mode {
            _ if count == 0 => Ok(0..0),
            Mode::InMemory => {
                let counter = shared.counter(name);
                let start = if counter.cache.position().0 > 1 { 1 } else { *start };
                shared.draw_from_memory(&counter, start..=HIGHEST_ID, count)
            }
            _ => shared.within_timeout(watched(db, self.reserve(shared, count, db))).await,
        }
    }

    /// This keeps nothing in the `KeyTable`, as there may be millions of names.
    async fn reserve(
        &self,
        shared: &Shared,
        count: i64,
        db: &impl ConnectionTrait,
    ) -> Result<Range<i64>, Error> {
        if db.get_database_backend() == DbBackend::MySql && self.counter.ends_with(' ') {
            let problem = format!(
                "the counter {:?} ends with a space, which MySQL ignores; trim the name",
                self.counter
            );
            return Err(Error::WrongCall { problem });
        }
        let counters = shared.callers_counters(db).await?.with_exact_names();
        if !self.exists_apart(shared, db).await? {
            counters.create(&self.counter, self.start, db).await?;
        }
        let claim = Claim {
            name: &self.counter,
            floor: 1,
            max: HIGHEST_ID,
            want: count,
            need: count,
            reached: None,
        };
        counters.reserve(claim, db).await
    }

    /// On MySQL, creates the counter on the `KeyTable`'s own connection. `false` leaves it to the caller's.
    ///
    /// If MySQL rolls an insert back to a savepoint, the transaction keeps a lock on the gap. The first
    /// reservation of a counter whose name falls into that would wait for its own caller.
    async fn exists_apart(
        &self,
        shared: &Shared,
        db: &impl ConnectionTrait,
    ) -> Result<bool, Error> {
        let (Mode::Blocks(refiller), Some(DbBackend::MySql)) = (&shared.mode, shared.backend())
        else {
            return Ok(false);
        };
        let (store, name) = (refiller.store.clone(), self.counter.clone());
        if refiller.tasks.run(async move { store.has(&name).await }).await? {
            return Ok(true);
        }
        // With this setting MariaDB, which keeps no such lock, refuses to lock a row that is younger than
        // the transaction's snapshot.
        let sql =
            "SHOW VARIABLES WHERE Variable_name = 'innodb_snapshot_isolation' AND Value = 'ON'";
        if !db.query_all_raw(Statement::from_string(DbBackend::MySql, sql)).await?.is_empty() {
            return Ok(false);
        }
        let (store, Self { counter, start }) = (refiller.store.clone(), self.clone());
        refiller.tasks.run(async move { store.create(&counter, start).await }).await.map(|()| true)
    }
}

#[cfg(test)]
mod tests {
    use sea_orm::{Database, TransactionTrait};

    use super::{KeyTable, Series};
    use crate::support::lock;

    #[tokio::test]
    async fn names_take_no_memory() -> Result<(), sea_orm::DbErr> {
        let db = Database::connect("sqlite::memory:").await?;
        let keys = KeyTable::builder().create_if_missing().connect(&db).await?;
        let transaction = db.begin().await?;
        for name in 0..100 {
            keys.scope(Series::new(name.to_string()).next(&transaction)).await?;
        }
        assert_eq!(
            (keys.counters(&transaction).await?.len(), lock(&keys.shared.counters).len()),
            (100, 0)
        );
        Ok(())
    }
}
