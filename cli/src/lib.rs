//! What the `refreshd` subcommands share.

pub mod terminal;
