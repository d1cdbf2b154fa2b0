//! The load test. It starts every server that it loads, on loopback, and fails if a real change is skipped.

mod baseline;
mod bench;
mod driver;
mod fleet;
mod plot;
mod process;
mod recorded;
mod rig;
mod scenarios;
mod step;
mod trial;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{
    bench::{Bench, say},
    scenarios::{commands, compare, custom, history, interfaces, latency, memory, replicas, scale, sizes},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures a real refreshd under load, and fails if it skips a real change.
#[derive(Parser)]
#[command(bin_name = "loadtest/run")]
struct Cli {
    #[command(subcommand)]
    scenario: Option<Scenario>,

    #[command(flatten)]
    bench: Bench,
}

#[derive(Subcommand)]
enum Scenario {
    /// refreshd beside the baseline, then latency and memory at a steady rate (the default)
    Quick,
    /// refreshd beside the baseline, on a recording
    Recording {
        /// Holds events.jsonl.zst, config.yaml and real-changes.jsonl
        folder: PathBuf,
    },
    /// 30,000 apps, 500 clusters and 1,000 rules against 40 apps; loading and reloading their policy
    Scale,
    /// Objects from 300 B to 8 MB, up to 10,000 keys or managed fields, and 1,000 apps in a namespace
    Sizes,
    /// A million objects, in a replica and in Redis
    Memory,
    /// Memory while Pods come and go
    Churn {
        /// How long to run
        #[arg(long, default_value_t = 20.0, value_parser = bench::positive)]
        minutes: f64,
    },
    /// The highest sustained rate, latency below it, and ten times that rate
    Latency,
    /// Redis commands for an event, with 1 to 8 replicas
    Replicas,
    /// Stream and Decide on each store in batches of 1 to 1,000; TLS and zstd
    Interfaces,
    /// The same events with history and without
    History,
    /// replay, check, top, explain and suggest
    Commands,
    /// All of the above, with the example recording
    All,
    /// A fleet of your own, at a rate of your own
    Custom(custom::Args),
}

fn run(bench: &Bench, scenario: &Scenario) -> anyhow::Result<()> {
    use Scenario::*;
    match scenario {
        Quick => compare::quick(bench).and_then(|()| custom::run(bench, &custom::Args::quick())),
        Recording { folder } => compare::recording(bench, folder),
        Scale => scale::run(bench),
        Sizes => sizes::run(bench),
        Memory => memory::million(bench),
        Churn { minutes } => memory::churn(bench, *minutes),
        Latency => latency::run(bench),
        Replicas => replicas::run(bench),
        Interfaces => interfaces::run(bench),
        History => history::run(bench),
        Commands => commands::run(bench),
        All => [Quick, Scale, Sizes, Memory, Replicas, Interfaces, History, Commands, Latency, Churn { minutes: 20.0 }]
            .iter()
            .try_for_each(|scenario| run(bench, scenario)),
        Custom(args) => custom::run(bench, args),
    }
}

fn main() -> ExitCode {
    let Cli { scenario, bench } = Cli::parse();
    let outcome = say(format_args!("Seed {}. Costs are CPU time.", bench.seed))
        .and_then(|()| run(&bench, &scenario.unwrap_or(Scenario::Quick)))
        .and_then(|()| say("\nNo real change was skipped."));
    refreshd::terminal::exit_code(outcome)
}
