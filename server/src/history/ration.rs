//! Limits the work that history does beyond counting, so that its share of a busy replica stays small.

use std::{cell::Cell, sync::Mutex};

use crate::lock;

/// A bucket of work that fills with time. What is most wanted may empty it, and the rest only skim it.
#[derive(Debug)]
struct Bucket {
    capacity: i64,
    per_ms: i64,
    level: i64,
    filled_ms: i64,
}

impl Bucket {
    const fn new(capacity: i64, per_second: i64) -> Self {
        Self { capacity, per_ms: per_second / 1000, level: capacity, filled_ms: 0 }
    }

    /// Bytes of JSON to compare. See also [`Allowance::earn`].
    const fn of_diffs() -> Self {
        Self::new(32 << 20, 512 << 10)
    }

    /// Entries to make.
    const fn of_entries() -> Self {
        Self::new(20_000, 4_000)
    }

    fn fill(&mut self, now_ms: i64) {
        let elapsed = now_ms.saturating_sub(self.filled_ms).max(0);
        self.level = self.level.saturating_add(elapsed.saturating_mul(self.per_ms)).min(self.capacity);
        self.filled_ms = now_ms;
    }

    /// Takes the cost if the level is above the claim's mark. It may go below, so nothing is ever too large.
    fn take(&mut self, cost: usize, claim: Claim) -> bool {
        let granted = self.level > self.capacity / 8 * claim as i64;
        if granted {
            self.level -= cost as i64;
        }
        granted
    }
}

/// How many eighths of a bucket must be left for stronger claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// A refresh by an object that seldom causes one.
    Rare = 0,
    /// A refresh by an object of whose noise too little has been seen to suggest a rule.
    Unsettled = 2,
    /// Any other refresh.
    Noisy = 5,
    /// A skip by an object that seldom changes.
    RareSkip = 6,
    /// Any other skip.
    Skip = 7,
}

const RARE_DIFFS: u32 = 2;
const SETTLED_DIFFS: u32 = 48;
const QUIET_MS: i64 = 60_000;

impl Claim {
    /// For an event whose object has had `compared` with the same verdict compared, and had none for `quiet_ms`.
    pub fn of(refreshes: bool, compared: u32, quiet_ms: i64) -> Self {
        match (refreshes, compared < RARE_DIFFS || quiet_ms >= QUIET_MS) {
            (true, true) => Self::Rare,
            (true, false) if compared < SETTLED_DIFFS => Self::Unsettled,
            (true, false) => Self::Noisy,
            (false, true) => Self::RareSkip,
            (false, false) => Self::Skip,
        }
    }
}

/// What a replica may spend.
#[derive(Debug)]
pub(super) struct Ration {
    diffs: Mutex<Bucket>,
    entries: Mutex<Bucket>,
}

impl Ration {
    pub const fn new() -> Self {
        Self { diffs: Mutex::new(Bucket::of_diffs()), entries: Mutex::new(Bucket::of_entries()) }
    }

    /// What a run of events at this time draws on.
    pub fn allowance(&self, now_ms: i64) -> Allowance<'_> {
        let [diffs, entries] = [&self.diffs, &self.entries].map(|bucket| {
            lock(bucket).fill(now_ms);
            Tap { bucket, refused: Cell::new(None) }
        });
        Allowance { diffs, entries }
    }
}

/// See [`Ration::allowance`].
pub(super) struct Allowance<'a> {
    pub diffs: Tap<'a>,
    pub entries: Tap<'a>,
}

impl Allowance<'_> {
    /// Lets one in a hundred events of this many bytes be compared, at whatever rate they come.
    pub fn earn(&self, bytes: usize) {
        let mut bucket = lock(self.diffs.bucket);
        // A comparison reads two versions.
        bucket.level = bucket.capacity.min(bucket.level + (2 * bytes / 100) as i64);
    }
}

/// Remembers refusals, so that a busy replica's threads do not meet at a lock for each event.
pub(super) struct Tap<'a> {
    bucket: &'a Mutex<Bucket>,
    /// The strongest claim that was refused.
    refused: Cell<Option<Claim>>,
}

impl Tap<'_> {
    pub fn take(&self, cost: usize, claim: Claim) -> bool {
        if self.refused.get().is_some_and(|refused| refused <= claim) {
            return false;
        }
        let granted = lock(self.bucket).take(cost, claim);
        if !granted {
            self.refused.set(Some(claim));
        }
        granted
    }
}
