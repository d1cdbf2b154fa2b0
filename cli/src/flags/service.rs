//! The flags for the service's timing, limits and store.

use std::{sync::Arc, time::Duration};

use clap::{builder::RangedU64ValueParser, value_parser};
use refreshd_server::{Limits, Options, history::History, store::Retention};

use crate::flags::values::{duration, expiry, period};

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Timing and limits")]
pub struct ServiceArgs {
    /// The longest that a noisy object's refresh is delayed; 0s turns delays off
    #[arg(long, env = "REFRESHD_MAX_DELAY", value_name = "TIME", default_value = "30s", value_parser = duration)]
    max_delay: Duration,

    /// Streams are asked to end at about this age, so that new replicas get load
    #[arg(long, env = "REFRESHD_STREAM_AGE", value_name = "TIME", default_value = "30m", value_parser = period)]
    stream_age: Duration,

    /// How often a stream carries a message, so that load balancers keep it
    #[arg(long, env = "REFRESHD_HEARTBEAT", value_name = "TIME", default_value = "20s", value_parser = period)]
    heartbeat: Duration,

    /// How long a caller may take to read a reply, or to end a stream when asked; SIGTERM cuts streams 5s after it
    #[arg(long, env = "REFRESHD_GRACE", value_name = "TIME", default_value = "10s", value_parser = period)]
    grace: Duration,

    /// A cluster's records go once it has had no stream or call for this long
    #[arg(long, env = "REFRESHD_RECORD_EXPIRY", value_name = "TIME", default_value = "24h", value_parser = expiry)]
    record_expiry: Duration,

    /// The most memory that records may take in this replica
    #[arg(long, env = "REFRESHD_MAX_RECORD_MIB", value_name = "MIB", default_value_t = 512, value_parser = count())]
    max_record_mib: usize,

    /// The memory for the last bodies of modified objects; 0 keeps none
    #[arg(long, env = "REFRESHD_BODY_CACHE_MIB", value_name = "MIB", default_value_t = 64)]
    #[arg(value_parser = value_parser!(u16))]
    body_cache_mib: u16,

    /// The memory for the history that top, explain and suggest read; 0 keeps none
    #[arg(long, env = "REFRESHD_HISTORY_MIB", value_name = "MIB", default_value_t = 64)]
    history_mib: u16,

    /// The most memory for large messages that are being received or answered
    #[arg(long, env = "REFRESHD_MAX_IN_FLIGHT_MIB", value_name = "MIB", default_value_t = 256, value_parser = count())]
    max_in_flight_mib: usize,

    /// The most streams and other calls at once
    #[arg(long, env = "REFRESHD_MAX_STREAMS", value_name = "COUNT", default_value_t = 2000, value_parser = count())]
    max_streams: usize,

    /// The most clusters that have a stream, or had a call in the last minute
    #[arg(long, env = "REFRESHD_MAX_CLUSTERS", value_name = "COUNT", default_value_t = 1000, value_parser = count())]
    max_clusters: usize,
}

impl ServiceArgs {
    /// For the service.
    pub fn options(&self) -> Options {
        Options {
            max_delay: self.max_delay,
            stream_age: self.stream_age,
            heartbeat: self.heartbeat,
            grace: self.grace,
            body_bytes: usize::from(self.body_cache_mib) << 20,
            history: (self.history_mib > 0).then(|| Arc::new(History::new(usize::from(self.history_mib) << 20))),
            limits: Limits {
                streams: self.max_streams,
                clusters: self.max_clusters,
                bytes_in_flight: self.max_in_flight_mib << 20,
            },
        }
    }

    /// For its store.
    pub fn retention(&self) -> Retention {
        Retention { memory_bytes: self.max_record_mib << 20, expiry: self.record_expiry }
    }
}

fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=10_000_000)
}
