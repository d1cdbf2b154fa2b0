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
    /// No session's.
    pub(super) const DOUBTED: Self = Self(0);

    /// One that was never used before, but for a chance of 2⁻³².
    pub(super) fn new() -> Self {
        Self(rand::random_range(1..=u32::MAX))
    }
}

#[derive(Debug)]
struct Entry {
    /// `None` says that the store behind has none, so that it is not asked again.
    record: Option<Record>,
    epoch: Epoch,
    /// In seconds since the table was made.
    expires: u32,
    progress: Progress,
}

/// How far an entry is on its way to the store behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Queued,
    Writing,
    Stored,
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
    /// There is a store behind it, to which changes must be written.
    pub(super) backed: bool,
    /// That store may have records that are not here.
    pub(super) partial: bool,
    /// Changes were evicted before they were written.
    pub(super) lost_writes: bool,
    /// When a caller began to list every object into it, as long as it has lacked none of them since.
    pub(super) listed: Option<Instant>,
    queue: Vec<ObjectKey>,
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
            backed: false,
            partial: false,
            lost_writes: false,
            listed: None,
            queue: Vec::new(),
            made: Instant::now(),
            now: 0,
            tombstone_seconds: tombstone_life.as_secs() as u32,
            hand: 0,
            owed: 0,
            bytes: 0,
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

    /// Notes that a caller that has just started is about to list every object.
    pub fn expect_listing(&mut self) {
        self.listed = Some(Instant::now());
    }

    /// Notes that some deltas went by unseen.
    pub(super) fn note_gap(&mut self) {
        (self.absence, self.listed) = (Absence::Doubtful, None);
    }

    /// The record at hand.
    pub fn record(&self, key: ObjectKey) -> Option<&Record> {
        self.entries.get(&key)?.record.as_ref()
    }

    /// Whether there is nothing to fetch under the key.
    pub fn knows(&self, key: ObjectKey) -> bool {
        !self.partial || self.entries.contains_key(&key)
    }

    /// See [`refreshd_engine::Records::doubts`].
    pub fn doubts(&self, key: ObjectKey, epoch: Epoch) -> bool {
        self.entries.get(&key).map_or(self.partial || self.absence != Absence::Certain, |entry| entry.epoch != epoch)
    }

    /// Keeps a record in place of the object's last.
    pub fn put(&mut self, key: ObjectKey, record: Record, epoch: Epoch) {
        let mut entry = self.entry(Some(record), epoch);
        let (was_queued, changed);
        match self.entries.entry(key) {
            map::Entry::Occupied(mut place) => {
                let old = place.get();
                (was_queued, changed) =
                    (old.progress == Progress::Queued, old.epoch != epoch || old.record != entry.record);
                entry.progress = if changed && self.backed { Progress::Queued } else { old.progress };
                self.bytes = self.bytes + entry.bytes() - old.bytes();
                place.insert(entry);
            }
            map::Entry::Vacant(place) => {
                (was_queued, changed) = (false, true);
                entry.progress = if self.backed { Progress::Queued } else { Progress::Stored };
                self.bytes += entry.bytes();
                self.owed += 4;
                place.insert(entry);
            }
        }
        if self.backed && changed && !was_queued {
            self.queue.push(key);
        }
    }

    /// Keeps what the store behind has under a key that was not known.
    pub(super) fn fill(&mut self, key: ObjectKey, record: Option<Record>, epoch: Epoch) {
        let entry = self.entry(record, epoch);
        if let map::Entry::Vacant(place) = self.entries.entry(key) {
            self.bytes += entry.bytes();
            self.owed += 4;
            place.insert(entry);
        }
    }

    fn entry(&self, record: Option<Record>, epoch: Epoch) -> Entry {
        let lives = record.as_ref().is_some_and(|record| !record.deleted);
        let expires = if lives { NEVER } else { self.now + self.tombstone_seconds };
        Entry { record, epoch, expires, progress: Progress::Stored }
    }

    /// How many changes wait to be written.
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Shows `write` up to `most` changes. Pass their keys to [`Self::written`] later.
    pub(super) fn take_queued(&mut self, most: usize, mut write: impl FnMut(ObjectKey, &Record, Epoch)) {
        for key in self.queue.drain(self.queue.len().saturating_sub(most)..) {
            if let Some(Entry { record: Some(record), epoch, progress, .. }) = self.entries.get_mut(&key) {
                *progress = Progress::Writing;
                write(key, record, *epoch);
            }
        }
        self.queue.shrink_to(2 * self.queue.len().max(most));
    }

    /// Notes how a write went. What failed is queued again.
    pub(super) fn written(&mut self, keys: &[ObjectKey], succeeded: bool) {
        for key in keys {
            if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.progress == Progress::Writing) {
                entry.progress = if succeeded { Progress::Stored } else { Progress::Queued };
                self.queue.extend((!succeeded).then_some(*key));
            }
        }
    }

    /// Queues records again, because the store behind may have lost them.
    pub(super) fn requeue(&mut self, lost: impl Fn(ObjectKey) -> bool) {
        for (key, entry) in &mut self.entries {
            if entry.record.is_some() && entry.progress != Progress::Queued && lost(*key) {
                entry.progress = Progress::Queued;
                self.queue.push(*key);
            }
        }
    }

    /// Drops expired entries faster than new ones come, and brings the store's total up to date.
    pub(super) fn sweep(&mut self) {
        let (visits, now) = (mem::take(&mut self.owed) + 8, self.now);
        self.remove_where(visits, |entry| entry.expires < now && entry.progress == Progress::Stored);
    }

    /// Drops up to an eighth of the entries to make room, those that are stored behind if there are any.
    pub(super) fn evict(&mut self) {
        self.listed = None;
        if self.backed {
            self.partial = true;
        } else {
            self.absence = Absence::Doubtful;
        }
        let (before, share) = (self.entries.len(), self.entries.len().div_ceil(8));
        for _ in 0..8 {
            self.remove_where(share, |entry| entry.progress == Progress::Stored);
            if before - self.entries.len() >= share.div_ceil(2) {
                return;
            }
        }
        self.remove_where(share, |_| true);
        self.lost_writes = true;
        self.queue.retain(|key| self.entries.contains_key(key));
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
        let Some(Record { app, owners, fingerprints, extras, .. }) = &self.record else { return ENTRY_BYTES };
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
