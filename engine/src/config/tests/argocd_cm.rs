//! argocd-cm means what it does to Argo CD, and no slip in it skips more.

use super::*;
use crate::tracking::Tracking;

const STATUS: &str = "resource.compareoptions";
const POINTER: &str = "jsonPointers: [/spec/a]";

#[test]
fn the_stock_rules_apply_only_without_an_argocd_cm() {
    let stock = clean(&app("{}"));
    assert!(excludes(&stock, "", "Endpoints") && excludes(&stock, "wgpolicyk8s.io", "PolicyReport"));
    assert_eq!(rules_for(&stock, "apps", "ReplicaSet").len(), 3);
    let own = clean(&argocd_cm(&[("url", "https://argocd.example.com")]));
    assert!(!excludes(&own, "", "Endpoints"));
    assert_eq!(rules_for(&own, "apps", "ReplicaSet"), [STATUS]);
}

#[test]
fn a_broken_exclusion_excludes_nothing_and_spoils_no_other() {
    for entry in [
        "{apiGroups: [batch], kind: [CronJob]}",
        "{apiGroups: [batch], kinds: CronJob}",
        "{apiGroups: ['[batch']}",
        "{apiGroups: [batch], kinds: ['Jo*']}",
        "{apiGroups: [batch], name: [migrate]}",
        "{apiGroups: [batch], names: []}",
        "{apiGroups: [batch], labelSelector: 'a b'}",
        "{apiGroups: [batch], labelSelector: {matchLabels: {a: b}}}",
        "{apiGroups: [batch], clusters: [in-cluster]}",
        "{}",
        "null",
        "Job",
    ] {
        let Loaded { policy, findings } =
            load(&argocd_cm(&[("resource.exclusions", &format!("- {entry}\n- kinds: [Pod]"))]));
        assert!(!excludes(&policy, "batch", "Job") && excludes(&policy, "", "Pod"), "{entry}");
        assert_eq!(
            findings.iter().map(|one| (one.origin.line, one.severity)).collect::<Vec<_>>(),
            [(6, Severity::Error)],
            "{entry}"
        );
    }
}

#[test]
fn a_broken_inclusion_includes_everything() {
    let with = |entry| load(&argocd_cm(&[("resource.inclusions", &format!("- kinds: [Pod]\n- {entry}"))])).policy;
    assert!(excludes(&with("{kinds: [Job]}"), "", "Secret"));
    for entry in ["{kinds: Secret}", "{apiGroups: ['[']}", "{kinds: [Job], cluster: ['https://eu']}"] {
        assert!(!excludes(&with(entry), "", "Secret"), "{entry}");
    }
}

#[test]
fn a_selector_is_an_exclusion_that_spares_what_meets_it() {
    let policy = clean(&argocd_cm(&[("resource.selectors", "- {kinds: [Pod], selector: 'tier!=batch'}")]));
    let rule = policy.rules().find(|rule| rule.name == "resource.selectors").unwrap();
    assert!(rule.matcher().selects_kind("", "Pod") && !excludes(&policy, "", "Pod"));
    assert!(!rule.except().unwrap().labels.as_ref().unwrap().matches(|_| Some("batch".into())));
    let broken = load(&argocd_cm(&[("resource.selectors", "- {kinds: [Pod], selector: 'tier: web'}")]));
    assert_eq!(rules_for(&broken.policy, "", "Pod"), [STATUS]);
    assert_eq!(broken.findings[0].fix.as_deref(), Some("\"tier=web\""));
}

#[test]
fn override_keys_match_groups_and_kinds_apart() {
    for (key, core, other) in [
        ("Secret", true, false),
        ("/Secret", true, false),
        ("*", true, false),
        ("*/*", true, true),
        ("*.io/*", false, true),
    ] {
        let block = json!({key: {"ignoreDifferences": POINTER}}).to_string();
        let policy = clean(&argocd_cm(&[("resource.customizations", &block)]));
        assert_eq!(["", "a.io"].map(|group| rules_for(&policy, group, "Secret").len() == 2), [core, other], "{key}");
    }
}

#[test]
fn a_split_key_replaces_one_field_of_the_block() {
    let block = json!({"a.io/A": {"ignoreDifferences": POINTER, "ignoreResourceUpdates": POINTER}}).to_string();
    let policy = clean(&argocd_cm(&[
        ("resource.customizations.ignoreDifferences.a.io_A", ""),
        ("resource.customizations", &block),
    ]));
    assert_eq!(rules_for(&policy, "a.io", "A"), [STATUS, "resource.customizations[a.io/A].ignoreResourceUpdates"]);
}

#[test]
fn compare_options_decide_on_status_and_on_ignore_differences() {
    for (options, on_things, on_definitions, findings) in [
        ("# nothing", 2, 1, 0),
        ("ignoreResourceStatusField: crd", 1, 1, 0),
        ("ignoreResourceStatusField: off", 1, 0, 0),
        ("ignoreresourcestatusfield: no", 1, 0, 0),
        ("ignoreResourceStatusField: None", 2, 1, 1),
        ("ignoreDifferencesOnResourceUpdates: No", 0, 0, 0),
        ("ignoreDifferenceOnResourceUpdates: false", 0, 0, 1),
        ("[", 0, 0, 1),
    ] {
        let loaded =
            load(&argocd_cm(&[(STATUS, options), ("resource.customizations.ignoreDifferences.a.io_A", POINTER)]));
        let count = |group, kind| rules_for(&loaded.policy, group, kind).len();
        let found =
            (count("a.io", "A"), count("apiextensions.k8s.io", "CustomResourceDefinition"), loaded.findings.len());
        assert_eq!(found, (on_things, on_definitions, findings), "{options}");
    }
}

#[test]
fn suppression_is_off_when_it_is_in_doubt() {
    let is_on = |key, value| load(&argocd_cm(&[(key, value)])).policy.settings().suppression;
    let values = ["", "true", "1", "False", "maybe"];
    assert_eq!(
        values.map(|value| is_on("resource.ignoreResourceUpdatesEnabled", value)),
        [true, true, true, false, false]
    );
    assert!(!is_on("resource.customizations", "*.io/*:\n  health.lua: return {}"));
}

#[test]
fn tracking_and_global_projects_are_read() {
    let tracking = |data| clean(&argocd_cm(data)).settings().tracking.clone();
    let by_label = [("application.resourceTrackingMethod", "label"), ("application.instanceLabelKey", "a/b")];
    assert_eq!(tracking(&by_label), Tracking::Label { key: "a/b".into() });
    assert_eq!(tracking(&[("installationID", "eu")]), Tracking::Annotation { installation_id: "eu".into() });

    let globals = "- {projectName: a, labelSelector: {matchLabels: {x: y}, matchExpressions: [{key: k, operator: Exists}]}}\n\
                   - {projectName: b, labelSelector: {matchExpressions: [{key: k, operator: In}]}}\n- {projectName: c}";
    let policy = load(&argocd_cm(&[("globalProjects", globals)])).policy;
    let [global] = &policy.settings().global_projects[..] else { panic!("an invalid selector ends the list") };
    assert!(
        global.selector.matches(|_| Some("y".into()))
            && !global.selector.matches(|key| (key == "x").then(|| "y".into()))
    );
}

#[test]
fn a_customization_that_was_meant_for_some_objects_is_not_used_for_all() {
    let block = json!({"Secret": {"name": "a", "ignoreDifferences": POINTER}}).to_string();
    let split = format!("{POINTER}\nName: a");
    for entry in [("resource.customizations", &*block), ("resource.customizations.ignoreDifferences.Secret", &split)] {
        assert_eq!(rules_for(&load(&argocd_cm(&[entry])).policy, "", "Secret"), [STATUS], "{entry:?}");
    }
}

#[test]
fn a_target_that_stands_twice_in_the_block_is_reported() {
    let block = "Pod: {health.lua: 'return {}'}\nPod: {actions: ''}";
    let finding = finding(&argocd_cm(&[("resource.customizations", block)]));
    assert_eq!((finding.code, finding.origin.line), ("duplicate-key", 7));
}
