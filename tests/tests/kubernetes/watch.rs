//! `refreshd watch`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use refreshd_tests::{
    Process, Replica, Signal, eventually,
    kubernetes::{ADMIN, Api, Kubernetes, Link},
    refreshd, wait_for,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{POLICY_RESOURCES, application, argocd_cm, object, project, shop};

/// A running `refreshd watch` that has listed the cluster.
struct Watch {
    process: Process,
    folder: TempDir,
    api: Api,
    updates: u32,
}

impl Watch {
    fn start(cluster: &Kubernetes, kubeconfig: &Path, flags: &[&str]) -> Self {
        let (folder, mut command) = (TempDir::new().unwrap(), refreshd());
        command.args(["watch", "--decisions", "decisions", "--kubeconfig"]).arg(kubeconfig).args(flags);
        let mut process = Process::spawn(command.current_dir(folder.path()));
        process.wait_for_line("Watching");
        Self { process, folder, api: cluster.api.clone(), updates: 100 }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The decisions on an object so far.
    fn decisions(&self, object: &Value) -> Vec<Value> {
        let about = |line: &Value| {
            line["object"]["kind"] == object["kind"] && line["object"]["name"] == object["metadata"]["name"]
        };
        lines(&fs::read_to_string(self.file("decisions")).unwrap()).into_iter().filter(about).collect()
    }

    /// The verdict and reason of the decision with this number, once it is there.
    fn await_decision(&self, object: &Value, number: usize) -> String {
        let what = format!("decision {number} on {} {}", object["kind"], object["metadata"]["name"]);
        let decision = wait_for(&what, || self.decisions(object).into_iter().nth(number));
        format!("{} {}", decision["verdict"].as_str().unwrap(), decision["reason"].as_str().unwrap())
    }

    /// Changes `spec.maxReplicas` of an object that has been decided on, and returns the decision on that.
    async fn update(&mut self, object: &Value) -> String {
        self.await_decision(object, 0);
        let earlier = self.decisions(object).len();
        self.updates += 1;
        self.api.patch(object, json!({"spec": {"maxReplicas": self.updates}})).await;
        self.await_decision(object, earlier)
    }

    /// Waits for an edit of the policy to hold, by updating an object that is there for the purpose.
    async fn settle(&mut self, probe: &Value, expected: &str) {
        eventually(&format!("the policy to give {expected}"), async || self.update(probe).await == expected).await;
    }

    /// Presses Ctrl-C, and returns all that it printed.
    fn interrupt(&mut self) -> String {
        self.process.signal(Signal::INT);
        assert!(self.process.wait().success());
        self.process.output()
    }
}

/// Leaves out a line that is still being written.
fn lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn scaler(api_version: &str, kind: &str, name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object(api_version, kind, &format!("shop/{name}"), json!({"spec": {"scaleTargetRef": target, "maxReplicas": 2}}))
}

fn hpa(name: &str) -> Value {
    scaler("autoscaling/v2", "HorizontalPodAutoscaler", name)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_edit_of_the_policy_holds_for_the_very_next_update_of_an_orphan() {
    let cluster = shop().await;
    let api = &cluster.api;
    api.define("autoscaling.k8s.io/v1", "VerticalPodAutoscaler").await;
    let mut watch = Watch::start(&cluster, &cluster.kubeconfig(ADMIN), &[]);
    for (group, version, kind) in
        [("autoscaling", "v2", "HorizontalPodAutoscaler"), ("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler")]
    {
        let [orphan, probe] = ["web", "probe"].map(|name| scaler(&format!("{group}/{version}"), kind, name));
        api.create(&orphan).await;
        api.create(&probe).await;
        assert_eq!(watch.update(&orphan).await, "refresh changed");
        assert_eq!(watch.decisions(&orphan)[1]["apps"][0]["name"], "argocd/shop");

        let denied = |list: Value| json!({"spec": {"namespaceResourceBlacklist": list}});
        api.patch(&project(), denied(json!([{"group": group, "kind": kind}]))).await;
        watch.settle(&probe, "skip forbidden").await;
        assert_eq!(watch.update(&orphan).await, "skip forbidden");

        api.patch(&project(), denied(Value::Null)).await;
        let rules = json!([{"group": group, "kind": kind, "jsonPointers": ["/spec/maxReplicas"]}]);
        api.patch(&application("argocd/shop"), json!({"spec": {"ignoreDifferences": rules}})).await;
        watch.settle(&probe, "skip unchanged").await;
        assert_eq!(watch.update(&orphan).await, "skip unchanged");

        api.patch(&application("argocd/shop"), json!({"spec": {"ignoreDifferences": null}})).await;
        watch.settle(&probe, "refresh changed").await;
        let key = format!("resource.customizations.ignoreResourceUpdates.{group}_{kind}");
        api.patch(&argocd_cm(), json!({"data": {&key: "jsonPointers: [/spec/maxReplicas]"}})).await;
        watch.settle(&probe, "skip unchanged").await;
        assert_eq!(watch.update(&orphan).await, "skip unchanged");

        api.patch(&argocd_cm(), json!({"data": {&key: null}})).await;
        watch.settle(&probe, "refresh changed").await;
        assert_eq!(watch.update(&orphan).await, "refresh changed");
    }
    let output = watch.interrupt();
    assert!(output.contains("NOISIEST OBJECTS") && !output.contains("warning"), "{output}");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_change_is_missed_while_the_api_server_restarts_and_its_history_is_compacted() {
    let mut cluster = shop().await;
    let (api, link) = (cluster.api.clone(), Link::to(cluster.port).await);
    let rules = json!([{"group": "*", "kind": "*", "name": "ignored", "jsonPointers": ["/spec/maxReplicas"]}]);
    api.patch(&application("argocd/shop"), json!({"spec": {"ignoreDifferences": rules}})).await;
    api.create(&application("argocd/retired")).await;
    api.namespace("retired").await;
    let [changed, deleted, recreated, untouched, ignored, created] =
        ["changed", "deleted", "recreated", "untouched", "ignored", "created"].map(hpa);
    let mut abandoned = hpa("abandoned");
    abandoned["metadata"]["namespace"] = "retired".into();
    for object in [&changed, &deleted, &recreated, &untouched, &ignored, &abandoned] {
        api.create(object).await;
    }
    // More than a page of them.
    for number in 0..260 {
        api.create(&object("v1", "ServiceAccount", &format!("shop/filler-{number}"), json!({}))).await;
    }
    let mut watch = Watch::start(&cluster, &cluster.kubeconfig_through(&link, ADMIN), &["--max-staleness", "10m"]);
    assert_eq!(watch.update(&abandoned).await, "refresh changed");

    link.cut();
    watch.process.wait_for_line("cannot follow the Applications");
    for object in [&changed, &ignored] {
        api.patch(object, json!({"spec": {"maxReplicas": 3}})).await;
    }
    for object in [&deleted, &recreated, &application("argocd/retired")] {
        api.delete(object).await;
    }
    for object in [&recreated, &created] {
        api.create(object).await;
    }
    cluster.compact().await;
    cluster.restart().await;
    link.mend();

    assert_eq!(watch.await_decision(&changed, 1), "refresh changed");
    assert_eq!(watch.await_decision(&deleted, 1), "refresh deleted");
    assert_eq!(watch.await_decision(&recreated, 1), "refresh recreated");
    assert_eq!(watch.await_decision(&created, 0), "refresh created");
    assert_eq!(watch.await_decision(&ignored, 1), "skip unchanged");
    watch.settle(&abandoned, "skip no-app").await;

    // This time the updates go on through the restart, and each must be seen under the whole policy.
    cluster.restart().await;
    assert_eq!(watch.update(&changed).await, "refresh changed");
    assert_eq!(watch.update(&ignored).await, "skip unchanged");
    watch.interrupt();
    assert_eq!(watch.decisions(&untouched).len(), 1);
    assert_eq!(watch.decisions(&object("v1", "ServiceAccount", "shop/filler-99", json!({}))).len(), 1);
    let for_shop = |decision: &Value| decision["apps"][0]["name"] == "argocd/shop";
    assert!(watch.decisions(&changed).iter().all(for_shop));
}

#[tokio::test(flavor = "multi_thread")]
async fn kinds_are_followed_as_they_come_and_go_and_one_bad_object_spoils_only_itself() {
    let cluster = shop().await;
    let api = &cluster.api;
    let excluding = |list: &str| json!({"data": {"resource.exclusions": list}});
    api.patch(&argocd_cm(), excluding("[{kinds: [HorizontalPodAutoscaler]}]")).await;
    api.create(&hpa("web")).await;
    let mut watch = Watch::start(&cluster, &cluster.kubeconfig(ADMIN), &[]);

    let definition = api.define("example.com/v1", "Widget").await;
    let [widget, mut deep] = ["plain", "deep"].map(|name| scaler("example.com/v1", "Widget", name));
    deep["spec"]["nest"] = (0..300).fold(json!(1), |inner, _| json!([inner]));
    // The reply is too deep for the test's own parser.
    api.call("POST", "/apis/example.com/v1/namespaces/shop/widgets", &deep).await.ok();
    api.create(&widget).await;
    assert_eq!(watch.await_decision(&deep, 0), "refresh too-deep");
    assert_eq!(watch.update(&widget).await, "refresh changed");
    api.delete(&definition).await;
    assert_eq!(watch.await_decision(&widget, 2), "refresh deleted");
    assert_eq!(watch.decisions(&definition)[0]["rediscover"], true);

    assert_eq!(watch.decisions(&hpa("web")), [] as [Value; 0]);
    api.patch(&argocd_cm(), excluding("")).await;
    assert_eq!(watch.update(&hpa("web")).await, "refresh changed");
    let output = watch.interrupt();
    assert!(!output.contains("warning"), "{output}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recording_is_whole_after_ctrl_c_replays_alike_and_holds_no_secret() {
    const PASSWORD: &str = "aHVudGVyMi1odW50ZXIy";
    let cluster = Kubernetes::start().await;
    let api = &cluster.api;
    api.namespace("shop").await;
    let annotations = json!({
        "argocd.argoproj.io/tracking-id": "shop:/Secret:shop/login",
        "kubectl.kubernetes.io/last-applied-configuration": PASSWORD,
    });
    let secret = json!({"metadata": {"annotations": annotations}, "data": {"password": PASSWORD}});
    let secret = api.create(&object("v1", "Secret", "shop/login", secret)).await;
    for (file, change) in [("events.jsonl", "YQ=="), ("events.gz", "Yg=="), ("events.zst", "Yw==")] {
        let mut watch = Watch::start(&cluster, &cluster.kubeconfig(ADMIN), &["--record", file, "-n", "shop"]);
        api.patch(&secret, json!({"data": {"other": change}})).await;
        assert_eq!(watch.await_decision(&secret, 1), "refresh changed");
        assert!(watch.interrupt().contains("Argo CD is not installed"));

        let replay = refreshd().arg("replay").arg(watch.file(file)).args(["--decisions", "-"]).output().unwrap();
        assert!(replay.status.success(), "{replay:?}");
        let mut live = lines(&fs::read_to_string(watch.file("decisions")).unwrap());
        live.iter_mut().for_each(|line| drop(line.as_object_mut().unwrap().remove("object")));
        assert_eq!(lines(str::from_utf8(&replay.stdout).unwrap()), live);
        if file == "events.jsonl" {
            let text = fs::read_to_string(watch.file(file)).unwrap();
            let events = lines(&text);
            assert!(!text.contains(PASSWORD) && events[0]["object"]["data"]["password"].is_string());
            assert!(events[0]["initial"] == true && events[1]["initial"].is_null());
            assert!(events.iter().all(|event| event["cluster"] == "in-cluster" && event["time"].is_string()));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_with_few_rights_is_told_what_is_left_out() {
    let cluster = shop().await;
    cluster.api.create(&hpa("web")).await;
    let run = |flags: &[&str]| {
        let (mut command, started) = (refreshd(), Instant::now());
        command.args(["watch", "--as", "reader", "--kubeconfig"]).arg(cluster.kubeconfig(ADMIN)).args(flags);
        let mut process = Process::spawn(&mut command);
        (process.wait().success(), process.output(), started.elapsed())
    };
    let (succeeded, output, _) = run(&[]);
    assert!(!succeeded && output.contains("cannot read Argo CD's policy") && output.contains("403"), "{output}");

    cluster.api.grant("reader", Some("argocd"), &POLICY_RESOURCES).await;
    cluster.api.grant("reader", Some("shop"), &["horizontalpodautoscalers"]).await;
    let (succeeded, output, _) = run(&[]);
    assert!(!succeeded && output.contains("give --namespace"), "{output}");
    let (succeeded, output, elapsed) = run(&["--namespace", "shop", "--duration", "5s"]);
    assert!(succeeded && elapsed >= Duration::from_secs(5) && output.contains("1 event from"), "{output}");
    assert!(output.contains("may not list") && output.contains(" deployments.apps"), "{output}");

    let replica = Replica::start(["--kube", "--kubeconfig", cluster.kubeconfig(ADMIN).to_str().unwrap()]);
    wait_for("the policy", || replica.process.output().contains("is whole").then_some(()));
    let mut watch = Watch::start(&cluster, &cluster.kubeconfig("reader"), &["-n", "shop", "--server", &replica.url()]);
    assert_eq!(watch.update(&hpa("web")).await, "refresh changed");
}
