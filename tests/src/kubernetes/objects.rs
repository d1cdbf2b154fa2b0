//! Writes objects that are given as JSON.

use kube::{
    Client,
    core::{ApiResource, GroupVersion},
};
use serde_json::{Value, json};

use crate::eventually;

/// A client whose calls panic when they fail.
#[derive(Clone)]
pub struct Api {
    /// For whatever else a test needs.
    pub client: Client,
}

impl Api {
    /// Makes any request. A PATCH is a merge patch.
    pub async fn call(&self, method: &str, path: &str, body: &Value) -> kube::Result<Value> {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media);
        self.client.request(request.body(body).unwrap()).await
    }

    /// Creates an object, and returns it as stored.
    pub async fn create(&self, object: &Value) -> Value {
        self.call("POST", &collection(object), object).await.unwrap()
    }

    /// Merges `patch` into the object that has the identity of `object`, and returns the result.
    pub async fn patch(&self, object: &Value, patch: Value) -> Value {
        self.call("PATCH", &path(object), &patch).await.unwrap()
    }

    /// Deletes the object that has the identity of `object`.
    pub async fn delete(&self, object: &Value) {
        self.call("DELETE", &path(object), &Value::Null).await.unwrap();
    }

    /// Creates a namespace.
    pub async fn namespace(&self, name: &str) {
        self.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await;
    }

    /// Defines a namespaced kind that takes any fields, `status` among them. Returns its CRD once it is served.
    pub async fn define(&self, api_version: &str, kind: &str) -> Value {
        let ApiResource { group, version, plural, .. } = resource(api_version, kind);
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        let definition = self.create(&definition).await;
        self.until("GET", &format!("/apis/{api_version}/{plural}"), &Value::Null, |_| true).await;
        definition
    }

    /// Lets a user list and watch resources such as `configmaps` in any group, in one namespace or in all.
    /// Returns the binding once it holds.
    pub async fn grant(&self, user: &str, namespace: Option<&str>, resources: &[&str]) -> Value {
        let (group, name) = ("rbac.authorization.k8s.io", format!("{user}-{:08x}", rand::random::<u32>()));
        let version = format!("{group}/v1");
        let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["list", "watch"]}]);
        self.create(&json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}))
            .await;
        let binding = json!({
            "apiVersion": version,
            "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
            "metadata": {"name": name, "namespace": namespace},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
        });
        let binding = self.create(&binding).await;
        let access = json!({"namespace": namespace, "verb": "list", "resource": resources[0]});
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {"user": user, "resourceAttributes": access},
        });
        self.until("POST", &collection(&review), &review, |answer| answer["status"]["allowed"] == true).await;
        binding
    }

    async fn until(&self, method: &str, path: &str, body: &Value, holds: impl Fn(&Value) -> bool) {
        let check = async || self.call(method, path, body).await.is_ok_and(|answer| holds(&answer));
        eventually(&format!("the right answer to {method} {path}"), check).await;
    }
}

fn resource(api_version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&api_version.parse::<GroupVersion>().unwrap().with_kind(kind))
}

fn collection(object: &Value) -> String {
    let resource = resource(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    format!("/{root}/{}{}/{}", resource.api_version, namespace.unwrap_or_default(), resource.plural)
}

fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap())
}
