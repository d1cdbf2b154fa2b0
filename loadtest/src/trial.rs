//! A fleet, listed to a running service and ready for its updates.

use refreshd_client::Options;

use crate::{
    bench::Bench,
    driver::{Driver, exact_batches},
    fleet::{Fleet, Generator},
    process::own_cpu,
    rig::{Rig, Setup},
    step::{Step, Tally},
};

/// About what the SDK's default of 256 KiB holds.
pub const BATCH: usize = 50;
/// Other work on the machine only ever adds time, so the least of a few rounds is the best estimate.
pub const ROUNDS: usize = 3;

/// A fleet and the service that it talks to.
pub struct Trial {
    pub driver: Driver,
    pub generator: Generator,
    pub rig: Rig,
    batch: usize,
}

/// What an event cost.
pub struct Cost {
    /// Microseconds of CPU in the replicas and Redis.
    pub service: f64,
    /// Microseconds of CPU in the generator and the SDK.
    pub caller: f64,
    pub bytes: f64,
    pub tally: Tally,
}

impl Cost {
    /// Sends the events in a closed loop.
    pub fn measure(
        rig: &Rig,
        driver: &Driver,
        steps: impl Iterator<Item = Step>,
        batch: usize,
    ) -> anyhow::Result<Self> {
        let (service, caller, mut bytes) = (rig.cpu()?, own_cpu()?, 0);
        let tally = driver.closed_loop(steps.inspect(|step| bytes += step.event.object().json().len()), batch)?;
        let events = tally.answered as f64;
        let (service, caller) = ((rig.cpu()? - service) * 1e6 / events, (own_cpu()? - caller) * 1e6 / events);
        Ok(Self { service, caller, bytes: bytes as f64 / events, tally })
    }

    /// The cheapest of [`ROUNDS`] rounds.
    pub fn least(mut round: impl FnMut(usize) -> anyhow::Result<Self>) -> anyhow::Result<Self> {
        (1..ROUNDS).try_fold(round(0)?, |best, number| {
            round(number).map(|cost| if cost.service < best.service { cost } else { best })
        })
    }
}

impl Trial {
    /// Streams that send `batch` events at a time, to measure cost with.
    pub fn batched(bench: &Bench, fleet: &Fleet, setup: &Setup, batch: usize) -> anyhow::Result<Self> {
        Self::start(bench, fleet, setup, batch, Some(exact_batches()))
    }

    /// Streams with the SDK's defaults, whose events come from any cluster at any time.
    pub fn steady(bench: &Bench, fleet: &Fleet, setup: &Setup) -> anyhow::Result<Self> {
        Self::start(bench, fleet, setup, 1, Some(Options::default()))
    }

    /// Without `stream` options it uses `Decide`.
    pub fn start(
        bench: &Bench,
        fleet: &Fleet,
        setup: &Setup,
        batch: usize,
        stream: Option<Options>,
    ) -> anyhow::Result<Self> {
        let rig = Rig::start(bench, setup, &fleet.policy())?;
        let generator = Generator::new(fleet, bench.seed, batch)?;
        let driver = Driver::new(&rig.addresses, fleet.cluster_list(), stream)?;
        driver.closed_loop(generator.listing(), batch.max(BATCH.min(fleet.objects_per_app * fleet.apps)))?;
        Ok(Self { driver, generator, rig, batch })
    }

    /// The cost of the next `events` updates.
    pub fn round(&mut self, events: usize) -> anyhow::Result<Cost> {
        Cost::measure(&self.rig, &self.driver, self.generator.by_ref().take(events), self.batch)
    }

    /// The cheapest of a few such rounds.
    pub fn cost(&mut self, events: usize) -> anyhow::Result<Cost> {
        Cost::least(|_| self.round(events))
    }
}
