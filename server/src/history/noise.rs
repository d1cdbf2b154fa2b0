//! An object's refreshes, by what changed. Where only some were compared, those stand for the others.

use std::{cmp::Reverse, collections::BTreeMap};

use refreshd_engine::{
    Reason,
    diff::{Diff, FieldChange, How},
};
use refreshd_proto::v1;
use serde::Serialize;

use super::{
    entry::{Entry, Kind, Setting},
    log::Log,
};

/// How often something must have happened to one object to be called noise, by default.
pub(super) const MIN_CHANGES: u64 = 10;

/// Refreshes of one object that were alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern<'a> {
    pub reason: Reason,
    pub setting: &'a Setting,
    /// `None` if no event with this reason was compared.
    pub diff: Option<&'a Diff>,
    /// How many events were seen to be so.
    pub seen: u64,
    /// How many they stand for.
    pub events: f64,
}

impl<'a> Pattern<'a> {
    pub fn refreshes(&self) -> f64 {
        self.events * self.setting.apps.len().max(1) as f64
    }

    /// The fields that count. Ignored ones say more than the reason does only where the stand-in for health read them.
    pub fn causes(&self) -> impl Iterator<Item = &'a FieldChange> + use<'a> {
        self.diff.filter(|diff| self.setting.stand_in || !diff.counted.is_empty()).into_iter().flat_map(Diff::causes)
    }

    pub fn is_estimate(&self) -> bool {
        self.events.round() as u64 != self.seen
    }
}

/// Events are scaled only among those of the same object and reason.
pub(super) fn patterns<'a>(entry: &Entry, log: &'a Log) -> Vec<Pattern<'a>> {
    let refreshes = || entry.tallies.iter().filter(|(outcome, _)| outcome.reason.refreshes());
    let mut by_reason = BTreeMap::<Reason, (f64, f64)>::new();
    for (outcome, count) in refreshes() {
        let (all, compared) = by_reason.entry(outcome.reason).or_default();
        *all += *count as f64;
        *compared += if log.diffs.contains_key(&outcome.diff) { *count as f64 } else { 0.0 };
    }
    let patterns = refreshes().filter_map(|&(outcome, seen)| {
        let (diff, (all, compared)) = (log.diffs.get(&outcome.diff), by_reason[&outcome.reason]);
        let scale = if compared == 0.0 { 1.0 } else { diff.map(|_| all / compared)? };
        let setting = log.settings.get(&outcome.setting)?;
        Some(Pattern { reason: outcome.reason, setting, diff, seen, events: seen as f64 * scale })
    });
    patterns.collect()
}

/// The name that a reason, role, level or type of event has in JSON.
pub(super) fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|json| json.as_str().map(String::from)).unwrap_or_default()
}

/// Noise that no rule of `suggest` cures, by kind and cause.
#[derive(Default)]
pub(super) struct Advice(BTreeMap<(Kind, String), f64>);

impl Advice {
    pub fn add(&mut self, kind: &Kind, text: String, refreshes: f64) {
        *self.0.entry((kind.clone(), text)).or_default() += refreshes;
    }

    /// Notes those of an object's patterns that the stand-in for health is behind, if they are noise.
    pub fn add_stand_in<'a>(&mut self, kind: &Kind, patterns: impl Iterator<Item = &'a Pattern<'a>>) {
        let patterns: Vec<_> = patterns.filter(|pattern| pattern.setting.stand_in).collect();
        if patterns.iter().map(|pattern| pattern.events).sum::<f64>().round() < MIN_CHANGES as f64 {
            return;
        }
        let only_order = patterns.iter().filter(|pattern| pattern.diff.is_some_and(reorders_status));
        let refreshes = patterns.iter().map(|pattern| pattern.refreshes()).sum();
        let or_order =
            if only_order.count() > 0 { "; so would listOrder, where only a list's order changes" } else { "" };
        let text = format!(
            "with no health script at hand, any change of status refreshes; the kind's script would cure it{or_order}"
        );
        self.add(kind, text, refreshes);
    }

    pub fn finish(self, limit: usize) -> Vec<v1::Advice> {
        let advice = self.0.into_iter().map(|((kind, text), refreshes)| v1::Advice {
            kind: kind.to_string(),
            refreshes: refreshes.round() as u64,
            text,
        });
        let mut advice: Vec<_> = advice.collect();
        advice.sort_by_key(|advice| Reverse(advice.refreshes));
        advice.truncate(limit);
        advice
    }
}

/// The changes under `status`, whether a rule ignores them or not, since the stand-in reads them all.
pub(super) fn status_changes(diff: &Diff) -> impl Iterator<Item = &FieldChange> {
    let all = diff.counted.iter().chain(diff.ignored.iter().map(|ignored| &ignored.change));
    all.filter(|change| change.field.starts_with(&["status"]))
}

fn reorders_status(diff: &Diff) -> bool {
    status_changes(diff).any(|change| change.how == How::Order)
}
