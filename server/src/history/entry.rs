//! What history keeps about one object. It holds names, never values.

use std::{collections::VecDeque, fmt, ops::AddAssign};

use refreshd_engine::{
    Change, Fate, Level, Object, Reason, Role,
    diff::{Diff, IgnoredChange, Step},
};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// Kubernetes allows 253 bytes in most names; an app's has a namespace too.
const MAX_NAME_BYTES: usize = 320;
/// Ends a name that was cut.
const ELLIPSIS: char = '…';
/// How many of an object's decisions are kept.
const RECENT: usize = 8;
/// What an allocator adds to an allocation.
const OVERHEAD_BYTES: usize = 32;

/// The key of a [`Setting`] or a [`Diff`] in a log. Equal ones have the same on every replica.
pub(super) type Id = u64;
/// The versions were not compared.
pub(super) const NO_DIFF: Id = 0;

/// Cuts a caller's text to a length that is safe to keep.
pub(super) fn clip(text: &str) -> SmolStr {
    if text.len() <= MAX_NAME_BYTES {
        return text.into();
    }
    format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(MAX_NAME_BYTES)]).into()
}

pub(super) fn text_bytes(text: &SmolStr) -> usize {
    if text.is_heap_allocated() { text.len() + OVERHEAD_BYTES } else { 0 }
}

/// The bytes that a map's entry takes, in a table that has just grown.
pub(super) const fn slot_bytes<Entry>() -> usize {
    size_of::<Entry>() * 5 / 2
}

/// A group and kind. It shows as `Kind.group`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Kind {
    pub group: SmolStr,
    pub kind: SmolStr,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.kind, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

/// Names an object within its cluster. It shows as `Kind namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Name {
    pub kind: Kind,
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl Name {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: Kind { group: clip(group), kind: clip(kind) }, namespace: clip(namespace), name: clip(name) }
    }

    pub fn of(object: &Object<'_>) -> Self {
        Self::new(object.group(), &object.kind, &object.namespace, &object.name)
    }

    fn parts(&self) -> [&SmolStr; 4] {
        [&self.kind.group, &self.kind.kind, &self.namespace, &self.name]
    }

    pub fn is_clipped(&self) -> bool {
        self.parts().iter().any(|part| part.ends_with(ELLIPSIS))
    }

    pub fn heap_bytes(&self) -> usize {
        self.parts().into_iter().map(text_bytes).sum()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind.kind, self.namespace, self.name)
    }
}

/// Ordered by how much work it stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Counts {
    /// Requests: an event counts once for each of its apps.
    pub refreshes: u64,
    pub events: u64,
    /// Of the events that a proxy asked about: how many it was to pass, withhold and hide.
    pub fates: [u64; 3],
}

impl Counts {
    /// Of one event.
    pub fn of(refreshes: u64, fate: Option<Fate>) -> Self {
        let fates = match fate {
            None => [0, 0, 0],
            Some(Fate::Pass | Fate::Managed) => [1, 0, 0],
            Some(Fate::Withhold) => [0, 1, 0],
            Some(Fate::Hide) => [0, 0, 1],
        };
        Self { refreshes, events: 1, fates }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.refreshes = self.refreshes.saturating_add(other.refreshes);
        self.events = self.events.saturating_add(other.events);
        self.fates = std::array::from_fn(|fate| self.fates[fate].saturating_add(other.fates[fate]));
    }
}

/// The part of a decision that repeats from one event to the next, and among siblings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Setting {
    pub role: Option<Role>,
    pub apps: Vec<(SmolStr, Level)>,
    /// An owner whose name is not known has an empty one.
    pub owners: Vec<Name>,
    /// Each rule's name and origin.
    pub rules: Vec<(SmolStr, SmolStr)>,
    /// What changed was the stand-in for health.
    pub stand_in: bool,
    /// What a proxy was to do.
    pub fate: Option<Fate>,
}

impl Setting {
    pub fn bytes(&self) -> usize {
        let apps = self.apps.iter().map(|app| size_of_val(app) + text_bytes(&app.0));
        let owners = self.owners.iter().map(|owner| size_of_val(owner) + owner.heap_bytes());
        let rules = self.rules.iter().map(|rule| size_of_val(rule) + text_bytes(&rule.0) + text_bytes(&rule.1));
        slot_bytes::<(Id, Self)>() + 3 * OVERHEAD_BYTES + apps.chain(owners).chain(rules).sum::<usize>()
    }
}

pub(super) fn diff_bytes(diff: &Diff) -> usize {
    let step_bytes = |step: &Step| match step {
        Step::Key(key) | Step::LongKey(key) => size_of::<Step>() + text_bytes(key),
        Step::Item(_) | Step::AnyItem => size_of::<Step>(),
    };
    let changes = diff.counted.iter().chain(diff.ignored.iter().map(|ignored| &ignored.change));
    let fields = changes.map(|change| OVERHEAD_BYTES + change.field.0.iter().map(step_bytes).sum::<usize>());
    let rules = diff.ignored.iter().map(|ignored| text_bytes(&ignored.rule));
    let lists = (diff.counted.capacity() + diff.ignored.capacity()) * size_of::<IgnoredChange>();
    slot_bytes::<(Id, Diff)>() + text_bytes(&diff.manager) + lists + fields.chain(rules).sum::<usize>()
}

/// All that history knows of a decision, but for its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub change: Change,
    pub reason: Reason,
    pub setting: Id,
    pub diff: Id,
}

/// Unix milliseconds, and then the order of arrival.
pub(super) type Moment = (i64, u32);

/// One object's decisions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub name: Name,
    pub counts: Counts,
    /// How often each outcome came about. Listings are left out.
    pub tallies: Vec<(Outcome, u64)>,
    /// Oldest first.
    pub recent: VecDeque<(Moment, Outcome)>,
    /// For skips and for refreshes: how many were compared, and when the last one came.
    #[serde(skip)]
    pub attention: [(u32, i64); 2],
}

impl Entry {
    pub fn new(name: Name) -> Self {
        let (counts, tallies, attention) = Default::default();
        Self { name, counts, tallies, recent: VecDeque::with_capacity(RECENT), attention }
    }

    pub fn bytes(&self) -> usize {
        let fixed = slot_bytes::<(u128, usize)>() + size_of::<Self>() + RECENT * size_of::<(Moment, Outcome)>();
        fixed + 3 * OVERHEAD_BYTES + self.name.heap_bytes() + self.tallies.capacity() * size_of::<(Outcome, u64)>()
    }

    pub fn last(&self) -> Moment {
        self.recent.back().map(|(moment, _)| *moment).unwrap_or_default()
    }

    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.tallies.iter().map(|(outcome, _)| outcome).chain(self.recent.iter().map(|(_, outcome)| outcome))
    }

    /// Counts an outcome, unless it is a new one and there are `limit` already.
    pub fn tally(&mut self, outcome: Outcome, count: u64, limit: usize) -> bool {
        if let Some((_, known)) = self.tallies.iter_mut().find(|(known, _)| *known == outcome) {
            *known = known.saturating_add(count);
        } else if self.tallies.len() < limit {
            self.tallies.push((outcome, count));
        } else {
            return false;
        }
        true
    }

    /// Keeps a decision in place of the oldest; but skips never push out the last few refreshes.
    pub fn remember(&mut self, moment: Moment, outcome: Outcome) {
        if self.recent.len() >= RECENT {
            let is_skip = |(_, known): &(Moment, Outcome)| !known.reason.refreshes();
            let crowded = || self.recent.iter().filter(|known| is_skip(known)).count() >= RECENT / 2;
            let oldest_skip = self.recent.iter().position(is_skip).filter(|position| *position == 0 || crowded());
            self.recent.remove(oldest_skip.unwrap_or(0));
        }
        self.recent.push_back((moment, outcome));
    }

    /// Adds what another replica, or an earlier period, knows of the object.
    pub fn merge(&mut self, other: Self) {
        self.counts += other.counts;
        for (outcome, count) in other.tallies {
            self.tally(outcome, count, usize::MAX);
        }
        let mut recent: Vec<_> = self.recent.drain(..).chain(other.recent).collect();
        recent.sort_by_key(|(moment, _)| *moment);
        recent.into_iter().for_each(|(moment, outcome)| self.remember(moment, outcome));
    }
}
