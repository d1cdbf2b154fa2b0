//! Whether more replicas put more load on Redis.

use refreshd::terminal::{Column::Right, Table};

use crate::{
    bench::{Bench, goal, heading, row, say},
    driver::Phase,
    fleet::Fleet,
    rig::Setup,
    trial::Trial,
};

const RATE: f64 = 5_000.0;

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let fleet = Fleet { clusters: 8, apps: bench.count(800).max(8), objects_per_app: 50, ..Fleet::default() };
    heading(format_args!("Redis's load from {} clusters at {RATE} events a second", fleet.clusters))?;
    let mut table = Table::new(["REPLICAS", "COMMANDS/EVENT", "BYTES IN/EVENT", "REDIS µs/EVENT"].map(Right));
    let mut all = Vec::new();
    for replicas in [1, 2, 4, 8] {
        let setup = Setup { more_replicas: replicas - 1, ..Setup::store(true) };
        let Trial { driver, mut generator, rig, .. } = Trial::steady(bench, &fleet, &setup)?;
        let mut offer =
            |seconds| driver.open_loop(&mut generator, &[Phase { rate: RATE, seconds: bench.seconds(seconds) }]);
        let totals = || {
            let cpu = rig.redis_info("used_cpu_sys")? + rig.redis_info("used_cpu_user")?;
            anyhow::Ok([
                rig.redis_info("total_commands_processed")?,
                rig.redis_info("total_net_input_bytes")?,
                cpu * 1e6,
            ])
        };
        // The listing's writes are still on their way.
        offer(2.0)?;
        let (before, events, after) = (totals()?, offer(10.0)?[0].answered as f64, totals()?);
        let [commands, bytes, cpu] = [0, 1, 2].map(|index| (after[index] - before[index]) / events);
        row!(table, "{replicas}", "{commands:.3}", "{bytes:.0}", "{cpu:.2}");
        all.push(commands);
    }
    say(table)?;
    goal("Commands an event with 8 replicas over those with 1", all[3] / all[0], 1.05)
}
