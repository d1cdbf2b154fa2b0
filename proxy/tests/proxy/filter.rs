//! What is passed, withheld and hidden.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use http::Method;
use serde_json::{Value, json};

use crate::rig::{MAPS, Rig, bytes, copy, get, map, names, ok, page, plain};

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

fn with(object: &Value, pointer: &str, value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    *pointer.split('/').skip(1).fold(&mut object, |parent, key| &mut parent[key]) = value.into();
    object
}

fn tick(object: &Value) -> Value {
    with(object, "/data/tick", rand::random::<u64>().to_string())
}

#[tokio::test]
async fn the_first_update_after_a_list_is_withheld_only_if_argo_cd_can_do_without_it() {
    let owner = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "root", "uid": "root"}]);
    let tracked = json!({TRACKING_ID: "shop:/ConfigMap:shop/root"});
    let (orphan, unseen) = (|name| plain(name), |name| map(name, json!({"namespace": "unseen"})));
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": unseen("pod")["metadata"], "status": {"phase": "Pending"}});
    type Edit = fn(&Value) -> Value;
    let cases: [(Value, Edit, &str); _] = [
        (orphan("noise"), tick, "BOOKMARK"),
        (orphan("changed"), |old| with(old, "/data/real", "1"), "MODIFIED"),
        (map("child", json!({"ownerReferences": owner, "annotations": tracked})), tick, "BOOKMARK"),
        (map("root", json!({"annotations": tracked})), tick, "MODIFIED"),
        (map("listed", json!({"ownerReferences": owner})), tick, "MODIFIED"),
        (map("other-method", json!({"labels": {"app.kubernetes.io/instance": "shop"}})), tick, "MODIFIED"),
        (map("applied", json!({"managedFields": [{"manager": "argocd-controller"}]})), tick, "MODIFIED"),
        (unseen("content"), |old| with(old, "/data/real", "1"), "BOOKMARK"),
        (unseen("deleting"), |old| with(old, "/metadata/deletionTimestamp", "2026-01-01T00:00:00Z"), "MODIFIED"),
        (
            unseen("adopted"),
            |old| with(old, "/metadata/ownerReferences", json!([{"kind": "X", "name": "x"}])),
            "MODIFIED",
        ),
        (unseen("recreated"), |old| with(old, "/metadata/uid", "new"), "MODIFIED"),
        (
            with(&unseen("untracked"), "/metadata/labels", json!({"app.kubernetes.io/instance": "shop"})),
            |old| with(old, "/metadata/labels", json!({})),
            "MODIFIED",
        ),
    ];
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    rig.list(&client, 1, &cases.iter().map(|case| case.0.clone()).collect::<Vec<_>>()).await;
    let mut watch = rig.watch(&client, 1).await;
    for (object, edit, expected) in cases {
        assert_eq!(watch.pass("MODIFIED", &edit(&object)).await, expected, "{object}");
    }

    assert_eq!(watch.pass("ADDED", &pod).await, "ADDED");
    assert_eq!(watch.pass("MODIFIED", &tick(&pod)).await, "BOOKMARK");
    assert_eq!(watch.pass("MODIFIED", &with(&pod, "/status/reason", "Evicted")).await, "MODIFIED", "tree data");
    assert_eq!(watch.pass("MODIFIED", &with(&pod, "/status/phase", "Failed")).await, "MODIFIED", "health");
    assert_eq!(watch.pass("DELETED", &pod).await, "DELETED");
}

#[tokio::test]
async fn a_crd_passes_only_when_what_it_serves_changes_and_is_never_hidden() {
    let mut crd =
        with(&with(&copy("crd"), "/apiVersion", "apiextensions.k8s.io/v1"), "/kind", "CustomResourceDefinition");
    crd["metadata"]["namespace"] = "".into();
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    let mut watch = rig.watch(&client, 1).await;
    assert_eq!(watch.pass("ADDED", &crd).await, "ADDED");
    assert_eq!(watch.pass("MODIFIED", &with(&crd, "/metadata/labels/again", "1")).await, "BOOKMARK");
    assert_eq!(watch.pass("MODIFIED", &with(&crd, "/spec/scope", "Cluster")).await, "MODIFIED");
}

#[tokio::test]
async fn a_rule_hides_copies_but_nothing_that_may_be_in_git() {
    let annotated = |name: &str, annotations| with(&copy(name), "/metadata/annotations", annotations);
    let applied = |name| json!({"kubectl.kubernetes.io/last-applied-configuration": plain(name).to_string()});
    let items = [
        copy("first"),
        annotated("parents-id", json!({TRACKING_ID: "shop:/ConfigMap:shop/parent"})),
        annotated("own-id", json!({TRACKING_ID: "shop:/ConfigMap:shop/own-id"})),
        annotated("hook", json!({"argocd.argoproj.io/hook": "PreSync"})),
        annotated("parents-manifest", applied("parent")),
        annotated("own-manifest", applied("own-manifest")),
        with(&copy("applied"), "/metadata/managedFields", json!([{"manager": "argocd-controller"}])),
        map("shops-copy", json!({"annotations": {TRACKING_ID: "shop:/ConfigMap:shop/parent"}})),
        map("shops-copy", json!({"namespace": "b", "annotations": {TRACKING_ID: "other:/ConfigMap:b/parent"}})),
        copy("last"),
    ];
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    assert_eq!(rig.list(&client, 1, &items).await, ["own-id", "hook", "own-manifest", "applied", "shops-copy"]);

    let mut watch = rig.watch(&client, 1).await;
    let endpoints = with(&plain("excluded-by-argocd-cm"), "/kind", "Endpoints");
    for (change, object, expected) in [
        ("MODIFIED", copy("first"), "BOOKMARK"),
        ("MODIFIED", plain("first"), "ADDED"),
        ("MODIFIED", copy("first"), "DELETED"),
        ("DELETED", copy("first"), "BOOKMARK"),
        ("ADDED", copy("new"), "BOOKMARK"),
        ("ADDED", endpoints, "ADDED"),
    ] {
        assert_eq!(watch.pass(change, &object).await, expected, "{change} {object}");
    }
}

#[tokio::test]
async fn gzipped_pages_keep_their_tokens_and_lead_to_one_watch() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    for (query, next, items, shown) in [
        ("", "b", vec![plain("a"), copy("x")], vec!["a"]),
        ("&continue=b", "c", vec![copy("y")], vec![]),
        ("&continue=c", "", vec![copy("z"), plain("c")], vec!["c"]),
    ] {
        let metadata = json!({"resourceVersion": "1", "continue": next});
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(page(metadata.clone(), &items).to_string().as_bytes()).unwrap();
        let mut response = ok(packed.finish().unwrap());
        response.headers_mut().insert("content-encoding", "gzip".parse().unwrap());
        let (request, response) = rig.exchange(&client, get(&format!("{MAPS}?limit=2{query}")), response).await;
        assert_eq!(
            (&request.headers()["accept-encoding"], response.headers().get("content-encoding")),
            (&"gzip".parse().unwrap(), None)
        );
        let got: Value = serde_json::from_slice(&bytes(response).await).unwrap();
        assert_eq!(got["metadata"], metadata);
        assert_eq!(names(&got), shown);
    }
    let mut watch = rig.watch(&client, 1).await;
    for object in [plain("a"), copy("y"), plain("c")] {
        assert_eq!(watch.pass("MODIFIED", &tick(&object)).await, "BOOKMARK", "{object}");
    }
}

#[tokio::test]
async fn a_watch_from_where_the_proxy_has_not_been_trusts_no_earlier_list() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    rig.list(&client, 1, &[plain("a"), copy("b")]).await;
    // Between 1 and 5 the client may have got any version of either.
    let mut watch = rig.watch(&client, 5).await;
    assert_eq!(watch.pass("MODIFIED", &plain("a")).await, "MODIFIED");
    assert_eq!(watch.pass("MODIFIED", &copy("b")).await, "DELETED");
    assert_eq!(watch.pass("MODIFIED", &plain("a")).await, "BOOKMARK");
    assert_eq!(watch.pass("MODIFIED", &copy("b")).await, "BOOKMARK");
}

#[tokio::test]
async fn a_client_that_resumes_gets_again_what_it_missed() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    rig.list(&client, 1, &[plain("entering"), copy("leaving"), plain("changed"), plain("quiet")]).await;
    let events = [
        (copy("entering"), "DELETED"),
        (plain("leaving"), "ADDED"),
        (with(&plain("changed"), "/data/a", "1"), "MODIFIED"),
    ];
    for last in [false, true] {
        let mut watch = rig.watch(&client, 1).await;
        for (object, expected) in &events {
            assert_eq!(watch.pass("MODIFIED", object).await, *expected);
        }
        if last {
            assert_eq!(watch.pass("MODIFIED", &tick(&plain("quiet"))).await, "BOOKMARK");
        }
        watch.close().await;
    }
}

#[tokio::test]
async fn events_keep_their_order_and_one_that_cannot_be_read_passes_as_it_came() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    rig.list(&client, 1, &[plain("a")]).await;
    let mut watch = rig.watch(&client, 1).await;
    let changed = with(&plain("a"), "/data/real", "1");
    let lines = [
        (watch.event("MODIFIED", &tick(&plain("a"))), false),
        (watch.event("MODIFIED", &changed), true),
        (watch.event("MODIFIED", &tick(&changed)), false),
        (watch.event("BOOKMARK", &json!({"kind": "ConfigMap"})), true),
        (watch.event("MODIFIED", &plain("a")), true),
    ];
    watch.send_raw(lines.iter().map(|line| &*line.0).collect::<String>()).await;
    for (line, _) in lines.iter().filter(|line| line.1) {
        assert_eq!(watch.line().await.unwrap(), line);
    }
    let deep = format!(
        r#"{{"type":"ADDED","object":{{"metadata":{{"resourceVersion":"9"}},"a":{}{}}}}}"#,
        "[".repeat(999),
        "]".repeat(999)
    );
    for line in [&deep, r#"{"type":"NEW","object":{}}"#, r#"{"type":"MODIFIED","obj"#, "\u{0}"] {
        watch.send_raw(format!("{line}\n")).await;
        assert_eq!(watch.line().await.unwrap(), format!("{line}\n"));
    }
    assert_eq!(watch.pass("MODIFIED", &plain("a")).await, "MODIFIED", "those may have been about it");
}

#[tokio::test]
async fn the_event_of_a_write_through_the_proxy_passes_even_before_its_response() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    rig.list(&client, 1, &[plain("written"), plain("refused")]).await;
    let mut watch = rig.watch(&client, 1).await;
    let patch = |name| {
        let mut request = get(&format!("/api/v1/namespaces/shop/configmaps/{name}"));
        *request.method_mut() = Method::PATCH;
        request
    };
    let serve = async {
        let (_, reply) = rig.call().await;
        assert_eq!(watch.pass("MODIFIED", &tick(&plain("written"))).await, "MODIFIED");
        reply.send(ok("{}")).unwrap();
    };
    tokio::join!(serve, client.send(patch("written")));
    assert_eq!(watch.pass("MODIFIED", &tick(&plain("written"))).await, "MODIFIED");

    let mut refusal = ok("{}");
    *refusal.status_mut() = http::StatusCode::FORBIDDEN;
    rig.exchange(&client, patch("refused"), refusal).await;
    assert_eq!(watch.pass("MODIFIED", &tick(&plain("refused"))).await, "BOOKMARK");
}

#[tokio::test]
async fn observing_changes_nothing() {
    let mut rig = Rig::with(|options| options.observe_only = true).await;
    let client = rig.client().await;
    assert_eq!(rig.list(&client, 1, &[plain("a"), copy("b")]).await, ["a", "b"]);
    let mut watch = rig.watch(&client, 1).await;
    for object in [tick(&plain("a")), copy("a"), copy("b"), plain("b")] {
        assert_eq!(watch.pass("MODIFIED", &object).await, "MODIFIED");
    }
}

#[tokio::test]
async fn a_watch_that_nobody_reads_holds_back_its_api_server_and_no_other_watch() {
    let mut rig = Rig::start().await;
    let client = rig.client().await;
    let (mut stalled, mut other) = (rig.watch(&client, 1).await, rig.watch(&client, 1).await);
    let large = with(&plain("large"), "/data/bulk", "x".repeat(200_000));
    // Full buffers take nothing, however many events the other watch carries meanwhile.
    let (mut sent, mut refusals) = (Vec::new(), 0);
    while refusals < 50 {
        assert_eq!(other.pass("ADDED", &plain("other")).await, "ADDED");
        refusals += 1;
        if stalled.sender.capacity() > 0 {
            sent.push(stalled.event("ADDED", &large));
            stalled.send_raw(sent[sent.len() - 1].clone()).await;
            refusals = 0;
        }
        assert!(sent.len() < 500, "the proxy took 100 MB that nobody read");
    }
    for line in sent {
        assert!(stalled.line().await.unwrap() == line);
    }
}
