//! The SDK against a service that each test plays by hand, over loopback sockets.
#![allow(clippy::unwrap_used, reason = "tests")]

mod credentials;
mod refresher;
mod secrets;
mod service;
mod stream;
