//! `refreshd proxy` between a real API server and real clients: kubectl, and client-go's RetryWatcher.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod cache;
mod churn;
mod kubectl;
mod rig;
