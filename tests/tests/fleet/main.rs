//! `refreshd serve` as a fleet runs it: over gRPC, on every store, behind a balancer, and while things fail.

mod api;
mod caller;
mod contract;
mod faults;
mod fleet;
mod limits;
mod objects;
mod redis_store;
mod routine;
mod traffic;
