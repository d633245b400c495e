//! Database servers on free loopback ports, with their engines' default, durable settings.

mod folder;
mod mysql;
mod postgres;

use std::time::Duration;

use anyhow::{Context, Result};
use sea_orm::{ConnectOptions, ConnectionTrait, Database};

use self::folder::Folder;
use crate::{Process, eventually};

/// A running server. Dropping it stops it, and deletes its files.
pub struct Server {
    // Before `folder`, so that it ends first.
    process: Process,
    folder: Folder,
    /// The URL up to the host.
    login: &'static str,
    /// A database that always exists.
    home: &'static str,
    pub port: u16,
}

impl Server {
    /// The URL of `database`, for the superuser.
    pub fn url(&self, database: &str) -> String {
        self.url_at(self.port, database)
    }

    /// The same through a proxy at `port`.
    pub fn url_at(&self, port: u16, database: &str) -> String {
        // No TLS, so that a proxy can tell one statement from another.
        let no_tls =
            if self.login.starts_with("mysql") { "ssl-mode=disabled" } else { "sslmode=disable" };
        format!("{}@127.0.0.1:{port}/{database}?{no_tls}", self.login)
    }

    pub fn home_url(&self) -> String {
        self.url(self.home)
    }

    /// Creates a database, and returns its URL.
    pub async fn create_database(&self, name: &str) -> Result<String> {
        self.execute(&format!("CREATE DATABASE {name}")).await?;
        Ok(self.url(name))
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        run(&self.home_url(), sql).await
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Starts the server unless it is running, and waits until it answers.
    pub async fn revive(&mut self) -> Result<()> {
        let url = self.home_url();
        let ready = eventually("a server", async || {
            self.process.revive()?;
            run(&url, "SELECT 1").await
        });
        ready.await.with_context(|| self.folder.log_tail())
    }

    async fn started(mut self) -> Result<Self> {
        self.revive().await?;
        Ok(self)
    }
}

async fn run(url: &str, sql: &str) -> Result<()> {
    let mut options = ConnectOptions::new(url);
    options.connect_timeout(Duration::from_secs(1)).sqlx_logging(false);
    let db = Box::pin(Database::connect(options)).await?;
    db.execute_unprepared(sql).await?;
    Ok(db.close().await?)
}
