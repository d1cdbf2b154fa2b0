//! Keeps a feed running for each kind in the plan.

use std::collections::{BTreeMap, BTreeSet};

use refreshd_client::DeltaType;
use refreshd_server::kubernetes::{Client, Collection, Error, Feed, Kind, Update};
use tokio::sync::mpsc;

use super::{
    objects::{Events, Objects},
    plan::{Plan, Prompts},
};

const WAITING_UPDATES: usize = 256;
/// When many watches break together, they have one cause.
const BROKEN_KINDS_SHOWN: usize = 5;

pub(super) struct Kinds {
    client: Client,
    namespace: Option<String>,
    cluster: String,
    prompts: Prompts,
    /// By their feed's number. What a feed that was stopped left in the channel finds no entry.
    watched: BTreeMap<u64, Watched>,
    feeds_started: u64,
    /// The kinds that were there from the start; `None` before the first plan.
    original: Option<BTreeSet<String>>,
    stale_groups: Vec<String>,
    sender: mpsc::Sender<(u64, Update)>,
    updates: mpsc::Receiver<(u64, Update)>,
}

struct Watched {
    kind: Kind,
    objects: Objects,
    listed: bool,
    /// Why it is not being followed now.
    failure: Option<Error>,
    _feed: Feed,
}

/// How much of the cluster is being seen.
#[derive(Default)]
pub(super) struct Coverage {
    /// The kinds whose first listing has neither ended nor failed.
    pub pending: usize,
    /// The kinds that have been listed.
    pub listed: usize,
    pub objects: usize,
    forbidden: Vec<String>,
    broken: Vec<String>,
    cause: Option<String>,
}

impl Coverage {
    /// A sentence about the kinds that are forbidden, and one about those that are broken.
    pub fn gaps(&self) -> [Option<String>; 2] {
        let forbidden = (!self.forbidden.is_empty())
            .then(|| format!("may not list or watch these kinds, so they are left out: {}", self.forbidden.join(", ")));
        let (shown, more) = self.broken.split_at(self.broken.len().min(BROKEN_KINDS_SHOWN));
        let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        [forbidden, self.cause.as_ref().map(|cause| format!("cannot follow {}{more}: {cause}", shown.join(", ")))]
    }
}

/// As kubectl takes it, such as `deployments.apps`.
fn resource_name(kind: &Kind) -> String {
    format!("{}.{}", kind.plural, kind.group).trim_end_matches('.').into()
}

impl Kinds {
    pub fn new(client: Client, namespace: Option<String>, cluster: String, prompts: Prompts) -> Self {
        let (sender, updates) = mpsc::channel(WAITING_UPDATES);
        let (watched, feeds_started, original, stale_groups) = Default::default();
        Self { client, namespace, cluster, prompts, watched, feeds_started, original, stale_groups, sender, updates }
    }

    /// Starts and stops feeds. The objects of a kind that has been removed are deleted.
    pub fn follow(&mut self, plan: &Plan, events: &mut Events) {
        let by_name = |kinds: &[Kind]| -> BTreeMap<_, _> {
            let in_scope = kinds.iter().filter(|kind| kind.namespaced || self.namespace.is_none());
            in_scope.map(|kind| (resource_name(kind), kind.clone())).collect()
        };
        let (mut wanted, excluded) = (by_name(&plan.wanted), by_name(&plan.excluded));
        self.original.get_or_insert_with(|| wanted.keys().chain(excluded.keys()).cloned().collect());
        self.stale_groups.clone_from(&plan.stale_groups);
        for (number, mut watched) in std::mem::take(&mut self.watched) {
            let name = resource_name(&watched.kind);
            // Discovery alone is no proof, since an API server that has just started leaves kinds out.
            let is_gone = watched.failure.as_ref().is_some_and(|error| error.is_not_found() || !watched.listed);
            match wanted.remove(&name) {
                Some(kind) if kind != watched.kind => self.start(kind, watched.objects),
                None if excluded.contains_key(&name) => {}
                None if is_gone => {
                    watched.objects.start_listing();
                    watched.objects.end_listing(&watched.kind, events);
                    self.original.get_or_insert_default().remove(&name);
                }
                _ => drop(self.watched.insert(number, watched)),
            }
        }
        for (name, kind) in wanted {
            let is_original = self.original.as_ref().is_some_and(|original| original.contains(&name));
            let arrival = if is_original { DeltaType::Listed } else { DeltaType::Added };
            self.start(kind, Objects::new(self.cluster.clone(), arrival));
        }
    }

    fn start(&mut self, kind: Kind, objects: Objects) {
        self.feeds_started += 1;
        let collection = Collection { kind: kind.clone(), namespace: self.namespace.clone(), selectors: &[] };
        let feed = Feed::start(self.client.clone(), collection, self.feeds_started, self.sender.clone());
        self.watched.insert(self.feeds_started, Watched { kind, objects, listed: false, failure: None, _feed: feed });
    }

    /// Waits for an update, and adds the events that it makes. This is cancel safe.
    pub async fn next(&mut self, events: &mut Events) {
        let Some((number, update)) = self.updates.recv().await else { return };
        let Some(Watched { kind, objects, listed, failure, .. }) = self.watched.get_mut(&number) else { return };
        match update {
            Update::ListStarted => objects.start_listing(),
            Update::Listed(item) | Update::Applied(item) => objects.put(kind, item, events),
            Update::Deleted(item) => objects.delete(kind, item, events),
            Update::ListEnded => {
                objects.end_listing(kind, events);
                (*listed, *failure) = (true, None);
            }
            Update::Failed(error) if error.is_expired() => {}
            Update::Failed(error) => {
                if error.is_not_found() && !failure.as_ref().is_some_and(Error::is_not_found) {
                    self.prompts.rediscover();
                }
                *failure = Some(error);
            }
        }
    }

    pub fn coverage(&self) -> Coverage {
        let mut coverage = Coverage::default();
        for Watched { kind, objects, listed, failure, .. } in self.watched.values() {
            coverage.pending += usize::from(!listed && failure.is_none());
            coverage.listed += usize::from(*listed);
            coverage.objects += objects.len();
            match failure {
                Some(error) if error.is_forbidden() => coverage.forbidden.push(resource_name(kind)),
                Some(error) if !error.is_not_found() => {
                    coverage.broken.push(resource_name(kind));
                    coverage.cause.get_or_insert_with(|| error.to_string());
                }
                _ => {}
            }
        }
        // Argo CD never watches the metrics API, which is the one that is most often down.
        for group in self.stale_groups.iter().filter(|group| *group != "metrics.k8s.io") {
            coverage.broken.push(format!("*.{group}"));
            coverage.cause.get_or_insert_with(|| "its API service is not available".into());
        }
        coverage
    }
}
