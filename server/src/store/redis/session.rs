//! A stream's or a single call's hold on a mirror of its cluster's records.

use std::sync::{Arc, Mutex};

use futures::future::join_all;
use refreshd_engine::ObjectKey;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Shared, mirror::Mirror, shard::shard_of};
use crate::{
    ClusterId,
    store::{Access, Epoch, Session, StreamId, Table},
};

pub(super) struct RedisSession {
    mirror: Arc<Mirror>,
    /// A stream's task that writes behind.
    writer: Option<(DropGuard, JoinHandle<()>)>,
    signature: Option<StreamId>,
}

impl RedisSession {
    pub async fn open(store: Arc<Shared>, cluster: ClusterId, access: Access) -> Self {
        let mirror = Arc::new(Mirror::new(store, cluster, access));
        if access == Access::Call {
            return Self { mirror, writer: None, signature: None };
        }
        mirror.claim().await;
        let stop = CancellationToken::new();
        let task = tokio::spawn(mirror.clone().write_behind(stop.clone()));
        Self { mirror, writer: Some((stop.drop_guard(), task)), signature: None }
    }
}

#[tonic::async_trait]
impl Session for RedisSession {
    fn table(&self) -> &Mutex<Table> {
        &self.mirror.table
    }

    fn epoch(&self) -> Epoch {
        self.mirror.epoch()
    }

    fn follows(&mut self, stream: StreamId) -> bool {
        self.mirror.follows(stream)
    }

    fn sign(&mut self, stream: StreamId) {
        self.signature = Some(stream);
    }

    fn note_gap(&mut self) {
        self.mirror.note_gap();
    }

    async fn fetch(&mut self, mut keys: Vec<ObjectKey>) -> bool {
        let access = if self.writer.is_some() { Access::Stream } else { Access::Call };
        keys.sort_unstable_by_key(|key| shard_of(*key));
        let by_shard = keys.chunk_by(|left, right| shard_of(*left) == shard_of(*right));
        join_all(by_shard.map(|keys| self.mirror.fetch(keys, access))).await.into_iter().all(|fetched| fetched)
    }

    fn settle(&mut self) {
        self.mirror.settle();
    }

    async fn close(self: Box<Self>) {
        let Self { mirror, writer, signature } = *self;
        let closed = match writer {
            Some((stop, task)) => {
                drop(stop);
                task.await.is_ok() && mirror.flush().await && mirror.write_closed(true, signature).await
            }
            None => mirror.write_closed(false, signature).await,
        };
        if !closed {
            mirror.discredit().await;
        }
    }
}
