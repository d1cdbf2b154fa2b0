use refreshd_engine::config;
use serde_json::{Value, json};

use super::*;
use crate::kubernetes::wire::{self, Item};

fn item(object: impl std::fmt::Display) -> Item {
    wire::event(&format!(r#"{{"type":"ADDED","object":{object}}}"#).into()).unwrap().1
}

fn app(name: &str) -> Value {
    json!({
        "metadata": {"namespace": "argocd", "name": name, "uid": "1", "deletionTimestamp": null, "annotations": {
            "refreshd/ignore-updates": "[{kind: Pod, jsonPointers: [/a]}]", "argocd.argoproj.io/skip-reconcile": "true",
        }},
        "operation": {"sync": {}},
        "spec": {
            "project": "team",
            "destination": {"name": "edge", "namespace": "shop"},
            "ignoreDifferences": [{"kind": "Pod", "jqPathExpressions": [".b"]}],
        },
        "status": {"resources": [{"kind": "Pod", "name": "a"}], "operationState": {"phase": "Failed"}},
    })
}

fn list(state: &mut State, part: Part, objects: &[Value]) {
    state.apply(part, Update::ListStarted);
    objects.iter().for_each(|object| state.apply(part, Update::Listed(item(object))));
    state.apply(part, Update::ListEnded);
    state.compile_settings();
}

fn argocd_cm(data: Value) -> Value {
    json!({"metadata": {"namespace": "argocd", "name": "argocd-cm"}, "data": data})
}

fn whole_state(apps: &[Value]) -> State {
    let options =
        Options { control_namespace: "argocd".into(), application_namespaces: None, max_staleness: Duration::ZERO };
    let mut state = State::new(&options);
    list(&mut state, Part::ArgocdCm, &[argocd_cm(json!({}))]);
    for part in [Part::Parameters, Part::Rules, Part::Projects, Part::Clusters, Part::Applications] {
        assert!(state.whole_policy().is_none());
        list(&mut state, part, if part == Part::Applications { apps } else { &[] });
    }
    state
}

#[test]
fn the_fields_that_are_picked_give_the_same_app_as_all_of_them_however_deep_the_rest() {
    let deep = format!(r#""spec":{{"source":{}{},"#, "[".repeat(9000), "]".repeat(9000));
    let (picked, findings) = read::application(&item(app("a").to_string().replace(r#""spec":{"#, &deep)));
    let [picked, whole] =
        [picked.unwrap(), config::application(&app("a")).0].map(|app| serde_json::to_string(&app).unwrap());
    assert_eq!(picked, whole);
    assert_eq!(findings, []);
}

#[test]
fn a_project_that_cannot_be_read_forbids_nothing() {
    let spec = format!(r#"{{"clusterResourceWhitelist":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    let (project, findings) = read::project(&item(format!(r#"{{"metadata":{{"name":"a"}},"spec":{spec}}}"#)));
    assert!(project.is_none() && findings.len() == 1);
}

#[test]
fn a_listing_takes_effect_only_when_it_is_complete() {
    let mut state = whole_state(&[app("kept"), app("gone")]);
    let names = |state: &State| {
        let mut names: Vec<_> = state.whole_policy().unwrap().apps().map(|app| app.name.to_string()).collect();
        names.sort();
        names
    };
    for update in [Update::ListStarted, Update::Listed(item(app("brief"))), Update::Failed(Error::Timeout)] {
        state.apply(Part::Applications, update);
        assert_eq!(names(&state), ["argocd/gone", "argocd/kept"]);
    }
    assert!(state.status().stale_since.is_some() && state.status().trouble.is_some());
    list(&mut state, Part::Applications, &[app("kept"), app("new")]);
    assert_eq!(names(&state), ["argocd/kept", "argocd/new"]);
    assert_eq!(state.status(), Status::default());
}

#[test]
fn a_status_update_recompiles_nothing_else() {
    let mut state = whole_state(&[app("busy"), app("other")]);
    let before = state.whole_policy().unwrap().clone();
    let mut busy = app("busy");
    busy["status"]["resources"] = json!([]);
    state.apply(Part::Applications, Update::Applied(item(busy)));
    assert!(!state.compile_settings());
    let after = state.whole_policy().unwrap();
    assert!(after.app("argocd/busy").unwrap().resources.is_empty());
    assert!(std::ptr::eq(before.settings(), after.settings()));
    assert!(std::ptr::eq(before.app("argocd/other").unwrap(), after.app("argocd/other").unwrap()));
}

#[test]
fn namespaces_are_enabled_by_name_glob_or_regular_expression() {
    for (list, yes, no) in [("a, b", "b", "ab"), ("team-*", "team-a", "a"), ("/^((?!kube).)*$/", "shop", "a-kube")] {
        assert!(Namespaces::new(list).includes(yes) && !Namespaces::new(list).includes(no), "{list}");
    }
    assert!(Namespaces::new(" , ").is_empty() && Namespaces::new("/(/").includes("any"));
}
