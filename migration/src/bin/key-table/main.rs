//! `key-table`: creates, shows and repairs the counters.

mod arguments;
mod catalog;
mod connect;
mod output;
mod own_ids;
mod status;

use std::{process::ExitCode, time::Duration};

use clap::Parser;
use sea_orm_key_table::{__private::names, Error, KeyTable, KeyTableBuilder};
use sea_orm_key_table_migration::CreateKeyTable;
use sea_orm_migration::{
    MigrationTrait, SchemaManager,
    sea_orm::{DatabaseConnection, DbErr},
};

use crate::arguments::{Arguments, Command};

/// Why a command did not succeed.
enum Failure {
    /// It looked, and something needs attention.
    Attention(String),
    /// It could not look.
    CouldNotLook(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::WouldMoveDown { .. } => Self::Attention(error.to_string()),
            _ => Self::CouldNotLook(error.to_string()),
        }
    }
}

impl From<DbErr> for Failure {
    fn from(error: DbErr) -> Self {
        Error::from(error).into()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // As in SeaORM's tools, a `.env` file is optional.
    dotenvy::dotenv().ok();
    let arguments = Arguments::parse();
    let (code, message) = match run(&arguments).await {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Attention(message)) => (1, message),
        Err(Failure::CouldNotLook(message)) => (2, message),
    };
    eprintln!("key-table: {}", output::escape(&message));
    ExitCode::from(code)
}

async fn run(arguments: &Arguments) -> Result<(), Failure> {
    let timeout = Duration::from_secs(arguments.timeout.into());
    let db = connect::connect(arguments.database_url.as_deref(), timeout).await?;
    let layout = arguments.layout.layout(db.get_database_backend());
    let builder = KeyTable::builder().layout(layout.clone()).timeout(timeout);
    let table = names(&layout, db.get_database_backend());
    let command = async {
        match &arguments.command {
            Command::Up => {
                CreateKeyTable::new(layout.clone()).up(&SchemaManager::new(&db)).await?;
                builder.connect(&db).await?;
                output::print(&format!("the key table {:?} is ready", table.table))
            }
            Command::Status(flags) => {
                status::status(flags, &builder.transactional(), &table, &db).await
            }
            Command::Advance { name, next_id, create } => {
                advance(builder, name, *next_id, *create, &db).await
            }
        }
    };
    // Twice the `KeyTable`'s own, whose error says more.
    let late =
        |_| Failure::CouldNotLook("timed out waiting for the database; raise --timeout".into());
    tokio::time::timeout(timeout * 2, command).await.map_err(late)??;
    Ok(db.close().await?)
}

async fn advance(
    builder: KeyTableBuilder,
    name: &str,
    next_id: i64,
    create: bool,
    db: &DatabaseConnection,
) -> Result<(), Failure> {
    let keys = builder.connect(db).await?;
    if !create && !keys.counters(db).await?.iter().any(|counter| counter.name == name) {
        let message =
            format!("unknown counter {name:?}: `status` lists them, and --create makes one");
        return Err(Failure::CouldNotLook(message));
    }
    keys.advance_to(name, next_id, db).await?;
    output::print(&format!("the counter {name:?} is now at {next_id}"))
}
