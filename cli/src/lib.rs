//! What the `refreshd` subcommands share.

pub mod connection;
pub mod terminal;
