//! An event with what must come of it, and the tally of what did.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::ensure;
use refreshd_client::{Decision, Event, Reason, Verdict};

/// The apps that a real change must refresh. A CRD may have none, and must then at least set `rediscover`.
pub type MustRefresh = Option<Arc<[String]>>;

/// One event to send.
#[derive(Clone)]
pub struct Step {
    /// An index into the run's clusters.
    pub cluster: usize,
    pub event: Event,
    pub must_refresh: MustRefresh,
}

/// Joins the end of a run of updates to its start, so that it can be sent round and round at almost no cost.
pub fn looped(mut steps: Vec<Step>) -> impl Iterator<Item = Step> {
    let mut ends = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        ends.entry(step.event.object().identity()).or_insert((index, index)).1 = index;
    }
    for (first, last) in ends.into_values() {
        steps[first].event = Event::modified(steps[last].event.object(), steps[first].event.object().clone());
        steps[first].must_refresh = None;
    }
    (0..steps.len()).cycle().map(move |index| steps[index].clone())
}

/// What came of some events.
#[derive(Default)]
pub struct Tally {
    pub answered: usize,
    pub skipped: usize,
    /// Refreshes by the SDK, because the service was slow or away or the queue was full.
    pub by_sdk: usize,
    pub real: usize,
    /// Real changes that were skipped, or that missed their app.
    lost: usize,
    first_lost: Option<String>,
    /// Of the service's answers, in microseconds from when each event was due.
    latencies: Vec<u32>,
}

impl Tally {
    pub fn count(&mut self, must_refresh: &MustRefresh, decision: &Decision, latency: Option<Duration>) {
        let skipped = decision.verdict() == Verdict::Skip;
        self.answered += 1;
        self.skipped += usize::from(skipped);
        if matches!(decision.reason(), Reason::Unavailable | Reason::Timeout | Reason::QueueFull) {
            self.by_sdk += 1;
        } else {
            self.latencies.extend(latency.map(|latency| latency.as_micros() as u32));
        }
        let Some(apps) = must_refresh else { return };
        self.real += 1;
        // The caller works out the apps of an incomplete answer.
        let reached = |app: &String| decision.incomplete || decision.apps.iter().any(|refresh| refresh.name == *app);
        if !(!skipped && apps.iter().all(reached) || apps.is_empty() && decision.rediscover) {
            self.lost += 1;
            self.first_lost.get_or_insert_with(|| format!("for {apps:?}, got {decision:?}"));
        }
    }

    /// Fails if a real change was lost.
    pub fn checked(mut self) -> anyhow::Result<Self> {
        let first = self.first_lost.as_deref().unwrap_or_default();
        ensure!(self.lost == 0, "{} of {} real changes were skipped; the first, {first}", self.lost, self.real);
        self.latencies.sort_unstable();
        Ok(self)
    }

    /// The latency in milliseconds that `share` of the service's answers are within; NaN if it gave none.
    pub fn latency(&self, share: f64) -> f64 {
        let rank = (self.latencies.len() as f64 * share).ceil() as usize;
        self.latencies.get(rank.saturating_sub(1)).map_or(f64::NAN, |micros| f64::from(*micros) / 1e3)
    }

    pub fn skipped_percent(&self) -> f64 {
        100.0 * self.skipped as f64 / self.answered as f64
    }
}

#[cfg(test)]
mod tests {
    use refreshd_client::Refresh;

    use super::*;

    #[test]
    fn a_real_change_is_lost_unless_its_app_is_refreshed_or_left_to_the_caller() {
        for (verdict, app, incomplete, kept) in [
            (Verdict::Refresh, "argocd/shop", false, true),
            (Verdict::Refresh, "argocd/other", true, true),
            (Verdict::Refresh, "argocd/other", false, false),
            (Verdict::Skip, "argocd/shop", true, false),
        ] {
            let apps = vec![Refresh { name: app.into(), ..Refresh::default() }];
            let decision = Decision { verdict: verdict.into(), apps, incomplete, ..Decision::default() };
            let mut tally = Tally::default();
            tally.count(&Some(["argocd/shop".to_owned()].into()), &decision, None);
            assert_eq!(tally.checked().is_ok(), kept, "{decision:?}");
        }
    }
}
