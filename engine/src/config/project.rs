//! An AppProject. A broken entry never leaves an object out: it forbids nothing, or allows everything.

use super::{
    fields::Fields,
    finding::{Report, Severity::Error},
    lint,
    node::Node,
};
use crate::{
    glob::Glob,
    policy::{Project, ResourcePattern},
};

const NAMESPACE_WHITELIST: &str = "namespaceResourceWhitelist";
const NAMESPACE_BLACKLIST: &str = "namespaceResourceBlacklist";
const CLUSTER_WHITELIST: &str = "clusterResourceWhitelist";
const CLUSTER_BLACKLIST: &str = "clusterResourceBlacklist";
const ORPHANS: &str = "orphanedResources";
const IGNORE: &str = "ignore";

pub(super) fn read(object: &Node, report: &mut Report) -> Project {
    let spec = object.field("spec").cloned().unwrap_or_default();
    let keys = [NAMESPACE_WHITELIST, NAMESPACE_BLACKLIST, CLUSTER_WHITELIST, CLUSTER_BLACKLIST, ORPHANS];
    report.near_misses(Some(&spec), &keys);
    report.near_misses(spec.field(ORPHANS), &[IGNORE]);
    let labels = object.at(&["metadata", "labels"]).map_or(&[][..], Node::entries).iter();
    Project {
        name: object.str_at(&["metadata", "name"]).into(),
        labels: labels.map(|(key, value)| (key.value.to_string(), value.as_str().unwrap_or_default().into())).collect(),
        namespace_whitelist: list(&spec, NAMESPACE_WHITELIST, report),
        namespace_blacklist: list(&spec, NAMESPACE_BLACKLIST, report).unwrap_or_default(),
        cluster_whitelist: list(&spec, CLUSTER_WHITELIST, report).unwrap_or_default(),
        cluster_blacklist: list(&spec, CLUSTER_BLACKLIST, report).unwrap_or_default(),
        orphans: spec.at(&[ORPHANS]).map(|orphans| list(orphans, IGNORE, report).unwrap_or_default()),
    }
}

fn list(parent: &Node, key: &str, report: &mut Report) -> Option<Vec<ResourcePattern>> {
    let allows = [NAMESPACE_WHITELIST, CLUSTER_WHITELIST].contains(&key);
    let if_broken = allows.then(ResourcePattern::any);
    Some(match report.list(key, parent.at(&[key])?) {
        Some(entries) => entries.iter().filter_map(|entry| pattern(key, entry, report).or(if_broken.clone())).collect(),
        None => if_broken.into_iter().collect(),
    })
}

fn pattern(list: &str, entry: &Node, report: &mut Report) -> Option<ResourcePattern> {
    let mut fields = Fields::new(entry, report, Error);
    let [group, mut kind, mut name] = ["group", "kind", "name"].map(|key| fields.text(key).unwrap_or_default());
    if !fields.finish() {
        return None;
    }
    if kind.value.is_empty() {
        if list != IGNORE || entry.entries().is_empty() {
            report.error(entry.line, "no-effect", format!("an entry of `{list}` has no `kind`"));
            return None;
        }
        kind.value = "*".into();
    }
    if !name.value.is_empty() && list.starts_with("namespace") {
        report.error(name.line, "unknown-key", format!("Argo CD drops `name` from `{list}`, and takes the whole kind"));
        name.value = if list == NAMESPACE_WHITELIST { "".into() } else { name.value };
    }
    lint::group_and_kind(&group.value, &kind, report);
    let dialect = if list == IGNORE { Glob::new } else { Glob::shell };
    let [group, kind, name_glob] = [&group, &kind, &name].map(|text| report.glob_in(dialect, text));
    Some(ResourcePattern { group: group?, kind: kind?, name: Some(name_glob?).filter(|_| !name.value.is_empty()) })
}
