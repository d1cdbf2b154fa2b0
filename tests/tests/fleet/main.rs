//! `refreshd serve` as a fleet runs it: over gRPC, on every store, behind a balancer, and while things fail.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod api;
mod caller;
mod contract;
mod faults;
mod fleet;
mod history;
mod limits;
mod objects;
mod redis_store;
mod routine;
mod traffic;
