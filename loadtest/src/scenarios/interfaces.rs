//! What an event costs through each call, store, batch size and transport.

use refreshd::terminal::{Column::*, Table};

use crate::{
    bench::{Bench, heading, row, say},
    driver::exact_batches,
    fleet::Fleet,
    plot::Plot,
    rig::Setup,
    trial::{BATCH, Cost, Trial},
};

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    heading("Calls, stores and batches; the caller is the generator and the Rust SDK")?;
    let fleet = Fleet::default();
    let columns = [Left("CALL"), Left("STORE"), Right("BATCH"), Right("SERVICE µs/EVENT"), Right("CALLER µs/EVENT")];
    let mut table = Table::new(columns);
    let mut measure = |name: &str, fleet: &Fleet, setup: &Setup, batch: usize| {
        let stream = (name != "Decide").then(exact_batches);
        let events = bench.count(50_000 * batch / (batch + 10));
        let Cost { service, caller, .. } = Trial::start(bench, fleet, setup, batch, stream)?.cost(events)?;
        let store = setup.store_name();
        row!(table, "{name}", "{store}", "{batch}", "{service:.1}", "{caller:.1}");
        anyhow::Ok((batch as f64, service))
    };
    let mut lines = Vec::new();
    for call in ["Stream", "Decide"] {
        for setup in [false, true].map(Setup::store) {
            let points = [1, 10, BATCH, 200, 1_000].into_iter().map(|batch| measure(call, &fleet, &setup, batch));
            lines.push((format!("{call}, {} store", setup.store_name()), points.collect::<Result<_, _>>()?));
        }
    }
    for (name, tls, zstd) in [("Stream, TLS", true, false), ("Stream, zstd", false, true), ("Stream, both", true, true)]
    {
        measure(name, &fleet, &Setup { tls, zstd, ..Setup::default() }, BATCH)?;
    }
    measure("Stream, every update real", &Fleet { real: 1.0, ..fleet }, &Setup::default(), BATCH)?;
    say(table)?;
    let (title, x_label, y_label) =
        ("Cost by batch size, with Redis's share", "events in a batch", "µs of CPU an event");
    bench.draw("batches", &Plot { title, x_label, y_label, logarithmic: true, lines })
}
