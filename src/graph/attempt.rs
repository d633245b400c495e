//! One attempt to write a graph: the phases in their order.

use sea_orm::DbErr;

use super::{
    Saved,
    caution::Caution,
    changes::{self, Change},
    dialect::Knots,
    execute::{self, Failure, StoredRows, Wanted, hooks},
    model::{Operation, StoredTable, Tables},
    plan::{Order, Plan, check_keys},
    read::{Database, links},
    resolve,
    stage::Stage,
};
use crate::{
    Error,
    connection::{Session, Transaction},
    support::BoxFuture,
};

/// What a save did, and what else was [`Wanted`] of it.
pub(super) struct Outcome {
    pub saved: Saved,
    pub stored: Vec<StoredTable>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy)]
pub(super) enum Job<'a> {
    Save(Wanted),
    /// To try rows that are resolved already.
    Check(&'a Tables<'a>),
}

/// Does `job`, and ends `transaction`. `None` if it has failed in a way that has raised `caution`, so that
/// another attempt may succeed.
pub(super) async fn attempt(
    stage: &Stage,
    job: Job<'_>,
    caution: &mut Caution,
    transaction: Transaction<'_>,
) -> Result<Option<Outcome>, Error> {
    let tried = *caution;
    let written = {
        let sessions = [transaction.session(), transaction.session()];
        // Boxed, it keeps the caller's future small.
        let writing: BoxFuture<'_, _> = Box::pin(write(stage, job, caution, &sessions));
        writing.await
    };
    if let Err(error) = &written
        && matches!(job, Job::Save(_))
    {
        caution.learn_of_snapshot(error);
    }
    match transaction.end(written, |error| failure(stage, error)).await {
        Err(error) if *caution != tried && !error.transaction_is_lost() => Ok(None),
        result => result.map(Some),
    }
}

/// The hooks have a session of their own, so that their statements are not counted.
async fn write(
    stage: &Stage,
    job: Job<'_>,
    caution: &mut Caution,
    [ours, for_hooks]: &[Session<'_>; 2],
) -> Result<Outcome, Error> {
    let (requests, database) = (&stage.requests, &mut Database::new(ours.connection()));
    let (tables, wanted) = match job {
        Job::Save(wanted) => (&mut stage.tables.borrowed(), wanted),
        Job::Check(resolved) => (&mut resolved.borrowed(), Wanted::ForHooks),
    };
    if let Job::Save(_) = job {
        resolve::resolve(tables, requests, caution.is_overtaken(), database).await?;
    }

    let knots = match ours.is_in_callers_transaction() {
        true => database.engine.knots_in_callers_transaction,
        false => database.engine.knots,
    };
    let mut plan = plan(tables, knots, caution.order, database).await?;
    if hooks::run_before(tables, &plan, for_hooks.for_hooks()).await? {
        // A hook may have set a key, a version or a foreign key.
        tables.iter().try_for_each(check_keys)?;
        resolve::set_versions(tables)?;
        resolve::check_pointers(tables, database).await?;
        plan = self::plan(tables, knots, caution.order, database).await?;
    }
    if wanted == Wanted::Changes
        && resolve::read_old_rows(tables, for_hooks.statements() > 0, database).await?
    {
        plan = self::plan(tables, knots, caution.order, database).await?;
    }
    lock_late_updates(tables, &plan, caution.order, database).await?;
    super::new_keys::secure(stage, tables, database.db).await?;

    let mut stored = StoredRows::new(tables, wanted);
    let written = execute::write(tables, &plan, knots, &mut stored, database).await;
    let saved = written.map_err(|Failure { error, step }| {
        let has_other_writers = database.has_other_writers();
        step.inspect(|&step| {
            caution.learn(tables, requests, (&plan, step), &error, has_other_writers)
        });
        error
    })?;
    links::check_conditions(tables, &requests.conditional_links, database).await?;
    let changes = match wanted {
        Wanted::Changes => changes::collect(tables, &mut stored),
        _ => Vec::new(),
    };
    hooks::run_after(tables, &plan, &mut stored, for_hooks.for_hooks()).await?;
    for_hooks.check_usable().await.map_err(|error| failure(stage, error))?;
    if let Job::Check(_) = job {
        database
            .dialect
            .check_deferred(database.db)
            .await
            .map_err(|error| failure(stage, error))?;
    }
    let [inserted, unchanged] = [Operation::Insert, Operation::Skipped]
        .map(|operation| tables.iter().map(|table| table.rows_to(operation).count()).sum());
    let saved = Saved { inserted, unchanged, statements: ours.statements(), ..saved };
    Ok(Outcome { saved, stored: stored.into_tables(tables), changes })
}

/// Locks the rows that `plan` would update out of the order of locks. For one, two saves that each point
/// a row at a parent, and then update that, would wait for each other: pointing at a row takes a lock on
/// it, which blocks any update on MySQL, and that of a unique column on PostgreSQL.
async fn lock_late_updates(
    tables: &mut Tables<'_>,
    plan: &Plan,
    order: Order,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let late = match order {
        _ if !database.has_other_writers() => return Ok(()),
        Order::OfArrival => Vec::from_iter(tables.indices()),
        Order::Batched => plan.updated_late(tables),
    };
    resolve::lock_updates(tables, &late, database).await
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
    if names.is_empty() && stage.requests.sets_fixed {
        names.extend(
            stage.tables.iter().filter(|it| it.schema.is_guarded()).map(|it| it.schema.name),
        );
    }
    let Some(edit) = stage.first_edit() else { return Error::insert(&names.join(", "), error) };
    names.extend(names.is_empty().then_some(stage.tables[edit.table].schema.name));
    Error::statement("save", &names.join(", "), error)
}
