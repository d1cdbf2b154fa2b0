//! Configuration as people write it, and what comes of it.

mod argocd_cm;
mod findings;
mod objects;
mod rules;
mod text;

use serde_json::json;

use super::{Finding, Loaded, Manifests, Options, Severity};
use crate::Policy;

fn load(text: &str) -> Loaded {
    let mut manifests = Manifests::new(&Options { thorough: true, ..Options::default() });
    manifests.add_file("config.yaml", text, true);
    manifests.finish()
}

/// The policy of a configuration that must have no finding.
#[track_caller]
fn clean(text: &str) -> Policy {
    let loaded = load(text);
    assert_eq!(loaded.findings, []);
    loaded.policy
}

/// The one finding that a configuration must have.
#[track_caller]
fn finding(text: &str) -> Finding {
    let mut findings = load(text).findings;
    assert_eq!(findings.len(), 1, "{findings:#?} in {text}");
    findings.remove(0)
}

/// The cause that must stop the load.
#[track_caller]
fn refusal(text: &str) -> String {
    let finding = finding(text);
    assert_eq!(finding.severity, Severity::Fatal, "{finding}");
    finding.to_string()
}

/// An argocd-cm whose first value starts on line 6.
fn argocd_cm(data: &[(&str, &str)]) -> String {
    let entry = |(key, value): &(&str, &str)| format!("  {key}: |-\n    {}\n", value.replace('\n', "\n    "));
    let data: String = data.iter().map(entry).collect();
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: argocd-cm}}\ndata:\n{data}")
}

/// One rule of refreshd's own, on line 4.
fn own_rule(rule: &str) -> String {
    format!("apiVersion: refreshd/v1\nkind: Rules\nrules:\n- {rule}\n")
}

fn app(spec: &str) -> String {
    format!("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: shop}}\nspec: {spec}\n")
}

fn project(spec: &str) -> String {
    format!("apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {{name: default}}\nspec: {spec}\n")
}

/// An argocd-cm with one entry in one list of a rule for ConfigMaps.
fn ignoring(list: &str, entry: &str) -> String {
    argocd_cm(&[("resource.customizations.ignoreResourceUpdates.ConfigMap", &json!({list: [entry]}).to_string())])
}

/// The names of the rules that can select a kind.
fn rules_for<'p>(policy: &'p Policy, group: &str, kind: &str) -> Vec<&'p str> {
    policy.rules().filter(|rule| rule.matcher().selects_kind(group, kind)).map(|rule| rule.name.as_str()).collect()
}

fn excludes(policy: &Policy, group: &str, kind: &str) -> bool {
    policy.cluster("https://kubernetes.default.svc", "").excludes_kind(group, kind)
}
