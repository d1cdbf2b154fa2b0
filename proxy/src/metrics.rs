//! What the proxy reports.

use std::{
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use opentelemetry::{
    KeyValue,
    metrics::{Counter, UpDownCounter},
};
pub(crate) use refreshd_server::telemetry::metrics::refused;
use refreshd_server::{
    lock,
    telemetry::metrics::{counter, meter},
};

/// A cluster's every watch retries each second.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

static EVENTS: LazyLock<Counter<u64>> = LazyLock::new(|| {
    counter("refreshd.proxy.events", "Events on the cluster cache's watches, by what became of them.")
});
static LISTED: LazyLock<Counter<u64>> =
    LazyLock::new(|| counter("refreshd.proxy.listed", "Objects in the cluster cache's lists, by what became of them."));
static UNANSWERED: LazyLock<Counter<u64>> = LazyLock::new(|| {
    counter("refreshd.proxy.unanswered", "Events and objects for which the service was slow or away.")
});
static FAILURES: LazyLock<Counter<u64>> =
    LazyLock::new(|| counter("refreshd.proxy.upstream_errors", "Requests that the API server did not answer."));
static WATCHES: LazyLock<UpDownCounter<i64>> = LazyLock::new(|| {
    meter().i64_up_down_counter("refreshd.proxy.watches").with_description("Open watches that are filtered.").build()
});

/// How many events or objects met each fate.
#[derive(Default)]
pub(crate) struct Tally {
    pub passed: u64,
    pub withheld: u64,
    pub hidden: u64,
}

/// One cluster's measurements.
pub(crate) struct Metrics {
    cluster: KeyValue,
    last_logged: Mutex<Option<Instant>>,
}

impl Metrics {
    pub fn new(server: &str) -> Self {
        let metrics = Self { cluster: KeyValue::new("cluster", server.to_owned()), last_logged: Mutex::default() };
        // Made at zero, since a rate misses the first count of a new series.
        metrics.events(&Tally::default());
        metrics.unanswered(0);
        metrics.watches(0);
        FAILURES.add(0, std::slice::from_ref(&metrics.cluster));
        metrics
    }

    pub fn events(&self, tally: &Tally) {
        self.add(&EVENTS, [("passed", tally.passed), ("withheld", tally.withheld), ("hidden", tally.hidden)]);
    }

    pub fn listed(&self, tally: &Tally) {
        self.add(&LISTED, [("passed", tally.passed), ("hidden", tally.hidden)]);
    }

    fn add<const N: usize>(&self, counter: &Counter<u64>, counts: [(&'static str, u64); N]) {
        for (fate, count) in counts {
            counter.add(count, &[self.cluster.clone(), KeyValue::new("fate", fate)]);
        }
    }

    pub fn unanswered(&self, count: usize) {
        UNANSWERED.add(count as u64, std::slice::from_ref(&self.cluster));
    }

    pub fn watches(&self, change: i64) {
        WATCHES.add(change, std::slice::from_ref(&self.cluster));
    }

    pub fn upstream_failed(&self, cause: &str) {
        FAILURES.add(1, std::slice::from_ref(&self.cluster));
        let mut last_logged = lock(&self.last_logged);
        if last_logged.is_none_or(|last| last.elapsed() > LOG_INTERVAL) {
            *last_logged = Some(Instant::now());
            tracing::warn!(cluster = %self.cluster.value, cause, "cannot reach the API server");
        }
    }
}
