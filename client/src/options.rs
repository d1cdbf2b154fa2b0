//! Limits and timing.

use std::time::Duration;

use refreshd_proto::MAX_OBJECT_BYTES;

/// How one cluster's stream batches, queues and waits.
#[derive(Clone, Debug)]
pub struct Options {
    /// A batch is sent once it holds this much JSON. 256 KiB, which stays in a processor's cache.
    pub batch_bytes: usize,
    /// A batch is sent once its first event has waited this long, or half the timeout. 2 ms.
    pub linger: Duration,
    /// The most JSON that may await an answer. 64 MiB. An empty queue takes an event of any size.
    pub queue_bytes: usize,
    /// The most events that may await an answer. 50,000.
    pub queue_events: usize,
    /// The SDK answers an event itself after this long, and at once when the service has been away this long. 2 s.
    pub timeout: Duration,
    /// An idle stream carries a message this often, so that load balancers keep it. 20 s.
    pub heartbeat: Duration,
}

impl Options {
    /// The nearest options that can work.
    pub(crate) fn workable(self) -> Self {
        // As good as never, yet safe to add to an instant.
        const YEAR: Duration = Duration::from_hours(365 * 24);
        let timeout = self.timeout.min(YEAR);
        Self {
            batch_bytes: self.batch_bytes.min(MAX_OBJECT_BYTES),
            linger: self.linger.min(timeout / 2),
            timeout,
            heartbeat: self.heartbeat.min(YEAR),
            ..self
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            batch_bytes: 256 << 10,
            linger: Duration::from_millis(2),
            queue_bytes: 64 << 20,
            queue_events: 50_000,
            timeout: Duration::from_secs(2),
            heartbeat: Duration::from_secs(20),
        }
    }
}
