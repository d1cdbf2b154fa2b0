//! Configuration: text or JSON in, plain values and findings out.
//!
//! [`Manifests`] makes a whole policy from files. The functions here compile one Kubernetes object each, and never
//! fail: what is broken is left out and reported. Nothing is ever left out in a way that would skip more.

mod additions;
mod application;
mod argocd_cm;
pub mod cases;
mod fields;
mod filters;
mod finding;
mod ignored;
mod lint;
mod manifests;
mod node;
mod overrides;
mod project;
mod rules;
mod secret;
#[cfg(test)]
mod tests;
mod unread;
mod values;
mod yaml;

use foldhash::HashMap;
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

pub use self::{
    additions::Additions,
    finding::{Finding, Severity},
    manifests::{Loaded, Manifests, Options},
    rules::schema as rules_schema,
};
use self::{finding::Report, node::Node};
use crate::{
    policy::{Application, ClusterSecret, Project, Settings},
    rule::Rule,
};

/// The name of Argo CD's main ConfigMap.
pub const ARGOCD_CM: &str = "argocd-cm";
/// The label, with the value `true`, of a ConfigMap that holds refreshd's rules.
const RULES_LABEL: &str = "refreshd/rules";
/// The label, with the value `cluster`, of a cluster Secret.
const SECRET_TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";

/// Reads a file that holds one object in YAML or JSON, or says why it does not.
pub fn object(text: &str) -> Result<Value, String> {
    let mut objects = Vec::new();
    let read = yaml::file(text, |node| objects.extend((!node.is_null()).then(|| node.to_json())));
    read.map_err(|fault| format!("line {}: {}", fault.line, fault.cause))?;
    let [object] = objects.try_into().map_err(|all: Vec<_>| format!("it holds {} documents, not one", all.len()))?;
    Ok(object)
}

/// Compiles an Application.
pub fn application(object: &Value) -> (Application, Vec<Finding>) {
    compile("Application", object, application::read)
}

/// Compiles an AppProject.
pub fn project(object: &Value) -> (Project, Vec<Finding>) {
    compile("AppProject", object, project::read)
}

/// Reads a cluster Secret's server, name and `skip-reconcile`, and nothing else.
pub fn cluster_secret(object: &Value) -> (Option<ClusterSecret>, Vec<Finding>) {
    compile("Secret", object, secret::read)
}

/// Compiles the control namespace's ConfigMaps: argocd-cm, and those labelled `refreshd/rules`. Others are passed over.
/// Without argocd-cm, the stock rules apply. Give them in order of name, so that the policy's digest is stable.
pub fn settings<'a>(
    control_namespace: &str,
    config_maps: impl IntoIterator<Item = &'a Value>,
) -> (Settings, Vec<Finding>) {
    let config_maps = config_maps.into_iter().map(Node::from).map(|object| (described("ConfigMap", &object), object));
    let mut report = Report::default();
    (settings_of(control_namespace, config_maps, Vec::new(), &mut report), report.findings)
}

fn compile<T>(kind: &str, object: &Value, read: fn(&Node, &mut Report) -> T) -> (T, Vec<Finding>) {
    let object = Node::from(object);
    let mut report = Report { file: described(kind, &object), ..Report::default() };
    (read(&object, &mut report), report.findings)
}

fn described(kind: &str, object: &Node) -> SmolStr {
    format_smolstr!("{kind} {}/{}", object.str_at(&["metadata", "namespace"]), object.str_at(&["metadata", "name"]))
}

/// Each ConfigMap comes with its file.
fn settings_of(
    control_namespace: &str,
    config_maps: impl IntoIterator<Item = (SmolStr, Node)>,
    mut own_rules: Vec<Rule>,
    report: &mut Report,
) -> Settings {
    let mut settings = None;
    for (file, object) in config_maps {
        report.file = file;
        let data = object.field("data").cloned().unwrap_or_default();
        if object.str_at(&["metadata", "name"]) == ARGOCD_CM {
            settings = Some(argocd_cm::read(&data, report));
        } else if holds_rules(&object) {
            for (key, string) in data.entries() {
                match yaml::embedded(string) {
                    Ok(documents) => own_rules.extend(documents.iter().flat_map(|rules| rules::read(rules, report))),
                    Err(error) => drop(report.fatal(error.line, "syntax", format!("`{}`: {}", key.value, error.cause))),
                }
            }
        }
    }
    let mut origins = HashMap::default();
    own_rules.sort_by(|one, other| one.name.cmp(&other.name));
    for rule in &own_rules {
        if let Some(first) = origins.insert(&rule.name, &rule.origin) {
            report.file = rule.origin.file.clone();
            let cause = format!("the rule at {first} is also named `{}`, so reports cannot tell them apart", rule.name);
            report.warn(rule.origin.line, "duplicate-name", cause);
        }
    }
    let mut settings = settings.unwrap_or_else(|| argocd_cm::stock(report));
    settings.control_namespace = control_namespace.into();
    settings.rules.extend(own_rules);
    settings
}

fn label<'n>(object: &'n Node, key: &str) -> Option<&'n Node> {
    object.at(&["metadata", "labels"])?.key(key)
}

fn annotation<'n>(object: &'n Node, key: &str) -> Option<&'n Node> {
    object.at(&["metadata", "annotations"])?.key(key)
}

fn holds_rules(config_map: &Node) -> bool {
    label(config_map, RULES_LABEL).and_then(Node::as_bool) == Some(true)
}

fn skips_reconcile(object: &Node) -> bool {
    annotation(object, "argocd.argoproj.io/skip-reconcile").and_then(Node::as_bool) == Some(true)
}
