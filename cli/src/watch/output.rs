//! The files that `--record` and `--decisions` write.

use std::{
    fs::OpenOptions,
    io::{self, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, ensure};
use flate2::{Compression, write::GzEncoder};
use refreshd::{
    decision::{Line, write_json},
    paths::{is_dash, same_file},
    recording::{ObjectName, write_event},
};
use refreshd_client::{Decision, Event};
use serde::Serialize;
use serde_json::json;

use super::Args;

type Plain = BufWriter<Box<dyn Write>>;

enum Sink {
    Plain(Plain),
    Gzip(GzEncoder<Plain>),
    Zstd(zstd::Encoder<'static, Plain>),
}

/// Takes lines, and drops them if no file was asked for.
#[derive(Default)]
pub(super) struct Output {
    sink: Option<Sink>,
    path: PathBuf,
    unflushed: bool,
}

/// The recording and the decisions.
pub(super) fn create(args: &Args) -> anyhow::Result<(Output, Output)> {
    let mut taken: Vec<_> = args.config.config.iter().chain(&args.kube.kubeconfig).collect();
    for path in args.record.iter().chain(&args.decisions) {
        ensure!(!taken.iter().any(|other| same_file(other, path)), "{} is named twice", path.display());
        taken.push(path);
    }
    let open = |path: &Option<PathBuf>| match path {
        Some(path) => Output::create(path).with_context(|| format!("cannot create {}", path.display())),
        None => Ok(Output::default()),
    };
    Ok((open(&args.record)?, open(&args.decisions)?))
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        let plain: Plain = BufWriter::new(if is_dash(path) {
            Box::new(io::stdout())
        } else {
            // It holds what only this user may have been allowed to read.
            Box::new(OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?)
        });
        let sink = match path.extension().and_then(|extension| extension.to_str()) {
            Some("gz") => Sink::Gzip(GzEncoder::new(plain, Compression::fast())),
            Some("zst") => Sink::Zstd(zstd::Encoder::new(plain, 0)?),
            _ => Sink::Plain(plain),
        };
        Ok(Self { sink: Some(sink), path: path.into(), unflushed: false })
    }

    pub fn event(&mut self, cluster: &str, time: SystemTime, event: &Event) -> anyhow::Result<()> {
        self.line(|out| write_event(out, cluster, Some(time), event))
    }

    /// As `replay` writes it, and with the object's name, since there may be no recording to read beside it.
    pub fn decision(&mut self, name: &ObjectName, decision: &Decision, reason: &str) -> anyhow::Result<()> {
        #[derive(Serialize)]
        struct Named<'a> {
            #[serde(flatten)]
            line: Line<'a>,
            object: serde_json::Value,
        }
        self.line(|out| {
            let object =
                json!({"group": name.group, "kind": name.kind, "namespace": name.namespace, "name": name.name});
            let mut json = Vec::new();
            write_json(&mut json, &Named { line: Line::new(decision, reason), object })?;
            out.write_all(&json)
        })
    }

    fn line(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        self.unflushed = true;
        self.with_sink(|out| write(out).and_then(|()| out.write_all(b"\n")))
    }

    pub fn flush(&mut self) -> anyhow::Result<()> {
        if std::mem::take(&mut self.unflushed) { self.with_sink(|out| out.flush()) } else { Ok(()) }
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        let plain = match self.sink.take() {
            None => return Ok(()),
            Some(Sink::Plain(plain)) => Ok(plain),
            Some(Sink::Gzip(encoder)) => encoder.finish(),
            Some(Sink::Zstd(encoder)) => encoder.finish(),
        };
        self.explained(plain.and_then(|mut plain| plain.flush()))
    }

    fn with_sink(&mut self, act: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let outcome = match &mut self.sink {
            None => Ok(()),
            Some(Sink::Plain(plain)) => act(plain),
            Some(Sink::Gzip(encoder)) => act(encoder),
            Some(Sink::Zstd(encoder)) => act(encoder),
        };
        self.explained(outcome)
    }

    fn explained(&self, outcome: io::Result<()>) -> anyhow::Result<()> {
        outcome.with_context(|| format!("cannot write to {}", self.path.display()))
    }
}

/// When the other file fails, as a pipe into `head` does, this one still ends properly.
impl Drop for Output {
    fn drop(&mut self) {
        // The other sinks do so by themselves, and there is already an error to report.
        if let Some(Sink::Zstd(encoder)) = &mut self.sink {
            let _ = encoder.do_finish();
        }
    }
}
