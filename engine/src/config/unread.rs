//! Documents that give the policy nothing, though their author may think that they do.

use super::{
    RULES_LABEL,
    finding::{Report, shown},
    node::Node,
    rules,
};

/// What `helm template` prints before a chart from an OCI registry.
const HELM_NOTES: [&str; 2] = ["Pulled", "Digest"];

/// Reports a ConfigMap that is not read, if it looks as though it was meant to be.
pub(super) fn config_map(config_map: &Node, report: &mut Report) {
    for (key, value) in config_map.field("data").map_or(&[][..], Node::entries) {
        if ["resource.exclusions", "resource.inclusions", "resource.customizations"]
            .iter()
            .any(|ours| key.value.starts_with(ours))
        {
            let cause = format!(
                "{} has no effect in the ConfigMap {}, only in argocd-cm (`configs.cm` in Helm values)",
                shown(&key.value),
                shown(config_map.str_at(&["metadata", "name"]))
            );
            report.error(key.line, "misplaced", cause);
        } else if value.as_str().is_some_and(|text| text.contains(rules::API_VERSION) && text.contains(rules::KIND)) {
            let cause = "these rules are not used, since their ConfigMap lacks the label";
            report.warn(key.line, "misplaced", cause).fix(format!("labels: {{{RULES_LABEL}: \"true\"}}"));
        }
    }
}

/// Says what a document without a `kind` is.
pub(super) fn without_kind(document: &Node, named: bool, report: &mut Report) {
    let has = |key: &str| document.field(key).is_some();
    let is_values = |node: &Node| {
        [&["configs", "cm"], &["configs", "params"], &["server", "config"]].iter().any(|path| node.at(*path).is_some())
    };
    let holds_settings = is_values(document) || document.entries().iter().any(|(_, chart)| is_values(chart));
    let cause = if holds_settings
        || (named && ["global", "configs", "controller", "image", "replicaCount"].into_iter().any(has))
    {
        "this is a Helm values file, not a manifest: give the output of `helm template -f` with it"
    } else if document.at(&["rules"]).and_then(|rules| rules.items().first()?.field("match")).is_some() {
        return drop(rules::read(document, report));
    } else if document.entries().iter().any(|(key, _)| key.value.starts_with("resource.")) {
        "these are keys of argocd-cm: give the whole ConfigMap, with them under `data`"
    } else if document.is_map() && document.entries().iter().all(|(key, _)| HELM_NOTES.contains(&key.value.as_str())) {
        return;
    } else if named || has("metadata") {
        "this is not a Kubernetes manifest: it has no `kind`"
    } else {
        return;
    };
    report.fatal(document.line, "not-a-manifest", cause);
}
