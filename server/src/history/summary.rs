//! A copy of history, of one replica or of several, from which questions are answered.

use std::collections::BTreeMap;

use refreshd_proto::v1;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    entry::{Counts, Name},
    log::Log,
};

const DEFAULT_LIMIT: usize = 10;
pub(super) const MAX_LIMIT: usize = 1_000;

/// A cluster's URL and name, as its shard gave them. One may be empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Place {
    pub server: SmolStr,
    pub name: SmolStr,
}

impl Place {
    /// What people call it.
    pub fn label(&self) -> &str {
        if self.name.is_empty() { &self.server } else { &self.name }
    }

    /// What tells it from every other.
    pub fn key(&self) -> &str {
        if self.server.is_empty() { &self.name } else { &self.server }
    }

    pub fn reference(&self, name: &Name) -> v1::ObjectRef {
        v1::ObjectRef {
            cluster: self.label().into(),
            group: name.kind.group.to_string(),
            kind: name.kind.kind.to_string(),
            namespace: name.namespace.to_string(),
            name: name.name.to_string(),
        }
    }
}

/// What history knew at one moment.
#[derive(Debug, Default)]
pub struct Summary {
    clusters: BTreeMap<Place, Log>,
    pub(super) until_ms: i64,
    pub(super) replicas: u32,
    pub(super) partial: bool,
}

impl Summary {
    pub(super) fn of_replica(until_ms: i64) -> Self {
        Self { until_ms, replicas: 1, ..Self::default() }
    }

    pub(super) fn add(&mut self, place: Place, log: Log) {
        match self.clusters.get_mut(&place) {
            Some(known) => known.merge(log),
            None => _ = self.clusters.insert(place, log),
        }
    }

    /// How many clusters it covers.
    pub fn cluster_count(&self) -> usize {
        self.clusters.len()
    }

    /// The cluster with this URL or name, or all for an empty one.
    pub(super) fn clusters(&self, cluster: &str) -> impl Iterator<Item = (&Place, &Log)> {
        let cluster = cluster.trim_end_matches('/');
        self.clusters
            .iter()
            .filter(move |(place, _)| cluster.is_empty() || place.server == cluster || place.name == cluster)
    }

    pub(super) fn coverage(&self, cluster: &str) -> v1::Coverage {
        let mut total = Counts::default();
        self.clusters(cluster).for_each(|(_, log)| total += log.total);
        let since = self.clusters(cluster).map(|(_, log)| log.since_ms).filter(|since| *since != 0).min();
        let [passed, withheld, hidden] = total.fates;
        v1::Coverage {
            since_unix_ms: since.unwrap_or(self.until_ms),
            until_unix_ms: self.until_ms,
            events: total.events,
            refreshes: total.refreshes,
            replicas: self.replicas,
            partial: self.partial,
            passed,
            withheld,
            hidden,
        }
    }
}

/// How long an answer covers, unless that is too short for a rate.
pub(super) fn minutes(coverage: &v1::Coverage) -> Option<f64> {
    let ms = coverage.until_unix_ms.saturating_sub(coverage.since_unix_ms);
    (ms >= 1_000).then(|| ms as f64 / 60_000.0)
}

/// How many rows a request asks for.
pub(super) fn limit(asked: u32) -> usize {
    if asked == 0 { DEFAULT_LIMIT } else { MAX_LIMIT.min(asked as usize) }
}
