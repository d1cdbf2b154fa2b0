//! Metrics, traces, logs and probes, as their consumers see them.

use std::{
    fs::{self, File},
    process::Command,
    sync::{Arc, Mutex},
};

use opentelemetry_proto::tonic::collector::{
    metrics::v1::{
        ExportMetricsServiceRequest, ExportMetricsServiceResponse,
        metrics_service_server::{MetricsService, MetricsServiceServer},
    },
    trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
};
use refreshd_proto::v1::{self, decision_service_client::DecisionServiceClient};
use refreshd_tests::{Process, Signal, http_get, redis::Redis, wait_until};
use tempfile::TempDir;
use tonic::{Request, Response, Status, transport::server::TcpIncoming};

use crate::{
    reload::muting,
    server::{APP, RUNTIME, Server, Stream, URL, admin_address, block_on, cluster, decide, update, write},
};

/// An OTLP receiver, built from OpenTelemetry's own service definitions.
#[derive(Clone, Default)]
pub struct Receiver(pub Arc<Mutex<(Vec<ExportTraceServiceRequest>, Vec<ExportMetricsServiceRequest>)>>);

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.lock().expect("the lock").0.push(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.0.lock().expect("the lock").1.push(request.into_inner());
        Ok(Response::new(Default::default()))
    }
}

impl Receiver {
    /// It, and the flag that points to it.
    pub fn start() -> (Self, String) {
        let _runtime = RUNTIME.enter();
        let (receiver, incoming) = (Self::default(), TcpIncoming::bind(([127, 0, 0, 1], 0).into()).expect("a port"));
        let flag = format!("--otlp-endpoint http://{}", incoming.local_addr().expect("its address"));
        let server = tonic::transport::Server::builder()
            .add_service(TraceServiceServer::new(receiver.clone()))
            .add_service(MetricsServiceServer::new(receiver.clone()));
        RUNTIME.spawn(server.serve_with_incoming(incoming));
        (receiver, flag)
    }
}

pub fn start(more_config: &str, flags: &str) -> (TempDir, Server) {
    let folder = TempDir::new().expect("a folder");
    write(folder.path().join("config.yaml"), format!("{APP}---\n{more_config}"));
    let server = Server::start(folder.path(), &format!("--config config.yaml {flags}"));
    (folder, server)
}

fn assert_promtool_accepts(metrics: &str) {
    let file = tempfile::NamedTempFile::new().expect("a file");
    fs::write(&file, metrics).expect("a writable file");
    let check =
        Command::new("promtool").args(["check", "metrics"]).stdin(File::open(&file).expect("the file")).output();
    let check = check.expect("tests/run sets up promtool");
    assert!(check.status.success(), "{}", String::from_utf8_lossy(&check.stderr));
}

#[test]
fn decisions_are_counted_by_cluster_kind_reason_and_rule() {
    let (_folder, server) = start(&muting("ConfigMap"), "");
    let mut stream = Stream::open(&server.connect());
    stream.decide(v1::Batch { missed: 7, ..update("ConfigMap", ["a", "b"]) }).unwrap();
    stream.decide(update("Service", ["a", "b"])).unwrap();
    let hostile = "https://\"}\n# \\";
    decide(&server.connect(), hostile, update("Odd\"\n", ["a", "b"])).unwrap();
    decide(&server.connect(), "", v1::Batch::default()).unwrap_err();

    let metrics = server.metrics();
    for line in [
        r#"refreshd_decisions_total{cluster="https://eu.example",reason="created",verdict="refresh"} 2"#,
        r#"refreshd_decisions_total{cluster="https://eu.example",reason="muted",verdict="skip"} 1"#,
        r#"refreshd_kind_decisions_total{kind="Service",reason="changed",verdict="refresh"} 1"#,
        r#"refreshd_rule_decisions_total{rule="quiet",verdict="skip"} 1"#,
        r#"refreshd_refreshes_total{cluster="https://eu.example",level="compare"} 3"#,
        r#"refreshd_missed_deltas_total{cluster="https://eu.example"} 7"#,
        r#"refreshd_unknown_cluster{cluster="https://\"}\n# \\"} 1"#,
        r#"refreshd_refusals_total{reason="invalid"} 1"#,
        "refreshd_batch_duration_seconds_count 4",
        "refreshd_policy_applications 1",
        "refreshd_streams 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    assert_promtool_accepts(&metrics);
    for line in server.replica.process.output().lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["message"].is_string(), "{line}");
    }
}

#[test]
fn a_large_fleet_keeps_its_labels_and_invented_kinds_do_not_grow_them_without_end() {
    let (_folder, server) = start("", "");
    let connection = server.connect();
    for number in 0..700 {
        let kinds = ["A", "B", "C"].map(|kind| update(&format!("{kind}{number}"), ["a", "b"]).deltas);
        let mut deltas = kinds.concat();
        deltas.extend([v1::Delta::default(), deltas[1].clone()]);
        decide(&connection, &format!("https://{number}.example"), v1::Batch { deltas, ..Default::default() }).unwrap();
    }
    let metrics = server.metrics();
    let count =
        |name: &str, part: &str| metrics.lines().filter(|line| line.starts_with(name) && line.contains(part)).count();
    assert!(count("refreshd_decisions_total", "https://") > 2_000 && !metrics.contains("overflow"));
    assert_eq!(count("refreshd_decisions_total", "created"), 700);
    assert_eq!(count("refreshd_kind_decisions_total", "created"), 1_001);
    assert_eq!(server.metric("refreshd_kind_decisions_total"), Some(700.0 * 8.0));
}

#[test]
fn an_otlp_receiver_gets_metrics_and_a_span_per_batch_under_the_callers() {
    let (receiver, flag) = Receiver::start();
    let (_folder, mut server) = start("", &flag);
    let parent = |byte: &str, sampled| format!("00-{}-{}-0{sampled}", byte.repeat(16), byte.repeat(8));
    let mut client = DecisionServiceClient::new(server.connect().transport());
    for (own, metadata) in
        [(parent("01", 1), parent("09", 1)), (String::new(), parent("02", 1)), (parent("03", 0), "".into())]
    {
        let batch = v1::Batch { traceparent: own, ..update("ConfigMap", ["a", "a"]) };
        let mut request = Request::new(v1::DecideRequest { cluster: cluster(URL), batch: Some(batch) });
        request.metadata_mut().insert("traceparent", metadata.parse().unwrap());
        block_on(client.decide(request)).unwrap();
    }
    drop(Stream::open(&server.connect()));
    // Stopping sends what is left.
    assert!(server.replica.process.terminate().success());

    let (traces, metrics) = &*receiver.0.lock().unwrap();
    let scopes = traces.iter().flat_map(|export| &export.resource_spans).flat_map(|resource| &resource.scope_spans);
    let spans: Vec<_> = scopes.flat_map(|scope| &scope.spans).collect();
    assert_eq!(spans.iter().map(|span| &span.parent_span_id[..]).collect::<Vec<_>>(), [&[1; 8][..], &[2; 8], &[]]);
    assert!(spans[0].trace_id == [1; 16] && spans[0].start_time_unix_nano < spans[0].end_time_unix_nano);
    assert!(format!("{:?}", spans[0].attributes).contains(URL));
    for name in ["\"refreshd.decisions\"", "\"refreshd.batch.duration\"", "\"service.instance.id\"", URL] {
        assert!(format!("{metrics:?}").contains(name), "{name}");
    }
}

#[test]
fn readiness_waits_for_the_policy_and_fails_on_sigterm() {
    let folder = TempDir::new().unwrap();
    // Loading waits on a pipe for as long as the test likes.
    let pipe = folder.path().join("slow.yaml");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut process = Process::spawn(&mut Server::command(folder.path(), "--config slow.yaml"));
    let admin = admin_address(&mut process);
    assert_eq!((http_get(admin, "/healthz").0, http_get(admin, "/readyz").0), (200, 503));
    fs::write(pipe, APP).unwrap();
    wait_until("readiness", || http_get(admin, "/readyz").0 == 200);

    let (_folder, mut server) = start("", "");
    let stream = Stream::open(&server.connect());
    server.replica.process.signal(Signal::TERM);
    wait_until("readiness to fail", || http_get(server.admin, "/readyz") == (503, "the replica is stopping\n".into()));
    assert_eq!(http_get(server.admin, "/healthz").0, 200);
    drop(stream);
    assert!(server.replica.process.wait().success());
}

#[test]
fn code_that_passes_its_budget_is_counted_and_logged_once() {
    let config = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.health.ConfigMap: while true do end
  resource.customizations.ignoreResourceUpdates.ConfigMap: |
    jqPathExpressions: ['.data | select([.value | split("")[] as $a | split("")[] as $b | split("")[]] == []) | .value']
"#;
    let (folder, server) = start(config, "");
    let long = "x".repeat(500);
    for _ in 0..2 {
        decide(&server.connect(), URL, update("ConfigMap", [&long, &long])).unwrap();
        server.wait_for_metric("refreshd_policy_over_budget", 2.0);
        server.reload("config", || write(folder.path().join("config.yaml"), format!("{APP}---\n{config}")));
        server.wait_for_metric("refreshd_policy_over_budget", 0.0);
    }
    assert_eq!(server.replica.process.output().matches("passed its budget").count(), 2);
}

#[test]
fn round_trips_to_redis_are_timed_and_their_failures_counted() {
    let mut redis = Redis::start("");
    let (_folder, server) = start("", &format!("--redis {}", redis.url()));
    let decides = || decide(&server.connect(), URL, update("ConfigMap", ["a", "b"])).is_ok();
    wait_until("a write", || {
        decides() && server.metric(r#"refreshd_store_duration_seconds_count{operation="write"}"#).is_some()
    });

    let errors = server.metric("refreshd_store_errors_total");
    redis.process.kill();
    wait_until("a failure", || decides() && server.metric("refreshd_store_errors_total") > errors);
    assert_promtool_accepts(&server.metrics());
}
