//! Whether cost grows faster than what is in an event.

use refreshd::terminal::{Column::*, Table};

use crate::{
    baseline::Baseline,
    bench::{Bench, goal, heading, row, say},
    fleet::{Fleet, Generator, Shape},
    plot::Plot,
    rig::Setup,
    trial::{BATCH, Cost, Trial},
};

/// The API server takes 3 MiB, and the service 8 MiB.
const BYTES: [usize; 6] = [300, 3_000, 30_000, 300_000, 3 << 20, 8_000_000];
const COUNTS: [usize; 4] = [10, 100, 1_000, 10_000];

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    heading("Object size, memory store, half of the updates real")?;
    let mut table = Table::new([Left("SHAPE"), Right("SIZE"), Right("BYTES"), Right("µs/EVENT"), Right("ns/BYTE")]);
    let (mut lines, mut worst_growth) = (Vec::new(), 0.0_f64);
    for (name, shape, sizes) in [
        ("nested", Shape::Nested, &BYTES[..]),
        ("one string", Shape::Text, &BYTES),
        ("keys in one map", Shape::Keys, &COUNTS),
        ("managed fields", Shape::Managed, &COUNTS),
    ] {
        let mut points = Vec::new();
        for size in sizes.iter().map(|size| bench.count(*size).min(*size)) {
            let (fleet, bytes) = widgets(shape, size)?;
            let batch = ((256 << 10) / bytes).clamp(1, BATCH);
            let events = bench.count(150_000_000 / (bytes + 1_500));
            let Cost { service, bytes, .. } = Trial::batched(bench, &fleet, &Setup::default(), batch)?.cost(events)?;
            let per_byte = service * 1e3 / bytes;
            row!(table, "{name}", "{size}", "{bytes:.0}", "{service:.1}", "{per_byte:.2}");
            points.push((bytes, service));
        }
        // The smallest is left out, since its cost is mostly fixed.
        let per_byte: Vec<_> = points[1..].iter().map(|(bytes, cost)| cost / bytes).collect();
        worst_growth = worst_growth.max(per_byte[per_byte.len() - 1] / per_byte[0]);
        lines.push((format!("refreshd, {name}"), points));
    }
    let mut points = Vec::new();
    for size in BYTES.map(|size| bench.count(size).min(size)) {
        let (fleet, bytes) = widgets(Shape::Nested, size)?;
        let steps = Generator::new(&fleet, bench.seed, 1)?.take(bench.count(4_000_000 / (bytes + 2_000) + 1));
        let cost = Baseline::measure(steps)?.micros();
        let per_byte = cost * 1e3 / bytes as f64;
        row!(table, "baseline, nested", "{size}", "{bytes}", "{cost:.1}", "{per_byte:.2}");
        points.push((bytes as f64, cost));
    }
    lines.push(("baseline, nested".into(), points));
    say(table)?;
    goal("A byte's cost at a shape's largest size over that at its second, at worst", worst_growth, 1.5)?;
    let (title, x_label, y_label) = ("Cost by object size", "bytes in the object", "µs of CPU an event");
    bench.draw("sizes", &Plot { title, x_label, y_label, logarithmic: true, lines })?;
    monitors(bench)
}

/// A few objects of one shape, and the bytes in each.
fn widgets(shape: Shape, size: usize) -> anyhow::Result<(Fleet, usize)> {
    let fleet =
        Fleet { clusters: 1, apps: 4, objects_per_app: 1, rules: 0, shape, size, real: 0.5, ..Fleet::default() };
    let bytes = Generator::new(&fleet, 0, 1)?.next().map_or(1, |step| step.event.object().json().len());
    Ok((fleet, bytes))
}

fn monitors(bench: &Bench) -> anyhow::Result<()> {
    heading("An orphan in a namespace that many apps monitor; a real change refreshes them all")?;
    let mut table = Table::new(["APPS", "NOISE µs/EVENT", "REAL µs/EVENT", "REAL µs/APP"].map(Right));
    for apps in [1, 10, 100, 1_000] {
        let cost = |real| {
            let (clusters, objects_per_app, shape) = (1, 1, Shape::Orphans);
            let fleet =
                Fleet { clusters, apps, apps_per_namespace: apps, objects_per_app, shape, real, ..Fleet::default() };
            let events = bench.count(2_000_000 / (apps + 20));
            anyhow::Ok(Trial::batched(bench, &fleet, &Setup::default(), BATCH)?.cost(events)?.service)
        };
        let (noise, real) = (cost(0.0)?, cost(1.0)?);
        let per_app = real / apps as f64;
        row!(table, "{apps}", "{noise:.1}", "{real:.1}", "{per_app:.2}");
    }
    say(table)
}
