//! Delays that calm what no rule covers. Nothing is dropped or held: the caller waits.

use foldhash::HashMap;
use smol_str::SmolStr;

use crate::{
    decision::{Change, Decision, Level},
    object::ObjectKey,
};

/// The longest delay, unless another is chosen.
pub const DEFAULT_MAX_DELAY_MS: u32 = 30_000;

/// How many refreshes an object gets at once, at each level. One comes back with each longest delay.
const BURST: i64 = 5;
const TREE_SPACING_MS: i64 = 1_000;

/// Forgetting costs only a fresh burst, so past this many entries everything is forgotten.
const MAX_ENTRIES: usize = 100_000;
const MIN_SWEEP_ENTRIES: usize = 256;

/// Remembers, for one cluster, who has refreshed lately.
#[derive(Debug)]
pub struct Pacer {
    max_delay_ms: i64,
    /// By level too, so that noise in the tree leaves the burst for comparisons alone.
    objects: HashMap<(ObjectKey, Level), Slot>,
    trees: HashMap<SmolStr, Slot>,
    sweep_at: usize,
}

/// A token bucket that hands out times. Requests made before a time comes all get that time, and so merge.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    due: i64,
    /// When the bucket is full again.
    rested: i64,
}

impl Slot {
    fn take(&mut self, now: i64, burst: i64, spacing: i64) -> i64 {
        // The caller's clock went back.
        if self.rested - now > (burst + 1) * spacing {
            *self = Self::default();
        }
        if self.due <= now {
            self.due = now.max(self.rested - (burst - 1) * spacing);
            self.rested = self.rested.max(now) + spacing;
        }
        (self.due - now).min(spacing)
    }
}

impl Pacer {
    /// A bound of 0 turns delays off.
    pub fn new(max_delay_ms: u32) -> Self {
        let (objects, trees) = Default::default();
        Self { max_delay_ms: max_delay_ms.into(), objects, trees, sweep_at: MIN_SWEEP_ENTRIES }
    }

    /// Sets the delays of a decision about the object, seen at this Unix time.
    pub fn pace(&mut self, decision: &mut Decision<'_>, object: ObjectKey, change: Change, now_ms: i64) {
        let now = now_ms.clamp(0, i64::MAX / 2);
        let mut by_level = [None; 2];
        for refresh in decision.apps.iter_mut().filter(|refresh| !refresh.urgent) {
            let mut delay = *by_level[refresh.level as usize].get_or_insert_with(|| match change {
                Change::Listed => 0,
                _ => self.objects.entry((object, refresh.level)).or_default().take(now, BURST, self.max_delay_ms),
            });
            if delay == 0 && refresh.level == Level::Tree {
                let spacing = TREE_SPACING_MS.min(self.max_delay_ms);
                delay = self.trees.entry(refresh.app.clone()).or_default().take(now, 1, spacing);
            }
            refresh.delay_ms = delay as u32;
        }
        if self.len() >= self.sweep_at {
            self.sweep(now);
        }
    }

    /// How many objects and apps it has made room for.
    pub fn capacity(&self) -> usize {
        self.objects.capacity() + self.trees.capacity()
    }

    /// How many objects and apps it remembers.
    fn len(&self) -> usize {
        self.objects.len() + self.trees.len()
    }

    fn sweep(&mut self, now: i64) {
        self.objects.retain(|_, slot| slot.rested > now);
        self.trees.retain(|_, slot| slot.rested > now);
        if self.len() > MAX_ENTRIES / 2 {
            (self.objects, self.trees) = Default::default();
        }
        self.sweep_at = MIN_SWEEP_ENTRIES.max(2 * self.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decision::{Reason, Refresh};

    const START: i64 = 1_800_000_000_000;

    fn delay(pacer: &mut Pacer, object: u128, level: Level, urgent: bool, at: i64) -> u32 {
        let mut decision = Decision::new(Reason::Changed);
        decision.apps.push(Refresh { app: "argocd/shop".into(), level, delay_ms: 0, urgent });
        pacer.pace(&mut decision, ObjectKey(object), Change::Modified, START + at);
        decision.apps[0].delay_ms
    }

    #[test]
    fn a_noisy_object_is_spaced_out_after_its_burst_and_delays_no_other() {
        let mut pacer = Pacer::new(DEFAULT_MAX_DELAY_MS);
        let delays = [0, 1, 2, 3, 4, 5, 6, 31].map(|second| delay(&mut pacer, 1, Level::Compare, false, second * 1000));
        assert_eq!(delays, [0, 0, 0, 0, 0, 25_000, 24_000, 29_000]);
        assert_eq!(delay(&mut pacer, 2, Level::Compare, false, 31_000), 0);
        assert_eq!(delay(&mut pacer, 1, Level::Compare, true, 32_000), 0);
        assert_eq!(delay(&mut pacer, 1, Level::Compare, false, 122_000), 0);
    }

    #[test]
    fn an_apps_tree_refreshes_are_a_second_apart_and_the_first_is_at_once() {
        let mut pacer = Pacer::new(DEFAULT_MAX_DELAY_MS);
        let delays = [0, 100, 900, 1_200, 5_000].map(|at| delay(&mut pacer, at as u128, Level::Tree, false, at));
        assert_eq!(delays, [0, 900, 100, 800, 0]);
    }

    #[test]
    fn no_clock_gives_a_delay_past_the_bound() {
        for bound in [0, 500, DEFAULT_MAX_DELAY_MS] {
            let mut pacer = Pacer::new(bound);
            for at in [0, 0, 0, 0, 0, 0, -10, -3_600_000, i64::MAX - START, 0, -2 * START] {
                assert!(delay(&mut pacer, 1, Level::Tree, false, at) <= bound);
            }
        }
    }

    #[test]
    fn objects_without_end_take_bounded_memory() {
        let mut pacer = Pacer::new(DEFAULT_MAX_DELAY_MS);
        for object in 0..3 * MAX_ENTRIES {
            delay(&mut pacer, object as u128, Level::Compare, false, 0);
            assert!(pacer.len() <= MAX_ENTRIES);
        }
    }
}
