//! A policy as it bears on one cluster: which apps deploy there, and which kinds are watched.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use serde::Serialize;
use smallvec::{SmallVec, smallvec};
use smol_str::SmolStr;

use super::{Application, Destination, Policy, application::DestinationId, kinds::KindPolicy, placement::Placement};
use crate::{digest, object::ObjectKey, rule::Rule};

/// What Argo CD calls the cluster that it runs in, whatever address it dials.
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";
const IN_CLUSTER_NAME: &str = "in-cluster";

/// What is kept of a cluster Secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ClusterSecret {
    /// The API server's URL.
    pub server: SmolStr,
    /// May be empty.
    pub name: SmolStr,
    /// It has the `skip-reconcile` annotation.
    pub skip_reconcile: bool,
}

/// The clusters that have a Secret.
#[derive(Debug, Default)]
pub(super) struct Directory {
    by_server: HashMap<SmolStr, ClusterSecret>,
    /// `None` for a name that several servers share.
    by_name: HashMap<SmolStr, Option<SmolStr>>,
    pauses_any: bool,
    pub(super) digest: u64,
}

impl Directory {
    pub(super) fn new(secrets: impl IntoIterator<Item = ClusterSecret>) -> Self {
        let mut directory = Self::default();
        for mut secret in secrets {
            directory.digest = directory.digest.wrapping_add(digest::of(&secret));
            let server = SmolStr::new(secret.server.trim_end_matches('/'));
            let named = directory.by_name.entry(secret.name.clone()).or_insert(Some(server.clone()));
            named.take_if(|other| *other != server);
            // Of two Secrets for one URL Argo CD uses either, so only what they agree on is certain.
            if let Some(twin) = directory.by_server.get(&server) {
                secret.skip_reconcile &= twin.skip_reconcile;
                if twin.name != secret.name {
                    secret.name = SmolStr::default();
                }
            }
            directory.by_server.insert(server, secret);
        }
        directory.by_name.remove("");
        directory.pauses_any = directory.by_server.values().any(|secret| secret.skip_reconcile);
        directory
    }

    fn server_of(&self, name: &str) -> Option<&str> {
        match self.by_name.get(name) {
            Some(server) => server.as_deref(),
            None => (name == IN_CLUSTER_NAME).then_some(IN_CLUSTER_SERVER),
        }
    }

    fn name_of(&self, server: &str) -> Option<&str> {
        self.by_server.get(server).map(|secret| secret.name.as_str()).filter(|name| !name.is_empty())
    }
}

/// Decides for one cluster. It is cheap to make, so make one for each batch.
#[derive(Debug)]
pub struct Cluster<'p> {
    pub(crate) policy: &'p Policy,
    /// Empty if neither the caller nor a Secret gives it.
    pub(crate) server: &'p str,
    /// Likewise.
    pub(crate) name: &'p str,
    /// False where the name is only the default one, which a Secret that the policy cannot see may have replaced.
    name_is_sure: bool,
    named: bool,
    server_id: DestinationId,
    /// The destinations that may be this cluster.
    destinations: SmallVec<[RangeInclusive<DestinationId>; 4]>,
    has_inclusions: bool,
}

impl<'p> Cluster<'p> {
    pub(super) fn new(policy: &'p Policy, server: &'p str, name: &'p str) -> Self {
        let directory = &policy.clusters;
        let server = match server.trim_end_matches('/') {
            "" => directory.server_of(name).unwrap_or_default(),
            server => server,
        };
        let sure_name = directory.name_of(server).or(Some(name).filter(|name| !name.is_empty()));
        let default_name = if server == IN_CLUSTER_SERVER { IN_CLUSTER_NAME } else { "" };
        let names = [sure_name.unwrap_or(default_name), name, default_name];
        let (server_id, name_ids) = (DestinationId::server(server), names.map(DestinationId::name));
        let named = name_ids.iter().chain([&server_id]).any(|id| policy.destinations.contains_key(id));

        let mut destinations = smallvec![DestinationId::Unknown..=DestinationId::Unknown];
        if named && !server.is_empty() {
            destinations.push(server_id..=server_id);
        } else {
            destinations.push(DestinationId::Server(0)..=DestinationId::Server(u64::MAX));
        }
        if named && sure_name.is_some() {
            destinations.extend(name_ids.map(|id| id..=id));
            destinations.dedup();
        } else {
            destinations.push(DestinationId::Name(0)..=DestinationId::Name(u64::MAX));
        }

        let (name, inclusions) = (names[0], &policy.settings().inclusions);
        let has_inclusions = inclusions.iter().any(|inclusion| inclusion.selects_cluster(server, name) == Some(true));
        Self { policy, server, name, name_is_sure: sure_name.is_some(), named, server_id, destinations, has_inclusions }
    }

    /// Whether any Application deploys here. If none does, no app is left out for deploying elsewhere.
    pub fn is_named(&self) -> bool {
        self.named
    }

    /// Whether no object of the kind can refresh an app here, so that it need not be watched.
    pub fn excludes_kind(&self, group: &str, kind: &str) -> bool {
        self.exclusion(&self.policy.compiled.kind(group, kind)).is_some()
    }

    /// `Some` if the kind is excluded whole, with the rule if one did it.
    pub(crate) fn exclusion(&self, kind: &KindPolicy) -> Option<Option<&'p Rule>> {
        let settings = self.policy.settings();
        let mut rules = kind.exclusions.iter().map(|position| &settings.rules[*position]);
        let rule = rules.find(|rule| rule.matcher().selects_cluster(self.server, self.name) == Some(true));
        let includes =
            |position: &usize| settings.inclusions[*position].selects_cluster(self.server, self.name) != Some(false);
        let left_out = self.has_inclusions && !kind.inclusions.iter().any(includes);
        (rule.is_some() || kind.never_watched || left_out).then_some(rule)
    }

    /// Visits the key's apps that may deploy here.
    pub(crate) fn each_placed(&self, placement: &'p Placement, key: ObjectKey, mut visit: impl FnMut(&'p SmolStr)) {
        placement.each(key, &self.destinations, |destination, name| {
            // In a large fleet each look at an app misses the cache, and the index mostly settles it.
            if destination == self.server_id || self.policy.app(name).is_none_or(|app| !self.is_elsewhere(app)) {
                visit(name);
            }
        });
    }

    /// Whether the app is certain to deploy to another cluster.
    pub(crate) fn is_elsewhere(&self, app: &Application) -> bool {
        if !self.named {
            return false;
        }
        let directory = &self.policy.clusters;
        match &app.destination {
            Destination::Unknown => false,
            Destination::Server(server) if self.server.is_empty() => {
                directory.name_of(server).is_some_and(|name| name != self.name)
            }
            Destination::Server(server) => server != self.server,
            Destination::Name(name) if name == self.name => false,
            Destination::Name(name) => match directory.server_of(name) {
                Some(server) if !self.server.is_empty() => server != self.server,
                _ => self.name_is_sure,
            },
        }
    }

    /// Whether the app, or the Secret of its destination, says `skip-reconcile`.
    pub(crate) fn is_paused(&self, app: &Application) -> bool {
        let directory = &self.policy.clusters;
        let server = match &app.destination {
            _ if !directory.pauses_any => None,
            Destination::Server(server) => Some(server.as_str()),
            Destination::Name(name) => directory.server_of(name),
            Destination::Unknown => None,
        };
        app.skip_reconcile
            || server.and_then(|url| directory.by_server.get(url)).is_some_and(|secret| secret.skip_reconcile)
    }
}
