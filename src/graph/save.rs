//! A save, from the staged rows to the commit: the phases in their order.

use sea_orm::{DatabaseConnection, DbBackend, DbErr, TransactionTrait};

use super::{
    connection::Connection,
    dialect::{Database, Knots},
    execute::{self, Session, StoredRows, Transaction, hooks},
    model::Tables,
    plan::{Plan, check_keys},
    stage::Stage,
};
use crate::{Error, error::Fault, support::BoxFuture};

/// What a save did.
#[derive(Default)]
pub(super) struct Outcome {
    pub inserted: usize,
    pub statements: usize,
}

/// Writes all that is staged in one transaction.
pub(super) async fn save<T: TransactionTrait>(
    stage: &Stage,
    backend: Option<DbBackend>,
    db: &T,
) -> Result<Outcome, Error> {
    check(stage)?;
    if stage.tables.written().is_empty() {
        return Ok(Outcome::default());
    }
    let transaction = Transaction::begin(db, backend).await?;
    let written = {
        let (ours, for_hooks) = (transaction.session(), transaction.session());
        // Boxed, it keeps the caller's future small, and is compiled once for every `T`.
        let writing: BoxFuture<'_, _> = Box::pin(write(stage, &ours, for_hooks.connection()));
        writing.await
    };
    transaction.end(written, |error| failure(&stage.tables, error)).await
}

/// Like [`save`], in one statement and no transaction where that can be done.
pub(super) async fn save_at_once(stage: &Stage, db: &DatabaseConnection) -> Result<Outcome, Error> {
    check(stage)?;
    let mut database = Database::new(Connection(db));
    let backend = Some(database.db.0.backend());
    let Some(statement) = execute::whole_graph(&stage.tables, &mut database).await? else {
        return save(stage, backend, db).await;
    };
    match database.db.0.run(statement).await {
        Ok(_) => Ok(Outcome { inserted: stage.len(), statements: 1 }),
        Err(error) if Fault::of(&error) == Fault::Connection => Err(failure(&stage.tables, error)),
        // Nothing is stored. Table by table it may yet succeed, or else name the culprit.
        Err(_) => {
            let outcome = save(stage, backend, db).await?;
            Ok(Outcome { statements: outcome.statements + 1, ..outcome })
        }
    }
}

async fn write(
    stage: &Stage,
    session: &Session<'_>,
    for_hooks: Connection<'_>,
) -> Result<Outcome, Error> {
    let (mut tables, mut database) = (stage.tables.borrowed(), Database::new(session.connection()));
    let knots = database.dialect.knots(session.is_in_callers_transaction());

    let mut plan = plan(&tables, knots)?;
    if hooks::run_before(&mut tables, &plan, for_hooks).await? {
        // A hook may have set a key or a foreign key.
        tables.iter().try_for_each(check_keys)?;
        plan = self::plan(&tables, knots)?;
    }
    let mut stored = StoredRows::new(&tables);
    execute::write(&tables, &plan, knots, &mut stored, &mut database).await?;
    hooks::run_after(&tables, &plan, &mut stored, for_hooks).await?;
    Ok(Outcome { inserted: stage.len(), statements: session.statements() })
}

/// Refuses what is wrong before a connection is needed.
fn check(stage: &Stage) -> Result<(), Error> {
    stage.check()?;
    stage.tables.iter().try_for_each(check_keys)
}

fn plan(tables: &Tables<'_>, knots: Knots) -> Result<Plan, Error> {
    let plan = Plan::new(tables, !matches!(knots, Knots::Refused(_)));
    execute::check_knots(tables, &plan, knots)?;
    Ok(plan)
}

/// An error that belongs to no one table.
fn failure(tables: &Tables<'_>, error: DbErr) -> Error {
    let names: Vec<_> = tables.written().iter().map(|(table, _)| table.schema.name).collect();
    Error::insert(&names.join(", "), error)
}
