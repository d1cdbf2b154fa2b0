//! Measurements that any part of the server can make. They do nothing until telemetry has started.

use std::{
    net::SocketAddr,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Gauge, Histogram, Meter, UpDownCounter},
};

/// What a refusal can be for.
const REFUSALS: [&str; 5] = ["tls", "unauthenticated", "permission_denied", "limit", "invalid"];

/// Where every instrument is made.
pub fn meter() -> Meter {
    global::meter("refreshd")
}

/// A new counter.
pub fn counter(name: &'static str, description: &'static str) -> Counter<u64> {
    meter().u64_counter(name).with_description(description).build()
}

pub(super) fn gauge(name: &'static str, description: &'static str) -> Gauge<u64> {
    meter().u64_gauge(name).with_description(description).build()
}

pub(super) fn timer(name: &'static str, description: &'static str) -> Histogram<f64> {
    let seconds =
        vec![0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
    meter().f64_histogram(name).with_unit("s").with_description(description).with_boundaries(seconds).build()
}

/// Records a round trip to a store outside the process, such as a `read` or a `write`.
pub(crate) fn store_operation(operation: &'static str, took: Duration, succeeded: bool) {
    static TIME: LazyLock<Histogram<f64>> =
        LazyLock::new(|| timer("refreshd.store.duration", "Time of a round trip to the store, failed ones included."));
    static ERRORS: LazyLock<Counter<u64>> =
        LazyLock::new(|| counter("refreshd.store.errors", "Round trips to the store that failed or timed out."));

    let labels = [KeyValue::new("operation", operation)];
    TIME.record(took.as_secs_f64(), &labels);
    ERRORS.add(u64::from(!succeeded), &labels);
}

pub(crate) static STREAMS: LazyLock<UpDownCounter<i64>> = LazyLock::new(|| {
    meter().i64_up_down_counter("refreshd.streams").with_description("Open streams of deltas.").build()
});

/// Records an attempt to load a source's files.
pub(crate) fn loaded(source: &'static str, good: bool) {
    let source = KeyValue::new("source", source);
    gauge("refreshd.load.failing", "1 while the latest files are unusable, and the last good ones stay in force.")
        .record(u64::from(!good), std::slice::from_ref(&source));
    let loads = counter("refreshd.loads", "Attempts to load files, the first included.");
    for (result, happened) in [("ok", good), ("error", !good)] {
        loads.add(happened.into(), &[source.clone(), KeyValue::new("result", result)]);
    }
}

pub(crate) fn certificate_expires(time: SystemTime) {
    let gauge = meter()
        .u64_gauge("refreshd.certificate.expiry")
        .with_unit("s")
        .with_description("When the server's certificate expires, in Unix time.")
        .build();
    gauge.record(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(), &[]);
}

/// Made at zero, since a rate misses the first count of a new series.
pub(super) static REFUSED: LazyLock<Counter<u64>> = LazyLock::new(|| {
    let refused = counter("refreshd.refusals", "Handshakes and calls that were refused.");
    REFUSALS.iter().for_each(|reason| refused.add(0, &[KeyValue::new("reason", *reason)]));
    refused
});

/// Counts a refusal, and logs at most one a second for each reason, so that a stranger cannot flood the log.
pub fn refused(reason: &'static str, peer: Option<SocketAddr>, message: &str) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    static LAST_LOGGED: [AtomicU64; REFUSALS.len()] = [const { AtomicU64::new(u64::MAX) }; REFUSALS.len()];

    REFUSED.add(1, &[KeyValue::new("reason", reason)]);
    let (second, slot) = (START.elapsed().as_secs(), REFUSALS.iter().position(|known| *known == reason));
    if slot.is_some_and(|slot| LAST_LOGGED[slot].swap(second, Relaxed) != second) {
        let peer = peer.map(|address| address.to_string());
        tracing::warn!(reason, peer, cause = format!("{message:.1000}"), "refused a caller");
    }
}
