//! Writing a plan, inside a transaction.

mod at_once;
mod chunk;
mod cycles;
mod defaults;
mod insert;
mod read_back;
mod statement;
#[cfg(feature = "sqlx-postgres")]
mod unnest;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use sea_orm::{DbBackend, ExecResult, QueryResult};

pub(super) use self::at_once::whole_graph;
use self::{chunk::Limits, read_back::ReadBack};
use super::{
    Inserted,
    connection::{Connection, Sql},
    grace::Grace,
    plan::{Plan, RowId, Step},
    table::Table,
};
use crate::{Error, hooks::Hooks};

/// Runs the hooks and writes the rows. On an error, the transaction must be rolled back.
pub(super) async fn write(
    tables: &[&dyn Table],
    plan: Plan,
    db: Connection<'_>,
    grace: Grace,
) -> Result<Inserted, Error> {
    let mut writer = Writer::new(db, grace);
    writer.check_knots(tables, &plan)?;

    let changed = before_save(tables, &plan, db).await?;
    let tables: Vec<_> = (tables.iter().zip(&changed))
        .map(|(table, copy)| copy.as_deref().unwrap_or(*table))
        .collect();
    let mut plan = plan;
    if changed.iter().any(Option::is_some) {
        // A hook may have set a key or a link.
        plan = Plan::new(&tables)?;
        writer.check_knots(&tables, &plan)?;
    }

    let mut targets: Vec<_> = (tables.iter().zip(&plan.withheld))
        .map(|(table, withheld)| Target::new(*table, withheld))
        .collect();
    for step in &plan.steps {
        match step {
            Step::Rows { table, rows, is_chained } => {
                writer.insert(&mut targets[*table], rows, *is_chained).await?
            }
            Step::Knots(knots) => writer.insert_knots(&mut targets, knots).await?,
        }
    }
    for target in &mut targets {
        writer.close_cycles(target).await?;
    }
    writer.after_save(&mut targets, &plan).await?;
    Ok(Inserted {
        rows: tables.iter().map(|table| table.len()).sum(),
        statements: writer.statements.into_inner(),
    })
}

/// Runs `before_save`, parents first, on copies of the tables where it can change anything.
async fn before_save(
    tables: &[&dyn Table],
    plan: &Plan,
    db: Connection<'_>,
) -> Result<Vec<Option<Box<dyn Table>>>, Error> {
    let needs_hook = |table: &dyn Table, row| {
        !table.has_key(row) || Hooks::of(table.schema().entity).before_save
    };
    let mut copies: Vec<_> = (tables.iter())
        .map(|table| (0..table.len()).any(|row| needs_hook(*table, row)).then(|| table.copy()))
        .collect();
    if copies.iter().any(Option::is_some) {
        for RowId { table, row } in plan.rows() {
            if let Some(copy) = copies[table].as_deref_mut().filter(|copy| needs_hook(*copy, row)) {
                let name = copy.schema().name;
                copy.before_save(row, db).await.map_err(|error| Error::insert(name, error))?;
            }
        }
    }
    Ok(copies)
}

/// A table as it is being written.
struct Target<'a> {
    source: Source<'a>,
    /// `None` if the entity has no `after_save`.
    read_back: Option<ReadBack>,
}

/// A table's cells as they are first inserted.
#[derive(Clone, Copy)]
struct Source<'a> {
    table: &'a dyn Table,
    /// The rows that go in with NULL in some columns, and those columns.
    withheld: &'a BTreeMap<usize, Vec<usize>>,
}

impl<'a> Target<'a> {
    fn new(table: &'a dyn Table, withheld: &'a BTreeMap<usize, Vec<usize>>) -> Self {
        let read_back =
            Hooks::of(table.schema().entity).after_save.then(|| ReadBack::new(table.len()));
        Self { source: Source { table, withheld }, read_back }
    }
}

struct Writer<'a> {
    db: Connection<'a>,
    backend: DbBackend,
    grace: Grace,
    limits: Limits,
    /// Whether SQLite checks foreign keys only at the commit.
    is_deferring: bool,
    statements: AtomicUsize,
}

impl<'a> Writer<'a> {
    fn new(db: Connection<'a>, grace: Grace) -> Self {
        let backend = db.0.backend();
        Self {
            db,
            backend,
            grace,
            limits: Limits::new(backend),
            is_deferring: false,
            statements: 0.into(),
        }
    }

    async fn run(&self, table: &str, sql: Sql) -> Result<ExecResult, Error> {
        self.statements.fetch_add(1, Relaxed);
        self.grace.statement(self.db.0.run(sql)).await.map_err(|error| Error::insert(table, error))
    }

    async fn fetch(&self, table: &str, sql: Sql) -> Result<Vec<QueryResult>, Error> {
        self.statements.fetch_add(1, Relaxed);
        self.grace
            .statement(self.db.0.fetch(sql))
            .await
            .map_err(|error| Error::insert(table, error))
    }
}

/// Fails the graph unless the database stored each row that it was sent.
fn check_count(table: &str, sent: usize, stored: u64) -> Result<(), Error> {
    match sent as u64 {
        sent if sent == stored => Ok(()),
        sent => Err(Error::RowsLost { table: table.into(), sent, stored }),
    }
}
