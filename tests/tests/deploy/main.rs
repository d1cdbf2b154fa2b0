//! The chart, the plain manifests, the dashboard and the alerts, against the programs that take them.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod admission;
mod install;
mod monitoring;
mod node;
mod render;
mod tools;
