//! Imports a CSV feed of products with their categories and tags, in chunks. A product that is stored
//! already is updated if it differs, so the same feed can be imported again, and by several processes
//! at once.
//!
//! ```text
//! cargo run --example import                # a made-up feed, into import.sqlite
//! DATABASE_URL=postgres://… cargo run --example import -- feed.csv
//! cargo run --example import -- --dry-run feed.csv   # shows the differences, and stores nothing
//! ```

mod entities;
mod feed;
mod report;

use std::{num::NonZero, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, anyhow, bail};
use clap::Parser;
use indicatif::ProgressBar;
use sea_orm::{Database, DatabaseTransaction, Schema, TransactionTrait, entity::prelude::*};
use sea_orm_key_table::{Changes, Saved, prelude::*};

use crate::{
    entities::{category, product, product_tag, tag},
    feed::{Feed, Record},
    report::{Totals, show},
};

/// How often a chunk is tried before its error counts.
const ATTEMPTS: u64 = 8;

#[derive(Parser)]
struct Arguments {
    /// A CSV file with the columns sku, name, cents, category and tags [default: a made-up feed]
    file: Option<PathBuf>,
    #[arg(long, env, hide_env_values = true, default_value = "sqlite://import.sqlite?mode=rwc")]
    database_url: String,
    /// The records in one transaction
    #[arg(long, default_value = "2000")]
    chunk: NonZero<usize>,
    /// Shows what would change, and stores nothing
    #[arg(long)]
    dry_run: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    match import(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("import: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn import(arguments: Arguments) -> Result<()> {
    let mut feed = arguments.file.as_deref().map_or_else(Feed::made_up, Feed::open)?;
    let db = connect(&arguments.database_url).await?;

    let mut graph = Graph::new();
    graph.upsert_by::<product::Entity>([product::Column::Sku]);
    graph.reuse_by::<category::Entity>([category::Column::Name]);
    graph.reuse_by::<tag::Entity>([tag::Column::Name]);

    graph.skip_unchanged();

    // A dry run is one transaction, so that each chunk sees those before it. It is never committed.
    let trial = if arguments.dry_run { Some(db.begin().await?) } else { None };
    // It is drawn only on a terminal.
    let progress = ProgressBar::new(feed.bytes);
    let mut totals = Totals::default();
    loop {
        let chunk = feed.next_chunk(arguments.chunk.get())?;
        if chunk.is_empty() {
            break;
        }
        let saved = match &trial {
            None => save_chunk(&mut graph, &chunk, &mut totals.retries, &db).await?,
            Some(trial) => {
                let changes = try_chunk(&mut graph, &chunk, trial).await?;
                progress.suspend(|| show(&changes, &chunk))?;
                changes.saved()
            }
        };
        totals.add(chunk.len(), saved);
        progress.set_position(feed.bytes_read());
    }
    progress.finish_and_clear();
    println!("{totals}");
    if let Some(trial) = trial {
        trial.rollback().await?;
        println!("That was a dry run: nothing is stored.");
    }
    Ok(())
}

async fn connect(url: &str) -> Result<DatabaseConnection> {
    let without_url =
        |error: DbErr| anyhow!("cannot connect: {}", error.to_string().replace(url, "the URL"));
    let db = Database::connect(url).await.map_err(without_url)?;
    let schema = Schema::new(db.get_database_backend());
    for mut table in [
        schema.create_table_from_entity(category::Entity),
        schema.create_table_from_entity(tag::Entity),
        schema.create_table_from_entity(product::Entity),
        schema.create_table_from_entity(product_tag::Entity),
    ] {
        if db.get_database_backend() == sea_orm::DbBackend::MySql {
            table.character_set("utf8mb4");
        }
        db.execute(table.if_not_exists()).await?;
    }
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;
    Ok(db)
}

/// Saves a chunk in one transaction, or fails with the line of the record that is refused.
async fn save_chunk(
    graph: &mut Graph,
    chunk: &[Record],
    retries: &mut usize,
    db: &DatabaseConnection,
) -> Result<Saved> {
    let mut attempt = 0;
    let error = loop {
        graph.clear();
        let saving = async {
            graph.merge_all(chunk.iter().map(product_of), db).await?;
            graph.save(db).await
        };
        let error = match saving.await {
            Ok(saved) => return Ok(saved),
            Err(error) => error,
        };
        attempt += 1;
        if attempt == ATTEMPTS || !may_be_a_lost_race(&error) {
            break error;
        }
        *retries += 1;
        // At random, so that two processes do not meet again.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..10 << attempt))).await;
    };
    let (place, error) = locate(error, graph, chunk, db).await;
    bail!("{place} is refused, and nothing from line {} on is stored: {error}", chunk[0].line)
}

/// Saves a chunk in the transaction of a dry run, and tells what that has changed.
async fn try_chunk(
    graph: &mut Graph,
    chunk: &[Record],
    db: &DatabaseTransaction,
) -> Result<Changes> {
    graph.clear();
    let saving = async {
        graph.merge_all(chunk.iter().map(product_of), db).await?;
        graph.save_with_changes(db).await
    };
    let (place, error) = match saving.await {
        Ok(changes) => return Ok(changes),
        Err(error) => locate(error, graph, chunk, db).await,
    };
    bail!("{place} would be refused: {error}")
}

/// The place in the file of the record that is at fault, and its error.
async fn locate(
    error: Error,
    graph: &mut Graph,
    chunk: &[Record],
    db: &(impl ConnectionTrait + TransactionTrait),
) -> (String, Error) {
    // A statement holds many records, so it may take a check to tell which one.
    let error = match error.position() {
        None => graph.check(db).await.err().unwrap_or(error),
        Some(_) => error,
    };
    let line = error.position().map(|position| format!("line {}", chunk[position].line));
    (line.unwrap_or_else(|| "a chunk".into()), error)
}

/// Another process may have stored one of the new rows since they were looked up.
fn may_be_a_lost_race(error: &Error) -> bool {
    error.kind() == ErrorKind::Unavailable
        || matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_)))
}

fn product_of(record: &Record) -> product::ActiveModelEx {
    let mut product = product::ActiveModel::builder()
        .set_sku(&record.sku)
        .set_name(&record.name)
        .set_cents(record.cents)
        .set_category(category::ActiveModel::builder().set_name(&record.category));
    let names = record.tags.split('|').filter(|name| !name.is_empty());
    product.tags.replace_all(names.map(|name| tag::ActiveModel::builder().set_name(name)));
    product
}
