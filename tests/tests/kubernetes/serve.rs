//! `refreshd serve --kube`.

use std::{cell::Cell, fs, path::Path};

use refreshd_client::{Cluster, ConnectOptions, Connection, Decision, DeltaType, Event, Object, Reason};
use refreshd_tests::{
    Process, Replica, eventually, free_port, http_get,
    kubernetes::{ADMIN, Kubernetes, Link},
    refreshd,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{POLICY_RESOURCES, application, argocd_cm, object, project, shop};

struct Service {
    replica: Replica,
    connection: Connection,
    version: Cell<u32>,
}

impl Service {
    fn start(kubeconfig: &Path, flags: &[&str]) -> Self {
        let replica = Replica::start(["--kube", "--kubeconfig", kubeconfig.to_str().unwrap()].iter().chain(flags));
        let connection = Connection::new(ConnectOptions { url: replica.url(), ..ConnectOptions::default() }).unwrap();
        Self { replica, connection, version: Cell::new(0) }
    }

    /// The answer to a change to the data of the orphaned ConfigMap `namespace/name`, unless it is refused.
    async fn decision(&self, name: &str) -> Option<Decision> {
        let first = self.version.replace(self.version.get() + 2);
        let [old, new] = [first, first + 1].map(|version| {
            let version = version.to_string();
            let fields = json!({"metadata": {"uid": "1", "resourceVersion": version}, "data": {"count": version}});
            Object::from_json(object("v1", "ConfigMap", name, fields).to_string())
        });
        let events = vec![Event::added(old), Event::new(DeltaType::Modified, new, first.to_string())];
        let cluster = Cluster { server: "https://kubernetes.default.svc".into(), name: String::new() };
        self.connection.decide(cluster, events, 0).await.ok()?.pop()
    }

    /// Its reason, if the policy is current.
    async fn reason(&self, name: &str) -> Option<Reason> {
        self.decision(name).await.filter(|decision| !decision.incomplete).map(|decision| decision.reason())
    }

    async fn until(&self, name: &str, expected: impl Into<Option<Reason>>) {
        let expected = expected.into();
        eventually(&format!("{name} to get {expected:?}"), async || self.reason(name).await == expected).await;
    }
}

fn muting(name: &str) -> String {
    let rules = json!([{"name": name, "match": {"names": [name]}, "mute": true}]);
    json!({"apiVersion": "refreshd/v1", "kind": "Rules", "rules": rules}).to_string()
}

fn rules_config_map(name: &str, text: &str) -> Value {
    let fields = json!({"metadata": {"labels": {"refreshd/rules": "true"}}, "data": {"rules.yaml": text}});
    object("v1", "ConfigMap", name, fields)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_ready_only_with_a_whole_policy_and_needs_rights_to_one_namespace_and_no_secret() {
    let cluster = Kubernetes::with_argo_cd_kinds().await;
    let api = &cluster.api;
    api.grant("service", Some("argocd"), &["configmaps", "appprojects"]).await;
    api.create(&project()).await;
    api.create(&application("argocd/shop")).await;
    let mut service = Service::start(&cluster.kubeconfig("service"), &[]);
    service.replica.process.wait_for_line("has no argocd-cm");
    service.replica.process.wait_for_line("cannot follow the Applications");
    api.create(&argocd_cm()).await;
    assert_eq!(service.reason("shop/a").await, None);
    api.grant("service", Some("argocd"), &["applications"]).await;
    service.until("shop/a", Reason::Changed).await;
    assert_eq!(service.reason("other/a").await, Some(Reason::NoApp));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_part_of_the_policy_is_followed_and_a_bad_one_spoils_only_itself() {
    const CREDENTIAL: &str = "a-bearer-token";
    let cluster = shop().await;
    let (api, folder) = (&cluster.api, TempDir::new().unwrap());
    let file = folder.path().join("rules.yaml");
    fs::write(&file, muting("by-file")).unwrap();
    let mut service = Service::start(&cluster.kubeconfig(ADMIN), &["--config", file.to_str().unwrap()]);
    service.until("shop/by-file", Reason::Muted).await;

    // Rule ConfigMaps count in the control namespace only.
    api.create(&rules_config_map("shop/rules", &muting("by-tenant"))).await;
    api.create(&rules_config_map("argocd/broken", "rules: [")).await;
    api.create(&rules_config_map("argocd/rules", &muting("by-config-map"))).await;
    service.until("shop/by-config-map", Reason::Muted).await;
    assert_eq!(service.reason("shop/by-tenant").await, Some(Reason::Changed));
    service.replica.process.wait_for_line("ConfigMap argocd/broken");

    // argocd-cm's last good settings outlast a bad edit and a deletion.
    let key = "resource.customizations.ignoreResourceUpdates.ConfigMap";
    api.patch(&argocd_cm(), json!({"data": {key: "jsonPointers: [/data]"}})).await;
    service.until("shop/a", Reason::Unchanged).await;
    api.patch(&argocd_cm(), json!({"data": {key: "jsonPointers: [/data"}})).await;
    service.replica.process.wait_for_line("last good settings stay");
    api.delete(&argocd_cm()).await;
    service.replica.process.wait_for_line("has no argocd-cm");
    api.delete(&rules_config_map("argocd/rules", "")).await;
    service.until("shop/by-config-map", Reason::Unchanged).await;
    api.create(&argocd_cm()).await;
    service.until("shop/a", Reason::Changed).await;

    // Applications count in the namespaces that are enabled.
    for (namespace, app) in [("team-a", "one"), ("squad", "two"), ("stranger", "three")] {
        api.namespace(namespace).await;
        let mut app = application(&format!("{namespace}/{app}"));
        app["spec"]["ignoreDifferences"] = json!([{"kind": "*", "jqPathExpressions": [".["]}, 7]);
        api.create(&app).await;
    }
    assert_eq!(service.reason("one/a").await, Some(Reason::NoApp));
    let enabled = json!({"data": {"application.namespaces": "team-*, /^sq(?!x)/"}});
    let parameters = api.create(&object("v1", "ConfigMap", "argocd/argocd-cmd-params-cm", enabled)).await;
    service.until("one/a", Reason::Changed).await;
    assert_eq!(service.reason("two/a").await, Some(Reason::Changed));
    assert_eq!(service.reason("three/a").await, Some(Reason::NoApp));
    api.delete(&parameters).await;
    service.until("one/a", Reason::NoApp).await;

    let secret = json!({
        "metadata": {
            "labels": {"argocd.argoproj.io/secret-type": "cluster"},
            "annotations": {"argocd.argoproj.io/skip-reconcile": "true"},
        },
        "stringData": {"server": "https://kubernetes.default.svc", "name": "home", "config": CREDENTIAL},
    });
    let secret = api.create(&object("v1", "Secret", "argocd/home", secret)).await;
    service.until("shop/a", Reason::SkipReconcile).await;
    api.delete(&secret).await;
    service.until("shop/a", Reason::Changed).await;
    assert!(!service.replica.process.output().contains(CREDENTIAL));

    fs::write(&file, argocd_cm().to_string()).unwrap();
    let mut command = refreshd();
    command.args(["serve", "--kube", "--config"]).arg(&file).arg("--kubeconfig").arg(cluster.kubeconfig(ADMIN));
    let mut refused = Process::spawn(command.args(["--listen", "127.0.0.1:0"]));
    assert!(!refused.wait().success() && refused.output().contains("only rules and health scripts"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_that_has_gone_stale_is_withdrawn_until_it_is_current_again() {
    let cluster = shop().await;
    let (api, link) = (&cluster.api, Link::to(cluster.port).await);
    api.grant("service", Some("argocd"), &POLICY_RESOURCES).await;
    let rules = api.create(&rules_config_map("argocd/rules", &muting("a"))).await;
    let admin = format!("127.0.0.1:{}", free_port());
    let mut service = Service::start(
        &cluster.kubeconfig_through(&link, "service"),
        &["--max-staleness", "1s", "--admin-listen", &admin],
    );
    service.until("shop/a", Reason::Muted).await;

    link.cut();
    service.replica.process.wait_for_line("too stale");
    api.delete(&rules).await;
    service.until("shop/a", None).await;
    let get = |path| http_get(admin.parse().unwrap(), path);
    assert_eq!(get("/readyz").0, 503);
    let metrics = get("/metrics").1;
    let staleness = metrics.lines().find_map(|line| line.strip_prefix("refreshd_policy_staleness_seconds "));
    assert!(staleness.unwrap().parse::<f64>().unwrap() > 0.0);
    link.mend();
    let mut first = None;
    eventually("the policy to come back", async || {
        first = service.reason("shop/a").await;
        first.is_some()
    })
    .await;
    assert_eq!((first, get("/readyz").0), (Some(Reason::Changed), 200));
}

#[tokio::test(flavor = "multi_thread")]
async fn while_a_watch_is_broken_the_rules_hold_and_no_change_is_skipped_for_want_of_an_app() {
    let cluster = shop().await;
    let (api, link) = (&cluster.api, Link::to(cluster.port).await);
    api.create(&rules_config_map("argocd/rules", &muting("noisy"))).await;
    let service = Service::start(&cluster.kubeconfig_through(&link, ADMIN), &["--max-staleness", "10m"]);
    service.until("blog/a", Reason::NoApp).await;

    link.cut();
    api.create(&application("argocd/blog")).await;
    service.until("blog/a", None).await;
    for (name, reason, apps) in
        [("blog/a", Reason::Changed, 0), ("shop/a", Reason::Changed, 1), ("shop/noisy", Reason::Muted, 0)]
    {
        let decision = service.decision(name).await.unwrap();
        assert_eq!((decision.reason(), decision.apps.len(), decision.incomplete), (reason, apps, true), "{name}");
    }
    link.mend();
    service.until("blog/a", Reason::Changed).await;
    service.until("other/a", Reason::NoApp).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn client_certificates_and_exec_plugins_log_in_and_no_error_quotes_a_token() {
    let cluster = shop().await;
    let (folder, token) = (TempDir::new().unwrap(), cluster.token(ADMIN));
    let kubeconfig = |user: Value| {
        let mut config: Value = serde_json::from_slice(&fs::read(cluster.kubeconfig(ADMIN)).unwrap()).unwrap();
        config["users"][0]["user"] = user;
        fs::write(folder.path().join("kubeconfig"), config.to_string()).unwrap();
        folder.path().join("kubeconfig")
    };
    let plugin = |script: &str, status: Value| {
        let version = "client.authentication.k8s.io/v1";
        let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let env = json!([{"name": "CREDENTIAL", "value": credential.to_string()}]);
        let args = ["-c", &script.replace("print", r#"printf %s "$CREDENTIAL""#)];
        json!({"exec": {"apiVersion": version, "command": "sh", "args": args, "env": env, "interactiveMode": "Never"}})
    };
    let [certificate, key] = cluster.admin_certificate_and_key();
    let [certificate_text, key_text] = [&certificate, &key].map(|file| fs::read_to_string(file).unwrap());
    for user in [
        json!({"client-certificate": certificate, "client-key": key}),
        plugin("print", json!({"token": token})),
        plugin("print", json!({"clientCertificateData": certificate_text, "clientKeyData": key_text})),
    ] {
        Service::start(&kubeconfig(user), &[]).until("shop/a", Reason::Changed).await;
    }

    // A token that has expired is asked for again with each request, so the last plugin fails only later.
    let later = format!("print; [ ! -e {}/broken ]", folder.path().display());
    let status = json!({"token": token, "expirationTimestamp": "2020-01-01T00:00:00Z"});
    for (script, said) in [
        ("echo 'warning: [old'; print", "did not print an ExecCredential"),
        ("print; echo 'log in first' >&2; false", "log in first"),
    ] {
        let mut command = refreshd();
        command.args(["serve", "--kube", "--listen=127.0.0.1:0", "--kubeconfig"]);
        let mut refused = Process::spawn(command.arg(kubeconfig(plugin(script, status.clone()))));
        assert!(!refused.wait().success());
        assert!(refused.output().contains(said) && !refused.output().contains(&token), "{}", refused.output());
    }
    let mut service = Service::start(&kubeconfig(plugin(&later, status)), &[]);
    service.until("shop/a", Reason::Changed).await;
    fs::write(folder.path().join("broken"), "").unwrap();
    let parameters = json!({"data": {"application.namespaces": "*"}});
    cluster.api.create(&object("v1", "ConfigMap", "argocd/argocd-cmd-params-cm", parameters)).await;
    assert!(service.replica.process.wait_for_line("cannot follow").contains("exec plugin"));
    assert!(!service.replica.process.output().contains(&token));
}
