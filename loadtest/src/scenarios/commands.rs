//! How long the subcommands take, on a recording and against a busy server of the largest fleet.

use std::io::{BufWriter, Write};

use refreshd::{
    recording::write_event,
    terminal::{Column::*, Table},
};
use tempfile::NamedTempFile;

use super::scale::largest;
use crate::{
    bench::{Bench, heading, row, say},
    fleet::{Fleet, Generator},
    process::{self, Finished},
    rig::Setup,
    trial::{BATCH, Trial},
};

const REPORTS: [&[&str]; 3] = [&["top"], &["explain", "--app", "order-service-00000"], &["suggest"]];

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    on_a_recording(bench)?;
    on_a_large_fleet(bench)
}

fn on_a_recording(bench: &Bench) -> anyhow::Result<()> {
    let (fleet, mut config, recording) = (Fleet::default(), NamedTempFile::new()?, NamedTempFile::new()?);
    config.write_all(fleet.policy().as_bytes())?;
    let (generator, clusters) = (Generator::new(&fleet, bench.seed, BATCH)?, fleet.cluster_list());
    let (listing, updates): (Vec<_>, _) = (generator.listing().collect(), bench.count(50_000));
    let (events, mut out) = (listing.len() + updates, BufWriter::new(recording.as_file()));
    for step in listing.into_iter().chain(generator.take(updates)) {
        write_event(&mut out, &clusters[step.cluster].name, None, &step.event)?;
        writeln!(out)?;
    }
    out.flush()?;

    heading(format_args!("Commands on a recording of {events} events from 40 apps"))?;
    let mut table = Table::new([Left("COMMAND"), Right("CPU s"), Right("WALL s"), Right("µs/EVENT")]);
    for words in [&["replay"][..], &["check"]].into_iter().chain(REPORTS) {
        let mut command = bench.refreshd();
        command.args(words).args((words[0] != "replay").then_some("--events")).arg(recording.path());
        let Finished { cpu, wall, .. } = process::run(command.arg("--config").arg(config.path()))?;
        let (name, each) = (words[0], cpu * 1e6 / events as f64);
        row!(table, "{name}", "{cpu:.2}", "{wall:.2}", "{each:.1}");
    }
    say(table)
}

fn on_a_large_fleet(bench: &Bench) -> anyhow::Result<()> {
    let fleet = Fleet { real: 0.5, ..largest(bench) };
    let mut trial = Trial::batched(bench, &fleet, &Setup::default(), BATCH)?;
    let events = trial.round(bench.count(300_000))?.tally.answered;
    heading(format_args!("Commands on {} apps, after {events} updates of which half were real", fleet.apps))?;
    let mut table = Table::new([Left("COMMAND"), Right("CPU s"), Right("SERVER CPU s"), Right("WALL s")]);
    let Finished { cpu, wall, .. } = process::run(bench.refreshd().args(["check", "--config"]).arg(&trial.rig.config))?;
    row!(table, "check", "{cpu:.2}", "", "{wall:.2}");
    for words in REPORTS {
        let (before, url) = (trial.rig.cpu()?, &trial.rig.addresses[0].url);
        let Finished { cpu, wall, .. } = process::run(bench.refreshd().args(words).args(["--server", url]))?;
        let (name, server) = (words[0], trial.rig.cpu()? - before);
        row!(table, "{name} --server", "{cpu:.2}", "{server:.2}", "{wall:.2}");
    }
    say(table)
}
