//! The highest sustained rate, latency below it, and what happens far above it.

use std::time::Instant;

use refreshd::terminal::{Column::Right, Table};

use crate::{
    bench::{Bench, goal, heading, mib, row, say},
    driver::Phase,
    fleet::Fleet,
    plot::Plot,
    rig::Setup,
    step::{Tally, looped},
    trial::Trial,
};

const SHARES: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.85];
const LEAST_RATE: f64 = 10_000.0;

/// Latencies at some rates.
pub fn table<'a>(runs: impl IntoIterator<Item = (Phase, &'a Tally)>) -> Table<7> {
    let mut table =
        Table::new(["EVENTS/s", "SECONDS", "p50 ms", "p99 ms", "p99.9 ms", "MAX ms", "BY THE SDK"].map(Right));
    for (Phase { rate, seconds }, tally) in runs {
        let [p50, p99, p999, most] = [0.5, 0.99, 0.999, 1.0].map(|share| tally.latency(share));
        let own = 100.0 * tally.by_sdk as f64 / tally.answered as f64;
        row!(table, "{rate:.0}", "{seconds:.0}", "{p50:.1}", "{p99:.1}", "{p999:.1}", "{most:.1}", "{own:.1}%");
    }
    table
}

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let mut lines = Vec::new();
    for setup in [false, true].map(Setup::store) {
        let store = setup.store_name();
        heading(format_args!("Latency from when an event is due until its decision, {store} store"))?;
        let Trial { driver, generator, mut rig, .. } = Trial::steady(bench, &Fleet::default(), &setup)?;
        // Made ahead, since no generator could keep up with the overload.
        let mut steps = looped(generator.take(bench.count(20_000)).collect());
        let mut offer = |phases: &[Phase]| driver.open_loop(&mut steps, phases);
        let phase = |rate: f64, seconds: f64| Phase { rate, seconds: bench.seconds(seconds) };
        offer(&[phase(LEAST_RATE, 2.0)])?;

        let highest = highest_rate(|rate| {
            let (probe, started) = (phase(rate, 4.0), Instant::now());
            let by_sdk = offer(&[probe])?[0].by_sdk;
            Ok(by_sdk == 0 && started.elapsed().as_secs_f64() < probe.seconds * 1.01)
        })?;
        say(format_args!("The highest sustained rate is {highest:.0} events a second."))?;
        let phases = SHARES.map(|share| phase(share * highest, 10.0));
        let tallies = offer(&phases)?;
        say(table(phases.into_iter().zip(&tallies)))?;
        goal("p99 in ms at 85% of that rate", tallies[SHARES.len() - 1].latency(0.99), 10.0)?;
        for (name, share) in [("p99", 0.99), ("p50", 0.5)] {
            let points = phases.iter().zip(&tallies).map(|(phase, tally)| (phase.rate, tally.latency(share)));
            lines.push((format!("{name}, {store} store"), points.collect()));
        }

        heading(format_args!("Ten times that rate, and then half of it, {store} store"))?;
        let calm = |seconds| phase(highest / 2.0, seconds);
        let phases = [calm(2.0), phase(10.0 * highest, 5.0), calm(1.0), calm(1.0), calm(1.0), calm(2.0), calm(5.0)];
        let tallies = offer(&phases)?;
        say(table(phases.into_iter().zip(&tallies)))?;
        rig.replicas[0].ensure_running()?;
        let (real, peak) = (tallies[1].real, mib(rig.replicas[0].peak_memory()?));
        say(format_args!(
            "All {real} real changes of the overload were refreshed. The replica peaked at {peak:.0} MiB."
        ))?;
        let last = &tallies[phases.len() - 1];
        goal("Answers by the SDK in the last phase", last.by_sdk as f64, 0.0)?;
        goal("p99 in ms in the last phase", last.latency(0.99), 10.0)?;
    }
    let (title, x_label, y_label) = ("Latency up to 85% of the highest sustained rate", "events a second", "ms");
    bench.draw("latency", &Plot { title, x_label, y_label, logarithmic: false, lines })
}

/// Doubles the rate until it is not `sustained`, then narrows it down to 3%.
fn highest_rate(mut sustained: impl FnMut(f64) -> anyhow::Result<bool>) -> anyhow::Result<f64> {
    // One stall of the machine must not pass for the limit.
    let mut holds = |rate| anyhow::Ok(sustained(rate)? || sustained(rate)?);
    let (mut low, mut high) = (0.0, LEAST_RATE);
    while high < 1e7 && holds(high)? {
        (low, high) = (high, high * 2.0);
    }
    for _ in 0..5 {
        let middle = (low + high) / 2.0;
        *if holds(middle)? { &mut low } else { &mut high } = middle;
    }
    Ok(low.max(1.0))
}
