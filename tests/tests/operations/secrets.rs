//! A Secret that a careless caller sends unmasked.

use refreshd_proto::v1::{self, Reason};
use refreshd_tests::{redis::Redis, wait_until};

use crate::{
    server::{Stream, URL, decide, update},
    telemetry::{Receiver, start},
};

const MARKER: &str = "bWFya2VyLXBsYW50ZWQtaW4tYS1zZWNyZXQh";
/// What that is the base64 of.
const DECODED: &str = "marker-planted-in-a-secret!";

/// Both fail on the Secret, with its value as the message.
const CONFIG: &str = r"
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.health.Secret: error(obj.data.value)
  resource.customizations.ignoreResourceUpdates.Secret: 'jqPathExpressions: [.data.value.inner]'
";

#[test]
fn its_value_is_in_no_record_log_metric_or_trace() {
    let (redis, (receiver, otlp)) = (Redis::start("rdbcompression no"), Receiver::start());
    let (_folder, mut server) = start(CONFIG, &format!("--redis {} {otlp} --log-level trace", redis.url()));
    wait_until("Redis to be connected", || server.replica.process.output().contains("connected to Redis"));
    let batch = || {
        let mut batch = update("Secret", [MARKER, &format!("{MARKER}AAAA")]);
        let whole = batch.deltas[1].clone();
        batch.deltas.push(v1::Delta { object: whole.object.slice(..whole.object.len() / 2), ..whole });
        batch
    };
    let replies = [Stream::open(&server.connect()).decide(batch()), decide(&server.connect(), URL, batch())];
    for reply in &replies {
        let decisions = &reply.as_ref().unwrap().decisions;
        assert_eq!([decisions[0].reason(), decisions[2].reason()], [Reason::Created, Reason::NotJson]);
        assert_eq!(decisions[1].verdict(), v1::Verdict::Refresh);
    }
    let metrics = server.metrics();
    assert!(server.replica.process.terminate().success());

    let keys: Vec<Vec<u8>> = redis.run("KEYS *");
    let dumps = keys.iter().map(|key| [key.clone(), redis.run_with("DUMP", &key[..])].concat());
    let stored = String::from_utf8_lossy(&dumps.collect::<Vec<_>>().concat()).into_owned();
    let (traces, exported) = &*receiver.0.lock().unwrap();
    for (place, text, proof_of_content) in [
        ("Redis", stored, "refreshd"),
        ("the log", server.replica.process.output(), "stopped"),
        ("/metrics", metrics, r#"kind="Secret""#),
        ("OTLP metrics", format!("{exported:?}"), "Secret"),
        ("traces", format!("{traces:?}"), "refreshd.batch"),
        ("replies", format!("{replies:?}"), "argocd/shop"),
    ] {
        assert!(
            text.contains(proof_of_content) && !text.contains(MARKER) && !text.contains(DECODED),
            "{place}: {text}"
        );
    }
}
