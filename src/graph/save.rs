//! A save, from the staged rows to the commit: the phases in their order.

use sea_orm::{DatabaseConnection, DbErr, TransactionTrait};

use super::{
    Saved,
    caution::Caution,
    connection::{Connection, Driver, InGraph},
    dialect::{Database, Knots},
    execute::{self, Failure, Session, StoredRows, Transaction, Wanted, hooks},
    model::{Operation, Requests, StoredTable, Tables},
    plan::{Order, Plan, check_keys},
    resolve,
    stage::Stage,
};
use crate::{Error, error::Fault, support::BoxFuture};

/// What a save did, and the stored rows that were wanted of it.
pub(super) type Outcome = (Saved, Vec<StoredTable>);

/// Writes all that is staged in one transaction.
pub(super) async fn save<T: TransactionTrait>(
    stage: &Stage,
    wanted: Wanted,
    driver: Option<Driver>,
    db: &T,
) -> Result<Outcome, Error> {
    let mut caution = Caution::default();
    loop {
        let Some(transaction) = begin(stage, driver, db).await? else {
            return Ok((Saved::NOTHING, Vec::new()));
        };
        let tried = caution;
        let written = {
            let (ours, for_hooks) = (transaction.session(), transaction.session());
            // Boxed, it keeps the caller's future small, and is compiled once for every `T`.
            let writing: BoxFuture<'_, _> = Box::pin(async {
                let (mut tables, mut database) =
                    (stage.tables.borrowed(), Database::new(ours.connection()));
                resolve::resolve(&mut tables, &stage.requests, tried.is_overtaken(), &mut database)
                    .await?;
                let how = (&stage.requests, wanted, &mut caution);
                let outcome =
                    write(&mut tables, how, &mut database, (&ours, for_hooks.for_hooks())).await?;
                for_hooks.check_usable().await.map_err(|error| failure(stage, error))?;
                Ok(outcome)
            });
            writing.await
        };
        match transaction.end(written, |error| failure(stage, error)).await {
            Err(error) if caution != tried && !error.transaction_is_lost() => {}
            result => return result,
        }
    }
}

/// Like [`save`] for a graph of inserts, in one statement and no transaction where that can be done.
pub(super) async fn insert_at_once(stage: &Stage, db: &DatabaseConnection) -> Result<Saved, Error> {
    validate(stage)?;
    let (mut database, mut statements) = (Database::new(Connection(db)), 0);
    if !stage.requests.needs_reads()
        && stage.requests.conditional_links.is_empty()
        && let Some(statement) = execute::whole_graph(&stage.tables, &mut database).await?
    {
        statements = 1;
        match database.db.0.run(statement).await {
            Ok(_) => return Ok(Saved { inserted: stage.len(), statements, ..Saved::NOTHING }),
            Err(error) if Fault::of(&error) == Fault::Connection => {
                return Err(failure(stage, error));
            }
            // Nothing is stored. Table by table it may yet succeed, or else name the culprit.
            Err(_) => {}
        }
    }
    let (saved, _) = save(stage, Wanted::ForHooks, Some(Driver::of(db)), db).await?;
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
pub(super) async fn begin<T: TransactionTrait>(
    stage: &Stage,
    driver: Option<Driver>,
    db: &T,
) -> Result<Option<Transaction<T::Transaction>>, Error> {
    validate(stage)?;
    if stage.is_empty() {
        return Ok(None);
    }
    let may_read = stage.requests.needs_reads() || stage.first_edit().is_some();
    Transaction::begin(db, driver, may_read, |error| failure(stage, error)).await.map(Some)
}

/// Refuses what is wrong before a connection is needed.
fn validate(stage: &Stage) -> Result<(), Error> {
    stage.check()?;
    stage.tables.iter().try_for_each(check_keys)
}

/// Plans resolved rows, and writes them between their hooks.
pub(super) async fn write(
    tables: &mut Tables<'_>,
    (requests, wanted, caution): (&Requests, Wanted, &mut Caution),
    database: &mut Database<'_>,
    (session, for_hooks): (&Session<'_>, InGraph<'_>),
) -> Result<Outcome, Error> {
    let knots = database.dialect.knots(session.is_in_callers_transaction());
    let mut plan = plan(tables, knots, caution.order, database).await?;
    if hooks::run_before(tables, &plan, for_hooks).await? {
        // A hook may have set a key or a foreign key.
        tables.iter().try_for_each(check_keys)?;
        resolve::check_pointers(tables, database).await?;
        plan = self::plan(tables, knots, caution.order, database).await?;
    }
    let mut stored = StoredRows::new(tables, wanted);
    if database.has_other_writers() {
        // Two saves that each point a row at a parent, and then update that, would wait for each other.
        let late = match caution.order {
            Order::OfArrival => Vec::from_iter(0..tables.len()),
            Order::Batched if database.dialect.locks_targets() => plan.updated_late(tables),
            Order::Batched => Vec::new(),
        };
        resolve::lock_updates(tables, &late, database).await?;
    }
    let written = execute::write(tables, &plan, knots, &mut stored, database).await;
    let saved = written.map_err(|Failure { error, step }| {
        step.inspect(|&step| {
            caution.learn(tables, requests, (&plan, step), &error, database.has_other_writers())
        });
        error
    })?;
    resolve::check_conditions(tables, &requests.conditional_links, database).await?;
    hooks::run_after(tables, &plan, &mut stored, for_hooks).await?;
    let inserted = tables.iter().map(|table| table.rows_to(Operation::Insert).count()).sum();
    Ok((Saved { inserted, statements: session.statements(), ..saved }, stored.into_tables(tables)))
}

/// Plans, and does so again for as long as the plan names stored rows that it would like to know.
async fn plan(
    tables: &mut Tables<'_>,
    knots: Knots,
    order: Order,
    database: &mut Database<'_>,
) -> Result<Plan, Error> {
    loop {
        let plan = Plan::new(tables, !matches!(knots, Knots::Refused(_)), order);
        if plan.unread.is_empty() {
            execute::check_knots(tables, &plan, knots)?;
            return Ok(plan);
        }
        resolve::read_for_plan(tables, &plan.unread, database).await?;
    }
}

/// An error that belongs to no one table.
pub(super) fn failure(stage: &Stage, error: DbErr) -> Error {
    let mut names: Vec<_> =
        stage.tables.written().iter().map(|(table, _)| table.schema.name).collect();
    let Some(edit) = stage.first_edit() else { return Error::insert(&names.join(", "), error) };
    names.extend(names.is_empty().then_some(stage.tables[edit.table].schema.name));
    Error::statement("save", &names.join(", "), error)
}
