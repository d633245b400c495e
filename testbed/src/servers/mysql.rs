//! MariaDB, a Galera cluster of it, and MySQL.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    Server,
    folder::{Folder, conda_prefix, find, free_port},
};
use crate::{Process, eventually};

impl Server {
    pub async fn mariadb() -> Result<Self> {
        Self::run_mariadb(&[]).await
    }

    pub async fn mariadb_with_binary_log() -> Result<Self> {
        Self::run_mariadb(&["--log-bin=binary".into()]).await
    }

    /// Whether `scripts/install-servers` has installed MySQL.
    pub fn has_mysql() -> bool {
        mysqld().is_file()
    }

    pub async fn mysql() -> Result<Self> {
        ensure!(Self::has_mysql(), "MySQL is not installed; run scripts/install-servers");
        let folder = Folder::new(false)?;
        folder
            .run(folder.command(&mysqld())?.args(common(&folder)).arg("--initialize-insecure"))?;
        let options =
            ["--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"].map(String::from);
        Self::run_mysqld(&mysqld(), folder, &options).await
    }

    /// A cluster of three nodes, each of which takes writes.
    pub async fn galera() -> Result<Vec<Self>> {
        let providers =
            ["/usr/lib/galera/libgalera_smm.so", "/usr/lib64/galera-4/libgalera_smm.so"];
        let provider = providers.iter().find(|path| Path::new(path).exists());
        let provider =
            provider.context("Galera is not installed; run scripts/install-servers all")?;
        let (mut nodes, mut members) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let (address, transfer) = (format!("127.0.0.1:{}", free_port()?), free_port()?);
            let options = [
                "--wsrep-on=ON".into(),
                "--binlog-format=ROW".into(),
                "--innodb-autoinc-lock-mode=2".into(),
                format!("--wsrep-provider={provider}"),
                format!("--wsrep-cluster-address=gcomm://{}", members.join(",")),
                format!("--wsrep-node-address={address}"),
                format!(
                    "--wsrep-provider-options=gmcast.listen_addr=tcp://{address};ist.recv_addr=127.0.0.1:{transfer};gcache.size=16M"
                ),
                "--wsrep-sst-method=rsync".into(),
                format!("--wsrep-sst-receive-address=127.0.0.1:{}", free_port()?),
                // Leave certification conflicts to the client.
                "--wsrep-retry-autocommit=0".into(),
            ];
            let node = Self::run_mariadb(&options).await?;
            eventually("a Galera node", async || {
                node.execute("SELECT COUNT(*) FROM mysql.db").await
            })
            .await
            .with_context(|| node.folder.log_tail())?;
            nodes.push(node);
            members.push(address);
        }
        Ok(nodes)
    }

    async fn run_mariadb(options: &[String]) -> Result<Self> {
        // The rsync daemon that copies a cluster's state to a new node does not write as root.
        let folder = Folder::new(!options.is_empty())?;
        let mut install = folder.command(&find("mariadb-install-db")?)?;
        folder.run(
            install
                .args(common(&folder))
                .args(["--auth-root-authentication-method=normal", "--skip-test-db"]),
        )?;
        Self::run_mysqld(&find("mariadbd")?, folder, options).await
    }

    async fn run_mysqld(program: &Path, folder: Folder, options: &[String]) -> Result<Self> {
        let port = free_port()?;
        let mut command = folder.command(program)?;
        command.args(common(&folder)).args(["--bind-address=127.0.0.1", "--max-connections=300"]);
        command
            .args([format!("--port={port}"), format!("--socket={}", folder.path("socket"))])
            .args(options);
        let process = Process::start(command)?;
        Self { process, folder, login: "mysql://root", home: "mysql", port }.started().await
    }
}

/// The `MYSQL_VERSION` that `scripts/install-servers` has installed. It is not looked for on the `PATH`,
/// where `mysqld` may be MariaDB.
fn mysqld() -> PathBuf {
    let version = std::env::var("MYSQL_VERSION").unwrap_or_else(|_| "8.0".into());
    conda_prefix(&format!("mysql-server-{version}")).join("bin/mysqld")
}

fn common(folder: &Folder) -> Vec<String> {
    let mut options = vec![
        "--no-defaults".into(),
        format!("--datadir={}", folder.path("data")),
        format!("--tmpdir={}", folder.path("")),
    ];
    if folder.runs_as_root() {
        options.push("--user=root".into());
    }
    options
}
