//! One module for each question that the load test answers.

pub mod commands;
pub mod compare;
pub mod custom;
pub mod history;
pub mod interfaces;
pub mod latency;
pub mod memory;
pub mod replicas;
pub mod scale;
pub mod sizes;
