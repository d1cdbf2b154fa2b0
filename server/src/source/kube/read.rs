//! Compiles an object from just the fields that a policy needs. The rest is never parsed: not an Application's Helm
//! values and history, which may be of any size and depth, and not a Secret's credentials.

use std::{collections::HashMap, sync::LazyLock};

use refreshd_engine::{
    config::{self, Finding},
    policy::{Application, ClusterSecret, Project},
    rule::Origin,
};
use serde_json::{Value, json, value::RawValue};

use super::ledger::Read;
use crate::kubernetes::wire::Item;

static APPLICATION: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "metadata": {"namespace": 1, "name": 1, "uid": 1, "annotations": 1, "deletionTimestamp": 1},
        "operation": {},
        "spec": {"project": 1, "destination": 1, "ignoreDifferences": 1},
        "status": {"resources": 1, "operationState": {"phase": 1}},
    })
});
static PROJECT: LazyLock<Value> =
    LazyLock::new(|| json!({"metadata": {"namespace": 1, "name": 1, "labels": 1}, "spec": 1}));
static CONFIG_MAP: LazyLock<Value> =
    LazyLock::new(|| json!({"metadata": {"namespace": 1, "name": 1, "labels": 1}, "data": 1}));
static SECRET: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "metadata": {"namespace": 1, "name": 1, "annotations": {"argocd.argoproj.io/skip-reconcile": 1}},
        "data": {"server": 1, "name": 1},
    })
});

/// An app is still followed without a field that cannot be read, since each of them only narrows or adds to it.
pub(super) fn application(item: &Item) -> Read<Application> {
    let (object, fault) = pick(item, "Application", &APPLICATION);
    let (app, mut findings) = config::application(&object);
    findings.extend(fault);
    (Some(app), findings)
}

/// A project that cannot be read is left unknown, and so forbids nothing.
pub(super) fn project(item: &Item) -> Read<Project> {
    match pick(item, "AppProject", &PROJECT) {
        (_, Some(fault)) => (None, vec![fault]),
        (object, None) => {
            let (project, findings) = config::project(&object);
            (Some(project), findings)
        }
    }
}

/// It holds only strings, so nothing can be too deep. Its faults are found when the settings are compiled.
pub(super) fn config_map(item: &Item) -> Read<Value> {
    (Some(pick(item, "ConfigMap", &CONFIG_MAP).0), Vec::new())
}

pub(super) fn cluster(item: &Item) -> Read<ClusterSecret> {
    config::cluster_secret(&pick(item, "Secret", &SECRET).0)
}

/// The fields that `shape` names, and a finding if one had to be left out.
fn pick(item: &Item, kind: &str, shape: &Value) -> (Value, Option<Finding>) {
    let mut lost = None;
    let object = part(str::from_utf8(&item.json).unwrap_or_default(), shape, &mut lost);
    let finding = |key| {
        let file = format!("{kind} {}/{}", item.metadata.namespace, item.metadata.name).into();
        Finding::unusable(Origin { file, line: 0 }, format!("`{key}` is nested too deeply to be read, and is not used"))
    };
    (object.unwrap_or_default(), lost.map(finding))
}

fn part<'s>(json: &str, shape: &'s Value, lost: &mut Option<&'s str>) -> Option<Value> {
    let Some(wanted) = shape.as_object().filter(|_| json.starts_with('{')) else {
        return serde_json::from_str(json).ok();
    };
    let members: HashMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let member = |(key, shape): (&'s String, &'s Value)| {
        let value = part(members.get(key)?.get(), shape, lost);
        if value.is_none() {
            *lost = Some(key);
        }
        Some((key.clone(), value?))
    };
    Some(Value::Object(wanted.iter().filter_map(member).collect()))
}
