//! `serve --kube` and `watch`, against a real kube-apiserver and etcd.
//!
//! The tests block while they wait, so each has worker threads for its links and connections.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod serve;
mod watch;

use refreshd_tests::kubernetes::Kubernetes;
use serde_json::{Value, json};

/// What `--kube` needs to list and watch in the control namespace.
const POLICY_RESOURCES: [&str; 3] = ["configmaps", "applications", "appprojects"];
const ARGO: &str = "argoproj.io/v1alpha1";

/// An object named `namespace/name`, with `fields` beside its identity.
fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    let (namespace, name) = name.split_once('/').unwrap();
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    (fields["metadata"]["namespace"], fields["metadata"]["name"]) = (namespace.into(), name.into());
    fields
}

fn argocd_cm() -> Value {
    let labels = json!({"app.kubernetes.io/part-of": "argocd"});
    object("v1", "ConfigMap", "argocd/argocd-cm", json!({"metadata": {"labels": labels}}))
}

fn project() -> Value {
    object(ARGO, "AppProject", "argocd/default", json!({"spec": {"orphanedResources": {}}}))
}

/// It deploys to the namespace of its own name.
fn application(name: &str) -> Value {
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": name.split('/').next_back()});
    object(ARGO, "Application", name, json!({"spec": {"project": "default", "destination": destination}}))
}

/// A cluster whose Argo CD has the app `shop`, which monitors the namespace `shop` for orphans.
async fn shop() -> Kubernetes {
    let cluster = Kubernetes::with_argo_cd_kinds().await;
    cluster.api.namespace("shop").await;
    for object in [argocd_cm(), project(), application("argocd/shop")] {
        cluster.api.create(&object).await;
    }
    cluster
}
