//! Writes one cluster's decisions into its log. Every event passes here, so the common path is one lookup.

use std::{
    collections::hash_map::Entry as Slot,
    hash::{BuildHasher, Hash, Hasher},
    mem,
};

use foldhash::quality::FixedState;
use refreshd_engine::{Change, Decision, Object, Reason};

use super::{
    entry::{Counts, Entry, Id, NO_DIFF, Name, Outcome, Setting, clip, diff_bytes},
    log::Log,
    owners::Owners,
    ration::{Allowance, Claim},
};
use crate::observe::Decided;

/// A service keeps the current period and the one before. Periods start at the same time on every replica.
pub(super) const PERIOD_MS: i64 = 30 * 60_000;
/// An object's outcomes are searched on each of its events. Past this many, new ones count as not compared.
const MAX_TALLIES: usize = 48;
const MAX_RECORDING_TALLIES: usize = 2_048;
/// The most apps that are named for one decision.
const MAX_APPS: usize = 1_000;

/// One cluster's history on one replica.
#[derive(Debug, Default)]
pub(super) struct Recorder {
    pub current: Log,
    pub previous: Log,
    period: i64,
    owners: Owners,
    arrivals: u32,
    /// The time of the last event.
    pub active_ms: i64,
}

/// What holds for a run of events.
pub(super) struct Terms<'a> {
    pub now_ms: i64,
    /// For the two logs and the owners' names.
    pub budget: usize,
    /// `None` for a recording, which gets every diff.
    pub ration: Option<&'a Allowance<'a>>,
}

fn log_budget(budget: usize) -> usize {
    budget / 8 * 3
}

fn owners_budget(budget: usize) -> usize {
    budget / 4
}

impl Recorder {
    /// Forgets what is older than the period before this one.
    pub fn age(&mut self, now_ms: i64) {
        let period = now_ms / PERIOD_MS;
        if period > self.period {
            let ended = mem::take(&mut self.current);
            self.previous = if period == self.period + 1 { ended } else { Log::default() };
            self.period = period;
        }
    }

    /// Makes it fit a smaller budget.
    pub fn shrink(&mut self, budget: usize) {
        for log in [&mut self.current, &mut self.previous].into_iter().filter(|log| log.bytes > log_budget(budget)) {
            *log = log.within(log_budget(budget));
        }
        self.owners.shrink(owners_budget(budget));
    }

    /// Notes a decision. `previous` is the JSON of the delta's previous version, if that is at hand.
    pub fn record(&mut self, decided: &Decided<'_>, previous: Option<&[u8]>, terms: &Terms<'_>) {
        let (Some(change), Some(object)) = (decided.change, decided.object) else { return };
        let (decision, log) = (&decided.decision, &mut self.current);
        self.active_ms = terms.now_ms;
        if log.since_ms == 0 {
            log.since_ms = terms.now_ms;
        }
        let refreshes = if decision.reason.refreshes() { decision.apps.len().max(1) as u64 } else { 0 };
        let counts = if change == Change::Listed { Counts::default() } else { Counts::of(refreshes, decision.fate) };
        log.total += counts;

        let entry = match log.objects.entry(object.key.0) {
            Slot::Occupied(slot) => Some(slot.into_mut()),
            Slot::Vacant(slot) => {
                // A listing says nothing about noise, and would push out what does.
                let admitted = terms.ration.is_none_or(|ration| {
                    let claim = if refreshes > 0 { Claim::Rare } else { Claim::Unsettled };
                    change != Change::Listed && ration.entries.take(1, claim)
                });
                if admitted || change != Change::Modified {
                    self.owners.note(object, decision, owners_budget(terms.budget));
                }
                let entry = admitted.then(|| slot.insert(Box::new(Entry::new(Name::of(object)))));
                entry.inspect(|entry| log.bytes += entry.bytes())
            }
        };
        match entry {
            Some(entry) => {
                let mut outcome =
                    Outcome { change, reason: decision.reason, setting: setting_id(decision), diff: NO_DIFF };
                if entry.recent.back().is_none_or(|(_, last)| last.setting != outcome.setting) {
                    log.settings.entry(outcome.setting).or_insert_with(|| {
                        let owners = self.owners.path(object, &decision.owners, owners_budget(terms.budget));
                        let setting = setting(decision, owners);
                        log.bytes += setting.bytes();
                        setting
                    });
                }
                let previous =
                    previous.filter(|body| change == Change::Modified && may_compare(entry, decided, body, terms));
                if let Some(diff) = previous.and_then(|body| decided.diff_from(body)) {
                    outcome.diff = FixedState::default().hash_one(&diff).max(NO_DIFF + 1);
                    log.diffs.entry(outcome.diff).or_insert_with(|| {
                        log.bytes += diff_bytes(&diff);
                        diff
                    });
                }
                self.arrivals = self.arrivals.wrapping_add(1);
                entry.remember((terms.now_ms, self.arrivals), outcome);
                entry.counts += counts;
                let (limit, room) =
                    (terms.ration.map_or(MAX_RECORDING_TALLIES, |_| MAX_TALLIES), entry.tallies.capacity());
                if change != Change::Listed
                    && !entry.tally(outcome, 1, limit)
                    && !entry.tally(Outcome { diff: NO_DIFF, ..outcome }, 1, limit + MAX_TALLIES / 3)
                {
                    log.bytes += decision.apps.iter().map(|app| log.rest.add_app(&app.app, 1)).sum::<usize>();
                }
                log.bytes += (entry.tallies.capacity() - room) * size_of::<(Outcome, u64)>();
            }
            None if change == Change::Listed => {}
            None => count_in_rest(log, object, decision, counts),
        }
        if log.bytes > log_budget(terms.budget) {
            *log = log.within(log_budget(terms.budget) / 3 * 2);
        }
    }
}

fn count_in_rest(log: &mut Log, object: &Object<'_>, decision: &Decision<'_>, counts: Counts) {
    log.bytes += log.rest.add_kind(object.group(), &object.kind, counts);
    log.bytes += decision.apps.iter().map(|app| log.rest.add_app(&app.app, 1)).sum::<usize>();
}

fn may_compare(entry: &mut Entry, decided: &Decided<'_>, previous: &[u8], terms: &Terms<'_>) -> bool {
    let Some(ration) = terms.ration else { return true };
    let refreshes = decided.decision.reason.refreshes();
    let (compared, last_ms) = &mut entry.attention[usize::from(refreshes)];
    let claim = Claim::of(refreshes, *compared, terms.now_ms - mem::replace(last_ms, terms.now_ms));
    // Finding which rule ignored a field applies each rule again.
    let cost = (previous.len() + decided.delta.object.len()) * (1 + decided.decision.rules.len() / 8);
    let granted = ration.diffs.take(cost, claim);
    *compared = compared.saturating_add(granted.into());
    granted
}

/// Health changed, yet it has no name.
fn is_by_stand_in(decision: &Decision<'_>) -> bool {
    decision.reason == Reason::Health && decision.health.is_none()
}

fn setting_id(decision: &Decision<'_>) -> Id {
    let mut hasher = FixedState::default().build_hasher();
    (decision.role, decision.fate, is_by_stand_in(decision), &decision.owners[..], decision.apps.len())
        .hash(&mut hasher);
    decision.apps.iter().for_each(|app| (&app.app, app.level).hash(&mut hasher));
    decision.rules.iter().for_each(|rule| hasher.write_u64(rule.label_digest()));
    hasher.finish()
}

fn setting(decision: &Decision<'_>, owners: Vec<Name>) -> Setting {
    Setting {
        role: decision.role,
        apps: decision.apps.iter().take(MAX_APPS).map(|app| (clip(&app.app), app.level)).collect(),
        owners,
        rules: decision.rules.iter().map(|rule| (clip(&rule.name), clip(&rule.origin.to_string()))).collect(),
        stand_in: is_by_stand_in(decision),
        fate: decision.fate,
    }
}
