//! Applications, AppProjects and cluster Secrets.

use super::*;
use crate::{
    Object, ObjectKey,
    config::{application, cluster_secret},
    policy::{ClusterSecret, Destination},
};

#[test]
fn an_application_gives_what_decisions_need() {
    let (app, findings) = application(&json!({
        "metadata": {"namespace": "team", "name": "shop", "annotations": {
            "argocd.argoproj.io/skip-reconcile": "True",
            "refreshd/ignore-updates": "- {group: apps, kind: '*', jsonPointers: [/spec/replicas]}",
        }},
        "spec": {
            "destination": {"server": "https://eu/", "namespace": "prod"},
            "ignoreDifferences": [{"kind": "Secret", "name": "a", "managedFieldsManagers": ["b"]}],
        },
        "status": {"resources": [{"kind": "Service", "namespace": "prod", "name": "web"}]},
    }));
    assert_eq!(findings, []);
    assert_eq!((&*app.name, &*app.project, &*app.namespace), ("team/shop", "default", "prod"));
    assert_eq!(app.destination, Destination::Server("https://eu".into()));
    assert_eq!(app.resources, [ObjectKey::new("", "Service", "prod", "web")]);
    assert_eq!(
        [&app.ignore_differences[0].name, &app.ignore_updates[0].name],
        ["ignoreDifferences", "refreshd/ignore-updates"]
    );
    assert!(app.skip_reconcile && !app.urgent);
}

#[test]
fn an_application_is_urgent_while_it_syncs_or_is_deleted() {
    for (object, urgent) in [
        (json!({"operation": {}}), true),
        (json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}), true),
        (json!({"status": {"operationState": {"phase": "Running"}}}), true),
        (json!({"operation": null, "status": {"operationState": {"phase": "Succeeded"}}}), false),
    ] {
        assert_eq!(application(&object).0.urgent, urgent, "{object}");
    }
}

#[test]
fn a_tenants_slip_costs_only_that_rule() {
    let sound = "{kind: Secret, jsonPointers: [/data/a]}";
    for slip in [
        "{kind: Secret, nmae: a, jsonPointers: [/data/b]}",
        "{jsonPointers: [/data/b]}",
        "{kind: Secret, jqPathExpressions: ['.a[']}",
        "7",
    ] {
        let text = app(&format!("{{ignoreDifferences: [{slip}, {sound}]}}"));
        assert_eq!(finding(&text).severity, Severity::Error);
        assert_eq!(load(&text).policy.app("argocd/shop").unwrap().ignore_differences.len(), 1, "{slip}");
    }
    let (app, findings) =
        application(&json!({"metadata": {"name": "a", "annotations": {"refreshd/ignore-updates": "["}}}));
    assert_eq!((app.ignore_updates.len(), findings[0].severity), (0, Severity::Error));
}

#[test]
fn an_application_brings_only_so_many_rules() {
    let kept = |rule: serde_json::Value, count| {
        let (app, findings) = application(&json!({"spec": {"ignoreDifferences": vec![rule; count]}}));
        (app.ignore_differences.len(), findings.iter().map(|finding| finding.code).collect::<Vec<_>>())
    };
    assert_eq!(kept(json!({"kind": "Pod", "jsonPointers": ["/a"]}), 256), (256, vec![]));
    assert_eq!(kept(json!({"kind": "Pod", "jsonPointers": ["/a"]}), 5000), (256, vec!["limit"]));
    assert_eq!(kept(json!({"kind": "Pod", "jsonPointers": vec!["/a"; 1000]}), 3), (2, vec!["limit"]));
    assert_eq!(kept(json!({"kind": "?".repeat(100), "jsonPointers": ["/a"]}), 200), (20, vec!["limit"]));
    assert_eq!(kept(json!({"kind": "Pod", "jqPathExpressions": vec![".a"; 200]}), 2), (1, vec!["limit"]));
    assert_eq!(kept(json!({"kind": "Pod", "jsonPointers": ["a"]}), 300).1[0], "limit");
}

#[test]
fn a_broken_entry_of_a_project_leaves_no_object_out() {
    let secret = br#"{"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "b"}}"#;
    let secret = Object::read(secret).unwrap();
    for (spec, seen) in [
        ("{namespaceResourceWhitelist: []}", false),
        ("{namespaceResourceWhitelist: null}", true),
        ("{namespaceResourceWhitelist: [{kind: Pod}]}", false),
        ("{namespaceResourceWhitelist: [{kind: Pod}, {kinds: Secret}]}", true),
        ("{namespaceResourceWhitelist: {kind: Secret}}", true),
        ("{namespaceResourceBlacklist: [{kind: 'Se*'}]}", false),
        ("{namespaceResourceBlacklist: [{kind: '*', grup: apps}]}", true),
        ("{orphanedResources: {ignore: [{name: b}]}}", false),
        ("{orphanedResources: {ignore: [{kind: Secret, nme: a}]}}", true),
    ] {
        let policy = load(&project(spec)).policy;
        let project = policy.project("default").unwrap();
        assert_eq!(project.permits(&secret) && !project.ignores_orphan(&secret), seen, "{spec}");
    }
}

#[test]
fn a_cluster_secret_gives_its_server_and_name() {
    let (secret, _) = cluster_secret(&json!({
        "metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}},
        "data": {"server": "aHR0cHM6Ly9ldQo=", "name": "b2xk", "config": "!"},
        "stringData": {"name": "eu"},
    }));
    assert_eq!(secret, Some(ClusterSecret { server: "https://eu".into(), name: "eu".into(), skip_reconcile: true }));
}

#[test]
fn no_finding_shows_a_secrets_value() {
    let head = "kind: Secret\nmetadata: {name: eu, labels: {argocd.argoproj.io/secret-type: cluster}}\n";
    let twice = format!("stringData: {{server: hunter2}}\n---\n{head}stringData: {{server: hunter3}}");
    for body in [
        "data: {server: hunter2!}",
        "stringData: {config: *hunter2}",
        "stringData: {config: @hunter2}",
        "stringData: {config: \"\\hunter2\"}",
        &twice,
    ] {
        let finding = finding(&format!("{head}{body}")).to_string();
        assert!(!finding.contains("hunter") && !finding.contains('@'), "{finding}");
    }
}

/// Whether the project `default` permits a Namespace, which only the global project `base` lists.
fn inherits_a_whitelist(global_projects: &str, base_is_loaded: bool) -> bool {
    let base = project("{clusterResourceWhitelist: [{kind: Namespace}]}").replace("default", "base");
    let documents = [argocd_cm(&[("globalProjects", global_projects)]), project("{}"), base];
    let policy = load(&documents[..2 + usize::from(base_is_loaded)].join("---\n")).policy;
    let namespace = Object::read(br#"{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}"#).unwrap();
    policy.project("default").unwrap().permits(&namespace)
}

#[test]
fn a_global_project_that_is_not_loaded_may_permit_anything_to_its_heirs() {
    assert!(inherits_a_whitelist("- {projectName: base}", false));
    assert!(!inherits_a_whitelist("- {projectName: base, labelSelector: {matchLabels: {a: b}}}", false));
}

#[test]
fn an_unknown_key_does_not_cost_a_global_projects_whitelist() {
    for entry in [
        "note: a",
        "labelSelector: {matchLabel: {a: b}}",
        "labelSelector: {matchExpressions: [{key: a, operator: DoesNotExist, note: a}]}",
    ] {
        assert!(inherits_a_whitelist(&format!("- {{projectName: base, {entry}}}"), true), "{entry}");
    }
}

#[test]
fn an_application_sets_rules_are_checked_unless_they_hold_a_placeholder() {
    let set = |entry: &str| {
        let annotations = "{refreshd/ignore-updates: '{{ range .rules }}- {{ . }}{{ end }}'}";
        let metadata = format!("{{name: '{{{{.name}}}}', annotations: {annotations}}}");
        app(&format!("{{template: {{metadata: {metadata}, spec: {{ignoreDifferences: [{entry}]}}}}}}"))
            .replace("Application", "ApplicationSet")
    };
    assert_eq!(finding(&set("{kind: Deployment, jsonPointers: [/spec/replicas]}")).code, "wrong-group");
    assert_eq!(clean(&set("{kind: Secret, name: '{{.name}}', jsonPointers: [/data/a]}")).apps().len(), 0);
}
