//! A real API server takes each main form of the chart, under the restricted pod security level.

use refreshd_tests::{kubernetes::Kubernetes, succeed};
use serde_json::json;

use crate::tools::{ROOT, Tools, objects, pod};

/// Values that between them take each branch of the templates.
pub const OPTIONS: [&str; 7] = [
    "{}",
    "{proxy: {enabled: true, observeOnly: true, autoscaling: {enabled: true}}, server: {autoscaling: {enabled: true}}}",
    "{redis: {mode: none}, server: {replicas: 1, disruptionBudget: {enabled: false}}, networkPolicy: {enabled: false}}",
    "{tls: {source: mesh}, proxy: {enabled: true}, listenAddress: '[::]', podSecurityContext: {runAsUser: null}}",
    "
tls: {source: existing, existingSecret: tls, clientCaSecret: clients}
identities: {shard: {existingSecret: shard}, reader: {certificateNames: ['spiffe://example.com/platform']}}
proxy: {enabled: true, existingCaSecret: ca, existingPasswordSecret: password, existingTokenSecret: token}
redis:
  mode: external
  existingSecret: redis
  external: {url: 'rediss+sentinel://a.example,b.example/main', username: refreshd, caSecret: redis-ca}",
    "
tls: {source: certManager, certManager: {issuerRef: {name: internal}, extraDnsNames: [refreshd.example]}}
monitoring:
  podMonitor: {enabled: true, labels: {release: prometheus}}
  alerts: {enabled: true}
  dashboard: {enabled: true}
  otlpEndpoint: http://collector.example:4317",
    "
fullnameOverride: a-name-that-is-much-longer-than-any-that-kubernetes-would-take-for-a-service
argocd: {namespace: default, applicationsInAnyNamespace: true, readClusterSecrets: true}
image: {digest: 'sha256:0000000000000000000000000000000000000000000000000000000000000000', pullSecrets: [{name: pull}]}
rules: [{name: locks, match: {kinds: [ConfigMap]}, mute: true}]
networkPolicy: {extraClients: [{ipBlock: {cidr: 192.0.2.0/24}}]}
proxy: {enabled: true}
server:
  extraArgs: [--max-delay=10s]
  extraEnv: [{name: REFRESHD_LOG_LEVEL, value: debug}]
  extraVolumes: [{name: scripts, configMap: {name: scripts}}]
  extraVolumeMounts: [{name: scripts, mountPath: /scripts}]
  podLabels: {team: platform}
  podAnnotations: {note: 'a: b'}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
  service: {type: LoadBalancer, annotations: {internal: 'true'}}",
];

#[tokio::test]
async fn each_main_option_is_admitted_with_its_pods_under_the_restricted_level() {
    let cluster = Kubernetes::with_argo_cd_kinds().await;
    cluster.api.define("cert-manager.io/v1", "Certificate").await;
    cluster.api.define("monitoring.coreos.com/v1", "PodMonitor").await;
    cluster.api.define("monitoring.coreos.com/v1", "PrometheusRule").await;
    let tools = Tools::for_restricted(&cluster);
    let create = |manifests: &str| {
        let mut all = objects(manifests);
        all.extend(all.iter().filter_map(pod).collect::<Vec<_>>());
        tools.write("all.json", json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string());
        tools.command("kubectl create --dry-run=server --validate=strict --warnings-as-errors --filename=all.json")
    };

    let plain = succeed(tools.command("kustomize build").arg(format!("{ROOT}/deploy/kustomize/service")));
    for manifests in OPTIONS.map(|values| tools.render(values)).iter().chain([&plain]) {
        assert!(succeed(&mut create(manifests)).contains("pod/"));
    }
    let as_root = create(&tools.render("podSecurityContext: {runAsUser: 0}")).output().unwrap();
    assert!(!as_root.status.success() && String::from_utf8_lossy(&as_root.stderr).contains("violates PodSecurity"));
}
