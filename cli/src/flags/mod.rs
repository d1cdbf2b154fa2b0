//! Groups of flags that several subcommands take, each with the code that turns it into what it describes.

pub mod config;
pub mod decision_log;
pub mod kube;
pub mod policy;
pub mod security;
pub mod server;
pub mod service;
pub mod store;
pub mod telemetry;
pub mod values;
