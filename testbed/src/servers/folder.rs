//! Where a server's programs and files are, and who runs them.

use std::{
    env,
    fs::{self, File},
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

const NOBODY: u32 = 65534;

/// A temporary folder for one server, with its log.
pub(super) struct Folder {
    dir: TempDir,
    /// Whom to run as, for a server that refuses root.
    user: Option<u32>,
}

impl Folder {
    pub fn new(refuses_root: bool) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("key-table-").tempdir()?;
        let user = (refuses_root && rustix::process::geteuid().is_root()).then_some(NOBODY);
        chown(dir.path(), user, user)?;
        Ok(Self { dir, user })
    }

    pub fn runs_as_root(&self) -> bool {
        self.user.is_none() && rustix::process::geteuid().is_root()
    }

    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    /// A command that runs in this folder, and writes to its log.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let log = File::options().create(true).append(true).open(self.path("log"))?;
        let mut command = Command::new(program);
        command.current_dir(&self.dir).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        Ok(command)
    }

    pub fn run(&self, command: &mut Command) -> Result<()> {
        let status = command.status().with_context(|| format!("running {command:?}"))?;
        ensure!(status.success(), "{command:?} failed:\n{}", self.log_tail());
        Ok(())
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read_to_string(self.path("log")).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

/// Where `scripts/install-servers` puts a conda-forge package.
pub(super) fn conda_prefix(package: &str) -> PathBuf {
    let home = || PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(".cache");
    env::var_os("XDG_CACHE_HOME")
        .map_or_else(home, PathBuf::from)
        .join("sea-orm-key-table")
        .join(package)
}

/// Looks for a program where Debian and `scripts/install-servers` put it, and on the `PATH`.
pub(super) fn find(program: &str) -> Result<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    folders.sort_by(|a, b| b.cmp(a));
    if let Ok(version) = env::var("POSTGRES_VERSION") {
        folders.insert(0, conda_prefix(&format!("postgresql-{version}")).join("bin"));
    }
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.extend([
        "/usr/sbin".into(),
        conda_prefix("postgresql").join("bin"),
        conda_prefix("mariadb").join("bin"),
    ]);
    let found = folders.iter().map(|folder| folder.join(program)).find(|path| path.is_file());
    found.with_context(|| format!("{program} is not installed; run scripts/install-servers"))
}

/// A port under the ephemeral range, so that no outgoing connection takes it while its server is
/// starting, or down.
pub(super) fn free_port() -> Result<u16> {
    let mut candidates = (0..1000).map(|_| fastrand::u16(10_000..32_000));
    candidates.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).context("no free port")
}
