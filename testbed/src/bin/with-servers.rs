//! `with-servers COMMAND..` runs a command beside throw-away servers, whose URLs are in
//! `KEY_TABLE_POSTGRES`, `KEY_TABLE_MARIADB` and, if it is installed, `KEY_TABLE_MYSQL`.

use std::{env, process::ExitCode};

use anyhow::{Context, Result};
use sea_orm_key_table_testbed::{servers::Server, until_signal};
use tokio::process::Command;

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let mut command = Command::new(arguments.next().context("usage: with-servers COMMAND..")?);
    command.args(arguments).kill_on_drop(true);
    until_signal(async {
        let mut servers =
            vec![("POSTGRES", Server::postgres().await?), ("MARIADB", Server::mariadb().await?)];
        if Server::has_mysql() {
            servers.push(("MYSQL", Server::mysql().await?));
        }
        for (name, server) in &servers {
            command.env(format!("KEY_TABLE_{name}"), server.create_database("scratch").await?);
        }
        let status = command.status().await?;
        Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
    .await
}
