//! Where each replica posts one note for the others to read.
//!
//! Notes are large, so they have a connection of their own, and never hold up a record.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use redis::{FromRedisValue, Pipeline};
use tokio::sync::OnceCell;

use super::{Error, RedisOptions, link::Link, target::Target};
use crate::batch::unix_ms;

const TIMEOUT: Duration = Duration::from_secs(3);

/// Redis did not answer. Its link has logged why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unreachable;

/// One replica's access to the notes.
pub struct Board {
    options: RedisOptions,
    /// Connected on first use.
    link: OnceCell<Arc<Link>>,
    /// A hash from each note's key to its expiry, in Unix milliseconds.
    index: String,
    own_key: String,
}

impl Board {
    pub(super) fn new(options: &RedisOptions) -> Self {
        let index = format!("{}:{{history}}", options.prefix);
        let own_key = format!("{index}:{:016x}", rand::random::<u64>());
        let options = RedisOptions { timeout: options.timeout.max(TIMEOUT), ..options.clone() };
        Self { options, link: OnceCell::new(), index, own_key }
    }

    /// Replaces this replica's note.
    pub(crate) async fn post(&self, note: &[u8], life: Duration) -> Result<(), Unreachable> {
        let (life_ms, mut pipeline) = (life.as_millis() as i64, redis::pipe());
        pipeline.cmd("SET").arg(&self.own_key).arg(note).arg("PX").arg(life_ms);
        pipeline.hset(&self.index, &self.own_key, unix_ms() + life_ms).pexpire(&self.index, life_ms);
        for (key, _) in self.entries().await?.iter().filter(|(_, expiry_ms)| *expiry_ms < unix_ms()) {
            pipeline.hdel(&self.index, key);
        }
        self.query(&pipeline).await
    }

    /// The keys of the other replicas' notes, the latest first.
    pub(crate) async fn others(&self) -> Result<Vec<String>, Unreachable> {
        let mut entries = self.entries().await?;
        entries.sort_unstable_by_key(|(_, expiry_ms)| Reverse(*expiry_ms));
        let keys = entries.into_iter().map(|(key, _)| key);
        Ok(keys.filter(|key| *key != self.own_key && key.starts_with(&self.index)).collect())
    }

    /// `None` for one that has expired.
    pub(crate) async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, Unreachable> {
        let ((note,),) = self.query(redis::pipe().cmd("MGET").arg(key)).await?;
        Ok(note)
    }

    async fn entries(&self) -> Result<Vec<(String, i64)>, Unreachable> {
        self.query(redis::pipe().hgetall(&self.index)).await.map(|(entries,)| entries)
    }

    async fn query<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T, Unreachable> {
        let connect = async || Ok::<_, Error>(Link::start(Target::new(self.options.clone())?).await);
        let link = self.link.get_or_try_init(connect).await.map_err(|_| Unreachable)?;
        link.query(pipeline).await.map_err(|_| Unreachable)
    }
}
