//! The manual's commands, rules and links work, and so do the examples in the help. CONTRIBUTING.md has the convention.

#![allow(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod commands;
mod pages;
mod rules;
