//! A policy that follows Argo CD's own objects in Kubernetes.

mod ledger;
mod namespaces;
mod read;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

use refreshd_engine::config::Additions;
use tokio::{
    sync::{mpsc, watch},
    time::{self, Instant, MissedTickBehavior},
};

pub use self::namespaces::Namespaces;
use self::state::State;
use crate::{
    PolicyHandle,
    kubernetes::{Client, Collection, Error, Feed, Kind, Update},
    telemetry::policy as telemetry,
};

/// Why files cannot be added to a cluster's policy.
pub const ONLY_ADDITIONS: &str = "beside a policy from Kubernetes, files may hold only rules and health scripts";
/// How many updates may wait, and how many are applied between two turns of other tasks.
const BATCH: usize = 64;
const TICK: Duration = Duration::from_millis(250);

/// What to follow.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where Argo CD is installed.
    pub control_namespace: String,
    /// In place of those that argocd-cmd-params-cm enables.
    pub application_namespaces: Option<Namespaces>,
    /// The policy is withdrawn once a part of it has gone unwatched for this long.
    pub max_staleness: Duration,
}

/// How a source is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Since when edits may have gone unseen, if they may have.
    pub stale_since: Option<Instant>,
    /// What keeps the policy from being whole or current.
    pub trouble: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    ArgocdCm,
    Parameters,
    Rules,
    Projects,
    Clusters,
    Applications,
}

impl Part {
    fn collection(self, namespace: Option<&str>) -> Collection {
        let core = |kind, plural| Kind::new("", "v1", kind, plural);
        let argo = |kind, plural| Kind::new("argoproj.io", "v1alpha1", kind, plural);
        let config_maps = core("ConfigMap", "configmaps");
        let (kind, selectors): (_, &[_]) = match self {
            // Argo CD does not see it without the label.
            Self::ArgocdCm => (
                config_maps,
                &[("fieldSelector", "metadata.name=argocd-cm"), ("labelSelector", "app.kubernetes.io/part-of=argocd")],
            ),
            Self::Parameters => (config_maps, &[("fieldSelector", "metadata.name=argocd-cmd-params-cm")]),
            Self::Rules => (config_maps, &[("labelSelector", "refreshd/rules=true")]),
            Self::Projects => (argo("AppProject", "appprojects"), &[]),
            Self::Clusters => {
                (core("Secret", "secrets"), &[("labelSelector", "argocd.argoproj.io/secret-type=cluster")])
            }
            Self::Applications => (argo("Application", "applications"), &[]),
        };
        Collection { kind, namespace: namespace.map(Into::into), selectors }
    }
}

/// The cluster Secrets of the Argo CD in this namespace.
pub fn cluster_secrets(namespace: &str) -> Collection {
    Part::Clusters.collection(Some(namespace))
}

/// The namespaces in which Argo CD is installed.
pub async fn installations(client: &Client) -> Result<Vec<String>, Error> {
    let found = Part::ArgocdCm.collection(None).sample(client, 100).await?;
    Ok(found.into_iter().map(|item| item.metadata.namespace).collect())
}

/// Keeps a [`PolicyHandle`] up to date for as long as [`Source::run`] is polled.
pub struct Source {
    client: Client,
    options: Options,
    handle: PolicyHandle,
    status: watch::Sender<Status>,
    state: State,
    /// The digest of the policy in force, and whether that may lag.
    published: Option<(u64, bool)>,
    findings: telemetry::Findings,
}

/// The Applications have a channel of their own, so that 30,000 of them hold up no other edit.
struct Applications {
    _feed: Feed,
    updates: mpsc::Receiver<(Part, Update)>,
}

impl Source {
    /// Asks nothing yet.
    pub fn new(client: Client, options: Options, handle: PolicyHandle) -> Self {
        let state = State::new(&options);
        let (status, published, findings) = Default::default();
        Self { client, options, handle, status, state, published, findings }
    }

    /// Follows its status.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// Never returns. The rules and scripts of `files` are added to the cluster's, and may change at any time.
    pub async fn run(mut self, files: PolicyHandle) {
        let (sender, mut control) = mpsc::channel(BATCH);
        let _feeds = [Part::ArgocdCm, Part::Parameters, Part::Rules, Part::Projects, Part::Clusters].map(|part| {
            let collection = part.collection(Some(&self.options.control_namespace));
            Feed::start(self.client.clone(), collection, part, sender.clone())
        });
        let mut applications: Option<Applications> = None;
        let mut ticks = time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut file_changes = files.changes();
        self.add(&files);
        loop {
            let (mut edits, mut app_edits) = (Vec::new(), Vec::new());
            let apps = async { Some(applications.as_mut()?.updates.recv_many(&mut app_edits, BATCH).await) };
            tokio::select! {
                biased;
                1.. = control.recv_many(&mut edits, BATCH) => {}
                Ok(()) = file_changes.changed() => self.add(&files),
                _ = ticks.tick() => self.report(),
                Some(1..) = apps => {}
            }
            edits.into_iter().chain(app_edits).for_each(|(part, update)| self.state.apply(part, update));
            if let Some(everywhere) = self.state.take_new_scope() {
                let collection =
                    Part::Applications.collection((!everywhere).then_some(&self.options.control_namespace));
                let (sender, updates) = mpsc::channel(BATCH);
                let feed = Feed::start(self.client.clone(), collection, Part::Applications, sender);
                applications = Some(Applications { _feed: feed, updates });
            }
            self.publish();
            tokio::task::yield_now().await;
        }
    }

    fn add(&mut self, files: &PolicyHandle) {
        match files.current().and_then(|policy| Additions::of(&policy)) {
            Some(additions) => self.state.set_additions(additions),
            None => tracing::error!("{ONLY_ADDITIONS}; keeping the last good version"),
        }
    }

    fn report(&mut self) {
        telemetry::staleness(self.status.borrow().stale_since.map(|since| since.elapsed()).unwrap_or_default());
        if let Some(findings) = self.state.take_findings() {
            self.findings.report(findings);
        }
    }

    fn publish(&mut self) {
        let recompiled = self.state.compile_settings();
        let status = self.state.status();
        let too_stale = status.stale_since.is_some_and(|since| since.elapsed() > self.options.max_staleness);
        self.state.set_may_lag(status.stale_since.is_some());
        let policy = self.state.whole_policy().filter(|_| !too_stale);
        let version = policy.map(|policy| (policy.digest(), policy.may_lag));
        match (self.published, policy) {
            (Some(_), None) => {
                let cause = status.trouble.as_deref().unwrap_or("a listing is slow");
                tracing::error!(cause, "the policy is too stale to use, so callers refresh on every event");
                self.handle.withdraw();
            }
            (None, Some(policy)) => {
                tracing::info!(apps = policy.apps().len(), "the policy from Kubernetes is whole");
                self.handle.publish(policy.clone());
            }
            (_, Some(policy)) if recompiled || version != self.published => self.handle.publish(policy.clone()),
            _ => {}
        }
        self.published = version;
        self.status.send_if_modified(|old| std::mem::replace(old, status.clone()) != status);
    }
}
