//! A save: its transaction, and its attempts.

use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr, TransactionTrait};

use super::{
    Saved,
    attempt::{Job, Outcome, attempt, failure},
    connection::{Connection, Purpose, Transaction},
    database::Database,
    decide::Options,
    dialect::engine,
    execute::{self, Wanted},
    intent::Intent,
    model::Path,
    plan::check_keys,
    resolve::{self, Hooked},
    retries::Retries,
    snapshot::{Reader, Unreadable, View},
};
use crate::{Error, KeyTable, error::Fault, support::BoxFuture};

/// Writes the intent in one transaction.
pub(super) async fn run<T: ConnectionTrait + TransactionTrait>(
    intent: &Intent,
    job: Job<'_>,
    db: &T,
) -> Result<Outcome, Error> {
    let mut retries = Retries::default();
    loop {
        // A cascade searches under rows that it locks on its way, so it cannot make do with one snapshot.
        let reads_latest =
            (retries.is_overtaken() || intent.tables.may_cascade()) && !retries.keeps_isolation;
        let Some(transaction) = begin(intent, reads_latest, db).await? else { break };
        if let Some(outcome) = attempt(intent, job, &mut retries, transaction).await? {
            return Ok(outcome);
        }
    }
    Ok(Outcome { saved: Saved::NOTHING, stored: Vec::new(), changes: Vec::new() })
}

/// Like [`run`] for a graph of inserts, in one statement and no transaction where that can be done.
pub(super) async fn insert_at_once(
    intent: &Intent,
    db: &DatabaseConnection,
) -> Result<Saved, Error> {
    validate(intent)?;
    let (mut database, mut statements) = (Database::new(Connection(db)), 0);
    let mut tables = intent.tables.borrowed();
    let is_conditional = |&path: &_| match path {
        Path::Links { own, other } => intent.tables.filter_of_link([own, other]).is_some(),
        _ => false,
    };
    let mut source = Unreadable(database.engine);
    let (mut reader, no_hooks) = (Reader::new(&mut source, View::Latest), Hooked::default());
    // A graph that needs a read, or that is refused, is left to `save`.
    let decided: BoxFuture<'_, _> = Box::pin(async {
        resolve::resolve(&mut tables, Options::default(), &mut reader).await?;
        resolve::validate(&mut tables, no_hooks, &mut reader).await
    });
    if decided.await.is_ok()
        && !intent.tables.paths.values().any(is_conditional)
        && intent.spare_ids.are_confirmed()
        && let Some(statement) = execute::whole_graph(&tables, &mut database).await?
    {
        statements = 1;
        match database.db.0.run(statement).await {
            Ok(_) => return Ok(Saved { inserted: intent.len(), statements, ..Saved::NOTHING }),
            Err(error) if Fault::of(&error) == Fault::Connection => {
                let is_unsent = matches!(error, DbErr::ConnectionAcquire(_) | DbErr::Conn(_));
                let error = failure(intent, error);
                return Err(if is_unsent { error } else { error.in_doubt() });
            }
            // Nothing is stored. Table by table it may yet succeed, or else name the culprit.
            Err(_) => {}
        }
    }
    let saved = run(intent, Job::Save(Wanted::ForHooks), db).await?.saved;
    Ok(Saved { statements: saved.statements + statements, ..saved })
}

/// Refuses a graph that holds more than inserts.
pub(super) fn refuse_edits(intent: &Intent) -> Result<(), Error> {
    intent.first_edit().map_or(Ok(()), |id| {
        let problem = "the graph holds an update, a delete or a `Replace`, which an insert cannot \
                       write; use `save`";
        Err(intent.tables[id.table].refuse(id.row, problem))
    })
}

/// The transaction for the intent; `None` if that asks for nothing.
pub(super) async fn begin<'a, T: ConnectionTrait + TransactionTrait>(
    intent: &Intent,
    reads_latest: bool,
    db: &'a T,
) -> Result<Option<Transaction<'a>>, Error> {
    validate(intent)?;
    if intent.is_empty() {
        return Ok(None);
    }
    let reads_first = intent.needs_reads() || intent.first_edit().is_some();
    let purpose = Purpose {
        reads_first,
        reads_latest: reads_latest && engine(db.get_database_backend()).reads_a_snapshot,
        is_mock: intent.is_for_a_mock,
        may_be_mock: KeyTable::is_for_a_mock(),
    };
    Transaction::begin(db, purpose, |error| failure(intent, error)).await.map(Some)
}

/// Refuses what is wrong before a connection is needed.
pub(super) fn validate(intent: &Intent) -> Result<(), Error> {
    intent.check()?;
    intent.tables.iter().try_for_each(check_keys)
}
