//! The one connection that a replica's clusters share. While it is down, requests fail at once.

use std::{
    io,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use redis::{FromRedisValue, Pipeline, RedisError};
use tokio::time::{self, Instant};

use super::target::{Connection, Error, Target};
use crate::lock;

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);
/// For finding the primary and connecting to it.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Link {
    target: Arc<Target>,
    /// `None` while a task is connecting.
    connection: Mutex<Option<Arc<Connection>>>,
    connections_made: AtomicU64,
    last_warning: Mutex<Option<Instant>>,
}

/// A request failed, and may or may not have been carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failed {
    /// The key holds something else than a hash.
    WrongType,
    Otherwise,
}

impl Link {
    /// Returns after one attempt to connect, and goes on trying if that failed.
    pub async fn start(target: Target) -> Arc<Self> {
        let link = Arc::new(Self {
            target: Arc::new(target),
            connection: Mutex::default(),
            connections_made: AtomicU64::new(0),
            last_warning: Mutex::default(),
        });
        if !link.attempt().await {
            tokio::spawn(Self::reconnect(Arc::downgrade(&link)));
        }
        link
    }

    pub fn is_up(&self) -> bool {
        lock(&self.connection).is_some()
    }

    /// Changes with each new connection, whose server may have lost what the last one was told.
    pub fn generation(&self) -> u64 {
        self.connections_made.load(Ordering::Relaxed)
    }

    /// Runs commands whose keys share a slot.
    pub async fn query<T: FromRedisValue>(self: &Arc<Self>, pipeline: &Pipeline) -> Result<T, Failed> {
        let shared = lock(&self.connection).clone().ok_or(Failed::Otherwise)?;
        let mut connection = Connection::clone(&shared);
        let error = match time::timeout(self.target.options.timeout, connection.query(pipeline)).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error,
            Err(_) => timed_out(),
        };
        let refusals = error.clone().into_server_errors().unwrap_or_default();
        let says = |code| refusals.iter().any(|(_, refusal)| refusal.code() == code);
        if says("WRONGTYPE") {
            return Err(Failed::WrongType);
        }
        self.warn(&error.into());
        // A full Redis still answers reads. After anything else the server may be silent, or no longer the primary.
        if !says("OOM") && lock(&self.connection).take_if(|current| Arc::ptr_eq(current, &shared)).is_some() {
            tokio::spawn(Self::reconnect(Arc::downgrade(self)));
        }
        Err(Failed::Otherwise)
    }

    async fn reconnect(link: Weak<Self>) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            time::sleep(backoff.mul_f64(rand::random_range(0.5..1.0))).await;
            let Some(link) = link.upgrade() else { return };
            if link.attempt().await {
                return;
            }
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    async fn attempt(&self) -> bool {
        match time::timeout(ATTEMPT_TIMEOUT, self.target.connect()).await.unwrap_or_else(|_| Err(timed_out().into())) {
            Ok(connection) => {
                self.connections_made.fetch_add(1, Ordering::Relaxed);
                *lock(&self.connection) = Some(Arc::new(connection));
                tracing::info!("connected to Redis");
                true
            }
            Err(error) => {
                self.warn(&error);
                false
            }
        }
    }

    fn warn(&self, error: &Error) {
        let mut last = lock(&self.last_warning);
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!(error = error.to_string(), "Redis failed; records that are not at hand cost a refresh");
        }
    }
}

fn timed_out() -> RedisError {
    io::Error::from(io::ErrorKind::TimedOut).into()
}
