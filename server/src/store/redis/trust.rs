//! Tells from a shard's heads whether its records are current. It does no I/O.
//!
//! Any record is a true fact, but an owner's must also be the latest. So records are written with the shard's stamp,
//! and only those that bear it are taken for current. A session that ends well leaves the stamp in the head for the
//! next. Whatever else happens, the stamp changes, which puts all that is stored in doubt at once.

use super::format::Head;
use crate::store::{Epoch, StreamId, table::Absence};

/// One session's view of one shard.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trust {
    pub stamp: Epoch,
    /// Records may have been lost.
    pub lossy: bool,
    /// The stamp has changed, so the records that the session holds are worth writing again.
    pub stale: bool,
    /// The last stream that left its changes here. Until the head is seen, the one that should have.
    pub last_stream: StreamId,
    standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// The head has not been seen yet.
    Unseen,
    /// A single call found this head.
    Read(Option<Head>),
    /// A stream's write of this open head was confirmed.
    Claimed { writer: u64, sequence: u64 },
}

impl Trust {
    pub fn new() -> Self {
        Self {
            stamp: Epoch::new(),
            lossy: false,
            stale: false,
            last_stream: StreamId::NONE,
            standing: Standing::Unseen,
        }
    }

    pub fn is_seen(&self) -> bool {
        self.standing != Standing::Unseen
    }

    /// Whether that stream was the last. If the head has not been seen yet, it will be held to it.
    pub fn follows(&mut self, stream: StreamId) -> bool {
        if !self.is_seen() {
            self.last_stream = stream;
        }
        self.last_stream == stream
    }

    /// Puts what is stored in doubt.
    pub fn renounce(&mut self) {
        (self.stamp, self.lossy, self.stale) = (Epoch::new(), true, true);
    }

    /// Goes on from the first head that is seen, unless a fault came before.
    fn inherit(&mut self, head: Option<Head>) {
        let is_expected = |stream| [StreamId::NONE, stream].contains(&self.last_stream);
        match head {
            Some(Head::Closed { stamp, absence, last_stream }) if !self.stale && is_expected(last_stream) => {
                (self.stamp, self.lossy, self.last_stream) = (stamp, absence != Absence::Certain, last_stream);
            }
            _ => self.lossy = true,
        }
    }

    /// Whether a head is the one that this session knew, or a later one of its own.
    pub fn expects(&self, head: Option<Head>) -> bool {
        match (self.standing, head) {
            (Standing::Claimed { writer, sequence }, Some(Head::Open { writer: theirs, sequence: seen })) => {
                theirs == writer && seen >= sequence
            }
            (Standing::Read(known), _) => known == head,
            _ => false,
        }
    }

    /// For a single call: takes note of the head that came with its first read.
    pub fn adopt(&mut self, head: Option<Head>) {
        if !self.is_seen() {
            self.inherit(head);
            self.standing = Standing::Read(head);
        }
    }

    /// For a stream: takes note of having replaced one head by an open one. Tells whether that showed a fault.
    pub fn replaced(&mut self, before: Option<Head>, writer: u64, sequence: u64) -> bool {
        let fault = self.is_seen() && !self.expects(before);
        if fault {
            self.renounce();
        } else if !self.is_seen() {
            self.inherit(before);
        }
        self.standing = Standing::Claimed { writer, sequence };
        fault
    }

    /// The head to leave once every change is written.
    pub fn closed(&self, absence: Absence) -> Head {
        let absence = if self.lossy { Absence::Doubtful } else { absence };
        Head::Closed { stamp: self.stamp, absence, last_stream: self.last_stream }
    }
}
