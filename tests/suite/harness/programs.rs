//! The workspace's binaries and examples, to run as processes.

use std::{collections::HashMap, process::Command, sync::LazyLock};

use serde_json::Value;

/// Cargo tells a test only of its own package's binaries, so it is asked for the others.
static BUILT: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // What Cargo sets for this test would look to build scripts like a reason to run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let build = cargo
        .args(["build", "--workspace", "--bins", "--examples", "--message-format=json"])
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    let executable = |message: Value| {
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    };
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter()
        .flatten()
        .filter_map(executable)
        .collect()
});

pub fn program(name: &str) -> Command {
    let mut command = Command::new(&BUILT[name]);
    command.env_remove("DATABASE_URL").env("RUST_BACKTRACE", "1");
    command
}
