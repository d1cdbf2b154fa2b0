//! The objects of a small app, and deltas about them.

use refreshd_proto::v1::{Delta, DeltaType};
use serde_json::{Value, json};

/// A root of `app`.
pub fn deployment(name: &str, app: &str) -> Value {
    let mut object = object("apps/v1", "Deployment", name);
    track(&mut object, app);
    object
}

/// Makes a Deployment another app's.
pub fn track(deployment: &mut Value, app: &str) {
    let id = format!("{app}:apps/Deployment:shop/{}", deployment["metadata"]["name"].as_str().unwrap());
    deployment["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": id});
}

/// A Deployment, its ReplicaSet and that one's Pod.
pub fn family(name: &str, app: &str) -> [Value; 3] {
    let root = deployment(name, app);
    let set = owned_by(&root, object("apps/v1", "ReplicaSet", name));
    let pod = owned_by(&set, object("v1", "Pod", name));
    [root, set, pod]
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "uid": format!("{kind}-{name}"), "resourceVersion": "1"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {}})
}

fn owned_by(owner: &Value, mut child: Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}]);
    child
}

pub fn delta(change: DeltaType, object: &Value) -> Delta {
    Delta { r#type: change.into(), object: object.to_string().into(), ..Delta::default() }
}

pub fn listing(objects: &[Value]) -> Vec<Delta> {
    objects.iter().map(|object| delta(DeltaType::Listed, object)).collect()
}

/// Writes a new version in which nothing else has changed, unless the caller has just changed it.
pub fn touch(object: &mut Value) -> Delta {
    let previous_version = object["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    object["metadata"]["resourceVersion"] = (previous_version.parse::<u64>().unwrap() + 1).to_string().into();
    Delta { previous_version, ..delta(DeltaType::Modified, object) }
}

/// A change that matters.
pub fn edit(object: &mut Value) -> Delta {
    object["spec"]["revision"] = object["metadata"]["resourceVersion"].clone();
    touch(object)
}

/// Gives a Deployment to another app.
pub fn hand_over(deployment: &mut Value, app: &str) -> Delta {
    track(deployment, app);
    touch(deployment)
}
