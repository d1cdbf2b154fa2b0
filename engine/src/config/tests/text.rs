//! YAML and JSON in the shapes that tools and editors give them.

use super::*;

const EXCLUDE_JOBS: (&str, &str) = ("resource.exclusions", "- apiGroups: [batch]\n  kinds: [Job]");

#[test]
fn the_same_objects_give_the_same_policy_however_they_are_saved() {
    let (config_map, shop) = (argocd_cm(&[EXCLUDE_JOBS]), app("{project: web}"));
    let plain = format!("{config_map}---\n{shop}");
    let item = |text: &str| format!("- {}\n", text.trim_end().replace('\n', "\n  "));
    let json = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm", "labels": {"a": "😀"}},
            "data": {EXCLUDE_JOBS.0: EXCLUDE_JOBS.1}}),
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "shop"},
            "spec": {"project": "web"}}),
    ];
    let unrelated = "apiVersion: app.k8s.io/v1beta1\nkind: Application\nmetadata: {name: '{{ other }}'}\n";
    let expected = clean(&plain).digest();
    for text in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        format!("---\n# Source: a.yaml\n---\n{shop}...\n---\n{unrelated}---\nnull\n---\n{config_map}---\n"),
        format!("{plain}---\n{plain}"),
        plain.replace("ConfigMap", "configmap"),
        plain.replace("apiGroups", "apigroups").replace("apiVersion", "apiversion"),
        plain.replace("- apiGroups: [batch]", "- <<: [{apiGroups: [batch], kinds: [Pod]}, {apiGroups: [apps]}]"),
        format!("apiVersion: v1\nitems:\n{}{}kind: List\n", item(&config_map), item(&shop)),
        format!("kind: ConfigMapList\nitems:\n{}---\n{shop}", item(&config_map.replace("kind: ConfigMap\n", ""))),
        format!("{:#}", json!({"kind": "List", "items": json})).replace("\n  ", "\n\t").replace('😀', r"\ud83d\ude00"),
        format!("{}\n{:#}", json[0], json[1]),
        json!(json).to_string(),
    ] {
        assert_eq!(clean(&text).digest(), expected, "{text}");
    }
    assert_ne!(clean(&shop).digest(), expected);
}

#[test]
fn a_line_inside_a_string_is_the_line_in_the_file() {
    let broken = argocd_cm(&[("resource.exclusions", "\n\n# jobs\n- kinds: [Job]\n  grups: [batch]")]);
    assert_eq!(finding(&broken).origin.line, 10);
    assert_eq!(finding(&broken.replace('\n', "\r\n")).origin.line, 10);
    assert_eq!(finding(&argocd_cm(&[("resource.exclusions", "- kinds: [Job]\n- apiGroups: *.io")])).origin.line, 7);
    assert_eq!(finding(&argocd_cm(&[("resource.customizations.health.a.io_A", "hs = {}\nif if")])).origin.line, 7);
    assert_eq!(
        finding("{\"kind\": \"Pod\"}\n\n{\n\"kind\": \"Rules\", \"apiVersion\": \"refreshd/v1\",\n\"rules\": 1}")
            .origin
            .line,
        5
    );
}

#[test]
fn what_is_no_manifest_is_called_by_its_name() {
    for (text, cause) in [
        ("configs:\n  cm:\n    timeout.reconciliation: 60s\n", "Helm values file"),
        ("argo-cd:\n  configs:\n    cm: {a: b}\n", "Helm values file"),
        ("kind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n", ":3: this is an unrendered template"),
        ("{{- if .Values.enabled }}\nkind: ConfigMap\n{{- end }}\n", "unrendered template"),
        (&app("{destination: {server: '{{ .Values.server }}'}}"), "unrendered template"),
        ("resource.exclusions: |\n  - kinds: [Job]\n", "keys of argocd-cm"),
        ("rules:\n- {name: a, match: {kinds: [Job]}, mute: true}\n", "apiVersion: refreshd/v1"),
        ("```yaml\nkind: ConfigMap\n```\n", "Markdown code fence"),
        ("kind: Pod\nmetadata:\u{a0}a\nspec: b\n", "no-break space"),
        (&argocd_cm(&[EXCLUDE_JOBS]).replace("ConfigMap", "ConfigMaps"), "must have `apiVersion: v1`"),
        ("just words", "it has no `kind`"),
        (" \n", "the file is empty"),
        ("kind: ConfigMap\ndata:\n  a: b\n c: d\n", ":4: it is not valid YAML"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
    let bomb: String = ["a0: &a0 x\n".into()].into_iter().chain((0..30).map(level)).collect();
    assert!(refusal(&bomb).contains("aliases"));
    assert!(finding(&argocd_cm(&[("resource.exclusions", &bomb)])).cause.contains("aliases"));
    let chain: String = (0..300).map(|n| format!("a{}: &a{} [*a{n}]\n", n + 1, n + 1)).collect();
    assert!(refusal(&format!("a0: &a0 x\n{chain}")).contains("nested deeper"));
    for nested in ["[".repeat(100_000), "- ".repeat(100_000), "[".repeat(100_000) + &"]".repeat(100_000)] {
        assert!(refusal(&nested).contains("nested deeper"), "{}", refusal(&nested));
    }
    assert!(refusal("a: &a [*a]").contains("its own anchor"));
}

#[test]
fn one_object_with_two_contents_is_ambiguous() {
    let cause = refusal(&format!("{}---\n{}", app("{project: a}"), app("{project: b}")));
    assert_eq!(cause, "config.yaml:6: Application `argocd/shop` is also at config.yaml:1, with other content");
    let other = ("resource.exclusions", "");
    assert!(refusal(&format!("{}---\n{}", argocd_cm(&[EXCLUDE_JOBS]), argocd_cm(&[other]))).contains("also at"));
}

#[test]
fn the_control_namespace_is_that_of_argocd_cm_unless_given() {
    let placed =
        |namespace| argocd_cm(&[EXCLUDE_JOBS]).replace("argocd-cm}", &format!("argocd-cm, namespace: {namespace}}}"));
    assert!(clean(&format!("{}---\n{}", app("{}"), placed("gitops"))).app("gitops/shop").is_some());
    let both = format!("{}---\n{}", placed("one"), placed("two").replace("Job", "CronJob"));
    assert!(load(&both).findings.iter().any(|finding| finding.severity == Severity::Fatal));

    let mut manifests = Manifests::new(&Options { control_namespace: Some("two".into()), ..Options::default() });
    manifests.add_file("config.yaml", &both, true);
    let Loaded { policy, findings } = manifests.finish();
    assert!(excludes(&policy, "batch", "CronJob") && !excludes(&policy, "batch", "Job"));
    assert_eq!(findings.iter().map(|finding| finding.code).collect::<Vec<_>>(), ["other-namespace"]);
}

#[test]
fn a_placeholder_in_a_tracking_setting_is_refused() {
    for (key, value) in [("installationID", "{{ .Values.id }}"), ("application.instanceLabelKey", "${LABEL}")] {
        assert!(refusal(&argocd_cm(&[(key, value)])).contains("unrendered template"));
    }
}

#[test]
fn helms_notes_and_empty_maps_are_passed_over() {
    let policy = clean(&format!("Pulled: a.io/chart:1\nDigest: sha256:0\n---\n{{}}\n---\n{}", app("{}")));
    assert_eq!(policy.apps().len(), 1);
}

#[test]
fn documents_that_run_together_are_refused() {
    let cause = refusal(&(argocd_cm(&[EXCLUDE_JOBS]) + &app("{}")));
    assert!(cause.starts_with("config.yaml:9: ") && cause.contains("`---`"), "{cause}");
}
