use refreshd_client::{Event, Object, Reason};
use serde_json::Value;

use crate::service::*;

fn sent(json: &str) -> Result<String, Reason> {
    let delta = Event::added(Object::from_json(json.to_owned())).into_delta()?;
    Ok(String::from_utf8(delta.object.into()).unwrap())
}

fn secret(fields: &str) -> String {
    format!(r#"{{"apiVersion":"v1","kind":"Secret","metadata":{{"name":"s"}},{fields}}}"#)
}

fn masked(fields: &str) -> Value {
    serde_json::from_str(&sent(&secret(fields)).unwrap()).unwrap()
}

#[test]
fn no_value_is_sent_however_the_secret_is_written() {
    let annotated =
        |annotations| format!(r#"{{"kind":"Secret","metadata":{{"annotations":{annotations},"name":"s"}}}}"#);
    for json in [
        secret(r#""data":{"a":"MARKER"},"stringData":{"b":"MARKER"}"#),
        secret(r#""d\u0061ta" : { "a\"" : "MARKER\\", "b": ["MARKER"] }"#),
        secret(r#""data":{"a":"MARKER","a":"MARKER"},"data":{"a":"MARKER"}"#),
        secret(r#""data":"MARKER""#),
        r#" {"data":{"kind":"MARKER"},"metadata":{"name":"s"},"k\u0069nd":"S\u0065cret","apiVersion":"v1"} "#.into(),
        annotated(r#"{"kubectl.kubernetes.io/last-applied-configuration":"MARKER"}"#),
        annotated(r#"{"kubectl.kubernetes.io\/last-applied-configuration":"MARKER"}"#),
        annotated(r#"{"openshift.io/token-secret.value":"MARKER","kapp.k14s.io/original":"MARKER"}"#),
        annotated(r#"["MARKER"]"#),
    ] {
        let text = sent(&json).unwrap();
        assert!(!text.contains("MARKER"), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["metadata"]["name"], "s");
    }
}

#[test]
fn what_may_be_a_secret_and_cannot_be_masked_is_not_sent() {
    let good = secret(r#""data":{"a":"MARKER"}"#);
    for (json, reason) in [
        (good[..good.len() - 3].to_owned(), Reason::NotJson),
        (format!(r#"{{"kind":"Pod","metadata":{{"name":"p"}}}}{good}"#), Reason::NotJson),
        (secret(r#""data":{"a":"MARKER"},"kind":"Pod""#), Reason::NotJson),
        (secret(r#""type":{"a" "MARKER"}"#), Reason::NotJson),
        (good.replace(r#""kind":"Secret","#, ""), Reason::NoIdentity),
        (format!(r#"{{"kind":"SecretList","metadata":{{}},"items":[{good}]}}"#), Reason::NoIdentity),
    ] {
        assert_eq!(sent(&json), Err(reason), "{json}");
    }
}

#[test]
fn a_digest_changes_with_the_value_and_not_with_its_spelling() {
    let plain = masked(r#""type":"Opaque","data":{"a":"x/y","b":"x/y"}"#);
    assert_eq!(plain, masked(r#""data": {"b": "x\/y", "\u0061": "\u0078/y"}, "type": "Opaque""#));
    assert_eq!(plain["type"], "Opaque");
    assert_ne!(plain["data"]["a"], plain["data"]["b"]);
    assert_ne!(plain["data"]["a"], masked(r#""data":{"a":"x/z"}"#)["data"]["a"]);
}

#[test]
fn other_kinds_are_sent_as_they_are() {
    let fields = r#""data":{"kind":"Secret"}"#;
    for json in [secret(fields).replacen("Secret", "ConfigMap", 1), secret(fields).replace("v1", "example.com/v1")] {
        assert_eq!(sent(&json).unwrap(), json);
    }
}

#[tokio::test]
async fn neither_the_stream_nor_debug_output_shows_a_value() {
    let (mut service, connection) = Service::start();
    let (sender, _answers) = connection.stream(cluster(), patient());
    let event = Event::deleted(Object::from_json(secret(r#""data":{"a":"MARKER"}"#)));
    assert!(!format!("{event:?}").contains("MARKER"));
    sender.try_send(event, ()).unwrap();
    let batch = service.accept().await.batch().await;
    assert_eq!(names(&batch), ["s"]);
    assert!(!String::from_utf8_lossy(&batch.deltas[0].object).contains("MARKER"));
}
