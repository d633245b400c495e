//! The dry run: finding the first model that the database refuses, by halving.

use sea_orm::{ConnectionTrait, TransactionSession, TransactionTrait};

use super::{
    caution::Caution,
    connection::Driver,
    dialect::Database,
    execute::{Transaction, Wanted},
    model::{Operation, RowId, Tables},
    plan::Prefixes,
    resolve, save,
    stage::Stage,
};
use crate::{Error, ErrorKind, support::BoxFuture};

pub(super) async fn check<T: TransactionTrait>(
    stage: &Stage,
    driver: Option<Driver>,
    db: &T,
) -> Result<(), Error> {
    let Some(transaction) = save::begin(stage, driver, db).await? else { return Ok(()) };
    let result = search(stage, &transaction).await;
    transaction.abandon(result, |error| save::failure(stage, error)).await
}

async fn search<S>(stage: &Stage, transaction: &Transaction<S>) -> Result<(), Error>
where
    S: ConnectionTrait + TransactionSession + TransactionTrait<Transaction = S>,
{
    let (mut tables, session) = (stage.tables.borrowed(), transaction.session());
    let mut database = Database::new(session.connection());
    let resolving: BoxFuture<'_, _> =
        Box::pin(resolve::resolve(&mut tables, &stage.requests, false, &mut database));
    resolving.await?;
    let is_final = |error: &Error| error.kind() == ErrorKind::Unavailable || transaction.is_lost();
    let refusal = match attempt(stage, &tables, transaction).await {
        Err(error) if !is_final(&error) => error,
        result => return result,
    };

    let mut prefixes = Prefixes::new(&tables);
    if !prefixes.unread.is_empty() {
        let reading: BoxFuture<'_, _> =
            Box::pin(resolve::read_stored_values(&mut tables, prefixes.unread, &mut database));
        reading.await?;
        prefixes = Prefixes::new(&tables);
    }
    // The units before `suspects` are written, and one of `suspects` is refused.
    let mut suspects = &prefixes.units[..];
    while !suspects.is_empty() {
        let (half, rest) = suspects.split_at(suspects.len().div_ceil(2));
        match (attempt(stage, &only(&tables, half), transaction).await, half) {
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
async fn attempt<S>(stage: &Stage, tables: &Tables<'_>, outer: &Transaction<S>) -> Result<(), Error>
where
    S: ConnectionTrait + TransactionSession + TransactionTrait<Transaction = S>,
{
    let failure = |error| save::failure(stage, error);
    let mut caution = Caution::default();
    loop {
        let (transaction, tried) = (outer.nest().await.map_err(failure)?, caution);
        let written = {
            let (ours, for_hooks) = (transaction.session(), transaction.session());
            let writing: BoxFuture<'_, _> = Box::pin(async {
                let (mut tables, mut database) =
                    (tables.borrowed(), Database::new(ours.connection()));
                let how = (&stage.requests, Wanted::ForHooks, &mut caution);
                save::write(&mut tables, how, &mut database, (&ours, for_hooks.for_hooks()))
                    .await?;
                for_hooks.check_usable().await.map_err(failure)?;
                database.dialect.check_deferred(database.db).await.map_err(failure)
            });
            writing.await
        };
        match transaction.end(written, failure).await {
            Err(_) if caution.order != tried.order && !outer.is_lost() => {}
            result => return result,
        }
    }
}

/// `tables`, with nothing to write but `units`.
fn only<'a>(tables: &'a Tables<'_>, units: &[Vec<RowId>]) -> Tables<'a> {
    let mut part = tables.borrowed();
    for table in 0..part.len() {
        part[table].rows.iter_mut().for_each(|row| row.operation = Operation::None);
    }
    units.iter().flatten().for_each(|&id| part.row_mut(id).operation = tables.row(id).operation);
    part
}
