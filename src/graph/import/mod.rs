//! An import: a loop around the one merge and the one save, which leaves out the records that fail.

mod search;

use std::{ops::Range, time::Duration};

use sea_orm::{ConnectionTrait, DbBackend, Statement, TransactionTrait, Value};

use self::search::Search;
use super::{
    Change, Saved,
    attempt::{Job, Outcome, attempt},
    database::Database,
    decide::first_cut,
    execute::Wanted,
    intent::{Call, Intent, Roots},
    model::Want,
    retries::Retries,
    save,
};
use crate::{
    Error, KeyTable, Violation,
    connection::{Purpose, Transaction},
    error::{Fault, needs_repeatable_read, postgres_field},
    support::{BoxFuture, is_pool},
};

/// How often an import starts again after a race, or a record is tried again.
const RACES: u32 = 12;

/// If all of so many records are refused, the fault is more likely the program's or the schema's.
const TOO_MANY_REFUSALS: usize = 100;

pub(super) struct Import<'a> {
    /// It has the graph's settings, and the rows of the current try.
    pub intent: Intent,
    pub table: &'static str,
    pub len: usize,
    /// Gives copies of some of the records.
    pub records: Box<dyn FnMut(Range<usize>) -> Roots + Send + 'a>,
    pub wanted: Wanted,
}

/// What has become of the records so far.
pub(super) struct Progress {
    /// The key of each record, or why it is refused.
    pub records: Vec<Result<Vec<Value>, Error>>,
    pub saved: Saved,
    pub changes: Vec<Change>,
}

/// A try that has failed as it would after a lost race, with the number of rows that its merge had found.
struct Doubt {
    found: usize,
    error: Error,
}

impl Import<'_> {
    pub async fn run<T: ConnectionTrait + TransactionTrait>(
        &mut self,
        db: &T,
    ) -> Result<Progress, Error> {
        let (mut races, mut reads_latest) = (0, true);
        loop {
            let running: BoxFuture<'_, _> = Box::pin(self.run_once(reads_latest, db));
            match running.await {
                Err(error) if is_pool::<T>() && races < RACES && is_lost_race(&error) => {
                    // At random, so that the same importers do not meet again.
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(..10 << races.min(8))))
                        .await;
                    (races, self.intent.tables.sorts_new_rows) = (races + 1, true);
                }
                Err(error)
                    if reads_latest && error.refusal().is_some_and(needs_repeatable_read) =>
                {
                    reads_latest = false
                }
                result => return result,
            }
        }
    }

    async fn run_once<T: ConnectionTrait + TransactionTrait>(
        &mut self,
        reads_latest: bool,
        db: &T,
    ) -> Result<Progress, Error> {
        let mut progress = Progress {
            records: Vec::with_capacity(self.len),
            saved: Saved::NOTHING,
            changes: Vec::new(),
        };
        let mut search = Search::new(self.len);
        if is_pool::<T>() || self.len == 0 {
            match self.try_all(db).await {
                Ok(stored) => return Ok(progress.with(stored)),
                Err(error) if error.is_the_records_fault() => {
                    search.fail(self.len, error.position())
                }
                Err(error) => return Err(error),
            }
        }
        let (is_mock, may_be_mock) = (db.is_mock_connection(), KeyTable::is_for_a_mock());
        let purpose = Purpose { reads_first: true, reads_latest, is_mock, may_be_mock };
        let table = self.table;
        let failure = |error| Error::statement("import into", table, error);
        let transaction = Transaction::begin(db, purpose, failure).await?;
        let searching: BoxFuture<'_, _> =
            Box::pin(self.search(search, &mut progress, &transaction));
        let result = searching.await;
        transaction.end(result, failure).await.map(|()| progress)
    }

    /// On the pool, the first try is a plain merge and a plain save.
    async fn try_all<T: ConnectionTrait + TransactionTrait>(
        &mut self,
        db: &T,
    ) -> Result<Stored, Error> {
        let mut doubt = None;
        for _ in 0..RACES {
            let keys = self.merge(0..self.len, &mut doubt, db).await?;
            match save::run(
                &self.intent,
                Job::Import { wanted: self.wanted, checks_deferred: false },
                db,
            )
            .await
            {
                Ok(outcome) => return Ok((keys, outcome)),
                Err(error) => doubt = Some(self.doubt(error)?),
            }
        }
        Err(Error::Overtaken { table: self.table.into() })
    }

    async fn search(
        &mut self,
        mut search: Search,
        progress: &mut Progress,
        transaction: &Transaction<'_>,
    ) -> Result<(), Error> {
        let mut checks_deferred = None;
        while let Some(range) = search.next() {
            let error = match self
                .try_some(range.clone(), checks_deferred != Some(false), transaction)
                .await
            {
                Ok(stored) => {
                    progress.add(stored);
                    search.pass(range.end);
                    continue;
                }
                Err(error) => error.counted_from(range.start),
            };
            if !error.is_the_records_fault() || transaction.is_lost() {
                return Err(error);
            }
            // The caller's own earlier writes may not meet a deferred constraint yet, which is no record's fault.
            if checks_deferred.is_none()
                && !*checks_deferred.insert(meets_deferred(transaction).await)
            {
                continue;
            }
            match range.len() {
                1 => {
                    self.rule_out_a_hidden_row(&error, transaction).await?;
                    progress.records.push(Err(error.at(Some(range.start))));
                    search.refuse();
                }
                _ => search.fail(range.end, error.position()),
            }
        }
        match &progress.records[..] {
            all @ [Err(first), ..]
                if all.len() >= TOO_MANY_REFUSALS && all.iter().all(Result::is_err) =>
            {
                Err(first.clone())
            }
            _ => Ok(()),
        }
    }

    /// Merges and saves some records under a savepoint, which is kept unless that fails.
    async fn try_some(
        &mut self,
        range: Range<usize>,
        checks_deferred: bool,
        outer: &Transaction<'_>,
    ) -> Result<Stored, Error> {
        let (mut retries, mut doubt, table) = (Retries::default(), None, self.table);
        let failure = |error| Error::statement("import into", table, error);
        for _ in 0..RACES {
            let transaction = outer.nest().await.map_err(failure)?;
            // Each attempt has a merge of its own, because on SQLite its ids go back with its rollback.
            let merged =
                self.merge(range.clone(), &mut doubt, &transaction.session().for_hooks()).await;
            let keys = match merged.and_then(|keys| save::validate(&self.intent).map(|()| keys)) {
                Ok(keys) => keys,
                Err(error) => return transaction.abandon(Err(error), failure).await,
            };
            let job = Job::Import { wanted: self.wanted, checks_deferred };
            match attempt(&self.intent, job, &mut retries, transaction).await {
                Ok(Some(outcome)) => return Ok((keys, outcome)),
                Ok(None) => {}
                // Several records are tried again anyway.
                Err(error) if range.len() > 1 || outer.is_lost() => return Err(error),
                Err(error) => doubt = Some(self.doubt(error)?),
            }
        }
        Err(Error::Overtaken { table: table.into() })
    }

    /// Gives the records' keys. After a `doubt`, it fails with that error unless another writer has changed
    /// which rows the natural keys find.
    async fn merge<C: ConnectionTrait>(
        &mut self,
        range: Range<usize>,
        doubt: &mut Option<Doubt>,
        db: &C,
    ) -> Result<Vec<Vec<Value>>, Error> {
        self.intent.clear();
        self.intent.finds_latest = doubt.is_some() && !is_pool::<C>();
        let (roots, _) = self.intent.take_in((self.records)(range), Call::Merge, db).await?;
        if let Some(Doubt { found, error }) = doubt.take() {
            if found == self.count_found() {
                return Err(error);
            }
            self.intent.tables.sorts_new_rows = true;
        }
        let tables = &self.intent.tables;
        if let Some(position) = first_cut(tables) {
            return Err(Error::needs_a_cut(position));
        }
        Ok(roots
            .iter()
            .filter_map(|id| tables[id.table].values_in(id.row, &tables[id.table].schema.key))
            .collect())
    }

    /// Gives `error` back, unless another writer may have caused it since the merge.
    fn doubt(&self, error: Error) -> Result<Doubt, Error> {
        let is_racy = matches!(error, Error::MissingRow { .. })
            || matches!(error.violation(), Some(Violation::Unique | Violation::NoParent));
        match is_racy && !self.intent.natural_keys.by_entity.is_empty() {
            true => Ok(Doubt { found: self.count_found(), error }),
            false => Err(error),
        }
    }

    fn count_found(&self) -> usize {
        self.intent
            .tables
            .iter()
            .flat_map(|table| table.rows.iter())
            .filter(|row| row.found.is_some())
            .count()
    }

    /// Under `REPEATABLE READ`, PostgreSQL shows no look-up the row that another writer has stored since.
    /// A duplicate of a natural key that the look-up has not found is then a lost race.
    async fn rule_out_a_hidden_row(
        &mut self,
        error: &Error,
        transaction: &Transaction<'_>,
    ) -> Result<(), Error> {
        let detail = error
            .refusal()
            .filter(|_| !transaction.reads_latest && error.violation() == Some(Violation::Unique));
        let Some((columns, _)) =
            detail.and_then(|it| postgres_field(it, |error| error.detail)??.split_once(")=("))
        else {
            return Ok(());
        };
        let is_natural =
            self.intent.tables.iter().filter(|it| Some(it.schema.name) == error.table()).any(
                |table| {
                    table.wanting(Want::Insert).any(|row| table.rows[row].has_natural_key)
                        && table
                            .natural_key
                            .iter()
                            .all(|&it| columns.contains(table.schema.columns[it].name))
                },
            );
        let question = "SELECT WHERE current_setting('transaction_isolation') <> 'read committed'";
        let (question, session) =
            (Statement::from_string(DbBackend::Postgres, question), transaction.session());
        match is_natural && session.connection().query_one_raw(question).await?.is_some() {
            true => Err(Error::Overtaken { table: error.table().unwrap_or_default().into() }),
            false => Ok(()),
        }
    }
}

/// The keys of the records of one try, and what its save did.
type Stored = (Vec<Vec<Value>>, Outcome);

impl Progress {
    fn with(mut self, stored: Stored) -> Self {
        self.add(stored);
        self
    }

    fn add(&mut self, (keys, outcome): Stored) {
        let first = self.records.len();
        self.changes.extend(outcome.changes.into_iter().map(|change| change.counted_from(first)));
        self.records.extend(keys.into_iter().map(Ok));
        self.saved = self.saved.plus(outcome.saved);
    }
}

fn is_lost_race(error: &Error) -> bool {
    matches!(error, Error::Overtaken { .. })
        || error.refusal().is_some_and(|it| Fault::of(it) == Fault::Conflict)
}

async fn meets_deferred(transaction: &Transaction<'_>) -> bool {
    let Ok(savepoint) = transaction.nest().await else { return true };
    let is_met = {
        let session = savepoint.session();
        let database = Database::new(session.connection());
        database.dialect.check_deferred(database.db).await.is_ok()
    };
    savepoint.abandon(Ok(()), Error::from).await.ok();
    is_met
}
