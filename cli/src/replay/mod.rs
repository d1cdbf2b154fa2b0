//! `refreshd replay`: streams a recording through the SDK to a server, and reports what was decided.

mod against;
mod collect;
mod feed;
pub mod report;

use std::{
    env,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use clap::builder::ValueRange;
use indicatif::{ProgressBar, ProgressStyle};
use refreshd::{
    flags::{
        config::ConfigArgs,
        server::{ServerArgs, connect_embedded},
    },
    paths::{input_name, is_dash, same_file},
    recording::Recording,
    terminal,
};
use refreshd_client::{Counters, Options};
use refreshd_engine::Policy;
use refreshd_server::Embedded;
use tokio::{io::AsyncWrite, sync::mpsc};

use self::collect::Collector;

/// How many chunks of the recording may await their answers.
const CHUNKS_IN_FLIGHT: usize = 32;

/// For each language. More would bury the report.
const MAX_OVERRUNS_SHOWN: usize = 5;

/// The embedded server cannot be away, so there is no point in giving up on it.
const EMBEDDED_TIMEOUT: Duration = Duration::from_secs(86_400);

/// Shows what would be skipped and refreshed in a recording of watch events
#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.num_args(paths_per_flag()).conflicts_with("server")))]
pub struct Args {
    /// The output of `kubectl get --watch --output-watch-events -o json`: plain, .gz, .zst, or - for standard input
    events: PathBuf,

    /// Write one JSON line per event; - is standard output, and silences the report
    #[arg(long, env = "REFRESHD_DECISIONS", value_name = "FILE")]
    decisions: Option<PathBuf>,

    /// Show what this configuration, in place of --config, would newly skip and newly refresh
    #[arg(long, value_name = "PATH", num_args = paths_per_flag(), value_delimiter = ',')]
    #[arg(conflicts_with_all = ["server", "decisions"])]
    against: Vec<PathBuf>,

    /// How long an event may wait for --server, before it counts as unanswered
    #[arg(long, env = "REFRESHD_TIMEOUT", value_name = "SECONDS", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    server: ServerArgs,
}

/// A flag takes a list of paths if EVENTS comes first. Otherwise it takes one, so that it cannot swallow EVENTS.
fn paths_per_flag() -> ValueRange {
    let events_come_first = env::args_os().nth(2).is_some_and(|first| !first.as_encoded_bytes().starts_with(b"--"));
    if events_come_first { ValueRange::new(1..) } else { ValueRange::SINGLE }
}

/// Runs the replay.
pub fn run(args: Args) -> anyhow::Result<()> {
    if !args.against.is_empty() {
        return against::run(&args.events, args.config.load()?.policy, args.config.load_from(&args.against)?.policy);
    }
    // On one thread, an event stays in one processor's cache from the file to its decision.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(replay(args));
    // A read of standard input may still be waiting.
    runtime.shutdown_background();
    outcome
}

async fn replay(args: Args) -> anyhow::Result<()> {
    let (connection, timeout, embedded) = if args.server.server.is_some() {
        (args.server.connect()?, Duration::from_secs(args.timeout), None)
    } else {
        let embedded = Embedded::start(args.config.load()?.policy).await.context("cannot start the embedded server")?;
        (connect_embedded(&embedded)?, EMBEDDED_TIMEOUT, Some(embedded))
    };
    let options = Options { timeout, ..Options::default() };

    let to_stdout = args.decisions.as_deref().is_some_and(is_dash);
    let progress =
        if to_stdout && io::stdout().is_terminal() { ProgressBar::hidden() } else { ProgressBar::no_length() };
    progress.set_style(ProgressStyle::with_template("{spinner} {bytes} {msg}")?);
    let source = input_name(&args.events);
    let recording = Recording::open_with_progress(&args.events, &progress);
    let recording = recording.with_context(|| format!("cannot read {source}"))?;
    if !recording.is_live() {
        progress.set_style(ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}")?);
    }

    let decisions: Option<Box<dyn AsyncWrite + Unpin>> = match &args.decisions {
        Some(_) if to_stdout => Some(Box::new(tokio::io::stdout())),
        Some(path) => Some(Box::new(create(path, args.config.config.iter().chain([&args.events])).await?)),
        None => None,
    };
    let collector = Collector::new(decisions, recording.is_live(), progress.clone());
    let (turns, receiver) = mpsc::channel(CHUNKS_IN_FLIGHT);
    // A fault in the recording ends only the feeding, so that the events before it get their decisions.
    let feeding = async { Ok(feed::feed(recording, &connection, &options, turns).await) };
    let outcome = tokio::try_join!(feeding, collector.collect(receiver));
    progress.finish_and_clear();
    let (fed, (report, counters)) = outcome.context("cannot write the decisions")?;

    let printed = if to_stdout || (fed.is_err() && report.events() == 0) { Ok(()) } else { terminal::print(&report) };
    warn_of_unnamed(&report.clusters, &counters);
    if let Some(policy) = embedded.and_then(|embedded| embedded.service().policy().current()) {
        warn_of_overruns(&policy);
    }
    fed.with_context(|| source.to_string())?;
    all_answered(&counters)?;
    Ok(printed?)
}

async fn create(path: &Path, inputs: impl IntoIterator<Item = &PathBuf>) -> anyhow::Result<tokio::fs::File> {
    let is_input = inputs.into_iter().any(|input| same_file(input, path));
    ensure!(!is_input, "--decisions would overwrite the input {}", path.display());
    tokio::fs::File::create(path).await.with_context(|| format!("cannot create {}", path.display()))
}

/// Likely a misspelt cluster or a missing cluster Secret, and it costs refreshes.
fn warn_of_unnamed(clusters: &[String], streams: &[Counters]) {
    let mut unnamed = clusters.iter().zip(streams).filter(|(_, stream)| stream.unknown_cluster);
    let Some((first, _)) = unnamed.next() else { return };
    let which = match unnamed.count() {
        0 => first.clone(),
        more => format!("{first} or {more} more"),
    };
    terminal::warn(format_args!(
        "no Application deploys to cluster {which}, so no app was left out for deploying elsewhere"
    ));
}

/// They cost refreshes, which the report would not explain.
fn warn_of_overruns(policy: &Policy) {
    for (what, places) in [
        ("a jq expression passed its budget, so it removed nothing", policy.jq_over_budget()),
        ("a health script passed its budget, so its kinds got the stand-in", policy.lua_over_budget()),
    ] {
        places.iter().take(MAX_OVERRUNS_SHOWN).for_each(|place| terminal::warn(format_args!("{what}: {place}")));
    }
}

fn all_answered(streams: &[Counters]) -> anyhow::Result<()> {
    let unanswered = |stream: &Counters| stream.unavailable + stream.timed_out + stream.queue_full;
    let count: u64 = streams.iter().map(unanswered).sum();
    if count > 0 {
        let cause =
            streams.iter().filter(|stream| unanswered(stream) > 0).find_map(|stream| stream.last_error.as_deref());
        let cause = cause.unwrap_or("no reply came within --timeout");
        bail!("the server did not answer {count} of the events, so they count as refreshes: {cause}");
    }
    Ok(())
}
