//! What refreshed an app lately, and an object's last decisions.

use std::cmp::Reverse;

use refreshd_engine::diff::{Diff, FieldChange, How};
use refreshd_proto::v1;
use tonic::Status;

use super::{
    entry::{Entry, Kind, Moment, Name, Outcome},
    log::Log,
    noise::word,
    summary::{Place, Summary, limit},
};

/// Those of the built-in kinds that apps mostly hold.
const SHORT_NAMES: [(&str, &str); 17] = [
    ("cj", "CronJob"),
    ("cm", "ConfigMap"),
    ("crd", "CustomResourceDefinition"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("hpa", "HorizontalPodAutoscaler"),
    ("ing", "Ingress"),
    ("netpol", "NetworkPolicy"),
    ("ns", "Namespace"),
    ("pdb", "PodDisruptionBudget"),
    ("po", "Pod"),
    ("pv", "PersistentVolume"),
    ("pvc", "PersistentVolumeClaim"),
    ("rs", "ReplicaSet"),
    ("sa", "ServiceAccount"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];

/// An object that a request is about.
struct Found<'a> {
    place: &'a Place,
    log: &'a Log,
    entry: &'a Entry,
    refreshes: u64,
    /// Newest first.
    decisions: Vec<&'a (Moment, Outcome)>,
}

impl Summary {
    /// Tells the story of an app's objects, or of the objects with a kind and name.
    ///
    /// # Errors
    /// The request names neither, or both.
    pub fn explain(&self, request: &v1::ExplainRequest) -> Result<v1::ExplainResponse, Status> {
        if request.app.is_empty() == (request.kind.is_empty() || request.name.is_empty()) {
            return Err(Status::invalid_argument("give either an app, or a kind and a name"));
        }
        let logs = self.clusters(&request.cluster);
        let entries = logs.flat_map(|(place, log)| log.objects.values().map(move |entry| (place, log, &**entry)));
        let mut found: Vec<_> = entries.filter_map(|(place, log, entry)| find(request, place, log, entry)).collect();
        let limit = limit(request.limit);
        found.sort_unstable_by_key(|found| (Reverse(found.refreshes), found.place, &found.entry.name));
        if let Some(quieter) = found.get_mut(limit.div_ceil(2)..) {
            quieter.sort_by_key(|found| Reverse(found.decisions.first().map(|(moment, _)| *moment)));
        }
        Ok(v1::ExplainResponse {
            coverage: Some(self.coverage(&request.cluster)),
            more_objects: found.len().saturating_sub(limit) as u32,
            objects: found.iter().take(limit).map(story).collect(),
        })
    }
}

fn find<'a>(request: &v1::ExplainRequest, place: &'a Place, log: &'a Log, entry: &'a Entry) -> Option<Found<'a>> {
    let recent = entry.recent.iter().rev();
    if request.app.is_empty() {
        let found = || Found { place, log, entry, refreshes: entry.counts.refreshes, decisions: recent.collect() };
        return is_named(&entry.name, request).then(found);
    }
    let is_the_app = |app: &str| app == request.app || app.split_once('/').is_some_and(|(_, bare)| bare == request.app);
    let refreshed_it = |outcome: &Outcome| {
        log.settings.get(&outcome.setting).is_some_and(|setting| setting.apps.iter().any(|(app, _)| is_the_app(app)))
    };
    let refreshes = entry.tallies.iter().filter(|(outcome, _)| refreshed_it(outcome)).map(|(_, count)| count).sum();
    let decisions = recent.filter(|(_, outcome)| refreshed_it(outcome));
    (refreshes > 0).then(|| Found { place, log, entry, refreshes, decisions: decisions.collect() })
}

fn is_named(name: &Name, request: &v1::ExplainRequest) -> bool {
    name.name == request.name
        && (request.namespace.is_empty() || name.namespace == request.namespace)
        && spells(&request.kind.to_lowercase(), &name.kind)
}

/// Whether kubectl would take the text for the kind: singular, plural or short, with or without the group.
fn spells(text: &str, kind: &Kind) -> bool {
    let (word, group) = text.split_once('.').unwrap_or((text, &kind.group));
    let singular = kind.kind.to_lowercase();
    let is_kind = word.strip_prefix(&singular).is_some_and(|ending| matches!(ending, "" | "s" | "es"))
        || word.strip_suffix("ies").is_some_and(|stem| singular.strip_suffix('y') == Some(stem))
        || SHORT_NAMES.contains(&(word, &kind.kind));
    is_kind && group == kind.group
}

fn story(found: &Found<'_>) -> v1::ObjectStory {
    let past = |((unix_ms, _), outcome): &&(Moment, Outcome)| {
        let setting = found.log.settings.get(&outcome.setting).cloned().unwrap_or_default();
        let refresh = |(name, level): (_, _)| v1::PastRefresh { name: String::from(name), level: word(level) };
        let rule = |(name, origin): (_, _)| v1::AppliedRule { name: String::from(name), origin: String::from(origin) };
        v1::PastDecision {
            unix_ms: *unix_ms,
            r#type: word(outcome.change),
            verdict: if outcome.reason.refreshes() { "refresh" } else { "skip" }.into(),
            reason: word(outcome.reason),
            role: setting.role.map_or_else(|| "none".into(), word),
            apps: setting.apps.into_iter().map(refresh).collect(),
            owners: setting.owners.iter().map(|owner| found.place.reference(owner)).collect(),
            rules: setting.rules.into_iter().map(rule).collect(),
            fields: found.log.diffs.get(&outcome.diff).map(field_changes),
            fate: setting.fate.map(word),
        }
    };
    v1::ObjectStory {
        object: Some(found.place.reference(&found.entry.name)),
        events: found.entry.counts.events,
        refreshes: found.refreshes,
        decisions: found.decisions.iter().map(past).collect(),
    }
}

pub(crate) fn field_changes(diff: &Diff) -> v1::FieldChanges {
    let field = |change: &FieldChange, rule: Option<&str>| v1::ChangedField {
        field: change.field.to_string(),
        order_only: change.how == How::Order,
        rule: rule.filter(|rule| !rule.is_empty()).map(String::from),
    };
    v1::FieldChanges {
        changed: diff.counted.iter().map(|change| field(change, None)).collect(),
        ignored: diff.ignored.iter().map(|ignored| field(&ignored.change, Some(&ignored.rule))).collect(),
        truncated: diff.more_counted || diff.more_ignored,
        manager: diff.manager.to_string(),
    }
}
