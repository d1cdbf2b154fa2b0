//! The example controller, and so the informer adapter, between a real API server and the real service.

use std::process::Command;

use refreshd_tests::{
    Process, Replica, build_go,
    kubernetes::{ADMIN, Kubernetes},
    wait_for, wait_until,
};
use serde_json::json;

use crate::POLICY;

#[tokio::test(flavor = "multi_thread")]
async fn one_shard_of_the_example_refreshes_what_matters() {
    let binary = build_go("examples/sharded-controller", &[]);
    let cluster = Kubernetes::start().await;
    cluster.api.namespace("shop").await;
    let server = Replica::start(["--config", POLICY]);
    let create = async |app: &str| {
        let tracking = json!({"argocd.argoproj.io/tracking-id": format!("{app}:/ConfigMap:shop/{app}")});
        let metadata = json!({"namespace": "shop", "name": app, "annotations": tracking});
        cluster.api.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await
    };
    let map = create("shop").await;

    let mut shards = ["0", "1"].map(|shard| {
        let mut command = Command::new(&binary);
        command.env_clear().env("KUBECONFIG", cluster.kubeconfig(ADMIN)).env("REFRESHD_SERVER", server.url());
        Process::spawn(command.args(["-shard", shard, "-shards", "2"]))
    });
    let refreshes = |shard: &Process| shard.output().matches(r#"refresh "argocd/shop" at compare"#).count();
    let active = wait_for("the listing", || shards.iter().position(|shard| refreshes(shard) == 1));
    shards[1 - active].wait_for_line("another shard");
    let shard = &mut shards[active];

    // The stock rules ignore this annotation. Another app's refresh shows that it has been answered.
    let noise = json!({"metadata": {"annotations": {"control-plane.alpha.kubernetes.io/leader": "me"}}});
    cluster.api.patch(&map, noise).await;
    create("marker").await;
    shard.wait_for_line("argocd/marker");
    assert_eq!(refreshes(shard), 1);

    cluster.api.patch(&map, json!({"data": {"key": "value"}})).await;
    wait_until("the change's refresh", || refreshes(shard) == 2);
    cluster.api.define("example.com/v1", "Widget").await;
    shard.wait_for_line("rediscover");
    assert!(shard.terminate().success());
}
