//! Runs the Go stand-in for Argo CD.

use std::{
    io::{BufWriter, Seek, Write},
    process::Command,
};

use anyhow::Context;
use serde::Deserialize;

use crate::{process, step::Step};

/// What the baseline made of some events.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    events: f64,
    skipped: f64,
    cpu_seconds: f64,
}

impl Baseline {
    pub fn measure(steps: impl Iterator<Item = Step>) -> anyhow::Result<Self> {
        let mut objects = BufWriter::new(tempfile::tempfile()?);
        for step in steps {
            // JSON has line breaks only as white space, and a recording may be indented.
            step.event.object().json().split(|byte| *byte == b'\n').try_for_each(|line| objects.write_all(line))?;
            objects.write_all(b"\n")?;
        }
        let mut objects = objects.into_inner()?;
        objects.rewind()?;
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/baseline");
        let finished = process::run(Command::new("go").args(["-C", folder, "run", "."]).stdin(objects))?;
        serde_json::from_slice(&finished.output).context("cannot read the baseline's output")
    }

    /// CPU time for an event, in microseconds.
    pub fn micros(&self) -> f64 {
        self.cpu_seconds * 1e6 / self.events
    }

    pub fn skipped_percent(&self) -> f64 {
        100.0 * self.skipped / self.events
    }
}
