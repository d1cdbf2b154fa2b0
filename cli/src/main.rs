//! The `refreshd` command. Each subcommand is a module with `Args` and `run`, and starts its own runtime.

mod check;
mod create_secrets;
mod examples;
mod insight;
mod proxy;
mod proxy_secret;
mod replay;
mod schema;
mod serve;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use refreshd::terminal;

use crate::insight::{explain, suggest, top};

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
#[allow(clippy::large_enum_variant, reason = "only one is ever made")]
enum Command {
    Serve(serve::Args),
    Proxy(proxy::Args),
    ProxySecret(proxy_secret::Args),
    Replay(replay::Args),
    Check(check::Args),
    /// Prints the JSON Schema of a rules file, for editors
    Schema,
    Top(top::Args),
    Explain(explain::Args),
    Suggest(suggest::Args),
    CreateSecrets(create_secrets::Args),
    Watch(watch::Args),
    /// Prints a script that completes commands and flags in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Serve(args) => serve::run(args),
        Command::Proxy(args) => proxy::run(args),
        Command::ProxySecret(args) => proxy_secret::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Check(args) => check::run(args),
        Command::Schema => schema::run(),
        Command::Top(args) => top::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Suggest(args) => suggest::run(args),
        Command::CreateSecrets(args) => create_secrets::run(args),
        Command::Watch(args) => watch::run(args),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Into memory first, since the generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "refreshd", &mut script);
    Ok(terminal::print(String::from_utf8(script)?)?)
}

fn main() -> ExitCode {
    let matches = examples::add_to(Cli::command()).get_matches();
    terminal::exit_code(run(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())))
}
