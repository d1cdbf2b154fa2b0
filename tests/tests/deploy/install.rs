//! Helm installs the chart in a real API server, and its containers run as they would in their pods.

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{Client, Config, config::Kubeconfig};
use refreshd_tests::{
    Process, http_get,
    kubernetes::{ADMIN, Kubernetes},
    refreshd, succeed, wait_until,
};
use serde_json::json;

use crate::{
    monitoring::Prometheus,
    node::{Node, Pod},
    tools::{ROOT, Tools, items},
};

const VALUES: &str = "
proxy: {enabled: true}
rules:
  - {name: quiet-maps, match: {kinds: [ConfigMap]}, mute: true}
  - {name: copies, match: {kinds: [ConfigMap], names: [copy]}, exclude: true}";

/// Runs `helm install` or `upgrade`, doing the Job controller's part. Returns what the Job printed.
fn release(tools: &Tools, node: &Node, action: &str) -> String {
    let mut helm = Process::spawn(&mut tools.helm(action, VALUES));
    wait_until("the hook's Job", || !items(&node.get("jobs")["items"]).is_empty());
    let job = node.get("job/refreshd-secrets");
    let mut pod = node.run(&job["spec"]["template"]["spec"]);
    assert!(pod.process.wait().success());

    let time = &job["metadata"]["creationTimestamp"];
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let status = json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions});
    let mut patch = tools.command("kubectl patch --namespace=argocd job/refreshd-secrets --subresource=status");
    succeed(patch.args(["--type=merge", "--patch", &json!({"status": status}).to_string()]));
    assert!(helm.wait().success());
    pod.process.output()
}

/// What a `refreshd` command prints, if it succeeds, when it calls the service with an identity's token.
fn call(tools: &Tools, node: &Node, server: &Pod, identity: &str, words: &[&str]) -> Result<String, String> {
    let mut command = refreshd();
    command.args(words).arg(format!("--server=https://localhost:{}", server.ports["grpc"]));
    command.arg("--server-ca").arg(tools.write("ca.crt", &node.secret("refreshd-tls")["ca.crt"]));
    command.arg("--token-file").arg(tools.write("token", &node.secret(&format!("refreshd-token-{identity}"))["token"]));
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The ConfigMaps in `default`, as a cluster cache lists them through the proxy.
async fn list_as_argo_cd(cluster: &Kubernetes, node: &Node<'_>, proxy: &Pod) -> String {
    let mut kubeconfig = Kubeconfig::read_from(cluster.kubeconfig(ADMIN)).unwrap();
    let (entry, password) = (kubeconfig.clusters[0].cluster.as_mut().unwrap(), node.secret("refreshd-proxy-password"));
    entry.proxy_url = Some(format!("http://argocd:{}@127.0.0.1:{}", password["password"], proxy.ports["proxy"]));
    entry.certificate_authority_data = Some(BASE64_STANDARD.encode(&node.secret("refreshd-proxy-ca")["tls.crt"]));
    let client = Client::try_from(Config::try_from(kubeconfig).unwrap()).unwrap();
    let request = http::Request::get("/api/v1/namespaces/default/configmaps?limit=500")
        .header("user-agent", "argocd-application-controller/v0.0.0 (linux/amd64) kubernetes/$Format");
    client.request_text(request.body(Vec::new()).unwrap()).await.unwrap()
}

fn metrics(pod: &Pod) -> String {
    http_get(([127, 0, 0, 1], pod.ports["admin"]).into(), "/metrics").1
}

#[tokio::test]
async fn an_installation_keeps_its_secrets_decides_and_feeds_the_dashboard() {
    let cluster = Kubernetes::with_argo_cd_kinds().await;
    let tools = Tools::for_restricted(&cluster);
    succeed(tools.command("kubectl create --filename").arg(format!("{ROOT}/examples/lab/config.yaml")));
    let mut node = Node::new(&cluster, &tools);

    let created = release(&tools, &node, "install");
    let secrets = node.get("secrets --selector=app.kubernetes.io/name=refreshd");
    assert_eq!(created.matches(" created\n").count(), items(&secrets["items"]).len());
    assert_eq!(release(&tools, &node, "upgrade"), created.replace(" created\n", " kept\n"));
    assert_eq!(node.get("secrets --selector=app.kubernetes.io/name=refreshd")["items"], secrets["items"]);
    let certificate = node.secret("refreshd-tls")["tls.crt"].clone();
    let certificate: String = certificate.lines().filter(|line| !line.starts_with('-')).collect();
    let certificate = BASE64_STANDARD.decode(certificate).unwrap();
    assert!(String::from_utf8_lossy(&certificate).contains("refreshd.argocd.svc.cluster.local"));
    // The Job's right to create Secrets has gone with it, and the service has none to read them.
    for question in
        ["create secrets --as=ACCOUNT-secrets", "list secrets --as=ACCOUNT", "patch configmaps --as=ACCOUNT"]
    {
        let question = question.replace("ACCOUNT", "system:serviceaccount:argocd:refreshd");
        let answer = tools.command(&format!("kubectl auth can-i --namespace=argocd {question}")).output().unwrap();
        assert_eq!(answer.stdout, b"no\n", "{question}");
    }

    // As in a Secret that was made from a file.
    let password = node.secret("refreshd-redis")["password"].clone();
    let with_line_end = json!({"stringData": {"password": format!("{password}\r\n")}}).to_string();
    succeed(tools.command("kubectl patch --namespace=argocd secret/refreshd-redis --patch").arg(with_line_end));

    let redis = node.deploy("refreshd-redis");
    let server = node.deploy("refreshd");
    let proxy = node.deploy("refreshd-proxy");
    let prometheus = Prometheus::start(&tools, &[server.ports["admin"], proxy.ports["admin"]]);
    let replay = ["replay", &format!("{ROOT}/examples/lab/events.jsonl.zst"), "--decisions=-", "--timeout=60"];
    let decisions = call(&tools, &node, &server, "shard", &replay).unwrap();
    assert!(decisions.contains(r#""reason":"muted""#) && decisions.contains(r#""reason":"changed""#));
    assert!(metrics(&server).contains("refreshd_policy_applications 40\n"));
    assert!(call(&tools, &node, &server, "reader", &["top"]).is_ok());
    assert!(call(&tools, &node, &server, "shard", &["top"]).unwrap_err().contains("shard"));

    let keys = |credentials: &str| {
        let client = redis::Client::open(format!("redis://{credentials}127.0.0.1:{}", redis.ports["redis"]))?;
        redis::cmd("DBSIZE").query::<u64>(&mut client.get_connection()?)
    };
    wait_until("records in Redis", || keys(&format!(":{password}@")).unwrap() > 0);
    assert!(keys("").is_err());

    for name in ["copy", "original"] {
        tools.run(&format!("kubectl create configmap --namespace=default {name}"));
    }
    let listed = list_as_argo_cd(&cluster, &node, &proxy).await;
    assert!(listed.contains(r#""name":"original""#) && !listed.contains(r#""name":"copy""#), "{listed}");

    // A rate needs a series that grows after it was first scraped.
    prometheus.wait_for_data("refreshd_store_duration_seconds_count{operation='write'}");
    call(&tools, &node, &server, "shard", &replay).unwrap();
    prometheus.assert_feeds_the_dashboard_and_the_alerts();
}
