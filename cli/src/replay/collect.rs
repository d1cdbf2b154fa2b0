//! Takes the answers in the recording's order, writes them and counts them.

use std::io;

use indicatif::{HumanCount, ProgressBar};
use refreshd::{
    decision::{Line, write_json},
    terminal,
};
use refreshd_client::{Answers, Counters, Decision, Reason, Verdict};
use refreshd_proto::reason_name;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

use super::{
    feed::{Slot, Source, Turn},
    report::Report,
};

const MAX_WARNINGS: u64 = 10;
const WRITE_BYTES: usize = 256 << 10;

pub(super) struct Collector {
    decisions: Option<Box<dyn AsyncWrite + Unpin>>,
    unwritten: Vec<u8>,
    /// Someone may be watching, so decisions are written as they come.
    live: bool,
    progress: ProgressBar,
    warnings: u64,
    streams: Vec<Answers<()>>,
    report: Report,
}

impl Collector {
    pub fn new(decisions: Option<Box<dyn AsyncWrite + Unpin>>, live: bool, progress: ProgressBar) -> Self {
        let report = Report::default();
        Self { decisions, unwritten: Vec::new(), live, progress, warnings: 0, streams: Vec::new(), report }
    }

    /// Returns the report and each stream's counters. Only writing the decisions can fail.
    pub async fn collect(mut self, mut turns: mpsc::Receiver<Turn>) -> io::Result<(Report, Vec<Counters>)> {
        while let Some(turn) = turns.recv().await {
            for (cluster, answers) in turn.opened {
                self.report.clusters.push(cluster);
                self.streams.push(answers);
            }
            for slot in turn.slots {
                self.take(slot).await?;
            }
            if self.unwritten.len() >= WRITE_BYTES || (self.live && turns.is_empty()) {
                self.write().await?;
            }
            if !self.progress.is_hidden() {
                self.progress.set_message(format!("{} events", HumanCount(self.report.events())));
            }
        }
        self.write().await?;
        // A stream ends once the server has stored its records, which a later replay may count on.
        for stream in &mut self.streams {
            stream.next().await;
        }
        if self.warnings > MAX_WARNINGS {
            self.progress.suspend(|| terminal::warn(format_args!("and {} more", self.warnings - MAX_WARNINGS)));
        }
        Ok((self.report, self.streams.iter().map(Answers::counters).collect()))
    }

    async fn take(&mut self, Slot { line, bad_time, source }: Slot) -> io::Result<()> {
        let refresh = |reason: Reason| Decision {
            verdict: Verdict::Refresh.into(),
            reason: reason.into(),
            incomplete: true,
            ..Decision::default()
        };
        let (decision, own_name) = match &source {
            Source::Stream { number, .. } => {
                let answer = self.streams[*number].next().await;
                (answer.ok_or_else(|| io::Error::other("a stream ended early"))?.decision, None)
            }
            Source::Bookmark => (Decision { verdict: Verdict::Skip.into(), ..Decision::default() }, Some("bookmark")),
            Source::WatchError => {
                self.warn(line, "the watch failed here, so events may be missing");
                (refresh(Reason::Unspecified), Some("watch-error"))
            }
            Source::Unreadable(reason) => (refresh(*reason), None),
        };
        if bad_time {
            self.warn(line, "\"time\" is not like 2027-01-02T15:04:05Z, so the clock was used");
        }
        if let Some(fault) = fault(decision.reason()) {
            self.warn(line, &format!("{fault}, so it counts as a refresh"));
        }

        let reason = own_name.unwrap_or_else(|| reason_name(decision.reason()));
        if self.decisions.is_some() {
            write_json(&mut self.unwritten, &Line::new(&decision, reason))?;
            self.unwritten.push(b'\n');
        }
        self.report.count(&decision, reason);
        if let Source::Stream { name, listed, .. } = source {
            self.report.count_object(&decision, name, listed);
        }
        Ok(())
    }

    async fn write(&mut self) -> io::Result<()> {
        if let Some(decisions) = &mut self.decisions {
            decisions.write_all(&self.unwritten).await?;
            decisions.flush().await?;
            self.unwritten.clear();
        }
        Ok(())
    }

    fn warn(&mut self, line: u64, message: &str) {
        self.warnings += 1;
        if self.warnings <= MAX_WARNINGS {
            self.progress.suspend(|| terminal::warn(format_args!("line {line}: {message}")));
        }
    }
}

/// What is wrong with an event that was answered for this reason.
fn fault(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::NotJson => "this is not a JSON event",
        Reason::NoIdentity => "the event has no object with a kind and a name, or its cluster is not a string",
        Reason::TooLarge => "the object is over 8 MiB",
        Reason::TooDeep => "the object is nested deeper than 256",
        Reason::UnknownType => "the event's type is not ADDED, MODIFIED or DELETED",
        _ => return None,
    })
}
