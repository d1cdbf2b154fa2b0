//! What the `refreshd` subcommands share.

pub mod config_flags;
pub mod connection;
pub mod daemon;
pub mod decision;
pub mod decision_log_flags;
pub mod insight;
pub mod kube_flags;
pub mod playback;
pub mod policy_flags;
pub mod recording;
pub mod security_flags;
pub mod service_flags;
pub mod store_flags;
pub mod telemetry_flags;
pub mod terminal;
