//! What the `refreshd` subcommands share.

pub mod connection;
pub mod decision;
pub mod recording;
pub mod terminal;
