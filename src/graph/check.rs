//! The dry run: finding the first model that the database refuses, by halving.

use sea_orm::{ConnectionTrait, TransactionTrait};

use super::{
    attempt::{Job, attempt, failure},
    caution::Caution,
    model::{Operation, RowId, Tables},
    plan::Prefixes,
    read::{Database, read_stored_values},
    resolve, save,
    stage::Stage,
};
use crate::{Error, ErrorKind, connection::Transaction, support::BoxFuture};

pub(super) async fn check<T: ConnectionTrait + TransactionTrait>(
    stage: &Stage,
    db: &T,
) -> Result<(), Error> {
    let Some(transaction) = save::begin(stage, true, db).await? else { return Ok(()) };
    let result = search(stage, &transaction).await;
    transaction.abandon(result, |error| failure(stage, error)).await
}

async fn search(stage: &Stage, transaction: &Transaction<'_>) -> Result<(), Error> {
    let (mut tables, session) = (stage.tables.borrowed(), transaction.session());
    let mut database = Database::new(session.connection());
    let resolving: BoxFuture<'_, _> =
        Box::pin(resolve::resolve(&mut tables, &stage.requests, false, &mut database));
    resolving.await?;
    let is_final = |error: &Error| error.kind() == ErrorKind::Unavailable || transaction.is_lost();
    let refusal = match try_rows(stage, &tables, transaction).await {
        Err(error) if !is_final(&error) => error,
        result => return result,
    };

    let mut prefixes = Prefixes::new(&tables);
    if !prefixes.unread.is_empty() {
        let reading: BoxFuture<'_, _> =
            Box::pin(read_stored_values(&mut tables, prefixes.unread, &mut database));
        reading.await?;
        prefixes = Prefixes::new(&tables);
    }
    // The units before `suspects` are written, and one of `suspects` is refused.
    let mut suspects = &prefixes.units[..];
    while !suspects.is_empty() {
        let (half, rest) = suspects.split_at(suspects.len().div_ceil(2));
        match (try_rows(stage, &only(&tables, half), transaction).await, half) {
            (Ok(()), _) => suspects = rest,
            (Err(error), _) if is_final(&error) => return Err(error),
            (Err(error), [culprit]) => {
                return Err(error.at(culprit.iter().map(|&id| tables.row(id).position).min()));
            }
            (Err(_), _) => suspects = half,
        }
    }
    // Each part was taken, so it is only together that they are refused.
    Err(refusal)
}

/// Writes `tables` under a savepoint, which is kept unless that fails.
async fn try_rows(
    stage: &Stage,
    tables: &Tables<'_>,
    outer: &Transaction<'_>,
) -> Result<(), Error> {
    let mut caution = Caution::default();
    loop {
        let transaction = outer.nest().await.map_err(|error| failure(stage, error))?;
        if attempt(stage, Job::Check(tables), &mut caution, transaction).await?.is_some() {
            return Ok(());
        }
    }
}

/// `tables`, with nothing to write but `units`.
fn only<'a>(tables: &'a Tables<'_>, units: &[Vec<RowId>]) -> Tables<'a> {
    let mut part = tables.borrowed();
    for table in part.indices() {
        part[table].rows.iter_mut().for_each(|row| row.operation = Operation::Masked);
    }
    units.iter().flatten().for_each(|&id| part.row_mut(id).operation = tables.row(id).operation);
    part
}
