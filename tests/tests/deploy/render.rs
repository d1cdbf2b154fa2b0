//! What holds of the chart with no cluster at hand, which is how Argo CD renders it.

use std::fs;

use refreshd_tests::succeed;
use serde_json::json;

use crate::{
    admission::OPTIONS,
    tools::{CHART, ROOT, Tools, items, objects, pod},
};

#[test]
fn the_chart_passes_lint_and_has_the_programs_version() {
    let tools = Tools::new();
    succeed(tools.command("helm lint --strict --set=image.repository=refreshd").arg(CHART));
    let chart = &objects(&fs::read_to_string(format!("{CHART}/Chart.yaml")).unwrap())[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn every_render_is_the_same_and_holds_no_secret() {
    let tools = Tools::new();
    for values in OPTIONS {
        let manifests = tools.render(values);
        assert_eq!(manifests, tools.render(values));
        assert!(objects(&manifests).iter().all(|object| object["kind"] != "Secret"));
    }
}

#[test]
fn the_plain_manifests_are_current() {
    let tools = Tools::new();
    succeed(tools.command("bash").arg(format!("{ROOT}/deploy/render")).arg("."));
    for file in ["service/manifests.yaml", "with-proxy/manifests.yaml"] {
        let kept = fs::read(format!("{ROOT}/deploy/kustomize/{file}")).unwrap();
        assert!(kept == fs::read(tools.folder.path().join(file)).unwrap(), "{file} is out of date: run deploy/render");
    }
}

#[test]
fn kustomize_can_move_the_plain_manifests_to_another_namespace_and_image() {
    let tools = Tools::new();
    tools.write("base.yaml", fs::read(format!("{ROOT}/deploy/kustomize/with-proxy/manifests.yaml")).unwrap());
    let images = json!([{"name": "refreshd", "newName": "registry.example/ours"}]);
    let kustomization = json!({"resources": ["base.yaml"], "namespace": "gitops", "images": images});
    tools.write("kustomization.yaml", kustomization.to_string());
    let built = tools.run("kustomize build");
    assert_eq!(built.matches("image: registry.example/ours:").count(), 3);
    assert_eq!(built.matches("argocd").count(), built.matches("argocd-").count(), "{built}");
}

#[test]
fn with_secrets_of_ones_own_there_is_no_job_and_no_right_to_secrets() {
    let values = "
tls: {source: existing, existingSecret: tls}
identities: {shard: {existingSecret: shard}, reader: null}
redis: {existingSecret: redis}";
    let manifests = Tools::new().render(values);
    assert!(!manifests.contains("Job") && !manifests.contains("secrets") && !manifests.contains("reader"));
}

#[test]
fn no_scrapers_closes_the_admin_port_rather_than_opening_it() {
    let manifests = objects(&Tools::new().render("networkPolicy: {scrapers: []}"));
    let policies = manifests.iter().filter(|object| object["kind"] == "NetworkPolicy");
    let ports: Vec<_> = policies.map(|policy| policy["spec"]["ingress"].to_string().contains("9091")).collect();
    assert_eq!(ports, [false, false]);
}

#[test]
fn the_bundled_redis_keeps_ipv4_when_it_listens_on_ipv6() {
    let manifests = objects(&Tools::new().render("listenAddress: '[::]'"));
    let redis = manifests.iter().filter_map(pod).find(|pod| pod["metadata"]["name"] == "refreshd-redis").unwrap();
    let arguments = items(&redis["spec"]["containers"][0]["args"]);
    assert!(arguments.windows(3).any(|words| words == ["--bind", "0.0.0.0", "::"]), "{arguments:?}");
}

#[test]
fn values_that_are_mistyped_or_unsafe_are_refused_by_name() {
    let tools = Tools::new();
    for (values, message) in [
        ("server: {replica: 3}", "replica"),
        ("tls: {source: none}", "/tls/source"),
        ("tls: {source: existing}", "set tls.existingSecret"),
        ("tls: {existingSecret: mine}", "set tls.source"),
        ("tls: {source: certManager}", "issuerRef.name"),
        ("identities: {ci: {allow: [read]}}", "clusters"),
        ("identities: {shard: {certificateNames: [a]}}", "tls.clientCaSecret"),
        ("redis: {mode: none}", "server.replicas to 1"),
        ("redis: {mode: external}", "set redis.external.url"),
        ("redis: {external: {url: 'redis://mine'}}", "set redis.mode"),
        ("redis: {mode: external, external: {url: 'redis://:password@mine'}}", "redis.existingSecret"),
    ] {
        let output = tools.helm("template", values).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(message) && !said.contains("password@"), "{values}: {said}");
    }
    let output = tools.command("helm template").arg(CHART).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("set image.repository"));
}
