//! A replica with an admin endpoint, and calls that wait for their answer.

use std::{fs, net::SocketAddr, path::Path, sync::LazyLock};

use refreshd_client::{ConnectOptions, Connection};
use refreshd_proto::v1::{self, decision_service_client::DecisionServiceClient};
use refreshd_tests::{PATIENCE, Replica, http_get, refreshd, wait_until};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, sync::mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

pub const URL: &str = "https://eu.example";

pub const APP: &str = r"
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  destination: {server: 'https://eu.example', namespace: shop}
";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, work).await }).expect("an answer in time")
}

/// Replaces a file at one stroke.
pub fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    let draft = path.as_ref().with_file_name(".draft");
    fs::write(&draft, text).and_then(|()| fs::rename(&draft, path)).expect("a writable folder");
}

pub struct Server {
    pub replica: Replica,
    pub admin: SocketAddr,
}

impl Server {
    /// Paths in the flags are relative to `folder`.
    pub fn start(folder: &Path, flags: &str) -> Self {
        let mut replica = Replica::spawn(&mut Self::command(folder, flags));
        Self { admin: admin_address(&mut replica.process), replica }
    }

    pub fn command(folder: &Path, flags: &str) -> std::process::Command {
        let mut command = refreshd();
        command.current_dir(folder).args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
        command.args(flags.split_whitespace()).env_remove("OTEL_EXPORTER_OTLP_ENDPOINT");
        command
    }

    pub fn connect(&self) -> Connection {
        connect(ConnectOptions { url: self.replica.url(), ..ConnectOptions::default() })
    }

    pub fn metrics(&self) -> String {
        http_get(self.admin, "/metrics").1
    }

    /// The sum of the series that start like this.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let text = self.metrics();
        let values = text.lines().filter(|line| line.starts_with(series)).filter_map(|line| line.rsplit(' ').next());
        values.map(|value| value.parse().expect("a number")).reduce(|sum, value| sum + value)
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, value: f64) {
        wait_until(&format!("{series} to be {value}"), || self.metric(series) == Some(value));
    }

    /// Makes a change, and waits until the source has been reloaded.
    #[track_caller]
    pub fn reload(&self, source: &str, change: impl FnOnce()) {
        let series = format!(r#"refreshd_loads_total{{result="ok",source="{source}"}}"#);
        let before = self.metric(&series);
        change();
        wait_until(&format!("{source} to reload"), || self.metric(&series) > before);
    }
}

pub fn admin_address(process: &mut refreshd_tests::Process) -> SocketAddr {
    let line: Value = serde_json::from_str(&process.wait_for_line("serving metrics")).expect("a line of JSON");
    line["admin"].as_str().and_then(|address| address.parse().ok()).expect("an address")
}

pub fn connect(options: ConnectOptions) -> Connection {
    let _runtime = RUNTIME.enter();
    Connection::new(options).expect("usable options")
}

pub fn cluster(server: &str) -> Option<v1::Cluster> {
    Some(v1::Cluster { server: server.into(), name: String::new() })
}

/// The creation of an object of the app `shop`, then an update that changes `data.value` from one to the other.
pub fn update(kind: &str, values: [&str; 2]) -> v1::Batch {
    let uid = rand::random::<u64>().to_string();
    let delta = |kind_of_event: v1::DeltaType, version: usize| {
        let tracking = json!({"argocd.argoproj.io/tracking-id": format!("shop:/{kind}:shop/one")});
        let metadata = json!({
            "name": "one", "namespace": "shop", "uid": uid, "resourceVersion": version.to_string(), "annotations": tracking
        });
        let object =
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"value": values[version]}});
        let (object, previous_version) = (object.to_string().into(), "0".into());
        v1::Delta { r#type: kind_of_event.into(), object, previous_version, ..v1::Delta::default() }
    };
    v1::Batch {
        deltas: vec![delta(v1::DeltaType::Added, 0), delta(v1::DeltaType::Modified, 1)],
        ..v1::Batch::default()
    }
}

pub fn decide(connection: &Connection, server: &str, batch: v1::Batch) -> Result<v1::Reply, Status> {
    let request = v1::DecideRequest { cluster: cluster(server), batch: Some(batch) };
    let response = block_on(DecisionServiceClient::new(connection.transport()).decide(request))?;
    Ok(response.into_inner().reply.unwrap_or_default())
}

/// A stream that stays open.
pub struct Stream {
    requests: mpsc::UnboundedSender<v1::StreamRequest>,
    responses: Streaming<v1::StreamResponse>,
}

impl Stream {
    /// Returns once a first batch is answered.
    pub fn open(connection: &Connection) -> Self {
        let (requests, receiver) = mpsc::unbounded_channel();
        let mut client = DecisionServiceClient::new(connection.transport());
        let responses = block_on(client.stream(UnboundedReceiverStream::new(receiver))).expect("a stream").into_inner();
        let mut stream = Self { requests, responses };
        stream.decide(v1::Batch::default()).expect("a reply");
        stream
    }

    pub fn decide(&mut self, batch: v1::Batch) -> Result<v1::Reply, Status> {
        // If the stream has ended, reading tells why.
        let _ =
            self.requests.send(v1::StreamRequest { cluster: cluster(URL), batch: Some(batch), ..Default::default() });
        self.next_reply()
    }

    pub fn next_reply(&mut self) -> Result<v1::Reply, Status> {
        block_on(async {
            loop {
                if let Some(reply) = self.responses.message().await?.expect("the stream is open").reply {
                    return Ok(reply);
                }
            }
        })
    }
}
