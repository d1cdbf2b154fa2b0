//! The subcommands that need no cluster, run as a user would.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod check;
mod insight;
mod output;
mod replay;
mod scene;
