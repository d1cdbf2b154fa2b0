//! argocd-cm as a whole.

use std::collections::BTreeMap;

use super::{
    fields::Fields,
    filters::{self, EXCLUSIONS, INCLUSIONS, SELECTORS},
    finding::{Report, Severity::Error, likely, shown},
    node::{Node, Text},
    overrides::{self, Overrides},
    yaml,
};
use crate::{
    glob::Glob,
    ignore::{Ignore, Pointer},
    matcher::Matcher,
    policy::Settings,
    rule::{Action, Rule},
    tracking::{DEFAULT_TRACKING_LABEL, Tracking},
};

/// The origin of the stock rules.
pub(super) const STOCK: &str = "stock argocd-cm";
const COMPARE_OPTIONS: &str = "resource.compareoptions";
const ENABLED: &str = "resource.ignoreResourceUpdatesEnabled";
const METHOD: &str = "application.resourceTrackingMethod";
const LABEL_KEY: &str = "application.instanceLabelKey";
const INSTALLATION: &str = "installationID";
pub(super) const TRACKING_KEYS: [&str; 3] = [METHOD, LABEL_KEY, INSTALLATION];
const GLOBAL_PROJECTS: &str = "globalProjects";
const KEYS: [&str; 10] = [
    EXCLUSIONS,
    INCLUSIONS,
    SELECTORS,
    overrides::KEY,
    COMPARE_OPTIONS,
    ENABLED,
    METHOD,
    LABEL_KEY,
    INSTALLATION,
    GLOBAL_PROJECTS,
];

/// The settings of a stock install.
pub(super) fn stock(report: &mut Report) -> Settings {
    let mut data = Node::default();
    // A test holds that it parses.
    yaml::file(include_str!("stock.yaml"), |document| data = document).ok();
    report.file = STOCK.into();
    read(&data, report)
}

/// Reads the ConfigMap's `data`.
pub(super) fn read(data: &Node, report: &mut Report) -> Settings {
    let mut settings = Settings { tracking: tracking(data, report), ..Settings::default() };
    let given = |key| data.key(key).filter(|value| value.as_str() != Some(""));
    settings.suppression = given(ENABLED).is_none_or(|value| report.boolean(ENABLED, value) == Some(true));
    compare_options(given(COMPARE_OPTIONS), &mut settings, report);

    settings.rules.extend(entries(data, EXCLUSIONS, report, filters::exclusion).into_iter().flatten());
    settings.rules.extend(entries(data, SELECTORS, report, filters::selector).into_iter().flatten());
    // To drop one inclusion would exclude what it names, so they stand or fall together.
    let inclusions = entries(data, INCLUSIONS, report, filters::inclusion).into_iter().collect::<Option<_>>();
    settings.inclusions = inclusions.unwrap_or_default();
    let global_projects = entries(data, GLOBAL_PROJECTS, report, filters::global_project);
    settings.global_projects = global_projects.into_iter().map_while(|project| project).collect();

    let mut overrides = Overrides::default();
    if let Some(block) = given(overrides::KEY).filter(|block| !overrides.read_block(block, report)) {
        settings.suppression = false;
        report.warn(block.line, "no-effect", "no update is skipped by its content: that block may hold health checks");
    }
    let mut lines = BTreeMap::new();
    for (key, value) in data.entries() {
        match key.value.strip_prefix(overrides::KEY).and_then(|rest| rest.strip_prefix('.')) {
            Some(rest) => overrides.read_split(key, rest, value, report),
            None if KEYS.contains(&key.value.as_str()) => {}
            None => {
                misspelt(key, report);
                continue;
            }
        }
        if let Some(first) = lines.insert(&key.value, key.line) {
            let cause = format!("{} is also given on line {first}, which is lost", shown(&key.value));
            report.error(key.line, "duplicate-key", cause);
        }
    }
    overrides.compile(&mut settings, report);
    settings
}

/// What `read` makes of each entry of the list under `key`.
fn entries<T>(
    data: &Node,
    key: &str,
    report: &mut Report,
    read: fn(&Node, &mut Report) -> Option<T>,
) -> Vec<Option<T>> {
    let list = data.key(key).and_then(|string| report.document(key, string)).unwrap_or_default();
    report.list(key, &list).unwrap_or_default().iter().map(|entry| read(entry, report)).collect()
}

/// argocd-cm has many keys that are not ours, so only one that is very like one of ours is reported.
fn misspelt(key: &Text, report: &mut Report) {
    let prefix_end = key.value.match_indices('.').nth(1).map_or(key.value.len(), |(at, _)| at);
    let (prefix, rest) = key.value.split_at(prefix_end);
    let is_near = |name: &&str| strsim::osa_distance(&name.to_lowercase(), &prefix.to_lowercase()) <= 2;
    let fix = if ["resource.ignoreResourceUpdates", "resource.ignoreDifferences"].contains(&prefix) {
        Some(key.value.replacen("resource", overrides::KEY, 1))
    } else {
        likely(prefix, KEYS).filter(is_near).map(|meant| format!("{meant}{rest}")).filter(|fix| *fix != key.value)
    };
    if let Some(fix) = fix {
        report.error(key.line, "unknown-key", format!("Argo CD has no key {}", shown(&key.value))).fix(fix + ":");
    }
}

fn tracking(data: &Node, report: &mut Report) -> Tracking {
    let text = |key| data.key(key).and_then(Node::as_text).unwrap_or_default();
    let (method, methods) = (text(METHOD), ["label", "annotation", "annotation+label"]);
    if method.value == "label" {
        let key = Some(text(LABEL_KEY).value).filter(|key| !key.is_empty());
        return Tracking::Label { key: key.as_deref().unwrap_or(DEFAULT_TRACKING_LABEL).into() };
    }
    if !method.value.is_empty() && !methods.contains(&method.value.as_str()) {
        let cause = format!("{} is no tracking method, and counts as `annotation`", shown(&method.value));
        report.error(method.line, "invalid-value", cause).fix =
            likely(&method.value, methods).map(|meant| format!("{METHOD}: {meant}"));
    }
    Tracking::Annotation { installation_id: text(INSTALLATION).value.into() }
}

/// Options that cannot be read may have turned either default off, so then both are off.
fn compare_options(string: Option<&Node>, settings: &mut Settings, report: &mut Report) {
    let options = string.map_or(Some(Node::default()), |string| report.document(COMPARE_OPTIONS, string));
    settings.app_ignore_differences = false;
    let Some(options) = options else { return };
    let mut fields = Fields::new(&options, report, Error);
    let differences = fields.flag("ignoreDifferencesOnResourceUpdates");
    let status = fields.node("ignoreResourceStatusField").cloned().unwrap_or_default();
    fields.node("ignoreAggregatedRoles");
    let is_ours = |key: &str| ["ignoreDifferencesOnResourceUpdates", "ignoreResourceStatusField"].contains(&key);
    if !fields.finish_tolerating(|key| !is_ours(key)) || differences == Some(false) {
        return;
    }
    settings.app_ignore_differences = true;
    let mut matcher = Matcher::default();
    match status.as_str() {
        Some("none" | "off") => return,
        _ if status.as_bool() == Some(false) => return,
        Some("crd") => {
            matcher.api_groups.push(Glob::literal("apiextensions.k8s.io"));
            matcher.kinds.push(Glob::literal("CustomResourceDefinition"));
        }
        Some("" | "all") => {}
        other => {
            let cause = "`ignoreResourceStatusField` must be all, crd or none; anything else counts as `all`";
            let meant = likely(other.unwrap_or_default(), ["all", "crd", "none"]);
            report.error(status.line, "invalid-value", cause).fix =
                meant.map(|meant| format!("ignoreResourceStatusField: {meant}"));
        }
    }
    let action = Action::Ignore(Ignore { pointers: vec![Pointer::new("/status")], ..Ignore::default() });
    settings.rules.push(Rule::new(COMPARE_OPTIONS.into(), report.origin(status.line), matcher, None, action));
}
