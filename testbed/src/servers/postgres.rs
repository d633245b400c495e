//! PostgreSQL, its standby and its pooler.

use std::fs;

use anyhow::Result;
use rustix::process::Signal;

use super::{
    Server,
    folder::{Folder, find, free_port},
};
use crate::{Process, eventually};

impl Server {
    pub async fn postgres() -> Result<Self> {
        let folder = Folder::new(true)?;
        let init = [
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        ];
        folder.run(folder.command(&find("initdb")?)?.args(init))?;
        Self::run_postgres(folder).await
    }

    /// Starts a standby, for which every commit of this server then waits.
    pub async fn synchronous_standby(&self) -> Result<Self> {
        let folder = Folder::new(true)?;
        let copy = ["-D", "data", "-R", "-c", "fast", "--no-sync", "-d", &self.home_url()];
        folder.run(folder.command(&find("pg_basebackup")?)?.args(copy))?;
        let standby = Self::run_postgres(folder).await?;
        self.execute("ALTER SYSTEM SET synchronous_standby_names = '*'").await?;
        self.execute("SELECT pg_reload_conf()").await?;
        let is_synchronous =
            "SELECT 1 / count(*) FROM pg_stat_replication WHERE sync_state = 'sync'";
        eventually("the standby", async || self.execute(is_synchronous).await).await?;
        Ok(standby)
    }

    pub async fn promote(&self) -> Result<()> {
        self.execute("SELECT 1 / pg_promote()::int").await
    }

    /// Starts PgBouncer in front of this server, in transaction mode.
    pub async fn pgbouncer(&self, pool_size: u32) -> Result<Self> {
        let (folder, port) = (Folder::new(true)?, free_port()?);
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\n\
             server_round_robin = 1\nserver_login_retry = 1\nignore_startup_parameters = extra_float_digits\n",
            self.port
        );
        fs::write(folder.path("pgbouncer.ini"), settings)?;
        let mut command = folder.command(&find("pgbouncer")?)?;
        command.arg("pgbouncer.ini");
        Self { process: Process::start(command)?, folder, port, ..*self }.started().await
    }

    async fn run_postgres(folder: Folder) -> Result<Self> {
        let port = free_port()?;
        let mut command = folder.command(&find("postgres")?)?;
        command.args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-N",
            "300",
            "-p",
            &port.to_string(),
        ]);
        // An immediate shutdown, which unlike a kill frees the shared memory.
        let process = Process::start_with(command, Signal::QUIT)?;
        Self { process, folder, login: "postgres://postgres", home: "postgres", port }
            .started()
            .await
    }
}
