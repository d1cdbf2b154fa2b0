//! `refreshd watch`: a read-only shard, which shows what would be skipped and refreshed in a live cluster.

mod kinds;
mod objects;
mod output;
mod plan;
mod screen;
mod service;

use std::{
    path::PathBuf,
    pin::pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use refreshd::{
    daemon,
    flags::{
        config::ConfigArgs,
        kube::{KubeArgs, KubePolicyArgs},
        server::{ServerArgs, cluster},
        values::period,
    },
    paths::is_dash,
    recording::ObjectName,
    terminal,
};
use refreshd_client::{Answers, DeltaType, Options, Sender};
use refreshd_proto::reason_name;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time,
};

use self::{
    kinds::Kinds,
    output::Output,
    plan::{Plan, Planner, Prompts},
    screen::Screen,
};
use crate::replay::report::Report;

/// How often the screen is drawn and the files are flushed.
const TICK: Duration = Duration::from_millis(500);
/// An event may wait this long for its answer, since nothing depends on it but the report.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Shows what would be skipped and refreshed in a live cluster, and changes nothing there
#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.conflicts_with("server")))]
pub struct Args {
    /// Watch only this namespace [default: all of them, and cluster-scoped objects]
    #[arg(long, short, env = "REFRESHD_NAMESPACE")]
    namespace: Option<String>,

    /// Watch all namespaces, which is the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,

    /// This cluster as Applications name it [default: in-cluster; with --server, watch@HOST:PORT]
    #[arg(long, env = "REFRESHD_DESTINATION", value_name = "URL|NAME")]
    destination: Option<String>,

    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, env = "REFRESHD_DURATION", value_name = "TIME", value_parser = period)]
    duration: Option<Duration>,

    /// Save the events for `refreshd replay`, with Secrets masked: plain, .gz, .zst, or - for standard output
    #[arg(long, env = "REFRESHD_RECORD", value_name = "FILE")]
    record: Option<PathBuf>,

    /// Write one JSON line per event; - is standard output, and silences the report
    #[arg(long, env = "REFRESHD_DECISIONS", value_name = "FILE")]
    decisions: Option<PathBuf>,

    #[command(flatten)]
    kube: KubeArgs,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    policy: KubePolicyArgs,

    #[command(flatten)]
    server: ServerArgs,
}

/// Travels with an event: its object, and whether it is from a first listing.
type Tag = (Arc<ObjectName>, bool);

/// Watches until it is stopped.
pub fn run(args: Args) -> anyhow::Result<()> {
    daemon::run(watch(args))
}

async fn watch(args: Args) -> anyhow::Result<()> {
    let to_stdout = args.record.iter().chain(&args.decisions).any(|path| is_dash(path));
    let screen = Screen::open(to_stdout)?;
    let (client, url) = args.kube.connect().await?;
    let discovery = refreshd_server::kubernetes::discover(&client).await;
    let discovery = discovery.with_context(|| format!("cannot discover the kinds of {url}"))?;
    let (connection, _embedded) = service::connect(&args, &client, &discovery, &screen).await?;
    // Under a real shard's name, our records would spare that shard changes that it missed while it was down.
    let address = url.split_once("://").map_or(url.as_str(), |(_, address)| address);
    let usual = if args.server.server.is_some() { format!("watch@{address}") } else { "in-cluster".into() };
    let destination = args.destination.clone().unwrap_or(usual);

    let namespace = args.namespace.clone().filter(|name| !name.is_empty() && !args.all_namespaces);
    let planner = Planner { client: client.clone(), connection: connection.clone(), cluster: cluster(&destination) };
    let (plans, prompts) = planner.start(discovery).await?;
    let (told_to_stop, mut hang_up) = (daemon::stop_signal()?, signal(SignalKind::hangup())?);
    let stop = async {
        tokio::select! {
            () = told_to_stop => {}
            _ = hang_up.recv() => {}
            () = time::sleep(args.duration.unwrap_or(Duration::MAX)) => {}
        }
    };
    let (record, decisions) = output::create(&args)?;

    let (sender, answers) =
        connection.stream(cluster(&destination), Options { timeout: TIMEOUT, ..Options::default() });
    let mut kinds = Kinds::new(client, namespace, destination.clone(), prompts.clone());
    let mut report = Report::default();
    report.clusters.push(destination);
    let outcome = tokio::try_join!(
        send(&mut kinds, plans, stop, sender, record, &screen),
        collect(answers, &mut report, decisions, &prompts, &screen),
    );
    screen.close();
    outcome?;
    let coverage = kinds.coverage();
    coverage.gaps().into_iter().flatten().for_each(terminal::warn);
    if !to_stdout && report.events() > 0 {
        terminal::print(&report)?;
    }
    ensure!(coverage.listed > 0, "no kind could be listed; with rights to one namespace only, give --namespace");
    Ok(())
}

/// Turns updates into events, and records and sends each, until `stop`.
async fn send(
    kinds: &mut Kinds,
    mut plans: mpsc::Receiver<Plan>,
    stop: impl Future<Output = ()>,
    sender: Sender<Tag>,
    mut record: Output,
    screen: &Screen,
) -> anyhow::Result<()> {
    let (mut stop, mut ticks, mut events) = (pin!(stop), time::interval(TICK), Vec::new());
    loop {
        tokio::select! {
            biased;
            () = &mut stop => return record.finish(),
            Some(plan) = plans.recv() => kinds.follow(&plan, &mut events),
            _ = ticks.tick() => {
                record.flush()?;
                if screen.show_coverage(kinds.coverage()) {
                    return record.finish();
                }
            }
            () = kinds.next(&mut events) => {}
        }
        for (name, event) in events.drain(..) {
            let (now, listed) = (SystemTime::now(), event.change() == DeltaType::Listed);
            record.event(&name.cluster, now, &event)?;
            ensure!(sender.send(event.seen_at(now), (name, listed)).await.is_ok(), "the answers are no longer read");
        }
    }
}

/// Counts and writes the answers, until every event has one.
async fn collect(
    mut answers: Answers<Tag>,
    report: &mut Report,
    mut decisions: Output,
    prompts: &Prompts,
    screen: &Screen,
) -> anyhow::Result<()> {
    let mut ticks = time::interval(TICK);
    loop {
        tokio::select! {
            biased;
            _ = ticks.tick() => {
                let counters = answers.counters();
                prompts.saw_policy(&counters.policy_digest);
                screen.show_report(report, &counters);
            }
            answer = answers.next() => {
                let Some(first) = answer else { return decisions.finish() };
                for answer in [first].into_iter().chain(answers.rest_of_batch()) {
                    let (decision, (name, listed)) = (answer.decision, answer.tag);
                    if decision.rediscover && !listed {
                        prompts.rediscover();
                    }
                    let reason = reason_name(decision.reason());
                    decisions.decision(&name, &decision, reason)?;
                    report.count(&decision, reason);
                    report.count_object(&decision, name, listed);
                }
                decisions.flush()?;
            }
        }
    }
}
