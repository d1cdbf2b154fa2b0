//! Each slip is found, and its fix is right.

use super::*;

/// Checks the code and the corrected entry, and that the correction itself has no finding.
#[track_caller]
fn corrects(list: &str, entry: &str, code: &str, fixed: &str) {
    let findings = load(&ignoring(list, entry)).findings;
    let finding =
        findings.iter().find(|finding| finding.code == code).unwrap_or_else(|| panic!("{entry}: {findings:?}"));
    assert_eq!(finding.origin.line, 6);
    let fix = finding.fix.as_deref().unwrap_or_else(|| panic!("{entry} has no fix"));
    assert_eq!(
        fix.split_once(": [").unwrap().1.trim_end_matches(']').trim_matches(['"', '\'']),
        fixed.trim_end_matches('"')
    );
    clean(&argocd_cm(&[("resource.customizations.ignoreResourceUpdates.ConfigMap", fix)]));
}

#[test]
fn wrong_pointers_are_corrected() {
    for (pointer, code, fixed) in [
        ("/metadata/annotations/a.io/b", "pointer-slash", "/metadata/annotations/a.io~1b"),
        ("/spec/template/metadata/labels/a.io/b", "pointer-slash", "/spec/template/metadata/labels/a.io~1b"),
        ("/annotations/a.io/b", "pointer-metadata", "/metadata/annotations/a.io~1b"),
        ("spec/replicas", "pointer-start", "/spec/replicas"),
        (".metadata.annotations.\"a.io/b\"", "pointer-start", "/metadata/annotations/a.io~1b"),
        ("/spec/replicas/", "pointer-end", "/spec/replicas"),
        ("/spec/ports[0]/port", "pointer-index", "/spec/ports/0/port"),
        ("/webhooks/*/clientConfig/caBundle", "pointer-wildcard", ".webhooks[]?.clientConfig.caBundle"),
        ("/metadata/labels/a~1*", "pointer-wildcard", r#".metadata.labels | .[keys[]? | select(test("^a/.*$"))]"#),
        ("/metadata/annotations/a.io~1leader/renewTime", "pointer-string", "/metadata/annotations/a.io~1leader"),
        ("/data/config.yaml/port", "pointer-string", "/data/config.yaml"),
        ("/spec/nodeSelector/kubernetes.io/os", "pointer-slash", "/spec/nodeSelector/kubernetes.io~1os"),
        ("/spec/resources/limits/nvidia.com/gpu", "pointer-slash", "/spec/resources/limits/nvidia.com~1gpu"),
        ("/metadata/labels/a.io%2Fb", "pointer-slash", "/metadata/labels/a.io~1b"),
        ("/metadata/labels/\"a.io/b\"", "pointer-key", "/metadata/labels/a.io~1b"),
        ("/metadata/annotation/a", "pointer-key", "/metadata/annotations/a"),
        ("/Spec/replicas ", "pointer-key", "/spec/replicas"),
        ("/spec.replicas", "pointer-key", "/spec/replicas"),
        ("/generation", "pointer-metadata", "/metadata/generation"),
        ("/spec/ports/-", "pointer-index", "/spec/ports/-1"),
        ("/metadata/name/suffix", "pointer-string", "/metadata/name"),
        ("/data", "hides-everything", "/data/FIELD"),
    ] {
        corrects("jsonPointers", pointer, code, fixed);
    }
}

#[test]
fn a_pointer_without_its_slash_is_read_as_in_argo_cd_and_says_so() {
    let loaded = load(&ignoring("jsonPointers", "template/spec"));
    assert_eq!(rules_for(&loaded.policy, "", "ConfigMap").len(), 2);
    assert!(loaded.findings[0].to_string().contains("is read as `/spec`"), "{:?}", loaded.findings);
}

#[test]
fn wrong_jq_is_corrected() {
    for (expression, code, fixed) in [
        ("spec.replicas", "jq-syntax", ".spec.replicas"),
        (".spec.claims[].*", "jq-syntax", ".spec.claims[]?[]?"),
        ("del(.spec.a)", "jq-syntax", ".spec.a"),
        ("/spec/a", "jq-syntax", ".spec.a"),
        (".metadata.labels.a.io/b", "jq-syntax", r#".metadata.labels."a.io/b""#),
        (".metadata.labels.a.b.io", "jq-key", r#".metadata.labels."a.b.io""#),
        (".data.tls.crt", "jq-key", r#".data."tls.crt""#),
        (".data.my-key", "jq-syntax", r#".data."my-key""#),
        (r#".metadata.labels."a.io~1b""#, "jq-key", r#".metadata.labels."a.io/b""#),
        (r#".metadata.labels["a/*"]"#, "jq-key", r#".metadata.labels | .[keys[]? | select(test("^a/.*$"))]"#),
        (".annotations.a", "jq-metadata", ".metadata.annotations.a"),
        (
            r#".metadata.labels | to_entries[] | select(.key | test("a|b)"))"#,
            "jq-not-a-path",
            r#".metadata.labels | .[to_entries[] | select(.key | test("a|b)")) | .key]"#,
        ),
        (
            r#".data | with_entries(select(.key | startswith("a") | not))"#,
            "jq-not-a-path",
            r#".data | .[to_entries[] | select(.key | startswith("a")) | .key]"#,
        ),
        (r#".data | keys | map(select(. == "a"))"#, "jq-not-a-path", r#".data | .[keys[] | select(. == "a")]"#),
        (".data.a | fromjson | .b", "jq-not-a-path", ".data.a"),
        (r#"select(.kind == "A")"#, "jq-whole-object", r#"select(.kind == "A") | .status"#),
        (
            ".spec.containers[].env[] | select(.a == [])",
            "jq-missing-list",
            ".spec.containers[].env[]? | select(.a == [])",
        ),
        (r#"select(.kind == "A") | .spec"#, "hides-everything", ".spec.FIELD"),
        (".spec | select(.replicas > 1)", "hides-everything", ".spec.FIELD"),
        (".data[]?", "hides-everything", ".data.FIELD"),
    ] {
        corrects("jqPathExpressions", expression, code, fixed);
    }
}

#[test]
fn slips_with_no_evident_fix_are_found() {
    for (list, entry, code) in [
        ("jqPathExpressions", "(.metadata | keys)", "jq-not-a-path"),
        ("jqPathExpressions", r#".spec.items[]? | .name == "a""#, "jq-not-a-path"),
        ("jqPathExpressions", ".spec.items[]? | {name}", "jq-not-a-path"),
        ("jqPathExpressions", r#"if .kind == "A" then . else empty end"#, "jq-whole-object"),
        ("jqPathExpressions", r#". as $object | select($object.kind == "A")"#, "jq-whole-object"),
        ("jqPathExpressions", "", "jq-syntax"),
        ("jsonPointers", "/", "pointer-end"),
        ("jsonPointers", &"/*".repeat(5000), "pointer-wildcard"),
    ] {
        let finding = finding(&ignoring(list, entry));
        assert_eq!((finding.code, finding.fix), (code, None), "{entry}");
    }
}

#[test]
fn only_a_workloads_template_is_known_to_have_metadata() {
    let rule = |kind| app(&format!("{{ignoreDifferences: [{{{kind}, jsonPointers: [/spec/template/labels/a]}}]}}"));
    let fix = finding(&rule("group: apps, kind: Deployment")).fix;
    assert_eq!(fix.as_deref(), Some(r#"jsonPointers: ["/spec/template/metadata/labels/a"]"#));
    clean(&rule("group: a.io, kind: Widget"));
}

#[test]
fn hiding_all_data_is_an_error_for_a_whole_kind_and_a_warning_for_one_app() {
    assert_eq!(finding(&ignoring("jsonPointers", "/data")).severity, Severity::Error);
    let one_app = app("{ignoreDifferences: [{kind: Secret, jsonPointers: [/data]}]}");
    assert_eq!(finding(&one_app).severity, Severity::Warning);
}

#[test]
fn sound_rules_raise_no_alarm() {
    for expression in [
        r#".spec.template.spec.containers[] | select(.name == "a[]")"#,
        r#".metadata.annotations | .[keys[] | select(startswith("a/"))]"#,
        r#".metadata.annotations | keys[] as $key | select($key == "a") | .[$key]"#,
        r#"select(.kind == "A").spec.a"#,
        ".spec | select(.paused) | .replicas",
        r#".data[]? | select(. == "a")"#,
        r#"if .kind == "A" then .spec.a else empty end"#,
        r#".spec.items[]? | select(.a == 1 and (.b | length) > 0)"#,
        r#".. | select(type == "string" and startswith("20"))"#,
        r#".metadata.labels["a.io/b"], .data."ä.yaml""#,
    ] {
        clean(&ignoring("jqPathExpressions", expression));
    }
    for pointer in [
        "/metadata/annotations",
        "/spec/labels/a/b",
        "/spec/a/-1",
        "/data/a.b",
        "/metadata/name",
        "/spec/selector/matchLabels/a",
    ] {
        clean(&ignoring("jsonPointers", pointer));
    }
    for entry in [
        "{group: serving.knative.dev, kind: Service}",
        "{group: '*', kind: Deployment}",
        "{group: a.io, kind: Widgets}",
    ] {
        clean(&app(&format!("{{ignoreDifferences: [{entry}]}}")));
    }
}

#[test]
fn wrong_keys_groups_and_kinds_are_corrected() {
    let split = |rest: &str| format!("resource.customizations.{rest}");
    let cm = |key: &str, value| argocd_cm(&[(key, value)]);
    let (rule, managers) = ("jsonPointers: [/spec/a]", "managedFieldsManagers: [a]");
    let differences = |entry| app(&format!("{{ignoreDifferences: [{entry}]}}"));
    for (text, code, fix) in [
        (cm(&split("ignoreDifferences.Deployment"), rule), "wrong-group", split("ignoreDifferences.apps_Deployment:")),
        (cm(&split("ignoreDifferences.core_Secret"), rule), "wrong-group", split("ignoreDifferences.Secret:")),
        (
            cm(&split("ignoreDifferences.apps_deployments"), rule),
            "wrong-group",
            split("ignoreDifferences.apps_Deployment:"),
        ),
        (
            cm(&split("ignoreDifferences.apps_v1_Deployment"), rule),
            "invalid-target",
            split("ignoreDifferences.apps_Deployment:"),
        ),
        (
            cm(&split("ignoreDifferences.apps.Deployment"), rule),
            "invalid-target",
            split("ignoreDifferences.apps_Deployment:"),
        ),
        (cm(&split("ignoreDifferences.Secret"), managers), "invalid-target", split("ignoreDifferences._Secret:")),
        (cm(&split("health._Secret"), "return {}"), "invalid-target", split("health.Secret:")),
        (cm(&split("ignoreResourceUpdate.all"), rule), "unknown-key", split("ignoreResourceUpdates.all:")),
        (cm("resource.customization.ignoreDifferences.all", rule), "unknown-key", split("ignoreDifferences.all:")),
        (cm("resource.exclusion", "[]"), "unknown-key", "resource.exclusions:".into()),
        (cm(&split("ignoreDifferences.all"), "jsonPointer: [/a]"), "unknown-key", "jsonPointers:".into()),
        (cm("resource.customizations", "all: {ignoreDifferences: ''}"), "invalid-target", "\"*/*\":".into()),
        (cm("resource.exclusions", "- kinds: [Cilium*]"), "glob-not-allowed", "match: {kinds: [\"Cilium*\"]}".into()),
        (
            cm("resource.exclusions", "- {apiGroups: [''], kinds: [Job]}"),
            "wrong-group",
            "{apiGroups: [\"batch\"], kinds: [Job]}".into(),
        ),
        (differences("{kind: Widget}"), "wrong-group", "{group: GROUP, kind: Widget}".into()),
        (cm(&split("ignoreDifferences.Widget"), rule), "wrong-group", split("ignoreDifferences.GROUP_Widget:")),
        (cm(&split("health.apps_Deploymnet"), "return {}"), "wrong-group", split("health.apps_Deployment:")),
        (app("{syncPolicy: {ignoreDifferences: []}}"), "misplaced", "spec: {ignoreDifferences: [...]}".into()),
        (app("{ignoreResourceUpdates: []}"), "misplaced", "annotations: {refreshd/ignore-updates: \"[...]\"}".into()),
        (differences("{kind: Rollout}"), "wrong-group", "{group: \"argoproj.io\", kind: Rollout}".into()),
        (
            differences("{group: apps/v1, kind: Deployment}"),
            "wrong-group",
            "{group: \"apps\", kind: Deployment}".into(),
        ),
        (differences("{kind: Secret, name: '*'}"), "glob-not-allowed", "name: \"\"".into()),
        (app("{ignoreDifference: []}"), "unknown-key", "ignoreDifferences:".into()),
    ] {
        let finding = finding(&text);
        assert_eq!((finding.severity, finding.code, finding.fix), (Severity::Error, code, Some(fix)), "{text}");
    }
}

#[test]
fn a_narrowed_exclusion_is_an_error_whose_fix_is_a_rule_of_refreshds() {
    let text = argocd_cm(&[("resource.exclusions", "- {apiGroups: [batch], kinds: [Job], names: ['migrate-*']}")]);
    assert!(!excludes(&load(&text).policy, "batch", "Job"));
    let moved = clean(&own_rule(&finding(&text).fix.unwrap()));
    assert!(moved.rules().any(|rule| rule.matcher().names.iter().any(|name| name.matches("migrate-1"))));
}

#[test]
fn rules_for_everything_are_errors() {
    for (text, code) in [
        (
            argocd_cm(&[("resource.exclusions", "- {apiGroups: ['*'], kinds: ['*'], clusters: ['*']}")]),
            "matches-everything",
        ),
        (own_rule("{name: a, match: {kinds: ['*']}, mute: true}"), "matches-everything"),
        (argocd_cm(&[("resource.customizations.ignoreDifferences.all", "jsonPointers: [/spec]")]), "hides-everything"),
    ] {
        assert_eq!((finding(&text).severity, finding(&text).code), (Severity::Error, code));
    }
    clean(&argocd_cm(&[("resource.exclusions", "- {apiGroups: ['*'], kinds: ['*'], clusters: ['https://old']}")]));
    clean(&argocd_cm(&[("resource.exclusions", "- {kinds: [Job], clusters: ['https*.example.com']}")]));
}
