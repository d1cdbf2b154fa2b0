//! Timing and limits.

use std::{sync::Arc, time::Duration};

use refreshd_engine::DEFAULT_MAX_DELAY_MS;

use crate::history::History;

/// How a [`crate::Service`] behaves.
#[derive(Clone, Debug)]
pub struct Options {
    /// The longest delay of a refresh. Zero turns delays off.
    pub max_delay: Duration,
    /// A stream is asked to end at between three quarters of this age and all of it.
    pub stream_age: Duration,
    /// An idle stream carries a message this often.
    pub heartbeat: Duration,
    /// How long a caller may take to end a stream when asked to, or to read a reply.
    pub grace: Duration,
    /// The size of the cache of last bodies.
    pub body_bytes: usize,
    /// Is shown every decision, and served as `InsightService`.
    pub history: Option<Arc<History>>,
    /// What callers may ask of it.
    pub limits: Limits,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_delay: Duration::from_millis(DEFAULT_MAX_DELAY_MS.into()),
            stream_age: Duration::from_secs(30 * 60),
            heartbeat: Duration::from_secs(20),
            grace: Duration::from_secs(10),
            body_bytes: 64 << 20,
            history: None,
            limits: Limits::default(),
        }
    }
}

/// Past these, a call is refused with `RESOURCE_EXHAUSTED`.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Streams and other calls in progress.
    pub streams: usize,
    /// Clusters in recent use.
    pub clusters: usize,
    /// The bytes of large messages that are being received or answered.
    pub bytes_in_flight: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { streams: 2_000, clusters: 1_000, bytes_in_flight: 256 << 20 }
    }
}
