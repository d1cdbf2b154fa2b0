//! One cluster's records in memory, and how far each can be trusted to be current.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use foldhash::fast::RandomState;
use indexmap::{IndexMap, map};
use refreshd_engine::{ObjectKey, Record, record::Fingerprint};
use tokio::time::Instant;

/// An entry, its key, its hash and its share of the index.
const ENTRY_BYTES: usize = size_of::<(ObjectKey, Entry, [u64; 3])>();
const NEVER: u32 = u32::MAX;

/// A stretch of one caller's deltas with no gap in it. A record of any other epoch may be out of date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(pub(super) u32);

impl Epoch {
    /// One that was never used before, but for a chance of 2⁻³².
    pub(super) fn new() -> Self {
        Self(rand::random_range(1..=u32::MAX))
    }
}

#[derive(Debug)]
struct Entry {
    record: Record,
    epoch: Epoch,
    /// In seconds since the table was made.
    expires: u32,
}

/// What an object's having no record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Absence {
    /// No delta has come yet.
    Untested,
    /// That it does not exist.
    Certain,
    /// Nothing, since its record may have been lost.
    Doubtful,
}

/// One cluster's records.
#[derive(Debug)]
pub struct Table {
    /// Dense, so that it takes little memory and can be swept a little at a time.
    entries: IndexMap<ObjectKey, Entry, RandomState>,
    pub(super) absence: Absence,
    made: Instant,
    /// The time of the latest batch, in seconds since `made`.
    now: u32,
    tombstone_seconds: u32,
    /// Where the sweep goes on, and how many entries it owes a visit.
    hand: usize,
    owed: usize,
    bytes: usize,
    /// What has been added to `total`, which all of a store's tables share.
    counted: usize,
    total: Arc<AtomicUsize>,
}

impl Table {
    pub(super) fn new(tombstone_life: Duration, total: Arc<AtomicUsize>) -> Self {
        Self {
            entries: IndexMap::default(),
            absence: Absence::Untested,
            made: Instant::now(),
            now: 0,
            tombstone_seconds: tombstone_life.as_secs() as u32,
            hand: 0,
            owed: 0,
            bytes: 4 * size_of::<Self>(),
            counted: 0,
            total,
        }
    }

    /// Starts a batch. Only a caller that begins with a listing shows an empty table every object.
    pub fn begin(&mut self, listing: bool) {
        self.now = self.made.elapsed().as_secs() as u32;
        if self.absence == Absence::Untested {
            self.absence = if listing { Absence::Certain } else { Absence::Doubtful };
        }
    }

    /// The record at hand.
    pub fn record(&self, key: ObjectKey) -> Option<&Record> {
        self.entries.get(&key).map(|entry| &entry.record)
    }

    /// Whether there is nothing to fetch under the key.
    pub fn knows(&self, _key: ObjectKey) -> bool {
        true
    }

    /// See [`refreshd_engine::Records::doubts`].
    pub fn doubts(&self, key: ObjectKey, epoch: Epoch) -> bool {
        self.entries.get(&key).map_or(self.absence != Absence::Certain, |entry| entry.epoch != epoch)
    }

    /// Keeps a record in place of the object's last.
    pub fn put(&mut self, key: ObjectKey, record: Record, epoch: Epoch) {
        let expires = if record.deleted { self.now + self.tombstone_seconds } else { NEVER };
        let entry = Entry { record, epoch, expires };
        self.bytes += entry.bytes();
        match self.entries.entry(key) {
            map::Entry::Occupied(mut old) => self.bytes -= old.insert(entry).bytes(),
            map::Entry::Vacant(place) => {
                place.insert(entry);
                self.owed += 4;
            }
        }
    }

    /// Drops expired entries faster than new ones come, and brings the store's total up to date.
    pub(super) fn sweep(&mut self) {
        let (visits, now) = (mem::take(&mut self.owed) + 8, self.now);
        self.remove_where(visits, |entry| entry.expires < now);
    }

    /// Drops an eighth of the entries, to make room.
    pub(super) fn evict(&mut self) {
        self.absence = Absence::Doubtful;
        self.remove_where(self.entries.len().div_ceil(8), |_| true);
    }

    fn remove_where(&mut self, visits: usize, unwanted: impl Fn(&Entry) -> bool) {
        for _ in 0..visits.min(self.entries.len()) {
            self.hand = if self.hand + 1 < self.entries.len() { self.hand + 1 } else { 0 };
            if unwanted(&self.entries[self.hand])
                && let Some((_, entry)) = self.entries.swap_remove_index(self.hand)
            {
                self.bytes -= entry.bytes();
            }
        }
        if self.entries.len() < self.entries.capacity() / 3 {
            self.entries.shrink_to_fit();
        }
        self.total.fetch_add(self.bytes.wrapping_sub(self.counted), Ordering::Relaxed);
        self.counted = self.bytes;
    }

    /// Roughly what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.total.fetch_sub(self.counted, Ordering::Relaxed);
    }
}

impl Entry {
    fn bytes(&self) -> usize {
        let Record { app, owners, fingerprints, extras, .. } = &self.record;
        let app = if app.is_heap_allocated() { app.len() + 16 } else { 0 };
        let owners = if owners.spilled() { owners.capacity() * size_of::<ObjectKey>() } else { 0 };
        let fingerprints = if fingerprints.spilled() { fingerprints.capacity() * size_of::<Fingerprint>() } else { 0 };
        let extras = extras.as_deref().map_or(0, |extras| {
            size_of_val(extras)
                + 16 * (extras.conditions.len() + extras.claim_templates.len() + extras.stateful_sets.len())
        });
        ENTRY_BYTES + app + owners + fingerprints + extras
    }
}
