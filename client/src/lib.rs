//! The Rust SDK for refreshd.
