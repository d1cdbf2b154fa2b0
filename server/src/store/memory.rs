//! The store of a single replica, which forgets everything when the process ends.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use refreshd_engine::ObjectKey;
use tokio::time::Instant;

use super::{Access, Epoch, Retention, Session, Store, StreamId, Table, pool::Pool, table::Absence};
use crate::{ClusterId, lock};

/// Past this many clusters, the one that has been idle longest makes way for a new one.
const MAX_CLUSTERS: usize = 10_000;

/// Keeps records in this process, within [`Retention::memory_bytes`].
#[derive(Debug)]
pub struct MemoryStore {
    pool: Arc<Pool>,
    clusters: Mutex<HashMap<ClusterId, Arc<Held>>>,
    /// What a new table starts from.
    absence: Absence,
}

#[derive(Debug)]
struct Held {
    table: Arc<Mutex<Table>>,
    usage: Mutex<Usage>,
}

#[derive(Debug)]
struct Usage {
    streams: usize,
    /// What the next session goes on with, unless a stream is still open.
    epoch: Epoch,
    last_stream: StreamId,
    last: Instant,
}

impl MemoryStore {
    /// A store for callers that may have been running before it was.
    pub fn new(retention: Retention) -> Self {
        Self { pool: Arc::new(Pool::new(retention)), clusters: Mutex::default(), absence: Absence::Untested }
    }

    /// A store for callers in its own process, none of whose deltas can have gone elsewhere.
    pub fn embedded() -> Self {
        Self { absence: Absence::Certain, ..Self::new(Retention::default()) }
    }

    fn held(&self, cluster: ClusterId) -> Arc<Held> {
        let (mut clusters, now) = (lock(&self.clusters), Instant::now());
        let idle_since = |held: &Arc<Held>| (Arc::strong_count(held) == 1).then(|| lock(&held.usage).last);
        let is_live = |held: &Arc<Held>| idle_since(held).is_none_or(|since| now < since + self.pool.retention.expiry);
        if let Some(held) = clusters.get(&cluster).filter(|held| is_live(held)) {
            return held.clone();
        }
        clusters.retain(|_, held| is_live(held));
        if clusters.len() >= MAX_CLUSTERS {
            let idle = clusters.iter().filter_map(|(id, held)| Some((idle_since(held)?, *id)));
            if let Some((_, stalest)) = idle.min_by_key(|(since, _)| *since) {
                clusters.remove(&stalest);
            }
        }
        let table = self.pool.table();
        lock(&table).absence = self.absence;
        let usage = Usage { streams: 0, epoch: Epoch::new(), last_stream: StreamId::NONE, last: now };
        let held = Arc::new(Held { table, usage: Mutex::new(usage) });
        clusters.insert(cluster, held.clone());
        held
    }
}

#[tonic::async_trait]
impl Store for MemoryStore {
    async fn open(&self, cluster: ClusterId, access: Access) -> Box<dyn Session> {
        let held = self.held(cluster);
        let epoch = {
            let mut usage = lock(&held.usage);
            // Of two callers at once either may lag, so neither takes the other's records for current.
            let epoch = if usage.streams > 0 { Epoch::new() } else { usage.epoch };
            usage.streams += usize::from(access == Access::Stream);
            epoch
        };
        Box::new(MemorySession { pool: self.pool.clone(), held, access, epoch })
    }
}

struct MemorySession {
    pool: Arc<Pool>,
    held: Arc<Held>,
    access: Access,
    epoch: Epoch,
}

#[tonic::async_trait]
impl Session for MemorySession {
    fn table(&self) -> &Mutex<Table> {
        &self.held.table
    }

    fn epoch(&self) -> Epoch {
        self.epoch
    }

    fn follows(&mut self, stream: StreamId) -> bool {
        lock(&self.held.usage).last_stream == stream
    }

    fn sign(&mut self, stream: StreamId) {
        lock(&self.held.usage).last_stream = stream;
    }

    fn note_gap(&mut self) {
        self.epoch = Epoch::new();
        lock(&self.held.usage).epoch = self.epoch;
        lock(&self.held.table).note_gap();
    }

    async fn fetch(&mut self, _: Vec<ObjectKey>) -> bool {
        true
    }

    fn settle(&mut self) {
        lock(&self.held.table).sweep();
        self.pool.make_room();
    }

    async fn close(self: Box<Self>) {}
}

impl Drop for MemorySession {
    fn drop(&mut self) {
        let mut usage = lock(&self.held.usage);
        usage.last = Instant::now();
        if self.access == Access::Stream {
            usage.streams -= 1;
            usage.epoch = self.epoch;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use refreshd_engine::Record;
    use refreshd_proto::v1;
    use tokio::time;

    use super::*;
    use crate::ClusterName;

    const EXPIRY: Duration = Duration::from_secs(10);
    const KEY: ObjectKey = ObjectKey(1);

    async fn open(store: &MemoryStore) -> Box<dyn Session> {
        let cluster = ClusterName::new(Some(&v1::Cluster { name: "lab".into(), ..Default::default() })).unwrap();
        let session = store.open(cluster.id, Access::Stream).await;
        lock(session.table()).begin(true);
        session
    }

    #[tokio::test(start_paused = true)]
    async fn tombstones_and_retired_clusters_expire_and_live_records_do_not() {
        let store = MemoryStore::new(Retention { expiry: EXPIRY, ..Retention::default() });
        let (mut session, gone) = (open(&store).await, ObjectKey(2));
        lock(session.table()).put(KEY, Record::default(), session.epoch());
        lock(session.table()).put(gone, Record { deleted: true, ..Record::default() }, session.epoch());
        time::advance(3 * EXPIRY).await;
        lock(session.table()).begin(false);
        session.settle();
        session.close().await;

        let session = open(&store).await;
        assert_eq!([KEY, gone].map(|key| lock(session.table()).record(key).is_some()), [true, false]);
        session.close().await;
        time::advance(2 * EXPIRY).await;
        assert!(lock(open(&store).await.table()).record(KEY).is_none());
    }

    #[tokio::test]
    async fn eviction_puts_missing_records_in_doubt() {
        let store = MemoryStore::new(Retention { memory_bytes: 0, ..Retention::default() });
        let mut session = open(&store).await;
        assert!(!lock(session.table()).doubts(KEY, session.epoch()));
        lock(session.table()).put(KEY, Record::default(), session.epoch());
        session.settle();
        let table = lock(session.table());
        assert!(table.record(KEY).is_none() && table.doubts(KEY, session.epoch()));
    }
}
