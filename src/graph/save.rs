//! A save: its transaction, and its attempts.

use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr, TransactionTrait};

use super::{
    Saved,
    attempt::{Job, Outcome, attempt, failure},
    caution::Caution,
    connection::{Connection, Purpose, Transaction},
    execute::{self, Wanted},
    plan::check_keys,
    read::Database,
    resolve::set_versions,
    stage::Stage,
};
use crate::{Error, KeyTable, error::Fault};

/// Writes all that is staged in one transaction.
pub(super) async fn save<T: ConnectionTrait + TransactionTrait>(
    stage: &Stage,
    wanted: Wanted,
    db: &T,
) -> Result<Outcome, Error> {
    let mut caution = Caution::default();
    while let Some(transaction) = begin(stage, caution.has_outlived_a_snapshot, db).await? {
        if let Some(outcome) = attempt(stage, Job::Save(wanted), &mut caution, transaction).await? {
            return Ok(outcome);
        }
    }
    Ok(Outcome { saved: Saved::NOTHING, stored: Vec::new(), changes: Vec::new() })
}

/// Like [`save`] for a graph of inserts, in one statement and no transaction where that can be done.
pub(super) async fn insert_at_once(stage: &Stage, db: &DatabaseConnection) -> Result<Saved, Error> {
    validate(stage)?;
    let mut tables = stage.tables.borrowed();
    set_versions(&mut tables)?;
    let (mut database, mut statements) = (Database::new(Connection(db)), 0);
    if !stage.requests.needs_reads()
        && stage.requests.conditional_links.is_empty()
        && !stage.names_guarded_rows()
        && stage.spare_ids.are_confirmed()
        && let Some(statement) = execute::whole_graph(&tables, &mut database).await?
    {
        statements = 1;
        match database.db.0.run(statement).await {
            Ok(_) => return Ok(Saved { inserted: stage.len(), statements, ..Saved::NOTHING }),
            Err(error) if Fault::of(&error) == Fault::Connection => {
                let is_unsent = matches!(error, DbErr::ConnectionAcquire(_) | DbErr::Conn(_));
                let error = failure(stage, error);
                return Err(if is_unsent { error } else { error.in_doubt() });
            }
            // Nothing is stored. Table by table it may yet succeed, or else name the culprit.
            Err(_) => {}
        }
    }
    let saved = save(stage, Wanted::ForHooks, db).await?.saved;
    Ok(Saved { statements: saved.statements + statements, ..saved })
}

/// Refuses a graph that holds more than inserts.
pub(super) fn refuse_edits(stage: &Stage) -> Result<(), Error> {
    stage.first_edit().map_or(Ok(()), |id| {
        let problem = "the graph holds an update, a delete or a `Replace`, which an insert cannot \
                       write; use `save`";
        Err(stage.tables[id.table].refuse(id.row, problem))
    })
}

/// The transaction for what is staged; `None` if that is nothing.
pub(super) async fn begin<'a, T: ConnectionTrait + TransactionTrait>(
    stage: &Stage,
    reads_latest: bool,
    db: &'a T,
) -> Result<Option<Transaction<'a>>, Error> {
    validate(stage)?;
    if stage.is_empty() {
        return Ok(None);
    }
    let reads_first =
        stage.requests.needs_reads() || stage.first_edit().is_some() || stage.names_guarded_rows();
    let purpose = Purpose {
        reads_first,
        reads_latest,
        is_mock: stage.is_for_a_mock,
        may_be_mock: KeyTable::is_for_a_mock(),
    };
    Transaction::begin(db, purpose, |error| failure(stage, error)).await.map(Some)
}

/// Refuses what is wrong before a connection is needed.
fn validate(stage: &Stage) -> Result<(), Error> {
    stage.check()?;
    stage.tables.iter().try_for_each(check_keys)
}
