//! refreshd and the baseline, side by side on the same events.

use std::path::Path;

use refreshd::terminal::{Column::*, Table};

use crate::{
    baseline::Baseline,
    bench::{Bench, heading, row, say},
    driver::{Driver, exact_batches},
    fleet::{Fleet, Generator},
    recorded::Recorded,
    rig::{Rig, Setup},
    trial::{BATCH, Cost, ROUNDS, Trial},
};

pub const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/lab");
const EVENTS: usize = 60_000;

pub fn quick(bench: &Bench) -> anyhow::Result<()> {
    recording(bench, Path::new(EXAMPLE))?;

    heading("A generated fleet of 40 apps")?;
    let fleet = Fleet::default();
    let baseline = Baseline::measure(Generator::new(&fleet, bench.seed, BATCH)?.take(bench.count(5_000)))?;
    side_by_side(&baseline, |setup| Trial::batched(bench, &fleet, setup, BATCH)?.cost(bench.count(EVENTS)))
}

pub fn recording(bench: &Bench, folder: &Path) -> anyhow::Result<()> {
    let recorded = Recorded::read(folder)?;
    let (name, events) = (folder.file_name().unwrap_or_default().display(), recorded.steps.len());
    heading(format_args!("The recording {name}: {events} events of watched kinds"))?;
    let baseline = Baseline::measure(recorded.round(0, 1).take(bench.count(EVENTS)))?;
    let copies = bench.count(EVENTS).div_ceil(events).min(100);
    side_by_side(&baseline, |setup| {
        let rig = Rig::start(bench, setup, &recorded.policy)?;
        let driver = Driver::new(&rig.addresses, recorded.clusters(ROUNDS * copies), Some(exact_batches()))?;
        Cost::least(|round| Cost::measure(&rig, &driver, recorded.round(round, copies), BATCH))
    })
}

fn side_by_side(baseline: &Baseline, measure: impl Fn(&Setup) -> anyhow::Result<Cost>) -> anyhow::Result<()> {
    let columns =
        [Left(""), Right("µs/EVENT"), Right("RATIO"), Right("SKIPPED"), Right("REAL CHANGES"), Right("BYTES")];
    let mut table = Table::new(columns);
    let (theirs, skipped) = (baseline.micros(), baseline.skipped_percent());
    row!(table, "baseline (a stand-in for Argo CD)", "{theirs:.1}", "1x", "{skipped:.0}%", "", "");
    for setup in [false, true].map(Setup::store) {
        let Cost { service, bytes, tally, .. } = measure(&setup)?;
        let (store, ratio, skipped, real) = (setup.store_name(), theirs / service, tally.skipped_percent(), tally.real);
        row!(table, "refreshd, {store} store", "{service:.1}", "{ratio:.0}x", "{skipped:.0}%", "{real}", "{bytes:.0}");
    }
    say(table)
}
