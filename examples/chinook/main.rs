//! Imports Luis Rocha's Chinook sample database (`ChinookData.json`, from the repository
//! `lerocha/chinook-database`) as one graph with new ids. Run it again for a second copy.
//!
//! `cargo run --example chinook -- ChinookData.json DATABASE_URL [ARTIST]`
//!
//! With the name of an artist, it then makes a deep copy of that artist.

mod copy;
mod entities;
mod file;
mod report;
mod steps;

use std::{env, path::Path, process::ExitCode, time::Instant};

use anyhow::{Result, anyhow, bail};
use sea_orm::{ConnectOptions, Database, DbErr};
use sea_orm_key_table::prelude::*;

use crate::{
    file::File,
    steps::{Check, Create, Link},
};

#[tokio::main]
async fn main() -> ExitCode {
    match import().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("chinook: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn import() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (path, url, artist) = match &*arguments {
        [path, url] => (path, url, None),
        [path, url, artist] => (path, url, Some(artist)),
        _ => bail!("usage: chinook ChinookData.json DATABASE_URL [ARTIST]"),
    };
    let file = File::read(Path::new(path))?;
    file.each_table(&mut Check::default()).await?;

    let mut options = ConnectOptions::new(url);
    options.map_sqlx_sqlite_opts(|sqlite| sqlite.create_if_missing(true));
    let without_url = |error: DbErr| {
        anyhow!("cannot connect: {}", error.to_string().replace(url, "DATABASE_URL"))
    };
    let db = Database::connect(options).await.map_err(without_url)?;
    file.each_table(&mut Create(&db)).await?;
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;

    let started = Instant::now();
    let mut link = Link::default();
    link.draw(&file.genre, &db).await?;
    link.draw(&file.media_type, &db).await?;
    link.draw(&file.artist, &db).await?;
    link.draw(&file.album, &db).await?;
    link.draw(&file.track, &db).await?;
    link.draw(&file.employee, &db).await?;
    link.draw(&file.customer, &db).await?;
    link.draw(&file.invoice, &db).await?;
    link.draw(&file.invoice_line, &db).await?;
    link.draw(&file.playlist, &db).await?;
    file.each_table(&mut link).await?;
    let saved = link.graph.save(&db).await.map_err(|error| anyhow!("{error}"))?;
    let elapsed = started.elapsed();

    for (table, rows) in &link.rows_per_table {
        println!("{table:<15} {rows:>5}");
    }
    println!(
        "Imported {} rows in {} statements, in {} ms.",
        saved.inserted(),
        saved.statements(),
        elapsed.as_millis()
    );
    report::print(&link.graph, &db).await?;
    match artist {
        Some(name) => copy::artist(name, &db).await,
        None => Ok(()),
    }
}
