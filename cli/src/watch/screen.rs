//! Standard error: a live report on a terminal, and news of what is and is not being seen.

use std::{
    cell::Cell,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use refreshd::terminal;
use refreshd_client::Counters;
use tracing::Level;

use super::kinds::Coverage;
use crate::replay::report::Report;

pub(super) struct Screen {
    live: ProgressBar,
    /// What has been said, so that each is said when it starts and not at every tick.
    said_listed: Cell<bool>,
    said_gaps: Cell<[bool; 2]>,
    said_unanswered: Cell<bool>,
}

impl Screen {
    /// Also takes the embedded server's warnings.
    pub fn open(stdout_is_taken: bool) -> anyhow::Result<Self> {
        let in_the_way = stdout_is_taken && io::stdout().is_terminal();
        let live = if in_the_way { ProgressBar::hidden() } else { ProgressBar::no_length() };
        live.set_style(ProgressStyle::with_template("{spinner} {elapsed} {prefix}\n{msg}")?);
        let (warnings, log) = (Warnings(live.clone()), tracing_subscriber::fmt().with_max_level(Level::WARN));
        log.without_time()
            .with_level(false)
            .with_target(false)
            .with_ansi(false)
            .with_writer(move || warnings.clone())
            .init();
        let (said_listed, said_gaps, said_unanswered) = Default::default();
        Ok(Self { live, said_listed, said_gaps, said_unanswered })
    }

    pub fn say(&self, news: impl Display) {
        // With standard error gone there is nobody left to tell.
        let _ = self.live.suspend(|| writeln!(io::stderr(), "{}", terminal::safe(&news.to_string())));
    }

    /// Returns whether it has turned out that there is nothing to watch.
    pub fn show_coverage(&self, coverage: Coverage) -> bool {
        let seen = format!("{} objects of {} kinds", HumanCount(coverage.objects as u64), coverage.listed);
        if coverage.pending > 0 {
            self.live.set_prefix(format!("Listing {} kinds; {seen} so far", coverage.pending));
            return false;
        }
        if coverage.listed == 0 {
            return !self.said_listed.get();
        }
        let gaps = coverage.gaps();
        let said = self.said_gaps.replace(gaps.each_ref().map(Option::is_some));
        let broken = gaps[1].as_ref().map_or("", |_| ", some of them broken");
        self.live.set_prefix(format!("Watching {seen}{broken}; Ctrl-C stops"));
        for gap in gaps.into_iter().zip(said).filter_map(|(gap, said)| gap.filter(|_| !said)) {
            self.live.suspend(|| terminal::warn(gap));
        }
        if !self.said_listed.replace(true) && self.live.is_hidden() {
            self.say(format_args!("Watching {seen}."));
        }
        false
    }

    pub fn show_report(&self, report: &Report, counters: &Counters) {
        if counters.unavailable + counters.timed_out > 0 && !self.said_unanswered.replace(true) {
            let cause = counters.last_error.as_deref().unwrap_or("no reply came in time");
            let news = format!("events that the server does not answer count as refreshes: {cause}");
            self.live.suspend(|| terminal::warn(news));
        }
        if !self.live.is_hidden() && report.events() > 0 {
            self.live.set_message(anstream::adapter::strip_str(&report.to_string()).to_string());
        }
    }

    pub fn close(&self) {
        self.live.finish_and_clear();
    }
}

/// Gets each log line in one write.
#[derive(Clone)]
struct Warnings(ProgressBar);

impl Write for Warnings {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| terminal::warn(String::from_utf8_lossy(line).trim()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
