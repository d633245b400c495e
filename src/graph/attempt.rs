//! One attempt to write a graph: the steps in their order.

use sea_orm::DbErr;

use super::{
    Saved,
    changes::{self, Change},
    database::Database,
    decide::{NewParts, Options},
    dialect::Knots,
    execute::{self, Failure, StoredRows, Wanted, hooks},
    intent::Intent,
    model::{Operation, StoredTable, Tables, Want},
    new_keys,
    plan::{Order, Plan, first_awaited_model},
    resolve::{self, Hooked},
    retries::Retries,
    snapshot::{Reader, Unconfirmed, View},
};
use crate::{
    Error, Violation,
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
    /// To save records that must not depend on later ones.
    Import {
        wanted: Wanted,
        checks_deferred: bool,
    },
    /// To try rows that are decided already.
    Check(&'a Tables<'a>),
}

/// Does `job`, and ends `transaction`. `None` if it has failed, and `retries` asks for another attempt.
pub(super) async fn attempt(
    intent: &Intent,
    job: Job<'_>,
    retries: &mut Retries,
    transaction: Transaction<'_>,
) -> Result<Option<Outcome>, Error> {
    retries.is_due = false;
    let written = {
        let (ours, for_hooks) = (transaction.session(), transaction.session());
        let database = Database::new(ours.connection());
        let knots = match ours.is_in_callers_transaction() {
            true => database.engine.knots_in_callers_transaction,
            false => database.engine.knots,
        };
        let (transaction, retries) = (&transaction, &mut *retries);
        let attempt = Attempt {
            intent,
            retries,
            transaction,
            ours: &ours,
            for_hooks: &for_hooks,
            database,
            knots,
        };
        // Boxed, it keeps the caller's future small.
        let running: BoxFuture<'_, _> = Box::pin(attempt.run(job));
        running.await
    };
    if let (Err(error), Job::Save(_) | Job::Import { .. }) = (&written, job) {
        retries.learn_of_isolation(error);
    }
    match transaction.end(written, |error| failure(intent, error)).await {
        Err(error) if retries.is_due && !error.transaction_is_lost() => Ok(None),
        result => result.map(Some),
    }
}

struct Attempt<'a> {
    intent: &'a Intent,
    retries: &'a mut Retries,
    transaction: &'a Transaction<'a>,
    ours: &'a Session<'a>,
    /// The hooks have a session of their own, so that their statements are not counted.
    for_hooks: &'a Session<'a>,
    database: Database<'a>,
    knots: Knots,
}

impl Attempt<'_> {
    async fn run(mut self, job: Job<'_>) -> Result<Outcome, Error> {
        let (intent, for_hooks) = (self.intent, self.for_hooks);
        let (tables, wanted) = match job {
            Job::Save(wanted) | Job::Import { wanted, .. } => {
                (&mut intent.tables.borrowed(), wanted)
            }
            Job::Check(decided) => (&mut decided.borrowed(), Wanted::ForHooks),
        };
        let (unchanged, searches) = match job {
            Job::Check(_) => Default::default(),
            _ => self.decide(tables, wanted).await?,
        };
        if let Job::Import { .. } = job {
            self.refuse_to_overtake(tables).await?;
        }

        let new_parts = NewParts::of(tables);
        let mut plan = self.plan(tables).await?;
        let have_run = hooks::run_before(tables, &plan, for_hooks.for_hooks()).await?;
        let hooked = Hooked { have_run, have_sent: for_hooks.statements() > 0 };
        resolve::validate(tables, hooked, &mut self.reader()).await?;
        new_parts.check(tables)?;
        new_keys::secure(intent, tables, self.database.db).await?;
        // The checks may have added tables, for which the plan has no place.
        if have_run || plan.set_late.len() < tables.iter().count() {
            plan = self.plan(tables).await?;
        }

        let written = self.write(tables, &mut plan, wanted, have_run).await;
        // A child that a search has missed may be what a new one collides with.
        let may_have_lost = written
            .as_ref()
            .err()
            .is_none_or(|it| it.violation() == Some(Violation::Unique) && !self.retries.is_due);
        if may_have_lost && !searches.hold(tables, &mut self.database).await? {
            self.retries.lose_race();
            return Err(Error::Overtaken { table: names(intent) });
        }
        let (saved, mut stored) = written?;
        let changes = match wanted {
            Wanted::Changes => changes::collect(tables, &mut stored),
            _ => Vec::new(),
        };
        hooks::run_after(tables, &plan, &mut stored, for_hooks.for_hooks()).await?;
        for_hooks.check_usable().await.map_err(|error| failure(intent, error))?;
        if let Job::Check(_) | Job::Import { checks_deferred: true, .. } = job {
            let checked = self.database.dialect.check_deferred(self.database.db).await;
            checked.map_err(|error| failure(intent, error))?;
        }

        let inserted = tables.iter().map(|table| table.rows_to(Operation::Insert).count()).sum();
        let saved = Saved { inserted, unchanged, statements: self.ours.statements(), ..saved };
        Ok(Outcome { saved, stored: stored.into_tables(tables), changes })
    }

    /// Gives the number of updates that are spared, and the searches that may have missed a row.
    async fn decide(
        &mut self,
        tables: &mut Tables<'_>,
        wanted: Wanted,
    ) -> Result<(usize, Unconfirmed), Error> {
        let doubts_merges = self.database.engine.reads_a_snapshot
            && self.database.has_other_writers()
            && self.ours.is_in_callers_transaction();
        let options = Options {
            doubts_merges,
            skips_unchanged: self.intent.skips_unchanged,
            reports: wanted == Wanted::Changes,
        };
        let view = view(self.transaction, self.retries.is_overtaken());
        let mut reader = Reader::new(&mut self.database, view);
        let unchanged = resolve::resolve(tables, options, &mut reader).await?;
        self.retries.check_progress(tables)?;
        Ok((unchanged, reader.finish()))
    }

    /// Fails if a row can be written only after one of a later record, which saves in turn could not do.
    async fn refuse_to_overtake(&mut self, tables: &mut Tables<'_>) -> Result<(), Error> {
        loop {
            match first_awaited_model(tables) {
                Ok(position) => return position.map_or(Ok(()), |it| Err(Error::needs_a_cut(it))),
                Err(unread) => resolve::read_for_plan(tables, &unread, &mut self.reader()).await?,
            }
        }
    }

    /// Plans, and does so again for as long as the plan names stored rows that it would like to know.
    async fn plan(&mut self, tables: &mut Tables<'_>) -> Result<Plan, Error> {
        loop {
            let plan =
                Plan::new(tables, !matches!(self.knots, Knots::Refused(_)), self.retries.order);
            if plan.unread.is_empty() {
                execute::check_knots(tables, &plan, self.knots)?;
                return Ok(plan);
            }
            resolve::read_for_plan(tables, &plan.unread, &mut self.reader()).await?;
        }
    }

    /// Once hooks have run, writes that may have to go in another order get a savepoint. Then only they are
    /// repeated, and not the hooks.
    async fn write(
        &mut self,
        tables: &mut Tables<'_>,
        plan: &mut Plan,
        wanted: Wanted,
        have_hooks_run: bool,
    ) -> Result<(Saved, StoredRows), Error> {
        self.lock_late_updates(tables, plan).await?;
        if have_hooks_run && self.retries.order == Order::Batched && plan.reorders_edits() {
            let failed = |error| failure(self.intent, error);
            let savepoint = self.transaction.nest().await.map_err(failed)?;
            let written = self.send(tables, plan, wanted, true).await;
            match savepoint.end(written, failed).await {
                Err(_) if self.retries.order == Order::OfArrival && !self.transaction.is_lost() => {
                }
                result => return result,
            }
            self.retries.is_due = false;
            *plan = self.plan(tables).await?;
            self.lock_late_updates(tables, plan).await?;
        }
        self.send(tables, plan, wanted, have_hooks_run).await
    }

    async fn send(
        &mut self,
        tables: &Tables<'_>,
        plan: &Plan,
        wanted: Wanted,
        have_hooks_run: bool,
    ) -> Result<(Saved, StoredRows), Error> {
        let mut stored = StoredRows::new(tables, wanted);
        match execute::write(tables, plan, self.knots, &mut stored, &mut self.database).await {
            Ok(saved) => Ok((saved, stored)),
            Err(Failure { error, step }) => {
                step.inspect(|&step| {
                    self.retries.learn(tables, (plan, step), &error, have_hooks_run)
                });
                Err(error)
            }
        }
    }

    /// Locks the rows that `plan` would update out of the order of locks. For one, two saves that each point
    /// a row at a parent, and then update that, would wait for each other: pointing at a row takes a lock on
    /// it, which blocks any update on MySQL, and that of a unique column on PostgreSQL.
    async fn lock_late_updates(
        &mut self,
        tables: &mut Tables<'_>,
        plan: &Plan,
    ) -> Result<(), Error> {
        let late = match self.retries.order {
            _ if !self.database.has_other_writers() => return Ok(()),
            Order::OfArrival => Vec::from_iter(tables.indices()),
            Order::Batched => plan.updated_late(tables),
        };
        resolve::lock_updates(tables, &late, &mut self.reader()).await
    }

    /// For the reads after the decision, which search for nothing.
    fn reader(&mut self) -> Reader<'_> {
        Reader::new(&mut self.database, view(self.transaction, false))
    }
}

/// What a read without a lock sees in `transaction`, on an engine that has snapshots.
pub(super) fn view(transaction: &Transaction<'_>, is_overtaken: bool) -> View {
    match transaction.depth > 0 || transaction.session().is_in_callers_transaction() {
        _ if transaction.reads_latest => View::Latest,
        _ if is_overtaken => View::Overtaken,
        true => View::Old,
        false => View::Unopened,
    }
}

/// An error that belongs to no one table.
pub(super) fn failure(intent: &Intent, error: DbErr) -> Error {
    // SQLite does not say which end of a deferred foreign key has failed the commit.
    let mut wants = intent.tables.ids().map(|id| intent.tables.row(id).want);
    let action = if wants.next().is_some_and(Want::deletes) && wants.all(Want::deletes) {
        "delete from"
    } else {
        "save"
    };
    Error::statement(action, &names(intent), error)
}

fn names(intent: &Intent) -> String {
    let mut names =
        Vec::from_iter(intent.tables.requested().iter().map(|(table, _)| table.schema.name));
    if names.is_empty() {
        names
            .extend(intent.tables.iter().filter(|it| !it.rows.is_empty()).map(|it| it.schema.name));
    }
    names.join(", ")
}
