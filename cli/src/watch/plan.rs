//! Works out which kinds to watch, again whenever the cluster's kinds or the policy may have changed.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use refreshd_client::{Cluster, Connection, GroupKind, describe};
use refreshd_server::kubernetes::{Client, Discovery, Kind, discover};
use tokio::{
    sync::{Notify, mpsc, watch},
    time::{Instant, sleep_until},
};

/// Discovery lags behind a CRD, so after a prompt it is repeated at growing intervals, from this one.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);
/// For a caller that may not watch CRDs, and so gets no prompt.
const LONGEST_INTERVAL: Duration = Duration::from_secs(20);

pub(super) struct Plan {
    pub wanted: Vec<Kind>,
    pub excluded: Vec<Kind>,
    /// The groups that could not be discovered.
    pub stale_groups: Vec<String>,
}

/// Reasons to plan again.
#[derive(Clone, Default)]
pub(super) struct Prompts {
    kinds: Arc<Notify>,
    policy_digest: watch::Sender<String>,
}

impl Prompts {
    pub fn rediscover(&self) {
        self.kinds.notify_one();
    }

    pub fn saw_policy(&self, digest: &str) {
        self.policy_digest.send_if_modified(|known| std::mem::replace(known, digest.into()) != digest);
    }
}

pub(super) struct Planner {
    pub client: Client,
    pub connection: Connection,
    pub cluster: Cluster,
}

impl Planner {
    /// Only the first plan can fail. After a later failure the last plan stays, until the next try.
    pub async fn start(self, discovery: Discovery) -> anyhow::Result<(mpsc::Receiver<Plan>, Prompts)> {
        let ((sender, plans), prompts) = (mpsc::channel(1), Prompts::default());
        sender.try_send(self.plan(&discovery).await?).ok();
        tokio::spawn(self.run(discovery, prompts.clone(), sender));
        Ok((plans, prompts))
    }

    async fn run(self, mut discovery: Discovery, prompts: Prompts, plans: mpsc::Sender<Plan>) {
        // A CRD may appear between the first discovery and the listing of CRDs, which prompts nothing.
        let (mut interval, mut digest) = (LONGEST_INTERVAL / 8, prompts.policy_digest.subscribe());
        let mut due = Instant::now() + interval;
        loop {
            tokio::select! {
                () = prompts.kinds.notified() => {
                    interval = SHORTEST_INTERVAL;
                    due = due.min(Instant::now() + interval);
                    continue;
                }
                () = sleep_until(due) => {
                    discovery = discover(&self.client).await.unwrap_or(discovery);
                    interval = (interval * 2).min(LONGEST_INTERVAL);
                    due = Instant::now() + interval;
                }
                _ = digest.changed() => {}
            }
            if let Ok(plan) = self.plan(&discovery).await
                && plans.send(plan).await.is_err()
            {
                return;
            }
        }
    }

    async fn plan(&self, discovery: &Discovery) -> anyhow::Result<Plan> {
        let named = |kind: &Kind| GroupKind { group: kind.group.clone(), kind: kind.name.clone() };
        let asked = self.connection.excluded_kinds(self.cluster.clone(), discovery.kinds.iter().map(named).collect());
        let answer = asked.await.map_err(|status| anyhow!("cannot ask the server: {}", describe(&status)))?;
        let (excluded, wanted) = discovery.kinds.iter().cloned().partition(|kind| answer.kinds.contains(&named(kind)));
        Ok(Plan { wanted, excluded, stale_groups: discovery.stale_groups.clone() })
    }
}
