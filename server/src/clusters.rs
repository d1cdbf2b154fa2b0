//! The clusters that callers have named, and what a replica keeps about each apart from its records.

use std::{
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use refreshd_engine::Pacer;
use refreshd_proto::v1;
use ring::digest::{SHA256, digest};
use tokio::time::Instant;
use tonic::Status;

use crate::lock;

const MAX_NAME_BYTES: usize = 2_048;

/// A cluster counts toward the limit for this long after its last call.
const RECENT: Duration = Duration::from_secs(60);

/// What all clusters' pacers may remember together: about 64 MiB.
const MAX_PACED: usize = 1 << 20;

/// What a cluster's records are kept under: 128 bits of SHA-256, so that nobody can craft a name for another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClusterId([u8; 16]);

impl fmt::Display for ClusterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A cluster as a caller names it. At least one of the URL and the name is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterName {
    /// The API server's URL, without a trailing slash; may be empty.
    pub server: String,
    /// May be empty.
    pub name: String,
    /// Of the URL, else of the name.
    pub id: ClusterId,
}

impl ClusterName {
    /// Checks a request's cluster.
    pub fn new(cluster: Option<&v1::Cluster>) -> Result<Self, Status> {
        let (server, name) = cluster.map_or(("", ""), |given| (given.server.trim_end_matches('/'), &given.name));
        if server.len().max(name.len()) > MAX_NAME_BYTES {
            return Err(Status::invalid_argument(format!(
                "the cluster's server or name is over the limit of {MAX_NAME_BYTES} bytes"
            )));
        }
        // The prefix keeps a name that spells a URL apart from that URL.
        let key = match (server, name) {
            ("", "") => return Err(Status::invalid_argument("give the cluster's server or name")),
            ("", name) => format!("name:{name}"),
            (server, _) => format!("server:{server}"),
        };
        let hash = digest(&SHA256, key.as_bytes());
        let id = ClusterId(std::array::from_fn(|position| hash.as_ref()[position]));
        Ok(Self { server: server.into(), name: name.into(), id })
    }

    /// The URL, else the name.
    pub fn key(&self) -> &str {
        if self.server.is_empty() { &self.name } else { &self.server }
    }
}

/// Outlives streams, so that rotating one gives no fresh burst and repeats no warning.
pub(crate) struct ClusterState {
    pub pacer: Mutex<Pacer>,
    /// The pacer's part of [`Clusters::paced`].
    paced: AtomicUsize,
    reported: AtomicBool,
    used: Mutex<Instant>,
}

impl ClusterState {
    /// Says, once, that no Application deploys to the cluster.
    pub fn report_unknown(&self, ClusterName { server, name, .. }: &ClusterName) {
        if !self.reported.swap(true, Ordering::Relaxed) {
            tracing::warn!(server, name, "no Application deploys to this cluster; check how the caller names it");
        }
    }
}

/// A bounded set of clusters.
pub(crate) struct Clusters {
    states: Mutex<HashMap<ClusterId, Arc<ClusterState>>>,
    limit: usize,
    max_delay_ms: u32,
    /// The capacity of all pacers.
    paced: AtomicUsize,
}

impl Clusters {
    pub fn new(limit: usize, max_delay: Duration) -> Self {
        Self {
            states: Mutex::default(),
            paced: AtomicUsize::new(0),
            limit,
            max_delay_ms: max_delay.as_millis().try_into().unwrap_or(u32::MAX),
        }
    }

    /// The cluster's state, which counts as in use for as long as it is held.
    pub fn admit(&self, cluster: ClusterId) -> Result<Arc<ClusterState>, Status> {
        let (mut states, now) = (lock(&self.states), Instant::now());
        if states.len() >= self.limit && !states.contains_key(&cluster) {
            let idle =
                states.extract_if(|_, state| Arc::strong_count(state) == 1 && *lock(&state.used) + RECENT <= now);
            self.paced.fetch_sub(idle.map(|(_, state)| state.paced.load(Ordering::Relaxed)).sum(), Ordering::Relaxed);
            if states.len() >= self.limit {
                let limit = self.limit;
                return Err(Status::resource_exhausted(format!("over the limit of {limit} clusters (--max-clusters)")));
            }
        }
        let state = states.entry(cluster).or_insert_with(|| {
            let pacer = Mutex::new(Pacer::new(self.max_delay_ms));
            Arc::new(ClusterState {
                pacer,
                paced: AtomicUsize::new(0),
                reported: AtomicBool::new(false),
                used: Mutex::new(now),
            })
        });
        *lock(&state.used) = now;
        Ok(state.clone())
    }

    /// When pacers take too much together, one that is over its share starts afresh, which costs only a new burst.
    pub fn bound_pacer(&self, state: &ClusterState) {
        let mut pacer = lock(&state.pacer);
        if self.paced.load(Ordering::Relaxed) > MAX_PACED && pacer.capacity() > MAX_PACED / self.limit {
            *pacer = Pacer::new(self.max_delay_ms);
        }
        let before = state.paced.swap(pacer.capacity(), Ordering::Relaxed);
        self.paced.fetch_add(pacer.capacity().wrapping_sub(before), Ordering::Relaxed);
    }
}
