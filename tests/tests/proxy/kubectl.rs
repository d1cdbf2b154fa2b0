//! What an operator does: kubectl, the change to a cluster Secret, and looking at what the proxy did.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use refreshd_tests::{
    Process, free_port, http_get,
    kubernetes::{ADMIN, Kubernetes},
    refreshd, wait_for, wait_until,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    cache::Cache,
    rig::{POLICY, command, map, proxy, run, through},
};

fn kubectl(kubeconfig: &Path, arguments: &str) -> (bool, String) {
    run(command("kubectl", kubeconfig).args(arguments.split(' ')))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_gets_the_same_results_and_sees_what_the_proxy_did() {
    let cluster = Kubernetes::with_argo_cd_kinds().await;
    cluster.api.namespace("shop").await;
    kubectl_gives_the_same_results(&cluster).await;
    metrics_top_and_explain_count_each_fate(&cluster).await;
    a_cluster_secret_is_changed_and_restored(&cluster).await;
}

async fn kubectl_gives_the_same_results(cluster: &Kubernetes) {
    let (folder, direct) = (TempDir::new().unwrap(), cluster.kubeconfig(ADMIN));
    let proxy = proxy(0, &direct, folder.path(), &["--config", POLICY]);
    let both = [through(&direct, proxy.address.port(), folder.path()), direct];
    // Together they are large enough for the API server to compress.
    for number in 0..5 {
        let mut object = map("shop", &format!("map-{number}"), json!({"labels": {"copy": "yes"}}));
        object["data"]["bulk"] = "x".repeat(40_000).into();
        cluster.api.create(&object).await;
    }
    let format = "--output=jsonpath={.type}:{.object.metadata.name}:{.object.metadata.resourceVersion}{\"\\n\"}";
    let mut watches = both.each_ref().map(|kubeconfig| {
        let arguments = ["get", "configmaps", "--namespace=shop", "--watch", "--output-watch-events", format];
        Process::spawn(command("kubectl", kubeconfig).args(arguments))
    });
    watches.iter_mut().for_each(|watch| drop(watch.wait_for_line("map-4")));

    let manifest = folder.path().join("applied.json");
    fs::write(&manifest, map("shop", "applied", json!({})).to_string()).unwrap();
    let script = [
        (true, &*format!("apply --filename={}", manifest.display())),
        (true, r#"patch configmap applied --patch={"data":{"tick":"1"}}"#),
        (true, "get configmap applied --output=jsonpath={.data}"),
        (true, "get configmaps --chunk-size=2 --output=name"),
        (true, "delete configmap applied"),
        (false, "get configmap applied"),
    ];
    let [proxied, expected] = both.each_ref().map(|kubeconfig| {
        script.map(|(succeeds, line)| {
            let (succeeded, output) = kubectl(kubeconfig, &format!("{line} --namespace=shop"));
            assert_eq!(succeeded, succeeds, "{line}: {output}");
            output
        })
    });
    assert_eq!(proxied, expected);
    let [proxied, expected] =
        both.each_ref().map(|config| kubectl(config, "get configmaps --namespace=shop --output=json"));
    assert!(proxied == expected && proxied.1.contains("map-4"));

    cluster.api.patch(&map("shop", "map-0", json!({})), json!({"data": {"tick": "1"}})).await;
    cluster.api.create(&map("shop", "last", json!({}))).await;
    watches.iter_mut().for_each(|watch| drop(watch.wait_for_line("last")));
    assert_eq!(watches[0].output(), watches[1].output());

    let stranger = through(&cluster.kubeconfig("reader"), proxy.address.port(), folder.path());
    let (succeeded, output) = kubectl(&stranger, "get secrets");
    assert!(!succeeded && output.contains(r#"User "reader" cannot list"#), "{output}");
    assert!([ADMIN, "reader"].iter().all(|user| !proxy.process.output().contains(&cluster.token(user))));
}

async fn metrics_top_and_explain_count_each_fate(cluster: &Kubernetes) {
    for observing in [false, true] {
        let (folder, direct, admin, service) =
            (TempDir::new().unwrap(), cluster.kubeconfig(ADMIN), free_port(), free_port());
        let flags = format!("--admin-listen=127.0.0.1:{admin} --service-port={service} --config");
        let flags: Vec<_> = flags.split(' ').chain([POLICY]).chain(observing.then_some("--observe-only")).collect();
        let proxy = proxy(0, &direct, folder.path(), &flags);
        let cache = Cache::start(&through(&direct, proxy.address.port(), folder.path()));
        assert_eq!(cache.state()["objects"]["shop/map-0"].is_object(), observing);
        let value = json!(format!("{observing}"));
        for (name, field) in [("last", "tick"), ("map-0", "tick"), ("map-1", "tick"), ("last", "real")] {
            cluster.api.patch(&map("shop", name, json!({})), json!({"data": {field: value}})).await;
        }
        wait_until("the real change", || cache.state()["objects"]["shop/last"]["data"]["real"] == value);
        assert_eq!(cache.state()["events"], if observing { 4 } else { 1 });

        let metrics = http_get(([127, 0, 0, 1], admin).into(), "/metrics").1;
        for (fate, count) in [("passed", 1), ("withheld", 1), ("hidden", 2)] {
            let is_it = |line: &str| line.starts_with("refreshd_proxy_events_total") && line.contains(fate);
            assert!(
                metrics.lines().any(|line| is_it(line) && line.ends_with(&format!(" {count}"))),
                "{fate}: {metrics}"
            );
        }
        let ask = |arguments: &str| {
            run(refreshd().args(arguments.split(' ')).arg(format!("--server=http://127.0.0.1:{service}"))).1
        };
        let (top, explained) = (ask("top"), ask("explain --object=ConfigMap/shop/last"));
        assert!(top.contains("1 passed, 1 withheld and 2 hidden") && top.contains("BY PROXY"), "{top}");
        assert!(explained.contains("proxy    withheld") && explained.contains("proxy    passed"), "{explained}");
    }
}

async fn a_cluster_secret_is_changed_and_restored(cluster: &Kubernetes) {
    let (folder, direct, token) = (TempDir::new().unwrap(), cluster.kubeconfig(ADMIN), cluster.token(ADMIN));
    let (password, saved) = (folder.path().join("password"), folder.path().join("secret.yaml"));
    fs::write(&password, "p@ss:w/rd\r\n").unwrap();
    let flags = ["--kube", "--cluster-secrets", "--password-file", password.to_str().unwrap()];
    let mut proxy = proxy(0, &direct, folder.path(), &flags);

    // Under this name the proxy knows the API server only from the Secret.
    let server = format!("https://localhost:{}", cluster.port);
    let authority = BASE64_STANDARD.encode(fs::read(cluster.certificate()).unwrap());
    let original = json!({"bearerToken": token, "TLSClientConfig": {"caData": authority}});
    let secret = |name: &str, config: &Value| {
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
        let metadata = json!({"name": name, "namespace": "argocd", "labels": labels});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"server": server, "config": config.to_string()}})
    };
    let print_change = |name: &str| {
        fs::write(&saved, kubectl(&direct, &format!("get secret {name} --namespace=argocd --output=yaml")).1).unwrap();
        let mut command = refreshd();
        command.arg("proxy-secret").arg(&saved).arg(format!("--url=http://{}", proxy.address));
        run(command.arg("--ca").arg(folder.path()).arg("--password-file").arg(&password))
    };
    let config_after = |script: &str| {
        let (succeeded, output) = run(command("sh", &direct).args(["-c", script]));
        assert!(succeeded, "{script}\n{output}");
        let encoded = kubectl(&direct, "get secret far --namespace=argocd --output=jsonpath={.data.config}").1;
        serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    };
    cluster.api.create(&secret("far", &original)).await;
    let (_, change) = print_change("far");
    assert!(!change.contains(&token) && !change.contains("p@ss"), "{change}");
    let changed = config_after(&change);
    assert_eq!(print_change("far").1, change, "a second time changes nothing more");

    // As Argo CD would connect.
    let mut config: Value = serde_json::from_slice(&fs::read(&direct).unwrap()).unwrap();
    config["clusters"][0]["cluster"] = json!({
        "server": server, "proxy-url": changed["proxyUrl"], "certificate-authority-data": changed["TLSClientConfig"]["caData"],
    });
    let as_argo_cd = folder.path().join("kubeconfig");
    fs::write(&as_argo_cd, config.to_string()).unwrap();
    wait_until("the cluster to be fronted", || kubectl(&as_argo_cd, "get --raw=/version").0);

    let undo = change.split_once("# To undo it:\n").unwrap().1.replace("#   ", "");
    assert_eq!(config_after(&undo), original);
    cluster.api.delete(&secret("far", &original)).await;
    let refusal =
        wait_for("the cluster to go", || Some(kubectl(&as_argo_cd, "get --raw=/version")).filter(|(ok, _)| !ok));
    assert!(refusal.1.contains("does not front"), "{}", refusal.1);

    cluster
        .api
        .create(&secret("by-certificate", &json!({"tlsClientConfig": {"certData": authority, "keyData": "a2V5"}})))
        .await;
    let (succeeded, message) = print_change("by-certificate");
    assert!(!succeeded && message.contains("use `bearerToken`"), "{message}");
    assert!(proxy.process.wait_for_line("by-certificate").contains("use `bearerToken`"));
    assert!(proxy.process.terminate().success());
    assert!(!proxy.process.output().contains(&token));
}
