//! One cluster's decisions over a period, and how they are cut down to size and added up.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use refreshd_engine::{diff::Diff, object::kind_key};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::entry::{Counts, Entry, Id, Kind, Setting, clip, diff_bytes, slot_bytes, text_bytes};

/// The counts of events whose objects are not kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rest {
    pub kinds: HashMap<u64, (Kind, Counts)>,
    pub apps: HashMap<SmolStr, u64>,
}

fn kind_bytes(kind: &Kind) -> usize {
    slot_bytes::<(u64, Kind, Counts)>() + text_bytes(&kind.group) + text_bytes(&kind.kind)
}

fn app_bytes(app: &SmolStr) -> usize {
    slot_bytes::<(SmolStr, u64)>() + text_bytes(app)
}

impl Rest {
    /// Gives the bytes that this added.
    pub fn add_kind(&mut self, group: &str, kind: &str, counts: Counts) -> usize {
        let mut bytes = 0;
        let (_, known) = self.kinds.entry(kind_key(group, kind)).or_insert_with(|| {
            let kind = Kind { group: clip(group), kind: clip(kind) };
            bytes = kind_bytes(&kind);
            (kind, Counts::default())
        });
        *known += counts;
        bytes
    }

    /// Gives the bytes that this added.
    pub fn add_app(&mut self, app: &str, refreshes: u64) -> usize {
        if let Some(known) = self.apps.get_mut(app) {
            *known = known.saturating_add(refreshes);
            return 0;
        }
        let app = clip(app);
        let bytes = app_bytes(&app);
        *self.apps.entry(app).or_default() += refreshes;
        bytes
    }

    fn absorb(&mut self, entry: &Entry, settings: &HashMap<Id, Setting>) {
        self.add_kind(&entry.name.kind.group, &entry.name.kind.kind, entry.counts);
        for (outcome, count) in &entry.tallies {
            for (app, _) in settings.get(&outcome.setting).iter().flat_map(|setting| &setting.apps) {
                self.add_app(app, *count);
            }
        }
    }

    /// Keeps the greatest counts that fit, and gives their bytes.
    fn shrink(&mut self, budget: usize) -> usize {
        fn greatest<T, C: FromIterator<T>>(
            items: impl Iterator<Item = T>,
            budget: usize,
            weigh: impl Fn(&T) -> (Counts, usize),
        ) -> (C, usize) {
            let (mut items, mut bytes): (Vec<_>, _) = (items.collect(), 0);
            items.sort_unstable_by_key(|item| Reverse(weigh(item).0));
            let fits = |item: &T| {
                bytes += weigh(item).1;
                bytes <= budget
            };
            (items.into_iter().take_while(fits).collect(), bytes.min(budget))
        }
        let (kinds, apps);
        (self.kinds, kinds) =
            greatest(self.kinds.drain(), budget / 3, |(_, (kind, counts))| (*counts, kind_bytes(kind)));
        let weigh =
            |(app, refreshes): &(SmolStr, u64)| (Counts { refreshes: *refreshes, ..Counts::default() }, app_bytes(app));
        (self.apps, apps) = greatest(self.apps.drain(), budget / 3 * 2, weigh);
        kinds + apps
    }
}

/// What one replica decided for one cluster in one period, or the sum of several such.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Log {
    /// The time of the first event, in Unix milliseconds; 0 if none is known.
    pub since_ms: i64,
    /// Exact, whatever is dropped.
    pub total: Counts,
    pub objects: HashMap<u128, Box<Entry>>,
    pub settings: HashMap<Id, Setting>,
    pub diffs: HashMap<Id, Diff>,
    pub rest: Rest,
    /// An upper estimate of the memory that it takes.
    pub bytes: usize,
}

/// The part of a log that fits in some number of bytes.
#[derive(Default)]
struct Selection {
    objects: HashSet<u128>,
    settings: HashSet<Id>,
    diffs: HashSet<Id>,
    bytes: usize,
}

impl Log {
    /// Gives half the room to the noisiest objects and the other half to the latest.
    fn select(&self, budget: usize) -> Selection {
        let mut selection = Selection::default();
        let mut entries: Vec<_> = self.objects.iter().map(|(key, entry)| (entry.counts, entry.last(), key)).collect();
        entries.sort_unstable_by_key(|(counts, ..)| Reverse(*counts));
        let noisiest = entries.iter().take_while(|(.., key)| self.admit(**key, &mut selection, budget / 2)).count();
        entries[noisiest..].sort_unstable_by_key(|(_, last, _)| Reverse(*last));
        let mut misfits = 0;
        for (.., key) in &entries[noisiest..] {
            // One large entry must not shut out the rest.
            misfits += usize::from(!self.admit(**key, &mut selection, budget));
            if misfits > 16 {
                break;
            }
        }
        selection
    }

    fn admit(&self, key: u128, selection: &mut Selection, budget: usize) -> bool {
        let entry = &self.objects[&key];
        let (mut settings, mut diffs, mut bytes) = (Vec::new(), Vec::new(), entry.bytes());
        for outcome in entry.outcomes() {
            if selection.settings.insert(outcome.setting) {
                settings.push(outcome.setting);
                bytes += self.settings.get(&outcome.setting).map_or(0, Setting::bytes);
            }
            if selection.diffs.insert(outcome.diff) {
                diffs.push(outcome.diff);
                bytes += self.diffs.get(&outcome.diff).map_or(0, diff_bytes);
            }
        }
        let fits = selection.bytes + bytes <= budget;
        if fits {
            selection.objects.insert(key);
            selection.bytes += bytes;
        } else {
            settings.iter().for_each(|id| _ = selection.settings.remove(id));
            diffs.iter().for_each(|id| _ = selection.diffs.remove(id));
        }
        fits
    }

    /// A copy within the budget. The objects that it leaves out still count for their kinds and apps.
    pub fn within(&self, budget: usize) -> Self {
        if self.bytes <= budget {
            return self.clone();
        }
        let (kept, mut rest) = (self.select(budget / 4 * 3), self.rest.clone());
        for (_, entry) in self.objects.iter().filter(|(key, _)| !kept.objects.contains(key)) {
            rest.absorb(entry, &self.settings);
        }
        Self {
            since_ms: self.since_ms,
            total: self.total,
            objects: kept.objects.iter().map(|key| (*key, self.objects[key].clone())).collect(),
            settings: kept.settings.iter().filter_map(|id| Some((*id, self.settings.get(id)?.clone()))).collect(),
            diffs: kept.diffs.iter().filter_map(|id| Some((*id, self.diffs.get(id)?.clone()))).collect(),
            bytes: kept.bytes + rest.shrink(budget / 4),
            rest,
        }
    }

    /// Adds another replica's log, or another period's.
    pub fn merge(&mut self, other: Self) {
        self.since_ms = [self.since_ms, other.since_ms].into_iter().filter(|ms| *ms != 0).min().unwrap_or(0);
        self.total += other.total;
        self.bytes = self.bytes.saturating_add(other.bytes);
        for (key, entry) in other.objects {
            match self.objects.get_mut(&key) {
                Some(known) => known.merge(*entry),
                None => _ = self.objects.insert(key, entry),
            }
        }
        for (id, setting) in other.settings {
            // A replica that took over a stream has not seen its listing, so it may lack owners' names.
            let known = self.settings.entry(id).or_insert_with(|| setting.clone());
            let owners = known.owners.iter_mut().zip(setting.owners);
            owners.filter(|(known, _)| known.name.is_empty()).for_each(|(known, owner)| *known = owner);
        }
        self.diffs.extend(other.diffs);
        other.rest.kinds.values().for_each(|(kind, counts)| _ = self.rest.add_kind(&kind.group, &kind.kind, *counts));
        other.rest.apps.iter().for_each(|(app, refreshes)| _ = self.rest.add_app(app, *refreshes));
    }
}
