//! Which kinds a cluster serves.

use kube::{
    Client,
    core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList},
};

use super::{Error, get};

/// A kind that can be listed and watched, at its preferred version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Empty for the core group.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Deployment`.
    pub name: String,
    /// Such as `deployments`.
    pub plural: String,
    /// Whether its objects have a namespace.
    pub namespaced: bool,
}

impl Kind {
    /// A namespaced kind.
    pub fn new(group: &str, version: &str, name: &str, plural: &str) -> Self {
        Self {
            group: group.into(),
            version: version.into(),
            name: name.into(),
            plural: plural.into(),
            namespaced: true,
        }
    }

    /// As in an object's `apiVersion`.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }
}

/// What a cluster serves.
#[derive(Debug, Default)]
pub struct Discovery {
    /// Each kind once.
    pub kinds: Vec<Kind>,
    /// The groups whose own API server did not answer, so that kinds of theirs may be missing.
    pub stale_groups: Vec<String>,
}

/// Asks for everything in two requests.
pub async fn discover(client: &Client) -> Result<Discovery, Error> {
    let mut discovery = Discovery::default();
    for root in ["/api", "/apis"] {
        let list = serde_json::from_slice(&get(client, root, ACCEPT_AGGREGATED_DISCOVERY_V2).await?).ok();
        let list: APIGroupDiscoveryList = list
            .filter(|list: &APIGroupDiscoveryList| !list.items.is_empty())
            .ok_or(Error::Unreadable("aggregated discovery, which Kubernetes serves from 1.27 on"))?;
        for served in list.items {
            let group = served.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
            let first = discovery.kinds.len();
            // The preferred version comes first.
            for version in served.versions {
                if version.freshness.as_deref() == Some("Stale") {
                    discovery.stale_groups.push(group.clone());
                }
                for resource in version.resources {
                    let name = resource.response_kind.and_then(|kind| kind.kind).unwrap_or_default();
                    let watchable = ["list", "watch"].iter().all(|verb| resource.verbs.iter().any(|has| has == verb));
                    if watchable && !discovery.kinds[first..].iter().any(|known| known.name == name) {
                        discovery.kinds.push(Kind {
                            group: group.clone(),
                            version: version.version.clone().unwrap_or_default(),
                            name,
                            plural: resource.resource.unwrap_or_default(),
                            namespaced: resource.scope.as_deref() == Some("Namespaced"),
                        });
                    }
                }
            }
        }
    }
    Ok(discovery)
}
