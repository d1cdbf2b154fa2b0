//! A real etcd and kube-apiserver on loopback, with no controllers. A start costs seconds of CPU, so use few.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod link;
mod objects;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use kube::{Client, Config, config::Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::{link::Link, objects::Api};
use crate::{Process, eventually, free_port};

/// The user who may do anything.
pub const ADMIN: &str = "admin";
/// Users who may do nothing until they are [granted](Api::grant) it.
pub const USERS: [&str; 3] = ["service", "reader", "writer"];

/// A control plane. Dropping it ends its programs and removes its files.
pub struct Kubernetes {
    /// Acts as [`ADMIN`].
    pub api: Api,
    /// Where the API server listens, also after a restart.
    pub port: u16,
    server: Option<Process>,
    etcd_port: u16,
    _etcd: Process,
    folder: TempDir,
}

impl Kubernetes {
    /// Starts an empty cluster.
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path();
        let certified = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "localhost".into()]).unwrap();
        fs::write(path.join("tls.crt"), certified.cert.pem()).unwrap();
        fs::write(path.join("tls.key"), certified.signing_key.serialize_pem()).unwrap();
        let (mut admin, key) = (rcgen::CertificateParams::default(), rcgen::KeyPair::generate().unwrap());
        admin.distinguished_name.push(rcgen::DnType::OrganizationName, "system:masters");
        fs::write(path.join("admin.crt"), admin.self_signed(&key).unwrap().pem()).unwrap();
        fs::write(path.join("admin.key"), key.serialize_pem()).unwrap();
        let line = |user: &str, group: &str| format!("{},{user},{user},{group}\n", token(path, user));
        let tokens = line(ADMIN, "system:masters") + &USERS.map(|user| line(user, "users")).concat();
        fs::write(path.join("tokens.csv"), tokens).unwrap();
        // Whatever the API server would send to a node, pod or service goes to a socket that does not exist.
        let nowhere = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": path.join("nowhere")}}});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": nowhere}],
        });
        fs::write(path.join("egress.json"), egress.to_string()).unwrap();

        let (port, etcd_port, peer_port) = (free_port(), free_port(), free_port());
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}",
            clients = format_args!("http://127.0.0.1:{etcd_port}"),
            peers = format_args!("http://127.0.0.1:{peer_port}"),
        );
        let etcd = spawn("etcd", &flags, path);
        let config = Config::try_from(Kubeconfig::read_from(kubeconfig(path, ADMIN, port)).unwrap()).unwrap();
        let api = Api { client: Client::try_from(config).unwrap() };
        let mut cluster = Self { api, port, server: None, etcd_port, _etcd: etcd, folder };
        cluster.restart().await;
        cluster
    }

    /// Starts a cluster that has the namespace `argocd`, and CRDs for Application and AppProject.
    pub async fn with_argo_cd_kinds() -> Self {
        let cluster = Self::start().await;
        cluster.api.namespace("argocd").await;
        cluster.api.define("argoproj.io/v1alpha1", "Application").await;
        cluster.api.define("argoproj.io/v1alpha1", "AppProject").await;
        cluster
    }

    /// The file of the API server's self-signed certificate, which is for `127.0.0.1` and `localhost`.
    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("tls.crt")
    }

    /// The files of a client certificate that may do anything.
    pub fn admin_certificate_and_key(&self) -> [PathBuf; 2] {
        ["admin.crt", "admin.key"].map(|name| self.folder.path().join(name))
    }

    /// A user's bearer token.
    pub fn token(&self, user: &str) -> String {
        token(self.folder.path(), user)
    }

    /// Writes a kubeconfig for [`ADMIN`] or one of [`USERS`].
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        kubeconfig(self.folder.path(), user, self.port)
    }

    /// The same, for reaching the API server through a link that the test can cut.
    pub fn kubeconfig_through(&self, link: &Link, user: &str) -> PathBuf {
        kubeconfig(self.folder.path(), user, link.port)
    }

    /// Writes a kubeconfig for the bearer of any token, such as a service account's.
    pub fn kubeconfig_with_token(&self, name: &str, token: &str) -> PathBuf {
        kubeconfig_with_token(self.folder.path(), name, self.port, token)
    }

    /// Kills the API server, and leaves etcd running.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Kills the API server if it runs, starts another, and waits until that is ready.
    pub async fn restart(&mut self) {
        self.stop();
        let flags = format!(
            "--bind-address=127.0.0.1 --secure-port={} --etcd-servers=http://127.0.0.1:{} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=198.19.0.0/16 \
             --tls-cert-file=tls.crt --tls-private-key-file=tls.key --egress-selector-config-file=egress.json \
             --authorization-mode=RBAC --token-auth-file=tokens.csv --client-ca-file=admin.crt --anonymous-auth=false \
             --service-account-issuer=tests --service-account-key-file=tls.crt \
             --service-account-signing-key-file=tls.key --disable-admission-plugins=ServiceAccount \
             --enable-priority-and-fairness=false",
            self.port, self.etcd_port
        );
        self.server = Some(spawn("kube-apiserver", &flags, self.folder.path()));
        let probe = || self.api.client.request_text(http::Request::get("/readyz").body(Vec::new()).unwrap());
        eventually("the API server", async || probe().await.is_ok()).await;
    }

    /// Discards etcd's history. The API server has a history of its own, which only a restart discards.
    pub async fn compact(&self) {
        let url = format!("http://127.0.0.1:{}", self.etcd_port).parse().unwrap();
        let etcd = Api { client: Client::try_from(Config::new(url)).unwrap() };
        let range = etcd.call("POST", "/v3/kv/range", &json!({"key": "AA=="})).await.unwrap();
        let compaction = json!({"revision": range["header"]["revision"], "physical": true});
        etcd.call("POST", "/v3/kv/compaction", &compaction).await.unwrap();
    }
}

/// Made at random when it is first asked for.
fn token(folder: &Path, user: &str) -> String {
    let file = folder.join(format!("{user}.token"));
    if !file.exists() {
        fs::write(&file, format!("{:032x}", rand::random::<u128>())).unwrap();
    }
    fs::read_to_string(file).unwrap()
}

fn kubeconfig(folder: &Path, user: &str, port: u16) -> PathBuf {
    kubeconfig_with_token(folder, user, port, &token(folder, user))
}

fn kubeconfig_with_token(folder: &Path, user: &str, port: u16, token: &str) -> PathBuf {
    let cluster =
        json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": folder.join("tls.crt")});
    let config: Value = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "tests",
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": user}}],
        "clusters": [{"name": "tests", "cluster": cluster}],
        "users": [{"name": user, "user": {"token": token}}],
    });
    let file = folder.join(format!("{user}-{port}.kubeconfig"));
    fs::write(&file, config.to_string()).unwrap();
    file
}

fn spawn(name: &str, flags: &str, folder: &Path) -> Process {
    let mut command = Command::new(name);
    // The bare environment keeps out proxies and the address of a surrounding cluster.
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    Process::spawn(command.args(flags.split(' ')).current_dir(folder))
}
