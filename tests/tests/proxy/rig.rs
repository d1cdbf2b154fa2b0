//! What the tests share.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use refreshd_tests::{Replica, refreshd};
use serde_json::{Value, json};

pub const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/proxy/policy.yaml");

/// Starts a proxy with its CA in `ca`.
pub fn proxy(port: u16, kubeconfig: &Path, ca: &Path, flags: &[&str]) -> Replica {
    let mut command = refreshd();
    command.args(["proxy", "--listen", &format!("127.0.0.1:{port}"), "--log-level", "trace"]);
    Replica::spawn(command.arg("--kubeconfig").arg(kubeconfig).arg("--ca").arg(ca).args(flags))
}

/// Writes a copy of a kubeconfig that goes through a proxy.
pub fn through(kubeconfig: &Path, port: u16, ca: &Path) -> PathBuf {
    let mut config: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
    let cluster = &mut config["clusters"][0]["cluster"];
    cluster["proxy-url"] = format!("http://127.0.0.1:{port}").into();
    cluster["certificate-authority"] = json!(ca.join("ca.crt"));
    let file = kubeconfig.with_extension(format!("through-{port}"));
    fs::write(&file, config.to_string()).unwrap();
    file
}

/// A program that knows of no cluster, and no proxy, but the kubeconfig's.
pub fn command(program: impl AsRef<Path>, kubeconfig: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("KUBECONFIG", kubeconfig).env("HOME", kubeconfig.parent().unwrap());
    command
}

/// All that a command prints, with whether it succeeded.
pub fn run(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub fn map(namespace: &str, name: &str, metadata: Value) -> Value {
    let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"tick": "0"}});
    (object["metadata"]["namespace"], object["metadata"]["name"]) = (namespace.into(), name.into());
    object
}
