//! The commands on one of a cluster's hashes.

use std::{sync::Arc, time::Instant};

use redis::{Cmd, Pipeline};
use refreshd_engine::{ObjectKey, Record};

use super::{
    format::{self, Head},
    link::{Failed, Link},
};
use crate::{
    ClusterId,
    store::{Epoch, Retention},
    telemetry::metrics,
};

/// Few enough that keeping a cluster alive is cheap, and enough that no hash is huge and Redis Cluster spreads them.
pub(super) const SHARDS: usize = 16;

/// No object's field has this length.
const HEAD_FIELD: &str = "head";
const REMOVALS: usize = 1_000;

pub(super) fn shard_of(key: ObjectKey) -> usize {
    key.0 as usize % SHARDS
}

/// A hash of live objects' records, and beside it a key for each deleted object, which expires by itself.
pub(super) struct Shard {
    link: Arc<Link>,
    key: String,
    retention: Retention,
}

/// What a shard held just before a write.
#[derive(Clone, Copy, Debug)]
pub(super) struct Before {
    pub existed: bool,
    pub head: Option<Head>,
}

/// What a shard holds under an object's key.
pub(super) enum Found {
    Nothing,
    Unreadable,
    Record(Record, Epoch),
}

/// Changes that go to a shard all at once or not at all.
pub(super) struct Write {
    pub keys: Vec<ObjectKey>,
    pipeline: Pipeline,
    live: Cmd,
    buffer: Vec<u8>,
}

impl Shard {
    pub fn all(link: &Arc<Link>, prefix: &str, cluster: ClusterId, retention: Retention) -> [Self; SHARDS] {
        std::array::from_fn(|number| Self {
            link: link.clone(),
            key: format!("{prefix}:{{{cluster}:{number:x}}}"),
            retention,
        })
    }

    fn tombstone_key(&self, key: ObjectKey) -> String {
        format!("{}:{:032x}", self.key, { key.0 })
    }

    /// The head, and what there is under each key.
    pub async fn read(&self, keys: &[ObjectKey]) -> Result<(Option<Head>, Vec<Found>), Failed> {
        let (mut live, mut deleted) = (redis::cmd("HMGET"), redis::cmd("MGET"));
        live.arg(&self.key).arg(HEAD_FIELD);
        for key in keys {
            live.arg(&key.0.to_le_bytes());
            deleted.arg(self.tombstone_key(*key));
        }
        let mut pipeline = redis::pipe();
        // The head is read last, so that it shows a flush that came between the two.
        pipeline.add_command(deleted).add_command(live);
        let [deleted, live]: [Vec<Option<Vec<u8>>>; 2] = self.query("read", &pipeline).await?;
        let mut live = live.into_iter();
        let head = live.next().flatten().and_then(|bytes| Head::decode(&bytes));
        let found = keys.iter().zip(live.zip(deleted)).map(|(key, (live, deleted))| match live.or(deleted) {
            None => Found::Nothing,
            Some(bytes) => {
                format::decode(*key, &bytes).map_or(Found::Unreadable, |(record, stamp)| Found::Record(record, stamp))
            }
        });
        Ok((head, found.collect()))
    }

    /// The keys of the live objects' records.
    pub async fn keys(&self) -> Result<Vec<ObjectKey>, Failed> {
        let (fields,): (Vec<Vec<u8>>,) = self.query("read", redis::pipe().hkeys(&self.key)).await?;
        Ok(fields
            .into_iter()
            .filter_map(|field| Some(ObjectKey(u128::from_le_bytes(field.try_into().ok()?))))
            .collect())
    }

    /// Removes live objects' records, a few at a time so that Redis stays quick for others.
    pub async fn remove(&self, keys: &[ObjectKey]) -> Result<(), Failed> {
        for keys in keys.chunks(REMOVALS) {
            let fields: Vec<_> = keys.iter().map(|key| key.0.to_le_bytes().to_vec()).collect();
            self.query::<()>("write", redis::pipe().hdel(&self.key, fields).ignore()).await?;
        }
        Ok(())
    }

    pub fn start_write(&self) -> Write {
        let (mut pipeline, mut live) = (redis::pipe(), redis::cmd("HSET"));
        pipeline.atomic().cmd("EXISTS").arg(&self.key).cmd("HGET").arg(&self.key).arg(HEAD_FIELD);
        live.arg(&self.key);
        Write { keys: Vec::new(), pipeline, live, buffer: Vec::new() }
    }

    pub fn add(&self, write: &mut Write, key: ObjectKey, record: &Record, stamp: Epoch) {
        format::encode(key, record, stamp, &mut write.buffer);
        let (field, value) = (key.0.to_le_bytes(), &write.buffer[..]);
        if record.deleted {
            let life = self.retention.tombstone_life().as_millis() as u64;
            write.pipeline.cmd("HDEL").arg(&self.key).arg(&field).ignore();
            write.pipeline.cmd("SET").arg(self.tombstone_key(key)).arg(value).arg("PX").arg(life).ignore();
        } else {
            write.live.arg(&field).arg(value);
        }
        write.keys.push(key);
    }

    /// Sends the changes with a new head, and keeps the shard from expiring.
    pub async fn commit(&self, Write { mut pipeline, mut live, .. }: Write, head: Head) -> Result<Before, Failed> {
        live.arg(HEAD_FIELD).arg(head.encode());
        pipeline.add_command(live).ignore();
        pipeline.cmd("PEXPIRE").arg(&self.key).arg(self.retention.expiry.as_millis() as u64).ignore();
        let (existed, head): (bool, Option<Vec<u8>>) = self.query("write", &pipeline).await?;
        Ok(Before { existed, head: head.and_then(|bytes| Head::decode(&bytes)) })
    }

    /// Puts every record in doubt by removing the head, which even a full Redis allows.
    pub async fn discredit(&self) -> Result<(), Failed> {
        self.query("write", redis::pipe().cmd("HDEL").arg(&self.key).arg(HEAD_FIELD).ignore()).await
    }

    async fn query<T: redis::FromRedisValue>(&self, operation: &'static str, pipeline: &Pipeline) -> Result<T, Failed> {
        let started = Instant::now();
        let outcome = self.link.query(pipeline).await;
        metrics::store_operation(operation, started.elapsed(), outcome.is_ok());
        if matches!(outcome, Err(Failed::WrongType)) {
            // Else it would stand in the way for ever. If this fails, the next request tries again.
            let _ = self.link.query::<()>(redis::pipe().cmd("UNLINK").arg(&self.key).ignore()).await;
        }
        outcome
    }
}
