//! The refreshd decision engine: rules, attribution, fingerprints, health and the decision, on plain values.

pub mod config;
mod decide;
mod decision;
pub mod diff;
mod digest;
pub mod discovery;
pub mod fingerprint;
pub mod glob;
pub mod health;
pub mod ignore;
pub mod json;
pub mod marks;
pub mod matcher;
pub mod object;
mod pace;
pub mod policy;
pub mod record;
pub mod rule;
pub mod selector;
pub mod tracking;
mod tree_data;

pub use self::{
    decide::must_be_shown,
    decision::{Change, Claims, Decision, Delta, Fate, Filter, Level, Outcome, Reason, Refresh, Role},
    object::{Object, ObjectKey, Unreadable},
    pace::{DEFAULT_MAX_DELAY_MS, Pacer},
    policy::{Cluster, Policy},
    record::{Record, Records},
};
