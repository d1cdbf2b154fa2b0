//! The store that replicas share: Redis on its own, behind Sentinel, or as a Cluster.
//!
//! A cluster's records are spread over a few hashes, its shards. Each has a head, from which the next session learns
//! whether the last one ended well, and a stream whether Redis has lost its writes.

mod board;
pub mod format;
mod link;
mod mirror;
mod session;
mod shard;
mod target;
mod trust;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use foldhash::HashMap;
use futures::future::join_all;
use tokio::time;

pub use self::{
    board::Board,
    target::{Error, Password, RedisOptions},
};
use self::{
    link::Link,
    session::RedisSession,
    shard::{SHARDS, Shard},
    target::Target,
};
use super::{Access, Retention, Session, Store, pool::Pool};
use crate::{ClusterId, lock};

const DEBT_INTERVAL: Duration = Duration::from_millis(250);
/// Far more clusters than any fleet has, which bounds what invented names can take.
const MAX_CLUSTERS: usize = 100_000;

/// Keeps records in Redis. A stream holds those that it has touched, within [`Retention::memory_bytes`].
pub struct RedisStore(Arc<Shared>);

struct Shared {
    link: Arc<Link>,
    board: Arc<Board>,
    prefix: String,
    pool: Pool,
    /// The clusters that had a fault of which Redis has yet to be told, each with a mark of the latest.
    debts: Mutex<HashMap<ClusterId, u64>>,
    /// The link's generation at each cluster's last single call.
    called: Mutex<HashMap<ClusterId, u64>>,
}

impl RedisStore {
    /// Connects, or else says why in the log and keeps trying: the service works without Redis, only skips less.
    ///
    /// # Errors
    /// If the options could never work.
    pub async fn connect(options: RedisOptions, retention: Retention) -> Result<Self, Error> {
        let (prefix, board) = (options.prefix.clone(), Arc::new(Board::new(&options)));
        let link = Link::start(Target::new(options)?).await;
        let shared = Arc::new(Shared {
            link,
            board,
            prefix,
            pool: Pool::new(retention),
            debts: Mutex::default(),
            called: Mutex::default(),
        });
        tokio::spawn(Shared::pay_debts(Arc::downgrade(&shared)));
        Ok(Self(shared))
    }
}

#[tonic::async_trait]
impl Store for RedisStore {
    async fn open(&self, cluster: ClusterId, access: Access) -> Box<dyn Session> {
        Box::new(RedisSession::open(self.0.clone(), cluster, access).await)
    }

    fn board(&self) -> Option<Arc<Board>> {
        Some(self.0.board.clone())
    }
}

impl Shared {
    fn shards(&self, cluster: ClusterId) -> [Shard; SHARDS] {
        Shard::all(&self.link, &self.prefix, cluster, self.pool.retention)
    }

    /// Whether this replica knows of a fault that the cluster's heads may not show. Between single calls nobody
    /// watches the heads, so for those any new connection is one.
    fn suspects(&self, cluster: ClusterId, access: Access) -> bool {
        let (mut called, generation) = (lock(&self.called), self.link.generation());
        let has_room = called.len() < MAX_CLUSTERS;
        let last = called.remove(&cluster);
        if access == Access::Call && (has_room || last.is_some()) {
            called.insert(cluster, generation);
        }
        last.is_some_and(|last| last != generation) || lock(&self.debts).contains_key(&cluster)
    }

    /// Has every replica doubt the cluster's records: now, or as soon as Redis is back.
    async fn discredit(&self, cluster: ClusterId) {
        let mark = rand::random();
        {
            let mut debts = lock(&self.debts);
            if debts.len() < MAX_CLUSTERS || debts.contains_key(&cluster) {
                debts.insert(cluster, mark);
            }
        }
        self.pay(cluster, mark).await;
    }

    async fn pay(&self, cluster: ClusterId, mark: u64) {
        let paid = join_all(self.shards(cluster).iter().map(Shard::discredit)).await.iter().all(Result::is_ok);
        let mut debts = lock(&self.debts);
        if paid && debts.get(&cluster) == Some(&mark) {
            debts.remove(&cluster);
        }
    }

    async fn pay_debts(store: Weak<Self>) {
        loop {
            time::sleep(DEBT_INTERVAL).await;
            let Some(store) = store.upgrade() else { return };
            let debts = if store.link.is_up() { lock(&store.debts).clone() } else { HashMap::default() };
            for (cluster, mark) in debts {
                store.pay(cluster, mark).await;
            }
        }
    }
}
