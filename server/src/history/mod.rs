//! What was decided lately: bounded in bytes, with the names of fields but none of their values.
//!
//! ```text
//! decisions ─ recorder ─ log ─┬─ summary ─ top, explain, suggest ─ gRPC
//!   other replicas ─ Redis ───┘
//! ```

mod entry;
mod explain;
mod fleet;
mod log;
mod noise;
mod owners;
mod ration;
mod recorder;
mod service;
mod suggest;
mod summary;
mod top;

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering},
};

use foldhash::HashMap;

pub use self::summary::Summary;
pub(crate) use self::{explain::field_changes, fleet::publish, service::Insight};
use self::{
    ration::Ration,
    recorder::{PERIOD_MS, Recorder, Terms},
    summary::Place,
};
use crate::{
    ClusterName,
    batch::unix_ms,
    lock,
    observe::{Context, Decided, Observer},
};

const RECORDING_BYTES: usize = 2 << 30;
/// A cluster gets at least this much, its own name included, so a small history holds fewer clusters.
const MIN_CLUSTER_BYTES: usize = 32 << 10;
const CLUSTER_OVERHEAD_BYTES: usize = 6 << 10;

/// A replica's history. As an [`Observer`] it counts every event, and compares versions as far as its ration goes.
#[derive(Debug)]
pub struct History {
    bytes: usize,
    /// By the URL and name as callers gave them, since that is what scopes are checked against.
    clusters: Mutex<HashMap<Place, Arc<Mutex<Recorder>>>>,
    /// `None` for a recording.
    ration: Option<Ration>,
    /// How many runs of decisions it has noted, which tells whether there is anything new.
    runs: AtomicU64,
}

impl History {
    /// The last 30 to 60 minutes of a service, in about this many bytes at most.
    pub fn new(bytes: usize) -> Self {
        Self { bytes, clusters: Mutex::default(), ration: Some(Ration::new()), runs: 0.into() }
    }

    /// All of a recording, with every diff. Fill it with [`History::record`].
    pub fn of_recording() -> Self {
        Self { bytes: RECORDING_BYTES, clusters: Mutex::default(), ration: None, runs: 0.into() }
    }

    /// Notes decisions that were made at a time in Unix milliseconds, or 0 if that is not known. Each comes with the
    /// JSON of its delta's previous version, if that is at hand.
    pub fn record<'a, 'b: 'a>(
        &self,
        cluster: &ClusterName,
        now_ms: i64,
        decisions: impl IntoIterator<Item = (&'a Decided<'b>, Option<&'a [u8]>)>,
    ) {
        let (recorder, budget) = self.recorder(cluster);
        let mut recorder = lock(&recorder);
        let allowance = self.ration.as_ref().inspect(|_| recorder.age(now_ms)).map(|ration| ration.allowance(now_ms));
        let terms = Terms { now_ms, budget, ration: allowance.as_ref() };
        let mut bytes = 0;
        for (decided, previous) in decisions {
            recorder.record(decided, previous, &terms);
            bytes += decided.delta.object.len();
        }
        allowance.inspect(|allowance| allowance.earn(bytes));
        self.runs.fetch_add(1, Ordering::Relaxed);
    }

    /// A copy of what it knows of the clusters for whose URL and name `sees` holds.
    pub fn summary(&self, sees: impl Fn(&str, &str) -> bool) -> Summary {
        self.summary_within(usize::MAX, self.ration.as_ref().map(|_| unix_ms()), sees)
    }

    /// `now_ms` is `None` for a recording, which ends with its last event.
    fn summary_within(&self, bytes: usize, now_ms: Option<i64>, sees: impl Fn(&str, &str) -> bool) -> Summary {
        let mut recorders: Vec<_> = {
            let mut clusters = lock(&self.clusters);
            if let Some(now_ms) = now_ms {
                // One that is being written to has another holder.
                let is_live = |recorder: &Arc<Mutex<Recorder>>| {
                    Arc::strong_count(recorder) > 1 || now_ms - lock(recorder).active_ms < 2 * PERIOD_MS
                };
                clusters.retain(|_, recorder| is_live(recorder));
            }
            let seen = clusters.iter().filter(|(place, _)| sees(&place.server, &place.name));
            seen.map(|(place, recorder)| (place.clone(), recorder.clone())).collect()
        };
        // The smallest first, so that what they leave of their share goes to the others.
        recorders.sort_by_cached_key(|(_, recorder)| lock(recorder).current.bytes);
        let (mut summary, mut bytes_left) = (Summary::of_replica(now_ms.unwrap_or(0)), bytes);
        for (done, (place, recorder)) in recorders.iter().enumerate() {
            let share = bytes_left / (recorders.len() - done);
            let mut recorder = lock(recorder);
            now_ms.inspect(|now_ms| recorder.age(*now_ms));
            let previous = recorder.previous.within(share / 2);
            let mut log = recorder.current.within(share.saturating_sub(previous.bytes));
            summary.until_ms = summary.until_ms.max(recorder.active_ms);
            drop(recorder);
            log.merge(previous);
            bytes_left = bytes_left.saturating_sub(log.bytes);
            summary.add(place.clone(), log);
        }
        summary
    }

    /// The cluster's recorder and its budget.
    fn recorder(&self, cluster: &ClusterName) -> (Arc<Mutex<Recorder>>, usize) {
        let place = Place { server: cluster.server.as_str().into(), name: cluster.name.as_str().into() };
        // Shares halve as the number of clusters doubles, so the others are seldom cut down.
        let share =
            |clusters: usize| (self.bytes / clusters.next_power_of_two()).saturating_sub(CLUSTER_OVERHEAD_BYTES);
        let mut recorders = lock(&self.clusters);
        if !recorders.contains_key(&place) {
            if recorders.len() >= 1 << (self.bytes / MIN_CLUSTER_BYTES).max(1).ilog2() {
                let idlest = recorders.iter().min_by_key(|(_, recorder)| lock(recorder).active_ms);
                idlest.map(|(place, _)| place.clone()).and_then(|place| recorders.remove(&place));
            } else if recorders.len().is_power_of_two() {
                recorders.values().for_each(|recorder| lock(recorder).shrink(share(recorders.len() + 1)));
            }
        }
        (recorders.entry(place).or_default().clone(), share(recorders.len()))
    }
}

impl Observer for History {
    fn observe(&self, context: &Context<'_>, decided: &[Decided<'_>]) {
        self.record(context.cluster, unix_ms(), decided.iter().map(|decided| (decided, decided.previous_body())));
    }
}

#[cfg(test)]
mod tests;
