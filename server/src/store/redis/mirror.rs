//! One cluster's table, filled from Redis and written back to it.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures::future::join_all;
use refreshd_engine::ObjectKey;
use tokio::{
    sync::Notify,
    time::{self, Instant},
};
use tokio_util::sync::CancellationToken;

use super::{
    Shared,
    format::Head,
    shard::{Before, Found, SHARDS, Shard, Write, shard_of},
    trust::Trust,
};
use crate::{
    ClusterId, lock,
    store::{Access, Epoch, StreamId, Table, table::Absence},
};

/// How long a change may wait to be merged with later ones. A replica that is killed loses this much.
const WRITE_DELAY: Duration = Duration::from_secs(2);
/// The most records in one round of writes, which starts early once this many wait.
const ROUND_RECORDS: usize = 4_096;
/// An idle stream looks at its shards at least this often.
const CHECK_INTERVAL: Duration = Duration::from_secs(60);
/// Two streams of one cluster keep finding each other's heads, and must not rewrite everything each time.
const REWRITE_INTERVAL: Duration = Duration::from_secs(30);
/// A listing is taken to be over by then. What it lists later costs a refresh.
const LISTING_TIME: Duration = Duration::from_secs(10 * 60);

/// What a session shares with its writer.
pub(super) struct Mirror {
    store: Arc<Shared>,
    cluster: ClusterId,
    shards: [Shard; SHARDS],
    pub table: Arc<Mutex<Table>>,
    /// Never locked before `table`.
    state: Mutex<State>,
    id: u64,
    much_to_write: Notify,
}

struct State {
    epoch: Epoch,
    trust: [Trust; SHARDS],
    sequence: u64,
}

/// How a round of writes went.
#[derive(Default)]
struct Round {
    failed: bool,
    /// A head was not the one that this stream left.
    fault: bool,
    /// It was another session's.
    rival: bool,
    /// A shard that was claimed had records.
    inhabited: bool,
}

impl Mirror {
    pub fn new(store: Arc<Shared>, cluster: ClusterId, access: Access) -> Self {
        let (table, mut trust) = (store.pool.table(), std::array::from_fn(|_| Trust::new()));
        {
            let mut table = lock(&table);
            (table.backed, table.partial, table.absence) = (true, true, Absence::Certain);
        }
        if store.suspects(cluster, access) {
            trust.iter_mut().for_each(Trust::renounce);
        }
        Self {
            shards: store.shards(cluster),
            state: Mutex::new(State { epoch: Epoch::new(), trust, sequence: 0 }),
            id: rand::random(),
            much_to_write: Notify::new(),
            table,
            cluster,
            store,
        }
    }

    /// Opens every shard's head for a stream.
    pub async fn claim(&self) {
        let claim = self.write_round(true).await;
        if !claim.failed && !claim.inhabited {
            // Nothing is stored, so nothing need be fetched.
            let (mut table, mut state) = self.lock();
            (table.partial, table.absence) = (false, Absence::Untested);
            state.trust.iter_mut().for_each(|trust| trust.lossy = trust.stale);
        }
    }

    pub fn epoch(&self) -> Epoch {
        lock(&self.state).epoch
    }

    pub fn follows(&self, stream: StreamId) -> bool {
        lock(&self.state).trust.iter_mut().all(|trust| trust.follows(stream))
    }

    pub fn note_gap(&self) {
        let (mut table, mut state) = self.lock();
        table.note_gap();
        state.epoch = Epoch::new();
        state.trust.iter_mut().for_each(Trust::renounce);
    }

    /// Reads keys of one shard into the table. Tells whether it could.
    pub async fn fetch(&self, keys: &[ObjectKey], access: Access) -> bool {
        let number = shard_of(keys[0]);
        // A write that is confirmed meanwhile may come after this read.
        let mut asked = lock(&self.state).trust[number];
        let Ok((head, found)) = self.shards[number].read(keys).await else { return false };
        let (mut table, mut state) = self.lock();
        let (epoch, trust) = (state.epoch, &mut state.trust[number]);
        if access == Access::Call {
            trust.adopt(head);
            asked = *trust;
        }
        let sound = asked.expects(head);
        for (key, found) in keys.iter().zip(found) {
            let (record, current) = match found {
                Found::Nothing => (None, !trust.lossy && table.absence == Absence::Certain),
                Found::Unreadable => (None, false),
                Found::Record(record, stamp) => (Some(record), stamp == trust.stamp),
            };
            table.fill(*key, record, if sound && current { epoch } else { Epoch::DOUBTED });
        }
        true
    }

    pub fn settle(&self) {
        let mut table = lock(&self.table);
        table.sweep();
        if table.queued() >= ROUND_RECORDS {
            self.much_to_write.notify_one();
        }
        drop(table);
        self.store.pool.make_room();
    }

    /// Has every replica doubt the cluster's records.
    pub async fn discredit(&self) {
        self.store.discredit(self.cluster).await;
    }

    /// The table and the state, once that has taken note of what the table has lost.
    fn lock(&self) -> (MutexGuard<'_, Table>, MutexGuard<'_, State>) {
        let (mut table, mut state) = (lock(&self.table), lock(&self.state));
        if mem::take(&mut table.lost_writes) {
            state.trust.iter_mut().for_each(Trust::renounce);
        }
        (table, state)
    }

    pub async fn write_behind(self: Arc<Self>, stop: CancellationToken) {
        let check_interval = CHECK_INTERVAL.min(self.store.pool.retention.expiry / 4);
        let (mut next_check, mut next_rewrite) = (Instant::now() + check_interval, Instant::now());
        let mut failed = false;
        loop {
            tokio::select! {
                () = stop.cancelled() => return,
                () = time::sleep(WRITE_DELAY.min(check_interval / 2)) => {}
                () = self.much_to_write.notified(), if !failed => {}
            }
            failed = !self.store.link.is_up();
            while !failed && !stop.is_cancelled() {
                let now = Instant::now();
                if now >= next_rewrite && self.queue_rewrites() {
                    next_rewrite = now + REWRITE_INTERVAL;
                }
                let check = now >= next_check;
                let round = self.write_round(check).await;
                failed = round.failed;
                if check && !failed {
                    self.purge().await;
                }
                if round.fault && !round.rival && !check {
                    // What befell one shard may have befallen all.
                    next_check = now;
                } else if check {
                    next_check = now + check_interval;
                }
                if lock(&self.table).queued() < ROUND_RECORDS {
                    break;
                }
            }
            if failed {
                next_check = Instant::now();
            }
        }
    }

    /// Removes the records that a whole listing did not touch. Their objects were deleted while no caller watched.
    async fn purge(&self) {
        let patience = LISTING_TIME.min(self.store.pool.retention.expiry);
        let is_whole = |table: &Table| table.partial && table.listed.is_some_and(|began| began.elapsed() >= patience);
        for (number, shard) in self.shards.iter().enumerate() {
            if !is_whole(&lock(&self.table)) {
                return;
            }
            let Ok(mut gone) = shard.keys().await else { return };
            {
                let (table, mut state) = self.lock();
                if !is_whole(&table) {
                    return;
                }
                gone.retain(|key| !table.knows(*key));
                // Whatever was lost before, every object now has a record.
                let trust = &mut state.trust[number];
                trust.lossy &= trust.stale;
            }
            if shard.remove(&gone).await.is_err() {
                return;
            }
        }
        lock(&self.table).listed = None;
    }

    /// Queues the held records of each shard whose stamp has changed. Tells whether there is such a shard.
    fn queue_rewrites(&self) -> bool {
        let (mut table, mut state) = self.lock();
        let stale = state.trust.each_mut().map(|trust| trust.is_seen() && mem::take(&mut trust.stale));
        if stale.contains(&true) {
            table.requeue(|key| stale[shard_of(key)]);
        }
        stale.contains(&true)
    }

    /// Writes all that a stream holds and Redis lacks. It gives way to a rival, whose records may be the newer.
    pub async fn flush(&self) -> bool {
        let mut faults = 0;
        loop {
            let round = self.write_round(true).await;
            faults += usize::from(round.fault);
            if round.failed || round.rival || faults > 2 {
                return false;
            }
            self.queue_rewrites();
            if lock(&self.table).queued() == 0 {
                return true;
            }
        }
    }

    /// Takes up to `most` queued changes, as a write for each shard that has some.
    fn take_writes(&self, table: &mut Table, state: &State, most: usize) -> [Option<Write>; SHARDS] {
        let mut writes = [const { None }; SHARDS];
        table.take_queued(most, |key, record, epoch| {
            let number = shard_of(key);
            let stamp = if epoch == state.epoch { state.trust[number].stamp } else { Epoch::DOUBTED };
            let shard = &self.shards[number];
            shard.add(writes[number].get_or_insert_with(|| shard.start_write()), key, record, stamp);
        });
        writes
    }

    /// A stream's writes under an open head, to `every` shard or to those with changes. Until every shard is claimed
    /// it only claims, since the stamp to write with comes from the head.
    async fn write_round(&self, every: bool) -> Round {
        let (writes, claimed, sequence) = {
            let (mut table, mut state) = self.lock();
            let claimed = state.trust.iter().all(Trust::is_seen);
            state.sequence += 1;
            (self.take_writes(&mut table, &state, if claimed { ROUND_RECORDS } else { 0 }), claimed, state.sequence)
        };
        let commits = self.shards.iter().zip(writes).enumerate().filter_map(|(number, (shard, write))| {
            let mut write = write.or_else(|| (every || !claimed).then(|| shard.start_write()))?;
            let keys = mem::take(&mut write.keys);
            Some(async move { (number, keys, shard.commit(write, Head::Open { writer: self.id, sequence }).await) })
        });
        let outcomes = join_all(commits).await;

        let (mut round, (mut table, mut state)) = (Round::default(), self.lock());
        for (number, keys, outcome) in outcomes {
            table.written(&keys, outcome.is_ok());
            let Ok(Before { existed, head }) = outcome else {
                round.failed = true;
                continue;
            };
            let fault = state.trust[number].replaced(head, self.id, sequence);
            round.fault |= fault;
            round.rival |=
                fault && head.is_some_and(|head| !matches!(head, Head::Open { writer, .. } if writer == self.id));
            round.inhabited |= existed && !matches!(head, Some(Head::Closed { absence: Absence::Untested, .. }));
        }
        if round.rival {
            table.listed = None;
        }
        if round.fault {
            tracing::debug!(cluster = %self.cluster, rival = round.rival, "Redis did not hold what this stream left");
        }
        round
    }

    /// Writes what is queued under closed heads, to `every` shard or to those that changed. Tells whether all is well.
    pub async fn write_closed(&self, every: bool, signature: Option<StreamId>) -> bool {
        let (writes, trust, absence) = {
            let (mut table, state) = self.lock();
            let queued = table.queued();
            (self.take_writes(&mut table, &state, queued), state.trust, table.absence)
        };
        let commits = self.shards.iter().zip(writes).zip(trust).filter_map(|((shard, write), mut trust)| {
            let write = write.or_else(|| (every || trust.stale).then(|| shard.start_write()))?;
            // Its stamp is a new one, and what the shard lacks is not known.
            trust.lossy |= !trust.is_seen();
            trust.last_stream = signature.unwrap_or(trust.last_stream);
            Some(async move {
                let before = shard.commit(write, trust.closed(absence)).await;
                before.is_ok_and(|before| !trust.is_seen() || trust.expects(before.head))
            })
        });
        join_all(commits).await.into_iter().all(|closed| closed)
    }
}
