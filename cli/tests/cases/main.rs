//! Decision cases, each a configuration, a listing and some events, run through `refreshd replay`.
//!
//! Every case has the app `shop`, which deploys to the namespace `prod` under the project `default`. An object is
//! written short: `is` gives its apiVersion and kind, `app` tracks it, and `owner` names another object.

#![allow(clippy::unwrap_used, reason = "a test")]

use std::{collections::BTreeMap, fs, process::Command};

use serde::Deserialize;
use serde_json::{Map, Value, json};

const IN_CLUSTER: &str = "https://kubernetes.default.svc";

#[derive(Deserialize)]
struct File {
    cases: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    name: String,
    cluster: Option<String>,
    #[serde(rename = "argocd-cm")]
    argocd_cm: Option<Map<String, Value>>,
    rules: Option<Value>,
    projects: Map<String, Value>,
    apps: Map<String, Value>,
    #[serde(with = "tuple_vec_map")]
    objects: Vec<(String, Value)>,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    create: Option<String>,
    change: Option<String>,
    delete: Option<String>,
    with: Map<String, Value>,
    /// `skip`, or the level of each app.
    expect: Value,
    rediscover: bool,
}

/// Applies a merge patch in which `labels` and `annotations` may stand outside `metadata`.
fn patch(object: &mut Value, fields: &Map<String, Value>) {
    for (key, value) in fields {
        let is_metadata = key == "labels" || key == "annotations";
        merge(object, &if is_metadata { json!({"metadata": {key: value}}) } else { json!({key: value}) });
    }
}

fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, change) in changes {
        match change {
            Value::Null => drop(target.as_object_mut().unwrap().remove(key)),
            _ => merge(&mut target[key], change),
        }
    }
}

impl Case {
    fn configuration(&self) -> Value {
        let mut items = Vec::new();
        let mut add = |api_version: &str, kind: &str, name: &str, layers: &[&Value]| {
            let metadata = json!({"name": name, "namespace": "argocd"});
            let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            layers.iter().filter_map(|layer| layer.as_object()).for_each(|layer| patch(&mut object, layer));
            items.push(object);
        };
        if let Some(data) = &self.argocd_cm {
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let data: BTreeMap<_, _> = data.iter().map(|(key, value)| (key, text(value))).collect();
            add(
                "v1",
                "ConfigMap",
                "argocd-cm",
                &[&json!({"labels": {"app.kubernetes.io/part-of": "argocd"}, "data": data})],
            );
        }
        if let Some(rules) = &self.rules {
            let rules = json!({"apiVersion": "refreshd/v1", "kind": "Rules", "rules": rules}).to_string();
            add(
                "v1",
                "ConfigMap",
                "rules",
                &[&json!({"labels": {"refreshd/rules": "true"}, "data": {"rules": rules}})],
            );
        }
        let project = json!({"spec": {"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]}});
        let app = json!({"spec": {"project": "default", "destination": {"server": IN_CLUSTER, "namespace": "prod"}}});
        for (kind, given, always, base) in
            [("AppProject", &self.projects, "default", project), ("Application", &self.apps, "shop", app)]
        {
            let mut all = given.clone();
            all.entry(always).or_insert(Value::Null);
            all.iter().for_each(|(name, fields)| add("argoproj.io/v1alpha1", kind, name, &[&base, fields]));
        }
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }

    fn recording(&self) -> Vec<String> {
        let listing = self.objects.iter().map(|(name, fields)| ("ADDED", true, name, fields.as_object().unwrap()));
        let steps = self.steps.iter().map(|step| {
            let named = [("ADDED", &step.create), ("MODIFIED", &step.change), ("DELETED", &step.delete)];
            named.into_iter().find_map(|(change, name)| Some((change, false, name.as_ref()?, &step.with))).unwrap()
        });
        let (mut live, cluster) = (Map::new(), self.cluster.as_deref().unwrap_or(IN_CLUSTER));
        let events = listing.chain(steps).enumerate().map(|(version, (change, initial, name, fields))| {
            if change == "ADDED" {
                live.insert(name.clone(), build(name, fields.clone(), &live));
            } else {
                patch(&mut live[name], fields);
            }
            live[name]["metadata"]["resourceVersion"] = version.to_string().into();
            json!({"type": change, "initial": initial, "cluster": cluster, "object": live[name]}).to_string() + "\n"
        });
        events.collect()
    }

    /// What was answered wrongly.
    fn faults(&self) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let events = self.recording();
        fs::write(folder.path().join("config.json"), self.configuration().to_string()).unwrap();
        fs::write(folder.path().join("events.jsonl"), events.concat()).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_refreshd"))
            .args(["replay", "events.jsonl", "--config", "config.json", "--decisions", "-"])
            .env_clear()
            .current_dir(&folder)
            .output()
            .unwrap();
        let lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().collect();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && lines.len() == events.len(), "{}: {errors}", self.name);

        let answers = self.steps.iter().zip(&lines[self.objects.len()..]).zip(1..);
        let wrong = answers.filter(|((step, line), _)| answer(line) != (step.expect.clone(), step.rediscover.into()));
        wrong
            .map(|((step, line), number)| format!("{}, step {number}: not {} but {line}", self.name, step.expect))
            .collect()
    }
}

fn build(name: &str, mut fields: Map<String, Value>, live: &Map<String, Value>) -> Value {
    let is = fields.remove("is").unwrap();
    let (api_version, kind) = is.as_str().unwrap().rsplit_once('/').unwrap();
    let mut metadata = json!({"name": name, "uid": format!("uid-{name}")});
    merge(&mut metadata, &json!({"namespace": fields.remove("namespace").unwrap_or(json!("prod"))}));
    if let Some(Value::String(app)) = fields.remove("app") {
        let id = format!("{app}:{}/{kind}:prod/{name}", refreshd_engine::object::group_of(api_version));
        metadata["annotations"] = json!({"argocd.argoproj.io/tracking-id": id});
    }
    if let Some(Value::String(name)) = fields.remove("owner") {
        let (owner, uid) = (&live[&name], &live[&name]["metadata"]["uid"]);
        metadata["ownerReferences"] =
            json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}]);
    }
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    patch(&mut object, &fields);
    object
}

/// A decision in the form of [`Step::expect`], and its `rediscover`.
fn answer(line: &str) -> (Value, Value) {
    let decision: Value = serde_json::from_str(line).unwrap();
    let level =
        |app: &Value| (app["name"].as_str().unwrap().trim_start_matches("argocd/").to_owned(), app["level"].clone());
    let apps = decision["apps"].as_array().into_iter().flatten().map(level).collect();
    (if decision["verdict"] == "skip" { json!("skip") } else { apps }, decision["rediscover"].clone())
}

fn holds(yaml: &str) {
    let file: File =
        serde_saphyr::from_str_with_options(yaml, serde_saphyr::options! { strict_booleans: true }).unwrap();
    let faults: Vec<_> = file.cases.iter().flat_map(Case::faults).collect();
    assert!(faults.is_empty() && !file.cases.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_object_reaches_the_apps_that_see_it() {
    holds(include_str!("attribution.yaml"));
}

#[test]
fn changes_that_matter_are_never_lost() {
    holds(include_str!("never-lost.yaml"));
}

#[test]
fn rules_work_as_people_write_them() {
    holds(include_str!("rules.yaml"));
}

#[test]
fn what_argo_cds_users_asked_for_works() {
    holds(include_str!("requests.yaml"));
}
