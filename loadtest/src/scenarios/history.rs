//! What history costs: the same events with it and without.

use std::path::Path;

use refreshd::terminal::{Column::*, Table};

use super::compare::EXAMPLE;
use crate::{
    bench::{Bench, goal, heading, row, say},
    driver::{Driver, exact_batches},
    recorded::Recorded,
    rig::{Rig, Setup},
    trial::{BATCH, Cost},
};

const ROUNDS: usize = 8;

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let recorded = Recorded::read(Path::new(EXAMPLE))?;
    // Each copy is a new cluster, so every round also pays for history's first sight of each object.
    let copies = bench.count(150_000).div_ceil(recorded.steps.len());
    heading("The example recording, again and again, Redis store")?;
    let start = |flags| {
        let rig = Rig::start(bench, &Setup { flags, ..Setup::store(true) }, &recorded.policy)?;
        let driver = Driver::new(&rig.addresses, recorded.clusters(ROUNDS * copies), Some(exact_batches()))?;
        anyhow::Ok((rig, driver, 0.0))
    };
    let mut trials = [start(vec!["--history-mib=0".into()])?, start(Vec::new())?];
    // By turns, so that a busy spell of the machine weighs on both alike.
    for round in 0..ROUNDS {
        for (rig, driver, mean) in &mut trials {
            *mean += Cost::measure(rig, driver, recorded.round(round, copies), BATCH)?.service / ROUNDS as f64;
        }
    }
    let [without, with] = trials.map(|(_, _, mean)| mean);
    let mut table = Table::new([Left("HISTORY"), Right("µs/EVENT")]);
    row!(table, "off", "{without:.2}");
    row!(table, "on", "{with:.2}");
    say(table)?;
    goal("The share of the throughput that history takes", 1.0 - without / with, 0.1)
}
