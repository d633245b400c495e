//! Reserving, reading and advancing counters, on one connection and with no retry of an error.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use sea_orm::{ConnectionTrait, DbBackend, DbErr, QueryResult, sea_query::UpdateStatement};

use super::{
    catalog::{self, Facts},
    statements::{Statements, Whose},
};
use crate::{Error, Layout, error::Fault, layout::NAME_LIMIT, support::is_pool};

/// A row of the key table, from [`KeyTable::counters`](crate::KeyTable::counters).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter {
    /// The counter's name.
    pub name: String,
    /// The first id that nobody has reserved.
    pub next_id: i64,
}

/// A request for one block of ids.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim<'a> {
    pub name: &'a str,
    /// The lowest id that will do.
    pub floor: i64,
    /// The highest id that will do; less than `i64::MAX`.
    pub max: i64,
    /// The size of the block.
    pub want: i64,
    /// The size that the last block may shrink to; at least 1.
    pub need: i64,
    /// The end of this `KeyTable`'s last committed block. A counter under it has moved back.
    pub reached: Option<i64>,
}

/// Refuses what an engine would refuse, or silently cut to another counter's name.
pub(crate) fn check_name(name: &str, limit: usize) -> Result<(), Error> {
    if name.is_empty() || name.contains('\0') || name.chars().count() > limit {
        return Err(Error::InvalidName { name: name.into(), limit });
    }
    Ok(())
}

/// The key table, as the `KeyTable`'s own connection sees it, or the caller's.
#[derive(Debug)]
pub(crate) struct Counters {
    sql: Statements,
    /// The first free id, less the stored number.
    offset: i64,
    /// `None` on a caller's connection, where the catalog is not read.
    facts: Option<Facts>,
    /// Whether a reservation must read the counter first, because its UPDATE reports no value.
    read_first: AtomicBool,
}

impl Counters {
    /// For the `KeyTable`'s own connection, once the table has passed the start-up checks.
    pub(super) async fn checked(
        layout: &Layout,
        create: bool,
        db: &impl ConnectionTrait,
    ) -> Result<Self, Error> {
        let mut this = Self::new(layout, db.get_database_backend(), Whose::Own);
        match this.check_rows(db).await {
            Err(Error::MissingTable { .. }) if create => {
                // The loser of a race to create it gets an error, and then finds the table.
                let created = this.create_table(layout, db).await;
                if let Err(error) = this.check_rows(db).await {
                    return Err(created.err().unwrap_or(error));
                }
            }
            result => result?,
        }
        let facts = catalog::inspect(&this.sql.names, db).await?;
        // The probe tests the grants. SQLite has none, and would wait for its write lock.
        if this.sql.backend != DbBackend::Sqlite {
            this.update(&this.sql.probe(), db).await?;
        }
        // A trigger makes MySQL report 0 as the last insert id.
        this.read_first = (this.sql.backend == DbBackend::MySql && facts.has_triggers).into();
        this.facts = Some(facts);
        Ok(this)
    }

    /// For a connection that the caller lends, which may be a transaction.
    pub(crate) async fn borrowed<C: ConnectionTrait>(
        layout: &Layout,
        create: bool,
        db: &C,
    ) -> Result<Self, Error> {
        let backend = db.get_database_backend();
        let this = Self::new(layout, backend, Whose::Callers);
        let is_missing = async || {
            matches!(this.update(&this.sql.probe(), db).await, Err(Error::MissingTable { .. }))
        };
        let creates = match backend {
            _ if !create => false,
            // On PostgreSQL any failed statement aborts the caller's transaction, so no probe.
            // And its CREATE looks only in the first schema of the search path.
            DbBackend::Postgres => !catalog::exists_on_postgres(&this.sql.names, db).await?,
            // On MySQL, DDL commits the caller's transaction.
            DbBackend::MySql => is_pool::<C>() && is_missing().await,
            // On SQLite a transaction that starts with a read cannot wait for the write lock later.
            // A CREATE that finds the table is a read, and the probe is a write.
            _ => is_missing().await,
        };
        if creates {
            let created = this.create_table(layout, db).await;
            if created.is_err() && !(is_pool::<C>() && this.check_rows(db).await.is_ok()) {
                created?;
            }
        }
        Ok(this)
    }

    fn new(layout: &Layout, backend: DbBackend, whose: Whose) -> Self {
        Self {
            sql: Statements::new(layout, backend, whose),
            offset: layout.offset(),
            facts: None,
            // `LAST_INSERT_ID(..)` would overwrite a value that belongs to the caller.
            read_first: (backend == DbBackend::MySql && whose == Whose::Callers).into(),
        }
    }

    /// Refuses a name that only the column's collation makes equal to a counter's. Ids from a shared
    /// counter are still unique, but each of two series on one counter has gaps.
    pub(crate) fn with_exact_names(mut self) -> Self {
        self.sql.has_exact_names = true;
        self
    }

    pub(super) fn schema(&self) -> Option<&str> {
        self.facts.as_ref()?.schema.as_deref()
    }

    /// Reserves a block. Unless the counter is new, nearly exhausted or damaged, that is one UPDATE.
    pub(crate) async fn reserve(
        &self,
        mut claim: Claim<'_>,
        db: &impl ConnectionTrait,
    ) -> Result<Range<i64>, Error> {
        let name = claim.name;
        self.check_name(name)?;
        let limit = self.limit().min(claim.max + 1);
        let (mut seen, mut stuck) = (None, 0);
        loop {
            let size = claim.want.min(limit.saturating_sub(claim.floor));
            if size < claim.need {
                return Err(Error::Exhausted { name: name.into(), max: limit - 1 });
            }
            let block = if !self.read_first.load(Relaxed) {
                self.add(&claim, size, limit, db).await?
            } else if seen.is_some() {
                let block = claim.floor..claim.floor + size;
                self.set(name, block.end, block.start, db).await?.then_some(block)
            } else {
                None
            };
            if let Some(block) = block {
                return Ok(block);
            }

            let found = self.read(name, db).await?;
            if let Some(reached) = claim.reached.take_if(|reached| found < Some(*reached)) {
                tracing::warn!(
                    counter = name,
                    found,
                    reached,
                    "repairing a counter that moved back; other processes may hold ids above it"
                );
            }
            match found {
                Some(next) => claim.floor = claim.floor.max(next),
                None => self.create(name, claim.floor, db).await?,
            }
            stuck = if found == seen { stuck + 1 } else { 0 };
            if stuck > 3 {
                return Err(self.ignores_writes());
            }
            seen = found;
        }
    }

    /// Moves a counter up to `next_id`, creating it if need be, and returns where it is then.
    pub(crate) async fn advance(
        &self,
        name: &str,
        next_id: i64,
        db: &impl ConnectionTrait,
    ) -> Result<i64, Error> {
        self.check_name(name)?;
        if next_id > self.limit() {
            return Err(Error::Exhausted { name: name.into(), max: self.limit() - 1 });
        }
        if self.sql.whose == Whose::Callers || self.read(name, db).await?.is_none() {
            self.create(name, next_id, db).await?;
        }
        if self.set(name, next_id, next_id, db).await? {
            return Ok(next_id);
        }
        self.read(name, db).await?.filter(|&at| at >= next_id).ok_or_else(|| self.ignores_writes())
    }

    /// Creates a counter unless it exists. As a transaction's first statement, this takes the
    /// row's lock without MySQL's gap locks, and starts SQLite's transaction as a writer.
    pub(crate) async fn create(
        &self,
        name: &str,
        next_id: i64,
        db: &impl ConnectionTrait,
    ) -> Result<(), Error> {
        let create = self.sql.create(name, self.stored(next_id));
        db.execute(&create).await.map_err(|error| self.explain(error))?;
        Ok(())
    }

    pub(super) async fn has(&self, name: &str, db: &impl ConnectionTrait) -> Result<bool, Error> {
        self.check_name(name)?;
        Ok(self.read(name, db).await?.is_some())
    }

    pub(crate) async fn list(&self, db: &impl ConnectionTrait) -> Result<Vec<Counter>, Error> {
        let rows = db.query_all(&self.sql.list()).await.map_err(|error| self.explain(error))?;
        let mut counters =
            rows.iter().map(|row| self.decode(row)).collect::<Result<Vec<_>, _>>()?;
        counters.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(counters)
    }

    /// Adds `size` to a counter that is sound and has room for it under `limit`.
    async fn add(
        &self,
        claim: &Claim<'_>,
        size: i64,
        limit: i64,
        db: &impl ConnectionTrait,
    ) -> Result<Option<Range<i64>>, Error> {
        let lowest = claim.reached.map_or(-i64::MAX, |reached| self.stored(reached));
        let (floor, highest) = (self.stored(claim.floor), self.stored(limit - size));
        let update = self.sql.add(claim.name, floor, size, lowest, highest);
        let Some(sum) = self.update(&update, db).await? else {
            return Ok(None);
        };
        if sum == 0 && self.sql.backend == DbBackend::MySql {
            // An UPDATE trigger makes MySQL report 0, and the catalog did not show this one. The
            // counter has moved to an unknown value, so that block is a gap.
            self.read_first.store(true, Relaxed);
            return Ok(None);
        }
        let end = sum.saturating_add(self.offset);
        if !(claim.floor + size..=limit).contains(&end) {
            return Err(self.ignores_writes());
        }
        Ok(Some(end - size..end))
    }

    /// Moves a counter to `to`, unless it has passed `from`.
    async fn set(
        &self,
        name: &str,
        to: i64,
        from: i64,
        db: &impl ConnectionTrait,
    ) -> Result<bool, Error> {
        let update = self.sql.set(name, self.stored(to), self.stored(from));
        let moved = self.update(&update, db).await?.is_some();
        // Outside strict mode MySQL clamps what does not fit, and the column's type is unknown.
        if moved
            && self.facts.is_none()
            && self.sql.backend == DbBackend::MySql
            && let Some(clamped) = self.read(name, db).await?.filter(|&at| at < to)
        {
            return Err(Error::Exhausted { name: name.into(), max: clamped - 1 });
        }
        Ok(moved)
    }

    /// Runs an UPDATE, and returns the number that it reports if it matched a row.
    async fn update(
        &self,
        update: &UpdateStatement,
        db: &impl ConnectionTrait,
    ) -> Result<Option<i64>, Error> {
        if self.sql.backend == DbBackend::MySql {
            let done = db.execute(update).await.map_err(|error| self.explain(error))?;
            return match done.rows_affected() {
                0 => Ok(None),
                1 => Ok(Some(done.last_insert_id().cast_signed())),
                _ => Err(self.not_unique()),
            };
        }
        // Not `query_one`: SQLite sends the row before the commit, which can still fail.
        match &*db.query_all(update).await.map_err(|error| self.explain(error))? {
            [] => Ok(None),
            [row] => Ok(Some(row.try_get_by_index(0)?)),
            _ => Err(self.not_unique()),
        }
    }

    async fn read(&self, name: &str, db: &impl ConnectionTrait) -> Result<Option<i64>, Error> {
        match &*db.query_all(&self.sql.read(name)).await.map_err(|error| self.explain(error))? {
            [] => Ok(None),
            [row] => {
                let Counter { name: stored, next_id } = self.decode(row)?;
                // A series cannot end with a space on MySQL, so a row that does belongs to the name without.
                let is_padded =
                    self.sql.backend == DbBackend::MySql && stored.trim_end_matches(' ') == name;
                if self.sql.has_exact_names && stored != name && !is_padded {
                    let problem = format!(
                        "the key table cannot tell {name:?} from its counter {stored:?}; use that \
                         spelling or another name, or give the name column a binary collation"
                    );
                    return Err(Error::WrongCall { problem });
                }
                Ok(Some(next_id))
            }
            _ => Err(self.not_unique()),
        }
    }

    async fn check_rows(&self, db: &impl ConnectionTrait) -> Result<(), Error> {
        let bad = db.query_all(&self.sql.find_bad()).await.map_err(|error| self.explain(error))?;
        bad.iter().try_for_each(|row| self.decode(row).map(drop))
    }

    async fn create_table(&self, layout: &Layout, db: &impl ConnectionTrait) -> Result<(), Error> {
        let backend = self.sql.backend;
        let create = backend.build(&layout.create_statement(backend));
        db.execute_raw(create).await.map_err(|error| self.explain(error))?;
        Ok(())
    }

    fn decode(&self, row: &QueryResult) -> Result<Counter, Error> {
        let name = row.try_get::<Option<String>>("", "name")?.unwrap_or_default();
        match row.try_get::<Option<i64>>("", "next_id")? {
            Some(stored) => Ok(Counter { name, next_id: stored.saturating_add(self.offset) }),
            None => Err(Error::BadCounter { name }),
        }
    }

    fn stored(&self, next_id: i64) -> i64 {
        next_id.saturating_sub(self.offset)
    }

    /// The highest `next_id` that the value column can hold.
    fn limit(&self) -> i64 {
        self.facts.as_ref().map_or(i64::MAX, |facts| facts.capacity).saturating_add(self.offset)
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        check_name(name, self.facts.as_ref().map_or(NAME_LIMIT, |facts| facts.name_limit))
    }

    /// Adds the fix to an error that has a known one.
    fn explain(&self, error: DbErr) -> Error {
        let names = &self.sql.names;
        let table = names.table.clone();
        let fix = match Fault::of(&error) {
            Fault::MissingTable => return Error::missing_table(table),
            Fault::MissingColumn => return catalog::missing_column(names),
            Fault::NoUniqueIndex => return self.not_unique(),
            Fault::Login => Fault::LOGIN_ADVICE,
            Fault::Policy => "make its row-level security policy allow this counter",
            Fault::Denied => "grant this user SELECT, INSERT and UPDATE on it",
            Fault::ReadOnly => "the connection is read-only; connect to the primary, for writing",
            _ => return error.into(),
        };
        Error::denied(table, fix, error)
    }

    fn not_unique(&self) -> Error {
        catalog::not_unique(&self.sql.names)
    }

    fn ignores_writes(&self) -> Error {
        catalog::unsafe_table(
            &self.sql.names,
            "a write does not leave the counter as it should; look for a trigger, a rule, \
             row-level security, a name column that is too short or ignores case, or autocommit=0",
        )
    }
}
