//! The `refreshd` binary, and a running `refreshd serve`.

use std::{env, ffi::OsStr, net::SocketAddr, path::PathBuf, process::Command, sync::LazyLock};

use crate::Process;

/// Cargo builds a binary only for its own package's tests, so it is built here, once.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // With the whole workspace's features, as the tests were built, so that nothing is compiled twice.
    cargo.args(["build", "--quiet", "--workspace", "--bin", "refreshd"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch the variables that Cargo set for this test, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    assert!(cargo.status().expect("cargo runs").success(), "refreshd does not build");
    let test = env::current_exe().expect("the test's path");
    test.ancestors().nth(2).expect("tests are in target/PROFILE/deps").join("refreshd")
});

/// A command that runs an up-to-date `refreshd`, with none of the user's `REFRESHD_` variables.
pub fn refreshd() -> Command {
    let mut command = Command::new(&*BINARY);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("REFRESHD_")) {
        command.env_remove(name);
    }
    command
}

/// A `refreshd serve` that is listening.
#[derive(Debug)]
pub struct Replica {
    /// Its process, with its log.
    pub process: Process,
    /// Where it serves gRPC.
    pub address: SocketAddr,
}

impl Replica {
    /// Starts one with these flags, on a free port unless they have `--listen`.
    pub fn start(flags: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::spawn(refreshd().env("REFRESHD_LISTEN", "127.0.0.1:0").arg("serve").args(flags))
    }

    /// Starts a whole `refreshd serve` command, and reads the address from its log.
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let line = process.wait_for_line("listening");
        let address = line.split(['=', '"', ' ', '\n']).find_map(|word| word.parse().ok());
        Self { process, address: address.expect("the log names the address") }
    }

    /// Its URL, without TLS.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}
