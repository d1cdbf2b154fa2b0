//! Where a policy comes from.

pub mod files;
pub mod kube;
