//! `explain`, `top` and `suggest`, which ask one history the same questions, be it a recording's or a server's.

pub mod explain;
mod pair;
pub mod suggest;
pub mod top;

use std::{fmt::Display, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use indicatif::HumanCount;
use jiff::SignedDuration;
use refreshd::{
    decision::refusal,
    flags::{config::ConfigArgs, server::ServerArgs},
    playback::{Step, play},
    terminal::{self, counted},
};
use refreshd_client::{Transport, describe};
use refreshd_engine::Policy;
use refreshd_proto::{
    MAX_MESSAGE_BYTES,
    v1::{Advice, Coverage, insight_service_client::InsightServiceClient},
};
use refreshd_server::{
    Decider,
    history::{History, Summary},
};
use serde::Serialize;
use tonic::{Code, Response, Status};

const SERVER_TIMEOUT: Duration = Duration::from_secs(60);

type Client = InsightServiceClient<Transport>;

/// Whose history to ask.
#[derive(clap::Args, Debug)]
#[command(mut_arg("config", |config| config.conflicts_with("server")))]
struct Source {
    /// A recording of watch events: plain, .gz, .zst, or - for standard input
    #[arg(long, value_name = "FILE", conflicts_with = "server")]
    events: Option<PathBuf>,

    /// Only the cluster with this URL or name
    #[arg(long, value_name = "CLUSTER", default_value = "", hide_default_value = true)]
    cluster: String,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    server: ServerArgs,
}

impl Source {
    /// Gets an answer from the recording or from the server.
    fn ask<Answer>(
        &self,
        of_recording: impl FnOnce(&Summary) -> Result<Answer, Status>,
        of_server: impl AsyncFnOnce(Client) -> Result<Response<Answer>, Status>,
    ) -> anyhow::Result<Answer> {
        if let Some(events) = &self.events {
            let mut offline = Offline::new(self.config.load()?.policy);
            play(events, |step| offline.add(step))?;
            return of_recording(&offline.summary()).map_err(refusal);
        }
        ensure!(self.server.server.is_some(), "give a recording with --events FILE, or a server with --server URL");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let client = Client::new(self.server.connect()?.transport()).max_decoding_message_size(MAX_MESSAGE_BYTES);
            let answer = tokio::time::timeout(SERVER_TIMEOUT, of_server(client)).await;
            answer.context("the server did not answer in time")?.map(Response::into_inner).map_err(
                |status| match status.code() {
                    Code::Unimplemented => anyhow!("the server keeps no history; see its --history-mib"),
                    _ => anyhow!("the server did not answer: {}", describe(&status)),
                },
            )
        })
    }

    /// Warns where an answer may mislead.
    fn caution(&self, coverage: &Coverage) {
        if coverage.partial {
            terminal::warn("the server could not read all of its store, so other replicas' decisions may be missing");
        }
        if coverage.events == 0 && !self.cluster.is_empty() {
            terminal::warn(format_args!("no event is known of a cluster with the URL or name {}", self.cluster));
        }
    }
}

/// Decides as a server does, into a history with every diff.
struct Offline {
    decider: Decider,
    history: History,
}

impl Offline {
    fn new(policy: Policy) -> Self {
        Self { decider: Decider::new(policy), history: History::of_recording() }
    }

    fn add(&mut self, Step { cluster, delta, previous, unix_ms }: Step<'_>) -> anyhow::Result<()> {
        self.decider
            .decide(&cluster, vec![delta], |context, decided| {
                self.history.record(context.cluster, unix_ms, [(decided, previous)]);
            })
            .map_err(refusal)
    }

    fn summary(&self) -> Summary {
        self.history.summary(|_, _| true)
    }
}

/// How much `explain` and `top` print, and how.
#[derive(clap::Args, Debug)]
struct Layout {
    /// How many objects, or rows of each list, to show
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,

    /// How to print
    #[arg(long, short = 'o', value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default)]
enum Format {
    #[default]
    Table,
    Json,
}

impl Layout {
    fn print(&self, answer: &impl Serialize, table: impl Display) -> anyhow::Result<()> {
        Ok(match self.format {
            Format::Table => terminal::print(table),
            Format::Json => terminal::print_json(answer),
        }?)
    }
}

fn refreshes(count: u64) -> String {
    counted(count, "refresh")
}

/// One line on what an answer rests on.
fn describe_coverage(coverage: &Coverage) -> String {
    let mut line = format!("{} from {}", refreshes(coverage.refreshes), counted(coverage.events, "event"));
    if let seconds @ 1.. = coverage.until_unix_ms.saturating_sub(coverage.since_unix_ms) / 1000 {
        line += &format!(" in {:#}", SignedDuration::from_secs(seconds));
    }
    if coverage.replicas > 1 {
        line += &format!(", on {} replicas", coverage.replicas);
    }
    let Coverage { passed, withheld, hidden, .. } = *coverage;
    if [passed, withheld, hidden] != [0; 3] {
        let [passed, withheld, hidden] = [passed, withheld, hidden].map(HumanCount);
        line += &format!("; by proxy, {passed} passed, {withheld} withheld and {hidden} hidden");
    }
    line
}

fn describe_advice(advice: &Advice) -> String {
    format!("{} ({}): {}.", advice.kind, refreshes(advice.refreshes), advice.text)
}
