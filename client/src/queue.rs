//! What callers share with a stream's task: batches not yet taken, the room left, and the counters.

use std::{
    collections::VecDeque,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use refreshd_proto::MAX_BATCH_DELTAS;
use tokio::{sync::Notify, time::Instant};

use crate::{Counters, Options, Reason, event::Prepared};

/// Consecutive events with no gap among them.
///
/// The service doubts the records that it had when told of a gap. So `missed` must reach it after every event from
/// before the gap, and before any from after it: a gap always ends a batch.
pub(crate) struct Batch<T> {
    pub events: Vec<(Prepared, T)>,
    /// The size of the gap just before these events.
    pub missed: u64,
    pub bytes: usize,
    pub opened: Instant,
}

impl<T> Batch<T> {
    /// An unsendable event is alone in its batch, which keeps its answer's place in the order.
    pub fn unsendable(&self) -> Option<Reason> {
        self.events.first()?.0.unsendable
    }
}

pub(crate) struct Shared<T> {
    pub options: Options,
    /// Wakes the stream's task.
    pub work: Notify,
    /// Wakes senders that wait for room.
    pub room: Notify,
    queue: Mutex<Queue<T>>,
}

pub(crate) struct Queue<T> {
    pub batches: VecDeque<Batch<T>>,
    /// Whether the last batch takes more events.
    filling: bool,
    /// The gap since the last event that was queued.
    missed: u64,
    /// Held from when an event is queued until the caller takes its answer.
    held_bytes: usize,
    held_events: usize,
    /// No more events will come.
    pub closed: bool,
    /// No more answers will come.
    pub stopped: bool,
    pub counters: Counters,
}

impl<T> Shared<T> {
    pub fn new(options: Options) -> Self {
        let queue = Queue {
            batches: VecDeque::new(),
            filling: false,
            missed: 0,
            held_bytes: 0,
            held_events: 0,
            closed: false,
            stopped: false,
            counters: Counters::default(),
        };
        Self { options: options.workable(), work: Notify::new(), room: Notify::new(), queue: Mutex::new(queue) }
    }

    pub fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn release(&self, events: usize, bytes: usize) {
        let mut queue = self.lock();
        queue.held_events -= events;
        queue.held_bytes -= bytes;
        drop(queue);
        self.room.notify_waiters();
    }
}

impl<T> Queue<T> {
    /// Why the event cannot be queued now.
    pub fn refusal(&self, event: &Prepared, options: &Options) -> Option<Reason> {
        let fits = self.held_events < options.queue_events && self.held_bytes + event.bytes <= options.queue_bytes;
        if self.stopped {
            Some(Reason::Unavailable)
        } else {
            (!fits && self.held_events > 0).then_some(Reason::QueueFull)
        }
    }

    /// Returns whether the stream's task has something new to do.
    pub fn push(&mut self, event: Prepared, tag: T, options: &Options) -> bool {
        self.counters.events += 1;
        self.held_events += 1;
        self.held_bytes += event.bytes;
        let (bytes, sendable, leaves_gap) = (event.bytes, event.unsendable.is_none(), event.leaves_gap);
        let last = self.batches.back_mut().filter(|_| self.filling && sendable);
        if let Some(last) = last.filter(|last| last.bytes + bytes <= options.batch_bytes) {
            last.events.push((event, tag));
            last.bytes += bytes;
            self.filling = last.events.len() < MAX_BATCH_DELTAS;
            return !self.filling;
        }
        let missed = if sendable { mem::take(&mut self.missed) } else { 0 };
        self.batches.push_back(Batch { events: vec![(event, tag)], missed, bytes, opened: Instant::now() });
        self.filling = sendable && bytes < options.batch_bytes;
        self.missed += u64::from(leaves_gap);
        true
    }

    /// Notes an event that was answered instead of being queued.
    pub fn turn_away(&mut self, reason: Reason) {
        self.counters.events += 1;
        self.counters.count_own(reason, 1);
        self.missed += 1;
        self.filling = false;
    }

    /// Returns a batch to the head of the queue, to be sent again.
    pub fn put_back(&mut self, batch: Batch<T>) {
        self.filling &= !self.batches.is_empty();
        self.batches.push_front(batch);
    }

    /// When the first batch should be sent.
    pub fn due(&self, options: &Options) -> Option<Instant> {
        let opened = self.batches.front()?.opened;
        let lingers = self.filling && self.batches.len() == 1 && !self.closed;
        Some(if lingers { opened + options.linger } else { opened })
    }
}
