//! What an object takes in memory, and whether memory stays flat.

use refreshd::terminal::{Column::*, Table};

use crate::{
    bench::{Bench, goal, heading, mib, row, say},
    driver::{Driver, Phase, exact_batches},
    fleet::{Fleet, Generator},
    plot::Plot,
    rig::{Rig, Setup},
    trial::{BATCH, Trial},
};

pub fn million(bench: &Bench) -> anyhow::Result<()> {
    let fleet = Fleet { clusters: 10, apps: bench.count(1_000), objects_per_app: 1_000, ..Fleet::default() };
    for redis in [false, true] {
        let setup = Setup { redis, flags: vec!["--body-cache-mib=0".into()], ..Setup::default() };
        let rig = Rig::start(bench, &setup, &fleet.policy())?;
        let mut generator = Generator::new(&fleet, bench.seed, BATCH)?;
        let objects = generator.objects();
        heading(format_args!("{objects} objects, {} store, no cache of bodies", setup.store_name()))?;
        let usage = || anyhow::Ok([rig.memory()?, rig.redis_info("used_memory")?]);
        let empty = usage()?;
        let columns = [Left(""), Right("REPLICA MiB"), Right("B/OBJECT"), Right("REDIS MiB"), Right("B/OBJECT")];
        let (mut table, mut most) = (Table::new(columns), [0.0_f64; 2]);
        let mut note = |step: &str| {
            let now = usage()?;
            let each = [0, 1].map(|side| (now[side] - empty[side]) / objects as f64);
            most = [0, 1].map(|side| most[side].max(each[side]));
            let ([replica, redis], [replica_each, redis_each]) = (now.map(mib), each);
            row!(table, "{step}", "{replica:.0}", "{replica_each:.0}", "{redis:.0}", "{redis_each:.0}");
            anyhow::Ok(())
        };
        note("empty")?;
        let driver = Driver::new(&rig.addresses, fleet.cluster_list(), Some(exact_batches()))?;
        driver.closed_loop(generator.listing(), BATCH)?;
        note("listed")?;
        driver.closed_loop(generator.by_ref().take(objects), BATCH)?;
        note("after as many updates")?;
        driver.finish()?;
        note("streams ended")?;
        say(table)?;
        goal("Bytes an object in the replica", most[0], 400.0)?;
        if redis {
            goal("Bytes an object in Redis", most[1], 300.0)?;
        }
    }
    Ok(())
}

pub fn churn(bench: &Bench, minutes: f64) -> anyhow::Result<()> {
    const SAMPLES: usize = 60;
    const RATE: f64 = 1_000.0;
    let apps = bench.count(1_000);
    let fleet = Fleet { clusters: 2, apps, objects_per_app: 100, churn: 0.25, ..Fleet::default() };
    let start = |redis| Trial::steady(bench, &fleet, &Setup::store(redis));
    let (mut alone, mut shared) = (start(false)?, start(true)?);
    let objects = alone.generator.objects();
    heading(format_args!("{objects} objects at {RATE} events a second, a tenth of which replace a Pod"))?;
    let phase = Phase { rate: RATE, seconds: bench.seconds(minutes * 60.0) / SAMPLES as f64 };
    let names = ["replica, memory store", "replica, Redis store", "Redis"];
    let mut table = Table::new(["MINUTE", "MEMORY STORE MiB", "REDIS STORE MiB", "REDIS MiB"].map(Right));
    let mut lines = names.map(|name| (name.to_owned(), Vec::new()));
    for sample in 1..=SAMPLES {
        let advance = |trial: &mut Trial| trial.driver.open_loop(&mut trial.generator, &[phase]).map(drop);
        std::thread::scope(|scope| {
            let other = scope.spawn(|| advance(&mut alone));
            advance(&mut shared).and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        let minute = sample as f64 * phase.seconds / 60.0;
        let usage = [alone.rig.memory()?, shared.rig.memory()?, shared.rig.redis_info("used_memory")?].map(mib);
        lines.iter_mut().zip(usage).for_each(|((_, points), used)| points.push((minute, used)));
        if sample % 3 == 0 {
            let [alone, shared, redis] = usage;
            row!(table, "{minute:.1}", "{alone:.1}", "{shared:.1}", "{redis:.1}");
        }
    }
    say(table)?;
    for (name, points) in &lines {
        let quarter =
            |number: usize| points[number * SAMPLES / 4..][..SAMPLES / 4].iter().map(|(_, used)| used).sum::<f64>();
        goal(&format!("The last quarter over the second ({name})"), quarter(3) / quarter(1), 1.05)?;
    }
    let (title, x_label, y_label) = ("Memory while Pods come and go", "minutes", "MiB");
    bench.draw("churn", &Plot { title, x_label, y_label, logarithmic: false, lines: lines.into() })
}
