//! The cases of `tests/suite/model`, decided over maps in place of a database.

mod cuts;
mod examples;
mod maps;

// The model is shared with the integration tests, which use more of it.
#[allow(dead_code)]
#[path = "../../../../tests/suite/model"]
mod model {
    pub mod case;
    pub mod entities;
    pub mod examples;
    pub mod generate;
    pub mod judge;
    pub mod manual;
    pub mod notation;
    pub mod outcome;
    pub mod schema;
    pub mod search;
    pub mod shrink;
    pub mod writer;
}

use sea_orm::{DatabaseConnection, DbBackend, MockDatabase};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner, scheduler::RoundRobinScheduler};

use self::{
    maps::{Maps, Read},
    model::{
        case::{Call, Case, Ending, Moment, Verb},
        entities::{self, with_entity},
        judge::{Observed, Written},
        outcome::{Hook, Outcome, Refused},
        search::{EVERY_KIND, search},
        writer,
    },
};
use super::{Options, require_new_tenant};
use crate::{
    Error, Graph, KeyTable, SaveGraph,
    graph::{
        intent::{self, Intent},
        plan::check_keys,
        resolve::{Hooked, resolve, validate},
        snapshot::{Reader, View},
    },
};

#[test]
fn decisions_follow_the_manual_on_postgres() {
    follow_the_manual(DbBackend::Postgres);
}

#[test]
fn decisions_follow_the_manual_on_mysql() {
    follow_the_manual(DbBackend::MySql);
}

#[test]
fn decisions_follow_the_manual_on_sqlite() {
    follow_the_manual(DbBackend::Sqlite);
}

fn follow_the_manual(backend: DbBackend) {
    block_on(move || async move {
        let db = MockDatabase::new(backend).into_connection();
        let tally = search(6000, async |case| vec![(case.clone(), run(case, &db).await.0)]);
        KeyTable::in_memory().scope(tally).await.assert_variety(&EVERY_KIND);
    });
}

/// In unit tests the cache of ids has Shuttle's mutex, which works only under its scheduler.
fn block_on<F: Future<Output = ()>>(test: impl Fn() -> F + Send + Sync + 'static) {
    let mut config = Config::new();
    (config.stack_size, config.max_steps) = (8 << 20, MaxSteps::None);
    config.failure_persistence = FailurePersistence::None;
    Runner::new(RoundRobinScheduler::new(1), config).run(move || shuttle::future::block_on(test()));
}

/// Also gives the reads of the save. `db` is only there to draw ids on, which sends nothing.
async fn run(case: &Case, db: &DatabaseConnection) -> (Observed, Vec<Read>) {
    let after_writer = writer::apply(&case.writer, &case.stored).unwrap();
    let at_merge = if case.moment == Moment::BeforeCalls { &after_writer } else { &case.stored };
    let backend = db.get_database_backend();

    let (mut graph, mut calls) = (entities::graph(case), Vec::new());
    for call in &case.calls {
        let made = make(call, case.ending, &mut graph, &mut Maps::new(at_merge, backend), db).await;
        calls.push(made.err().map(Refused::from));
    }
    let mut maps = Maps::new(&after_writer, backend);
    let (saved, reads) = (save(&graph.intent, case, &mut maps).await, maps.reads);
    let (outcome, error) = match saved {
        Ok(outcome) => (outcome, None),
        Err(error) => (Outcome { state: after_writer, ..Outcome::default() }, Some(error)),
    };
    let updated = outcome.hooks.iter().flatten().filter(|it| it.0 == Hook::BeforeUpdate);
    let updated = updated.map(|(_, id)| id.clone()).collect();
    let writer = if case.writer.is_empty() { Written::Never } else { Written::BeforeSave };
    (Observed { calls, error, outcome, updated, writer, reads_a_snapshot: false }, reads)
}

async fn make(
    call: &Call,
    ending: Ending,
    graph: &mut Graph,
    maps: &mut Maps<'_>,
    db: &DatabaseConnection,
) -> Result<(), Error> {
    let kind = match call.verb {
        Verb::Merge if ending == Ending::SaveGraph => intent::Call::SaveGraph,
        Verb::Merge | Verb::MergeAll => intent::Call::Merge,
        Verb::Add => intent::Call::Add,
        _ => {
            entities::hand_over(call, graph);
            return Ok(());
        }
    };
    let roots = with_entity!(call.models[0].table, entity => {
        SaveGraph::roots(call.models.iter().map(entity).collect())
    });
    graph.intent.take_in_from(roots, kind, db, maps).await.map(drop)
}

/// The steps of a save, without its plan and its hooks.
async fn save(intent: &Intent, case: &Case, maps: &mut Maps<'_>) -> Result<Outcome, Refused> {
    intent.check()?;
    intent.tables.iter().try_for_each(check_keys)?;
    let reports = case.ending == Ending::SaveWithChanges;
    let mut tables = intent.tables.borrowed();
    let (mut unchanged, backend) = (0, maps.backend);
    if !intent.is_empty() {
        let view = if case.in_transaction { View::Old } else { View::Unopened };
        let mut reader = Reader::new(maps, view);
        let doubts_merges = case.in_transaction && backend == DbBackend::MySql;
        let options = Options { skips_unchanged: intent.skips_unchanged, reports, doubts_merges };
        unchanged = resolve(&mut tables, options, &mut reader).await?;
        // A save asks this only once hooks have run.
        if let Some((id, problem)) = tables.indices().find_map(|at| require_new_tenant(&tables, at))
        {
            return Err(tables[id.table].unguarded(id.row, problem).into());
        }
        validate(&mut tables, Hooked { have_run: false, have_sent: false }, &mut reader).await?;
    }
    maps.write(&tables, reports, unchanged)
}
