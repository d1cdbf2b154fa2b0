//! Runs helm, kubectl and the like, apart from the user's own settings and cluster.

use std::{env, fs, path::PathBuf, process::Command};

use refreshd_tests::{
    kubernetes::{ADMIN, Kubernetes},
    succeed,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");

/// A home and working folder for tools.
pub struct Tools {
    pub folder: TempDir,
    kubeconfig: PathBuf,
}

impl Tools {
    /// Tools that know no cluster.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { kubeconfig: folder.path().join("none"), folder }
    }

    /// Tools for a cluster, whose namespace `argocd` now admits only restricted pods.
    pub fn for_restricted(cluster: &Kubernetes) -> Self {
        let tools = Self { kubeconfig: cluster.kubeconfig(ADMIN), ..Self::new() };
        let labels = ["enforce", "warn"].map(|mode| format!("pod-security.kubernetes.io/{mode}=restricted"));
        succeed(tools.command("kubectl label namespace argocd").args(labels));
        tools
    }

    /// A command of words without spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).env("KUBECONFIG", &self.kubeconfig);
        command
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        succeed(&mut self.command(words))
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    /// `helm template`, `install` or `upgrade`, with these values in YAML.
    pub fn helm(&self, action: &str, values: &str) -> Command {
        let mut helm = self.command("helm --namespace argocd");
        helm.args([action, "refreshd", CHART, "--set=image.repository=registry.example/refreshd", "--values"]);
        helm.arg(self.write("values.yaml", values));
        helm
    }

    pub fn render(&self, values: &str) -> String {
        succeed(&mut self.helm("template", values))
    }
}

pub fn objects(manifests: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifests).unwrap()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The pod that a controller would make for a Deployment or a Job.
pub fn pod(workload: &Value) -> Option<Value> {
    let spec = workload["spec"].get("template")?["spec"].clone();
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": workload["metadata"], "spec": spec}))
}
