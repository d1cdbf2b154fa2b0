//! The lower layer: events in, decisions out, in order.

use std::{
    sync::{Arc, MutexGuard},
    vec,
};

use tokio::sync::mpsc;

use crate::{
    Answer, Cluster, Connection, Counters, Event, Options, Reason, driver,
    event::Prepared,
    queue::{Queue, Shared},
};

/// One batch's answers, and the bytes that it holds in the queue.
pub(crate) type Answered<T> = (Vec<Answer<T>>, usize);

impl Connection {
    /// Starts a stream for one cluster, on the current Tokio runtime. It reconnects for as long as it lives.
    pub fn stream<T: Send + 'static>(&self, cluster: Cluster, options: Options) -> (Sender<T>, Answers<T>) {
        let shared = Arc::new(Shared::new(options));
        let (answered, batches) = mpsc::unbounded_channel();
        tokio::spawn(driver::run(self.clone(), cluster, shared.clone(), answered));
        (Sender { shared: shared.clone() }, Answers { shared, batches, taken: Vec::new().into_iter() })
    }
}

/// Takes one cluster's events, in the order that they were seen. Dropping it ends the stream once all are answered.
pub struct Sender<T> {
    shared: Arc<Shared<T>>,
}

impl<T> Sender<T> {
    /// Queues an event without waiting. It may be called from any thread.
    ///
    /// # Errors
    /// If the queue is full or [`Answers`] is gone, the event's answer, a refresh, is returned here instead.
    pub fn try_send(&self, event: Event, tag: T) -> Result<(), Box<Answer<T>>> {
        let event = event.prepare();
        self.admit(self.shared.lock(), event, tag)
    }

    /// Queues an event once there is room. Taking answers makes room, so they must be read meanwhile.
    ///
    /// # Errors
    /// If [`Answers`] is gone, the event's answer, a refresh, is returned here instead.
    pub async fn send(&self, event: Event, tag: T) -> Result<(), Box<Answer<T>>> {
        let event = event.prepare();
        loop {
            let room = {
                let queue = self.shared.lock();
                if queue.refusal(&event, &self.shared.options) != Some(Reason::QueueFull) {
                    return self.admit(queue, event, tag);
                }
                // Made under the lock, so that no release can come before it.
                self.shared.room.notified()
            };
            room.await;
        }
    }

    fn admit(&self, mut queue: MutexGuard<'_, Queue<T>>, event: Prepared, tag: T) -> Result<(), Box<Answer<T>>> {
        if let Some(reason) = queue.refusal(&event, &self.shared.options) {
            queue.turn_away(reason);
            return Err(Box::new(Answer { tag, decision: event.own_decision(reason) }));
        }
        if queue.push(event, tag, &self.shared.options) {
            drop(queue);
            self.shared.work.notify_one();
        }
        Ok(())
    }

    /// The stream's counters, as they are now.
    pub fn counters(&self) -> Counters {
        self.shared.lock().counters.clone()
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.work.notify_one();
    }
}

/// Yields exactly one answer for each event that was queued, in order. Dropping it abandons the stream.
pub struct Answers<T> {
    shared: Arc<Shared<T>>,
    batches: mpsc::UnboundedReceiver<Answered<T>>,
    taken: vec::IntoIter<Answer<T>>,
}

impl<T> Answers<T> {
    /// The next answer. This is cancel safe.
    ///
    /// `None` comes once the [`Sender`] is gone, every event is answered, and the service has stored its records.
    pub async fn next(&mut self) -> Option<Answer<T>> {
        if self.taken.len() == 0 {
            let (answers, bytes) = self.batches.recv().await?;
            self.shared.release(answers.len(), bytes);
            self.taken = answers.into_iter();
        }
        self.taken.next()
    }

    /// The further answers that came in the same batch as the last one.
    pub fn rest_of_batch(&mut self) -> impl Iterator<Item = Answer<T>> {
        self.taken.by_ref()
    }

    /// The stream's counters, as they are now.
    pub fn counters(&self) -> Counters {
        self.shared.lock().counters.clone()
    }
}

impl<T> Drop for Answers<T> {
    fn drop(&mut self) {
        self.shared.lock().stopped = true;
        self.shared.room.notify_waiters();
    }
}
