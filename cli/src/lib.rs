//! What the `refreshd` subcommands share.

pub mod daemon;
pub mod decision;
pub mod flags;
pub mod paths;
pub mod playback;
pub mod recording;
pub mod terminal;
