//! Whether an event costs more in a large fleet, and how long that fleet's policy takes to load.

use std::{fs, time::Instant};

use refreshd::terminal::{Column::*, Table};

use crate::{
    bench::{Bench, goal, heading, mib, row, say},
    fleet::Fleet,
    rig::{Rig, Setup},
    trial::{BATCH, Trial},
};

/// The largest installation that has been reported.
pub fn largest(bench: &Bench) -> Fleet {
    let [clusters, apps, projects, rules] = [500, 30_000, 300, 1_000].map(|full| bench.count(full));
    Fleet { clusters, apps, projects, rules, ..Fleet::default() }
}

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    const ROUNDS: usize = 5;
    let (small, large) = (Fleet::default(), largest(bench));
    // This one tells the cost of a large policy from that of records and bodies that outgrow the processor's cache.
    let crowded = Fleet { objects_per_app: large.apps * large.objects_per_app / small.apps, ..small.clone() };
    let fleets = [small, crowded, large];
    for setup in [false, true].map(Setup::store) {
        heading(format_args!("Fleet size, {} store, batches of {BATCH}", setup.store_name()))?;
        let start = |fleet| Ok((Trial::batched(bench, fleet, &setup, BATCH)?, f64::MAX));
        let mut trials = fleets.iter().map(start).collect::<anyhow::Result<Vec<_>>>()?;
        // By turns, so that a busy spell of the machine weighs on all alike.
        for _ in 0..ROUNDS {
            for (trial, least) in &mut trials {
                *least = trial.round(bench.count(60_000))?.service.min(*least);
            }
        }
        let mut table = Table::new(["APPS", "CLUSTERS", "RULES", "OBJECTS", "µs/EVENT", "RATIO", "MiB"].map(Right));
        for (Fleet { apps, clusters, rules, .. }, (trial, cost)) in fleets.iter().zip(&trials) {
            let (objects, ratio, memory) = (trial.generator.objects(), cost / trials[0].1, mib(trial.rig.memory()?));
            row!(table, "{apps}", "{clusters}", "{rules}", "{objects}", "{cost:.1}", "{ratio:.2}", "{memory:.0}");
        }
        say(table)?;
        goal("The largest fleet's cost over the smallest's", trials[2].1 / trials[0].1, 1.3)?;
        goal("The same with as many objects in each", trials[2].1 / trials[1].1, 1.3)?;
    }
    policy(bench, &fleets[2])
}

fn policy(bench: &Bench, fleet: &Fleet) -> anyhow::Result<()> {
    let policy = fleet.policy();
    heading(format_args!("The policy of {} apps, in {:.0} MiB of YAML", fleet.apps, mib(policy.len() as f64)))?;
    let mut table = Table::new([Left(""), Right("CPU s"), Right("WALL s"), Right("MiB"), Right("PEAK MiB")]);
    let mut note = |step: &str, rig: &Rig, started: Instant, cpu_before: f64| {
        let (wall, cpu) = (started.elapsed().as_secs_f64(), rig.cpu()? - cpu_before);
        let (memory, peak) = (mib(rig.memory()?), mib(rig.replicas[0].peak_memory()?));
        row!(table, "{step}", "{cpu:.2}", "{wall:.2}", "{memory:.0}", "{peak:.0}");
        anyhow::Ok(cpu)
    };
    let started = Instant::now();
    let mut rig = Rig::start(bench, &Setup::default(), &policy)?;
    let load = note("start and load", &rig, started, 0.0)?;
    let edited = Fleet { rules: fleet.rules + 1, ..fleet.clone() }.policy();
    let started = Instant::now();
    fs::write(&rig.config, edited)?;
    rig.replicas[0].wait_for_line(r#""reloaded""#)?;
    note("notice one more rule, and reload", &rig, started, load)?;
    say(table)?;
    goal("Seconds of CPU to load", load, 5.0)
}
