//! `refreshd serve` as a platform team runs it: secured, monitored, and reconfigured while it runs.

mod access;
mod certificates;
mod reload;
mod secrets;
mod secured;
mod server;
mod telemetry;
