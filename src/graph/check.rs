//! The dry run: finding the first model that the database refuses, by halving.

use sea_orm::{ConnectionTrait, TransactionTrait};

use super::{
    attempt::{Job, attempt, failure, view},
    database::Database,
    decide::Options,
    intent::Intent,
    model::{RowId, Tables},
    plan::Prefixes,
    resolve::{read_for_plan, resolve},
    retries::Retries,
    save,
    snapshot::Reader,
};
use crate::{Error, ErrorKind, connection::Transaction, support::BoxFuture};

pub(super) async fn check<T: ConnectionTrait + TransactionTrait>(
    intent: &Intent,
    db: &T,
) -> Result<(), Error> {
    let Some(transaction) = save::begin(intent, true, db).await? else { return Ok(()) };
    let result = search(intent, &transaction).await;
    transaction.abandon(result, |error| failure(intent, error)).await
}

async fn search(intent: &Intent, transaction: &Transaction<'_>) -> Result<(), Error> {
    let (mut tables, session) = (intent.tables.borrowed(), transaction.session());
    let mut database = Database::new(session.connection());
    // Nothing is kept, so searches may as well lock, and then need not be confirmed.
    let mut reader = Reader::new(&mut database, view(transaction, true));
    let options = Options { skips_unchanged: intent.skips_unchanged, ..Options::default() };
    let resolving: BoxFuture<'_, _> = Box::pin(resolve(&mut tables, options, &mut reader));
    resolving.await?;
    let is_final = |error: &Error| error.kind() == ErrorKind::Unavailable || transaction.is_lost();
    let refusal = match try_rows(intent, &tables, transaction).await {
        Err(error) if !is_final(&error) => error,
        result => return result,
    };

    let mut prefixes = Prefixes::new(&tables);
    if !prefixes.unread.is_empty() {
        let reading: BoxFuture<'_, _> =
            Box::pin(read_for_plan(&mut tables, &prefixes.unread, &mut reader));
        reading.await?;
        prefixes = Prefixes::new(&tables);
    }
    // The units before `suspects` are written, and one of `suspects` is refused.
    let mut suspects = &prefixes.units[..];
    while !suspects.is_empty() {
        let (half, rest) = suspects.split_at(suspects.len().div_ceil(2));
        match (try_rows(intent, &only(&tables, half), transaction).await, half) {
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
    intent: &Intent,
    tables: &Tables<'_>,
    outer: &Transaction<'_>,
) -> Result<(), Error> {
    let mut retries = Retries::default();
    loop {
        let transaction = outer.nest().await.map_err(|error| failure(intent, error))?;
        if attempt(intent, Job::Check(tables), &mut retries, transaction).await?.is_some() {
            return Ok(());
        }
    }
}

/// `tables`, with nothing to write but `units`.
fn only<'a>(tables: &'a Tables<'_>, units: &[Vec<RowId>]) -> Tables<'a> {
    let mut part = tables.borrowed();
    for at in part.indices() {
        let own = units.iter().flatten().filter(|id| id.table == at);
        part[at].set_writes(own.filter_map(|&id| Some((id.row, tables.write(id)?))));
    }
    part
}
