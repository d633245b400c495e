//! Imports a CSV feed of products with their categories and tags, in chunks. A product that is stored
//! already is updated if it differs, so the same feed can be imported again, and by several processes
//! at once. A bad line is named, and the import goes on.
//!
//! The exit status is 0 if every line was stored, 1 if some were refused, and 2 if the import had to stop.
//!
//! ```text
//! cargo run --example import                # a made-up feed, into import.sqlite
//! DATABASE_URL=postgres://… cargo run --example import -- feed.csv
//! cargo run --example import -- --dry-run feed.csv   # shows the differences, and stores nothing
//! ```

mod entities;
mod feed;
mod report;

use std::{num::NonZero, path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use indicatif::ProgressBar;
use sea_orm::{Database, Schema, TransactionTrait, entity::prelude::*};
use sea_orm_key_table::prelude::*;

use crate::{
    entities::{category, product, product_tag, tag},
    feed::{Feed, Record},
    report::{Totals, show},
};

#[derive(Parser)]
struct Arguments {
    /// A CSV file with the columns sku, name, cents, category and tags [default: a made-up feed]
    file: Option<PathBuf>,
    #[arg(long, env, hide_env_values = true, default_value = "sqlite://import.sqlite?mode=rwc")]
    database_url: String,
    /// What separates the columns, such as ';'
    #[arg(long, default_value = ",")]
    separator: char,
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
        Ok(totals) => ExitCode::from(u8::from(totals.refused > 0)),
        Err(error) => {
            eprintln!("import: {error:#}");
            ExitCode::from(2)
        }
    }
}

async fn import(arguments: Arguments) -> Result<Totals> {
    ensure!(arguments.separator.is_ascii(), "the separator must be an ASCII character");
    let mut feed = Feed::open(arguments.file.as_deref(), arguments.separator as u8)?;
    let db = connect(&arguments.database_url).await?;

    let mut graph = Graph::new();
    graph.upsert_by::<product::Entity>([product::Column::Sku]);
    graph.reuse_by::<category::Entity>([category::Column::Name]);
    graph.reuse_by::<tag::Entity>([tag::Column::Name]);
    graph.skip_unchanged();

    // A dry run is one transaction, so that each chunk sees those before it. It is never committed.
    let trial = if arguments.dry_run { Some(db.begin().await?) } else { None };
    // It is drawn only on a terminal.
    let (progress, mut totals) = (ProgressBar::new_spinner(), Totals::default());
    while let chunk @ [(first, _), ..] = &*feed.next_chunk(arguments.chunk.get())? {
        let mut records = Vec::new();
        for (line, record) in chunk {
            match record {
                Ok(record) => records.push((*line, record)),
                Err(reason) => totals.refuse(*line, reason),
            }
        }
        let products = records.iter().map(|(_, record)| product_of(record));
        let stopped = |error| anyhow!("nothing from line {first} on is stored: {error}");
        let imported = match &trial {
            None => graph.import(products, &db).await.map_err(stopped)?,
            Some(trial) => {
                let (imported, changes) = graph.import_with_changes(products, trial).await?;
                show(&changes, &records)?;
                imported
            }
        };
        for ((line, _), outcome) in records.iter().zip(imported.records()) {
            outcome.as_ref().err().inspect(|reason| totals.refuse(*line, reason));
        }
        totals.add(chunk.len(), imported.saved());
        progress.set_message(totals.to_string());
    }
    progress.finish_and_clear();
    println!("{totals}");
    if let Some(trial) = trial {
        trial.rollback().await?;
        println!("That was a dry run: nothing is stored.");
    }
    Ok(totals)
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

fn product_of(record: &Record) -> product::ActiveModelEx {
    let mut product = product::ActiveModel::builder()
        .set_sku(&record.sku)
        .set_name(&record.name)
        .set_cents(record.cents)
        .set_category(category::ActiveModel::builder().set_name(&record.category));
    let names = record.tags.split('|').map(str::trim).filter(|name| !name.is_empty());
    product.tags.replace_all(names.map(|name| tag::ActiveModel::builder().set_name(name)));
    product
}
