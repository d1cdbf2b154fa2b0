//! One stream to the service for all of a cluster's lists and watches, so that owners are known to their children.

use std::{sync::OnceLock, time::Duration};

use refreshd_client::{Cluster, Connection, Decision, Event, Fate, Reason, Sender};
use tokio::sync::{Semaphore, oneshot};

use super::Filter;
use crate::Options;

/// Argo CD lists 50 kinds at once. With all their pages in the queue, events would wait behind them, and time out.
const MAX_PAGES_AT_ONCE: usize = 2;
const PAGE_OBJECTS: usize = 500;

pub(super) struct Judge {
    cluster: Cluster,
    service: Connection,
    timeout: Duration,
    /// Opened on first use, since most clusters may be other proxies' work.
    stream: OnceLock<Sender<oneshot::Sender<Decision>>>,
    pages: Semaphore,
}

impl Judge {
    pub fn new(cluster: Cluster, options: &Options) -> Self {
        let (service, timeout) = (options.service.clone(), options.timeout);
        Self { cluster, service, timeout, stream: OnceLock::new(), pages: Semaphore::new(MAX_PAGES_AT_ONCE) }
    }

    pub fn server(&self) -> &str {
        &self.cluster.server
    }

    fn open(&self) -> Sender<oneshot::Sender<Decision>> {
        // What arrives together is sent together anyway, and Argo CD waits for the rest.
        let options = refreshd_client::Options { linger: Duration::ZERO, timeout: self.timeout, ..Default::default() };
        let (sender, mut answers) = self.service.stream::<oneshot::Sender<Decision>>(self.cluster.clone(), options);
        tokio::spawn(async move {
            // This never waits for a caller, so a slow one holds back no other.
            while let Some(answer) = answers.next().await {
                let _ = answer.tag.send(answer.decision);
            }
        });
        sender
    }
}

impl Filter {
    /// Each event's fate, or `None` where the service was slow or away.
    pub(super) async fn ask(&self, events: Vec<Event>) -> Vec<Option<Fate>> {
        let stream = self.judge.stream.get_or_init(|| self.judge.open());
        let mut replies = Vec::with_capacity(events.len());
        for event in events {
            let (tag, reply) = oneshot::channel();
            // An error drops the tag, which leaves the event unanswered.
            let _ = stream.send(event, tag).await;
            replies.push(reply);
        }
        let is_answer = |decision: &Decision| !matches!(decision.reason(), Reason::Unavailable | Reason::Timeout);
        let mut fates = Vec::with_capacity(replies.len());
        for reply in replies {
            fates.push(reply.await.ok().filter(is_answer).map(|decision| decision.fate()));
        }
        self.metrics.unanswered(fates.iter().filter(|fate| fate.is_none()).count());
        fates
    }

    /// The same for any number of objects, as they are now. It leaves the service with a record of each.
    pub(super) async fn ask_about(&self, objects: &[refreshd_client::Object]) -> Vec<Option<Fate>> {
        let mut fates = Vec::with_capacity(objects.len());
        for page in objects.chunks(PAGE_OBJECTS) {
            let _turn = self.judge.pages.acquire().await;
            let events =
                page.iter().map(|object| Event::listed(object.clone()).with_filter(refreshd_client::Filter::Hide));
            fates.extend(self.ask(events.collect()).await);
        }
        fates
    }
}
