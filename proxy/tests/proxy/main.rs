//! The proxy between a scripted API server and a client that acts like the cluster cache, on real sockets.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod filter;
mod outage;
mod rig;
mod tunnel;
