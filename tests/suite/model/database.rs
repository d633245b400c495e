//! Runs a case on an engine.

use std::{cell::RefCell, sync::mpsc, time::Duration};

use sea_orm_key_table::{Change as Reported, ChangeKind, Saved};
use tokio::task::JoinHandle;

use super::{
    case::{Call, Case, Ending, Moment, Verb},
    entities::{self, HOOKS, cell, untyped, with_entity},
    judge::{Observed, Written},
    outcome::{Change, Counts, Hook, Outcome, Refused},
    schema::{Row, State, TABLES, default_value, is_nullable, is_text, parent_table, table},
    writer::Step,
};
use crate::harness::*;

/// MySQL's shortest lock timeout is a second. So after this long the save goes on beside the writer.
const PATIENCE: Duration = Duration::from_millis(60);

thread_local! {
    /// The other writer, and the number of statements that the save may send before it acts.
    static AMBUSH: RefCell<Option<(usize, Writer)>> = const { RefCell::new(None) };
    static ACTING: RefCell<Option<JoinHandle<bool>>> = const { RefCell::new(None) };
}

#[derive(Clone)]
struct Writer {
    db: DatabaseConnection,
    steps: Vec<Step>,
}

impl Writer {
    /// Whether it has committed.
    async fn act(self) -> bool {
        let transaction = self.db.begin().await.unwrap();
        for step in &self.steps {
            if transaction.execute_unprepared(&step.sql()).await.is_err() {
                transaction.rollback().await.ok();
                return false;
            }
        }
        transaction.commit().await.is_ok()
    }

    /// Acts on another thread, while this one waits. Tells whether it has committed by then.
    fn interrupt(self) -> bool {
        let patience = if self.db.get_database_backend() == DbBackend::MySql { 1 } else { 50 };
        let (sender, receiver) = mpsc::channel();
        ACTING.set(Some(tokio::spawn(async move {
            let has_committed = self.act().await;
            sender.send(has_committed).ok();
            has_committed
        })));
        receiver.recv_timeout(PATIENCE * patience).unwrap_or(false)
    }
}

fn after_statement() {
    match AMBUSH.take() {
        Some((1, writer)) => _ = writer.interrupt(),
        Some((left, writer)) => AMBUSH.set(Some((left - 1, writer))),
        None => {}
    }
}

pub struct Bench {
    db: DatabaseConnection,
    other: DatabaseConnection,
}

impl Bench {
    pub async fn new(t: &Test) -> Result<Self> {
        for table in &TABLES {
            let mut parts = Vec::from_iter(table.all_columns().map(|column| {
                let kind = if is_text(column) { "VARCHAR(20)" } else { "BIGINT" };
                let null = if is_nullable(table.name, column) { "" } else { " NOT NULL" };
                let default = default_value(column).map(|value| format!(" DEFAULT {value}"));
                format!("{column} {kind}{null}{}", default.unwrap_or_default())
            }));
            parts.push(format!("PRIMARY KEY ({})", table.key.join(", ")));
            if !table.unique.is_empty() {
                parts.push(format!("UNIQUE ({})", table.unique.join(", ")));
            }
            for column in table.all_columns() {
                if let Some(parent) = parent_table(column).map(self::table) {
                    let (name, key) = (parent.name, parent.key[0]);
                    parts.push(format!("FOREIGN KEY ({column}) REFERENCES {name} ({key})"));
                }
            }
            t.sql(&format!("CREATE TABLE {} ({})", table.name, parts.join(", "))).await?;
        }
        let other = t.pool(1).await?;
        let impatience = match t.engine {
            Engine::Postgres => "SET lock_timeout = '2ms'",
            Engine::Mariadb => "SET innodb_lock_wait_timeout = 0",
            Engine::Mysql => "SET innodb_lock_wait_timeout = 1",
            // With a write-ahead log, a transaction that has read does not stop a writer.
            _ => "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA busy_timeout = 0",
        };
        other.execute_unprepared(impatience).await?;
        if t.backend == DbBackend::Sqlite {
            t.sql("PRAGMA synchronous = OFF").await?;
        }
        let mut db = t.db.clone();
        db.set_metric_callback(|_| after_statement());
        Ok(Self { db, other })
    }

    /// Also tells whether the save was long enough for the other writer's moment to come.
    pub async fn run(&self, case: &Case) -> Result<(Observed, bool)> {
        self.store(&case.stored).await?;
        let writer = Writer { db: self.other.clone(), steps: case.writer.clone() };
        let mut observed;
        if case.in_transaction {
            let transaction = self.db.begin().await?;
            transaction.execute_unprepared("SELECT COUNT(*) FROM invoice").await?;
            observed = play(case, &writer, &transaction).await;
            // Whatever a failed save has left behind is committed too, and so found.
            let committed = transaction.commit().await;
            assert!(committed.is_ok() || observed.error.is_some(), "{committed:?}\n{case}");
        } else {
            observed = play(case, &writer, &self.db).await;
        }
        let came = AMBUSH.take().is_none();
        if let Some(acting) = ACTING.take()
            && (acting.await? || writer.act().await)
            && observed.writer == Written::Never
        {
            observed.writer = Written::Later;
        }
        observed.outcome.state = self.load().await?;
        Ok((observed, came))
    }

    async fn store(&self, state: &State) -> Result<()> {
        let mut sql =
            Vec::from_iter(TABLES.iter().rev().map(|it| format!("DELETE FROM {}", it.name)));
        for table in &TABLES {
            let rows = state.iter().filter(|(id, _)| id.0 == table.name);
            sql.extend(rows.map(|(id, row)| Step::Insert(id.0, row.clone()).sql()));
        }
        let transaction = self.db.begin().await?;
        transaction.execute_unprepared(&sql.join(";")).await?;
        Ok(transaction.commit().await?)
    }

    async fn load(&self) -> Result<State> {
        let mut state = State::new();
        let transaction = self.db.begin().await?;
        for table in &TABLES {
            let rows: Vec<Row> = with_entity!(table.name, entity => {
                let models = entity::Entity::find().all(&transaction).await?.into_iter();
                models.map(|model| untyped(&model.into_active_model()).1).collect()
            });
            state.extend(rows.into_iter().map(|row| (table.id_of(&row).unwrap(), row)));
        }
        transaction.commit().await?;
        Ok(state)
    }
}

async fn play(
    case: &Case,
    writer: &Writer,
    db: &(impl ConnectionTrait + TransactionTrait),
) -> Observed {
    let acts_at =
        |moment| !case.writer.is_empty() && case.moment == moment && writer.clone().interrupt();
    let mut is_early = acts_at(Moment::BeforeCalls);
    let mut graph = entities::graph(case);
    let mut calls = Vec::new();
    for call in &case.calls {
        let is_left_to_the_save = case.ending == Ending::SaveGraph;
        let result =
            if is_left_to_the_save { Ok(()) } else { Box::pin(make(call, &mut graph, db)).await };
        calls.push(result.err().map(Refused::from));
    }
    is_early |= acts_at(Moment::InSave(0));
    if let Moment::InSave(statements @ 1..) = case.moment {
        AMBUSH.set(Some((statements, writer.clone())).filter(|_| !case.writer.is_empty()));
    }
    HOOKS.take();
    let mut outcome = Outcome::default();
    let result = match case.ending {
        Ending::Save => graph.save(db).await.map(|saved| outcome.counts = Some(counts(saved))),
        Ending::SaveWithChanges => graph.save_with_changes(db).await.map(|changes| {
            outcome.counts = Some(counts(changes.saved()));
            outcome.changes = Some(changes.into_iter().map(|it| change(&it)).collect());
        }),
        Ending::SaveGraph => {
            let model = &case.calls[0].models[0];
            with_entity!(model.table, entity => Box::pin(entity(model).save_graph(db)).await.map(drop))
        }
    };
    let hooks = HOOKS.take();
    // A SQLite transaction sees nothing that is newer than its first read, and so comes first.
    let is_frozen = case.in_transaction && db.get_database_backend() == DbBackend::Sqlite;
    let updated = hooks.iter().filter(|(hook, _)| matches!(hook, Hook::AfterUpdate(_)));
    Observed {
        calls,
        error: result.err().map(Refused::from),
        updated: updated.map(|(_, id)| id.clone()).collect(),
        outcome: Outcome { hooks: Some(hooks), ..outcome },
        reads_a_snapshot: case.in_transaction && db.get_database_backend() == DbBackend::MySql,
        writer: if is_early && !is_frozen { Written::BeforeSave } else { Written::Never },
    }
}

async fn make(call: &Call, graph: &mut Graph, db: &impl ConnectionTrait) -> Result<(), Error> {
    let model = &call.models[0];
    match call.verb {
        Verb::Add => with_entity!(model.table, entity in [invoice item refund tag] => {
            graph.add(entity(model), db).await?;
        }),
        Verb::Merge => {
            with_entity!(model.table, entity => _ = graph.merge(entity(model), db).await?)
        }
        Verb::MergeAll => with_entity!(model.table, entity => {
            graph.merge_all(call.models.iter().map(entity), db).await?;
        }),
        _ => entities::hand_over(call, graph),
    }
    Ok(())
}

fn counts(saved: Saved) -> Counts {
    let (inserted, updated) = (saved.inserted(), saved.updated());
    Counts { inserted, updated, deleted: saved.deleted(), unchanged: saved.unchanged() }
}

fn change(reported: &Reported) -> Change {
    let name = table(reported.table()).name;
    let [before, after] = with_entity!(name, entity => {
        [reported.before::<entity::Entity>(), reported.after::<entity::Entity>()]
            .map(|model| Some(untyped(&model?.clone().into_active_model()).1))
    });
    assert_eq!(before.is_none(), reported.kind() == ChangeKind::Insert);
    assert_eq!(after.is_none(), reported.kind() == ChangeKind::Delete);
    let key = reported.key().iter().map(|value| cell(value).unwrap());
    Change { id: (name, key.collect()), before, after }
}
