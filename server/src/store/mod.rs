//! Where records are kept between deltas.
//!
//! Decisions read and write a [`Table`] in memory. The memory store keeps that table; another store fills it from
//! elsewhere and empties it there. No method fails: a record that cannot be had is a missing one, and is in doubt.

mod memory;
mod pool;
pub mod redis;
mod table;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use refreshd_engine::ObjectKey;

pub use self::{
    memory::MemoryStore,
    table::{Epoch, Table},
};
use crate::ClusterId;

/// Keeps every cluster's records.
#[tonic::async_trait]
pub trait Store: Send + Sync + 'static {
    /// Starts work on one cluster's records.
    async fn open(&self, cluster: ClusterId, access: Access) -> Box<dyn Session>;

    /// Where replicas that share the store tell each other of their history.
    fn board(&self) -> Option<Arc<redis::Board>> {
        None
    }
}

/// How long a session lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// For many batches. It writes behind, and keeps the cluster's records from expiring.
    Stream,
    /// For one batch, which is answered after the session is closed.
    Call,
}

/// The number that a caller gave its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(pub u64);

impl StreamId {
    /// It gave none, or there was no stream.
    pub const NONE: Self = Self(0);
}

/// One caller's hold on one cluster's records.
#[tonic::async_trait]
pub trait Session: Send {
    /// The records at hand.
    fn table(&self) -> &Mutex<Table>;

    /// What marks the records that this session takes for current.
    fn epoch(&self) -> Epoch;

    /// Whether the records are those that this stream left. A store cannot tell by itself that it lacks a whole
    /// stream's changes, but the caller knows which stream came last.
    fn follows(&mut self, stream: StreamId) -> bool;

    /// Makes this stream the one for the next to follow. Until it answers a batch, its caller names the one before.
    fn sign(&mut self, stream: StreamId);

    /// Puts every record so far in doubt, because some deltas went by unseen.
    fn note_gap(&mut self);

    /// Brings into the table what the store has under keys that the table does not know. Tells whether it could.
    async fn fetch(&mut self, keys: Vec<ObjectKey>) -> bool;

    /// Is called after each batch, to keep the table within bounds and have its changes written. It never waits.
    fn settle(&mut self);

    /// Writes what is left, so that the cluster's next session can trust it.
    async fn close(self: Box<Self>);
}

/// How much a store keeps, and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// The most that records may take in this process.
    pub memory_bytes: usize,
    /// A cluster's records go once it has had no stream or call for this long.
    pub expiry: Duration,
}

impl Retention {
    /// How long a deleted object's record is kept, for the children that outlive it.
    fn tombstone_life(&self) -> Duration {
        self.expiry.min(Duration::from_secs(5 * 60))
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self { memory_bytes: 512 << 20, expiry: Duration::from_secs(24 * 60 * 60) }
    }
}
