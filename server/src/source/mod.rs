//! Where a policy comes from.

pub mod files;
pub mod kube;
pub mod live_files;
pub mod reload;
mod writers;
