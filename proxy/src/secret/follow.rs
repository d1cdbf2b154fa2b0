//! Keeps the proxy's clusters in step with the cluster Secrets.

use std::collections::BTreeMap;

use refreshd_engine::policy::IN_CLUSTER_SERVER;
use refreshd_server::{
    kubernetes::{Client, Error, Feed, Update, wire::Item},
    source::kube::cluster_secrets,
};
use tokio::sync::mpsc;

use super::Secret;
use crate::{Proxy, Target};

/// By the Secret's name.
type Targets = BTreeMap<String, Target>;

impl Proxy {
    /// Fronts `home`, where Argo CD runs, and the cluster of each cluster Secret in its namespace there.
    ///
    /// It returns once they are listed, and then follows them in the background.
    pub async fn front_secrets(&self, client: Client, namespace: String, home: Target) -> Result<(), Error> {
        let (sender, updates) = mpsc::channel(64);
        let _feed = Feed::start(client, cluster_secrets(&namespace), (), sender);
        let mut follower =
            Follower { proxy: self.clone(), home, _feed, updates, targets: Targets::new(), listing: None };
        while !follower.step().await? {}
        tokio::spawn(async move {
            loop {
                if let Err(error) = follower.step().await {
                    tracing::warn!(%error, "cannot follow the cluster Secrets, so the known clusters stay");
                }
            }
        });
        Ok(())
    }
}

struct Follower {
    proxy: Proxy,
    home: Target,
    _feed: Feed,
    updates: mpsc::Receiver<((), Update)>,
    targets: Targets,
    /// Takes the place of `targets` once it is complete.
    listing: Option<Targets>,
}

impl Follower {
    /// Takes one update, and tells whether the proxy now has all the clusters.
    async fn step(&mut self) -> Result<bool, Error> {
        let Some(((), update)) = self.updates.recv().await else { return std::future::pending().await };
        match update {
            Update::ListStarted => self.listing = Some(Targets::new()),
            Update::Listed(item) => self.listing.get_or_insert_default().extend(read(item)),
            Update::ListEnded => self.targets = self.listing.take().unwrap_or_default(),
            Update::Applied(item) => {
                self.targets.remove(&item.metadata.name);
                self.targets.extend(read(item));
            }
            Update::Deleted(item) => drop(self.targets.remove(&item.metadata.name)),
            Update::Failed(error) if error.is_expired() => return Ok(false),
            Update::Failed(error) => return Err(error),
        }
        if self.listing.is_none() {
            // A Secret that names the same address as `home` is how Argo CD comes to use the proxy for it.
            for (cluster, error) in self.proxy.front(self.targets.values().chain([&self.home]).cloned()) {
                tracing::warn!(cluster, %error, "cannot front a cluster");
            }
        }
        Ok(self.listing.is_none())
    }
}

fn read(item: Item) -> Option<(String, Target)> {
    let secret = Secret::read(&serde_json::from_slice(&item.json).unwrap_or_default());
    // Argo CD ignores that Secret's address and TLS settings.
    if secret.as_ref().is_ok_and(|secret| secret.server == IN_CLUSTER_SERVER) {
        return None;
    }
    let name = item.metadata.name;
    let target = secret.and_then(|secret| secret.target());
    target
        .inspect_err(|error| tracing::warn!(secret = name, %error, "cannot front a cluster"))
        .ok()
        .map(|target| (name, target))
}
