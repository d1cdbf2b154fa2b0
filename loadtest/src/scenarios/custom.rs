//! Any fleet at a steady rate.

use super::latency;
use crate::{
    bench::{Bench, heading, mib, positive, say},
    driver::Phase,
    fleet::Fleet,
    rig::Setup,
    trial::Trial,
};

#[derive(clap::Args)]
pub struct Args {
    /// Events a second, over all clusters
    #[arg(long, default_value_t = 10_000.0, value_parser = positive)]
    rate: f64,

    /// How long to run
    #[arg(long, default_value_t = 10.0, value_parser = positive)]
    seconds: f64,

    #[command(flatten)]
    fleet: Fleet,

    #[command(flatten)]
    setup: Setup,
}

impl Args {
    pub fn quick() -> Self {
        Self { rate: 10_000.0, seconds: 5.0, fleet: Fleet::default(), setup: Setup::store(true) }
    }
}

pub fn run(bench: &Bench, Args { rate, seconds, fleet, setup }: &Args) -> anyhow::Result<()> {
    let Trial { driver, generator, rig, .. } = Trial::steady(bench, fleet, setup)?;
    let (apps, objects, store) = (fleet.apps, generator.objects(), setup.store_name());
    heading(format_args!("{apps} apps and {objects} objects at a steady rate, {store} store"))?;
    let (phase, before) = (Phase { rate: *rate, seconds: bench.seconds(*seconds) }, rig.cpu()?);
    let tally = driver.open_loop(generator, &[phase])?.remove(0);
    say(latency::table([(phase, &tally)]))?;
    say(format_args!(
        "{:.1} µs an event; {:.0}% skipped; {} real changes; {:.0} MiB in the replicas, and {:.0} MiB in Redis",
        (rig.cpu()? - before) * 1e6 / tally.answered as f64,
        tally.skipped_percent(),
        tally.real,
        mib(rig.memory()?),
        mib(rig.redis_info("used_memory")?),
    ))
}
