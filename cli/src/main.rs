//! The `refreshd` command. Each subcommand is a module with `Args` and `run`, and starts its own runtime.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use refreshd::terminal;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tells Argo CD which Kubernetes changes are worth a refresh.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {}
}

fn main() -> ExitCode {
    terminal::exit_code(Cli::try_parse().map_or_else(|usage| usage.exit(), run))
}
