//! Answers, and counts of them.

use crate::{Decision, Level, Reason, Verdict};

/// The decision on one event.
#[derive(Clone, Debug)]
pub struct Answer<T> {
    /// What the caller sent with the event.
    pub tag: T,
    /// Its verdict is refresh or skip, and its levels are tree or compare, whatever the service said.
    pub decision: Decision,
}

impl<T> Answer<T> {
    /// Whether no app needs a refresh. The decision may still ask to `rediscover`.
    pub fn is_skip(&self) -> bool {
        self.decision.verdict() == Verdict::Skip
    }

    /// Whether this is a refresh whose apps the caller must work out, beside any that it names.
    pub fn needs_fallback(&self) -> bool {
        !self.is_skip() && (self.decision.incomplete || self.decision.apps.is_empty())
    }
}

/// Reads what this version or the service does not know in the way that loses nothing.
pub(crate) fn normalized(mut decision: Decision, defines_api: bool) -> Decision {
    // The service cannot know that what it did not read is a CRD.
    decision.rediscover |= defines_api && (Reason::NotJson..=Reason::UnknownType).contains(&decision.reason());
    if decision.verdict() == Verdict::Unspecified {
        decision.set_verdict(Verdict::Refresh);
        decision.incomplete = true;
    }
    for app in decision.apps.iter_mut().filter(|app| app.level() == Level::Unspecified) {
        app.set_level(Level::Compare);
    }
    decision
}

/// What one stream has done since it was made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Counters {
    /// Events handed to the SDK.
    pub events: u64,
    /// Skips by the service.
    pub skipped: u64,
    /// Refreshes by the service.
    pub refreshed: u64,
    /// Refreshes by the SDK, because the service was away or refused the stream.
    pub unavailable: u64,
    /// Refreshes by the SDK, because no reply came in time.
    pub timed_out: u64,
    /// Refreshes by the SDK, because its queue was full.
    pub queue_full: u64,
    /// Refreshes by the SDK, because the object was too large, not JSON, or without a kind or name.
    pub unsendable: u64,
    /// Events sent again after a stream broke.
    pub resent: u64,
    /// Streams that the service accepted.
    pub streams: u64,
    /// Whether a stream is open now.
    pub connected: bool,
    /// Why a stream last broke or could not be opened.
    pub last_error: Option<String>,
    /// The policy of the latest reply. When it changes, ask for the excluded kinds again.
    pub policy_digest: String,
    /// By the latest reply, no Application deploys to the cluster, whose URL or name may be misspelt.
    pub unknown_cluster: bool,
}

impl Counters {
    pub(crate) fn count_own(&mut self, reason: Reason, events: usize) {
        *match reason {
            Reason::Unavailable => &mut self.unavailable,
            Reason::Timeout => &mut self.timed_out,
            Reason::QueueFull => &mut self.queue_full,
            _ => &mut self.unsendable,
        } += events as u64;
    }
}
