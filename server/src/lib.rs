//! The refreshd decision service.
//!
//! ```text
//! transport ─ grpc ─ stream ─ batch ─┬─ store (memory, Redis)
//!                               │    ├─ bodies
//!            policy ────────────┘    └─ observers
//! ```

mod batch;
mod bodies;
mod clusters;
pub mod decision_log;
mod embedded;
mod grpc;
pub mod history;
pub mod kubernetes;
pub mod listener;
mod meter;
pub mod observe;
mod options;
pub mod policy;
pub mod printable;
pub mod security;
mod service;
pub mod source;
pub mod store;
mod stream;
pub mod telemetry;
mod transport;
pub mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::{
    clusters::{ClusterId, ClusterName},
    embedded::{Decider, Embedded},
    options::{Limits, Options},
    policy::PolicyHandle,
    service::Service,
};

/// Locks data that stays usable after a panic, so that one batch cannot stop the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
