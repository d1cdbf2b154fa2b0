//! Which of one object's fields a rule may ignore.
//!
//! A rule names only fields that were themselves seen to change often on that very object. Scaled counts never
//! qualify a field, so a change that a sample missed, or caught by luck, is hidden by nothing.

use std::collections::{BTreeMap, BTreeSet};

use refreshd_engine::{
    Reason,
    diff::{Field, FieldChange, How, Step},
};

use crate::history::{
    entry::Kind,
    noise::{Pattern, status_changes},
};

const RBAC_GROUPS: [&str; 2] = ["rbac.authorization.k8s.io", "authorization.openshift.io"];
/// These lists say what runs. None is ignored whole, nor is any list inside one.
const WORKLOAD_LISTS: [&str; 7] =
    ["containers", "initContainers", "ephemeralContainers", "volumes", "env", "args", "command"];

/// Argo CD's own field manager.
const SYNC_MANAGER: &str = "argocd-controller";
/// Argo CD is putting a field back if it makes this many of its changes for each by another writer.
const LEAST_SYNC_SHARE: f64 = 0.2;
/// A field that is behind less of an object's refreshes is rare beside its noise, however long it has been watched.
const LEAST_SHARE: f64 = 0.05;

/// What makes a field noise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Threshold {
    /// Changes that were seen.
    pub seen: u64,
    /// Changes in all, for the time covered.
    pub events: f64,
}

/// The fields of a rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cure {
    pub ignored: BTreeSet<Field>,
    pub unordered: BTreeSet<Field>,
    /// Some of `ignored` are lists.
    pub whole_lists: bool,
}

/// How often a field changed.
#[derive(Clone, Copy, Debug, Default)]
struct Frequency {
    seen: u64,
    events: f64,
    refreshes: f64,
}

/// A noisy field that no rule should hide, why not, and its refreshes.
pub(super) type Refusal = (Field, &'static str, f64);

/// Why no field of a kind may be ignored, if so.
pub(super) fn protection(kind: &Kind) -> Option<&'static str> {
    if kind.group.is_empty() && kind.kind == "Secret" {
        return Some("no rule is suggested for Secrets");
    }
    RBAC_GROUPS.contains(&&*kind.group).then_some("no rule is suggested for RBAC")
}

impl Cure {
    /// The fields that are noise and safe to ignore, less those that would save nothing; and those that are not safe.
    pub fn find(patterns: &[Pattern<'_>], threshold: Threshold) -> (Self, Vec<Refusal>) {
        let mut frequencies = BTreeMap::<(&Field, How), Frequency>::new();
        for pattern in patterns {
            for change in obstacles(pattern).into_iter().flatten() {
                let frequency = frequencies.entry((&change.field, change.how)).or_default();
                frequency.seen += pattern.seen;
                frequency.events += pattern.events;
                frequency.refreshes += pattern.refreshes();
            }
        }
        let (mut safe, mut refusals) = (Self::default(), Vec::new());
        let all: f64 = patterns.iter().map(|pattern| pattern.events).sum();
        // A list comes before what is inside it.
        for (&(field, how), frequency) in &frequencies {
            let is_noise =
                frequency.seen >= threshold.seen && frequency.events >= threshold.events.max(all * LEAST_SHARE);
            if !is_noise || safe.ignored.iter().any(|list| field.is_within(list)) {
                continue;
            }
            match danger(field, how, patterns, threshold) {
                Some(why) => refusals.push((field.clone(), why, frequency.refreshes)),
                None if how == How::Order => _ = safe.unordered.insert(field.clone()),
                None => _ = safe.ignored.insert(field.clone()),
            }
        }
        let used: Vec<_> =
            patterns.iter().filter(|pattern| safe.saves(pattern)).filter_map(obstacles).flatten().collect();
        safe.ignored.retain(|field| used.iter().any(|change| change.field.is_within(field)));
        let Self { ignored, unordered, .. } = &mut safe;
        unordered.retain(|list| used.iter().any(|change| change.field == *list) && !ignored.contains(list));
        safe.whole_lists = safe.ignored.iter().any(|field| frequencies.contains_key(&(field, How::Items)));
        (safe, refusals)
    }

    /// Whether the pattern's events would have been skipped.
    pub fn saves(&self, pattern: &Pattern<'_>) -> bool {
        let covers = |change: &&FieldChange| {
            // No rule but `listOrder` narrows the stand-in.
            let can_ignore = !(pattern.setting.stand_in && change.field.starts_with(&["status"]));
            (change.how == How::Order && self.unordered.contains(&change.field))
                || (can_ignore && self.ignored.iter().any(|field| change.field.is_within(field)))
        };
        obstacles(pattern).is_some_and(|changes| !changes.is_empty() && changes.iter().all(covers))
    }
}

/// The changes that would all have to be ignored for a skip. `None` if no rule could bring one about.
fn obstacles<'a>(pattern: &Pattern<'a>) -> Option<Vec<&'a FieldChange>> {
    let diff = pattern.diff.filter(|diff| !diff.more_counted)?;
    if pattern.reason == Reason::Changed {
        return Some(diff.counted.iter().collect());
    }
    let only_order = status_changes(diff).all(|change| change.how == How::Order);
    let elsewhere = diff.counted.iter().filter(|change| !change.field.starts_with(&["status"]));
    let curable = pattern.setting.stand_in && !diff.more_ignored && only_order && status_changes(diff).count() > 0;
    curable.then(|| status_changes(diff).chain(elsewhere).collect())
}

/// Why a rule for a noisy field could hide more than the noise, if it could.
fn danger(field: &Field, how: How, patterns: &[Pattern<'_>], threshold: Threshold) -> Option<&'static str> {
    let changes = || {
        let diffs = patterns.iter().filter_map(|pattern| Some((pattern, pattern.diff?)));
        diffs.flat_map(|(pattern, diff)| diff.counted.iter().map(move |change| (change, pattern.events)))
    };
    let inside = || changes().filter(|(change, _)| change.field.is_within(field));
    let in_workload =
        field.0.iter().any(|step| matches!(step, Step::Key(key) if WORKLOAD_LISTS.contains(&key.as_str())));
    let is_in_map = |map| field.0.len() == 3 && field.starts_with(&["metadata", map]);
    let shifts = |list: &FieldChange| list.how != How::Value && list.field != *field && field.is_within(&list.field);

    let (mut by_sync, mut by_others) = (0.0, 0.0);
    for (pattern, diff) in patterns.iter().filter_map(|pattern| Some((pattern, pattern.diff?))) {
        if diff.counted.iter().any(|change| change.field.is_within(field)) {
            *if diff.manager == SYNC_MANAGER { &mut by_sync } else { &mut by_others } += pattern.events;
        }
    }
    let mut by_name = BTreeMap::<Field, f64>::new();
    for (change, events) in inside().filter(|(change, _)| change.field != *field) {
        *by_name.entry(change.field.in_any_item()).or_default() += events;
    }
    let is_odd = |step: &Step| matches!(step, Step::Key(key) if key.is_empty() || key.contains(['*', ']']));
    Some(if field.pointer().is_none() || field.0.iter().any(is_odd) {
        "its key is too long, or would be taken for a mistake in a pointer"
    } else if changes().any(|(change, _)| shifts(change)) {
        "its place in its list changes"
    } else if field.starts_with(&["metadata"]) && !is_in_map("annotations") && !is_in_map("labels") {
        "it is metadata that Kubernetes acts on"
    } else if how != How::Value && in_workload {
        "it says what a workload runs"
    } else if by_others > 0.0 && by_sync > by_others * LEAST_SYNC_SHARE {
        "Argo CD and another writer both keep setting it, so it is drift"
    } else if how == How::Order {
        return None;
    } else if inside().any(|(change, _)| change.delicate) {
        "it is or holds an image, or has several writers"
    } else if inside().any(|(change, _)| change.how == How::Whole)
        || matches!(&field.0[..], [Step::Key(key)] if key == "spec" || key == "data")
    {
        "it may hold other fields"
    } else if by_name.values().any(|events| events.round() < threshold.seen as f64) {
        "it holds a field that changed only rarely"
    } else {
        return None;
    })
}
