//! The refreshd decision engine: rules, attribution, fingerprints, health and the decision, on plain values.

mod digest;
pub mod discovery;
pub mod fingerprint;
pub mod glob;
pub mod health;
pub mod ignore;
pub mod json;
pub mod marks;
pub mod object;
pub mod selector;
pub mod tree_data;
