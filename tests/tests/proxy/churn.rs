//! A cache behind the proxy ends equal to the server, whatever fails meanwhile.

use std::{collections::BTreeMap, time::Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use refreshd_tests::{
    PATIENCE, Replica, Signal, free_port,
    kubernetes::{ADMIN, Api, Kubernetes, Link},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    cache::Cache,
    rig::{POLICY, map, proxy, through},
};

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

struct Churn {
    api: Api,
    random: StdRng,
    writes: u64,
}

impl Churn {
    /// Values come from a small set, so that objects often return to what they were.
    async fn run(&mut self, count: usize) {
        for _ in 0..count {
            let namespace = if self.random.random_bool(0.8) { "shop" } else { "unseen" };
            let (name, on) = (format!("map-{}", self.random.random_range(0..12)), self.random.random_bool(0.35));
            let path = format!("/api/v1/namespaces/{namespace}/configmaps/{name}");
            self.writes += 1;
            let patch = match self.random.random_range(0..20) {
                0 => Value::Null,
                1..4 => json!({"data": {"real": on.to_string()}}),
                4..7 => json!({"metadata": {"labels": {"copy": on.then_some("yes")}}}),
                7 => {
                    json!({"metadata": {"annotations": {TRACKING_ID: on.then(|| format!("shop:/ConfigMap:{namespace}/{name}"))}}})
                }
                8 => json!({"metadata": {"finalizers": on.then_some(["example.com/hold"])}}),
                _ => json!({"data": {"tick": self.writes.to_string()}}),
            };
            if self.api.call(if patch.is_null() { "DELETE" } else { "PATCH" }, &path, &patch).await.is_err() {
                let _ =
                    self.api.call("POST", path.rsplit_once('/').unwrap().0, &map(namespace, &name, json!({}))).await;
            }
        }
    }

    /// Waits until the cache has all that it is promised.
    async fn settle(&self, cache: &Cache, after: &str) {
        let started = Instant::now();
        loop {
            let list = self.api.call("GET", "/api/v1/configmaps", &Value::Null).await.unwrap();
            let server: BTreeMap<_, _> = list["items"].as_array().unwrap().iter().map(promised).collect();
            let state = cache.state();
            let mut cached: BTreeMap<_, _> = state["objects"].as_object().unwrap().values().map(promised).collect();
            // What is excluded may be there, if it became so while the service was away.
            cached.extend(
                server.iter().filter(|(_, object)| object.is_null()).map(|(key, _)| (key.clone(), Value::Null)),
            );
            if cached == server {
                return;
            }
            let differs = |key: &&String| cached.get(*key) != server.get(*key);
            let key = cached.keys().chain(server.keys()).find(differs).unwrap();
            assert!(
                started.elapsed() < PATIENCE,
                "after {after}, {key} is {:?}, not {:?}",
                cached.get(key),
                server.get(key)
            );
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }
}

/// An object's key, and what of it must be current: all of a root, and nothing of one that is excluded.
fn promised(object: &Value) -> (String, Value) {
    let (mut metadata, mut data) = (object["metadata"].clone(), object["data"].clone());
    let key = format!("{}/{}", metadata["namespace"].as_str().unwrap(), metadata["name"].as_str().unwrap());
    if metadata["annotations"][TRACKING_ID].is_string() {
        return (key, json!([metadata, data]));
    } else if metadata["labels"]["copy"].is_string() {
        return (key, Value::Null);
    } else if metadata["namespace"] != "shop" {
        return (key, json!([metadata["uid"], metadata["deletionTimestamp"]]));
    }
    for ignored in ["resourceVersion", "managedFields"] {
        metadata[ignored].take();
    }
    data["tick"].take();
    (key, json!([metadata, data]))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_watchers_cache_ends_equal_to_the_server_whatever_fails() {
    let (mut cluster, ca, port, service_port) =
        (Kubernetes::start().await, TempDir::new().unwrap(), free_port(), free_port());
    cluster.api.namespace("shop").await;
    cluster.api.namespace("unseen").await;
    let mut churn = Churn { api: cluster.api.clone(), random: StdRng::seed_from_u64(1), writes: 0 };
    churn.run(150).await;

    let (near, far) = (Link::to(port).await, Link::to(cluster.port).await);
    let kubeconfig = cluster.kubeconfig_through(&far, ADMIN);
    let start_service = || Replica::start(["--listen", &format!("127.0.0.1:{service_port}"), "--config", POLICY]);
    let mut service = start_service();
    let url = service.url();
    let start_proxy = || proxy(port, &kubeconfig, ca.path(), &["--server", &url]);
    let mut proxy = start_proxy();
    let cache = Cache::start(&through(&kubeconfig, near.port, ca.path()));

    churn.run(200).await;
    churn.settle(&cache, "no fault").await;
    let state = cache.state();
    assert!(state["events"].as_u64().unwrap() < 150, "{} of 200 writes passed", state["events"]);
    assert_eq!(state["lists"], 1);

    for fault in ["near cut", "far cut", "proxy killed", "service killed", "both killed", "service hung", "expiry"] {
        let lists = cache.state()["lists"].as_u64();
        churn.run(30).await;
        match fault {
            "near cut" | "expiry" => near.cut(),
            "far cut" => far.cut(),
            "proxy killed" => proxy.process.kill(),
            "service hung" => service.process.signal(Signal::STOP),
            _ => service.process.kill(),
        }
        churn.run(60).await;
        if matches!(fault, "service killed" | "both killed" | "service hung") {
            let sign = map("shop", &fault.replace(' ', "-"), json!({}));
            let key = promised(&cluster.api.create(&sign).await).0;
            refreshd_tests::wait_until("events to pass without the service", || {
                cache.state()["objects"][&key].is_object()
            });
        }
        match fault {
            "near cut" => near.mend(),
            "far cut" => far.mend(),
            "proxy killed" => proxy = start_proxy(),
            "service killed" => service = start_service(),
            "service hung" => service.process.signal(Signal::CONT),
            "both killed" => {
                proxy.process.kill();
                (service, proxy) = (start_service(), start_proxy());
            }
            _ => {
                cluster.compact().await;
                cluster.restart().await;
                near.mend();
            }
        }
        churn.settle(&cache, fault).await;
        assert!(fault != "expiry" || cache.state()["lists"].as_u64() > lists, "no version expired");
        churn.run(60).await;
        churn.settle(&cache, &format!("{fault} and more writes")).await;
    }
    let state = cache.state();
    assert!(
        state["objects"].as_object().unwrap().values().all(|object| !promised(object).1.is_null()),
        "a copy is shown"
    );
}
