//! The clusters that the proxy stands before.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashMap;
use refreshd_server::lock;

use crate::{
    Proxy,
    filter::Filter,
    target::{Address, Target, TargetError},
    upstream::{self, Upstream},
};

/// Clusters behind one gateway share an address, and differ by path. The longest path comes first.
pub(crate) type Directory = HashMap<Address, Vec<Arc<Front>>>;

/// One cluster.
pub(crate) struct Front {
    pub target: Target,
    pub upstream: Upstream,
    pub filter: Arc<Filter>,
}

impl Proxy {
    /// Fronts these clusters from now on, and no others. Returns the URLs of those that it cannot, with the reason.
    pub fn front(&self, targets: impl IntoIterator<Item = Target>) -> Vec<(String, TargetError)> {
        let (mut directory, mut failures) = (Directory::default(), Vec::new());
        for target in targets {
            let (address, server) = (Address::of(&target.url), target.cluster.server.clone());
            let known = self.fronts_at(&address).into_iter().find(|known| known.target.cluster == target.cluster);
            match self.renew(target, known) {
                Ok(front) => directory.entry(address).or_default().push(front),
                Err(error) => failures.push((server, error)),
            }
        }
        directory.values_mut().for_each(|fronts| fronts.sort_by_key(|front| Reverse(front.target.prefix().len())));
        *lock(&self.directory) = directory;
        failures
    }

    /// Keeps what still holds of a cluster that was fronted before.
    fn renew(&self, target: Target, known: Option<Arc<Front>>) -> Result<Arc<Front>, TargetError> {
        let filter = match known {
            Some(known) if known.target == target => return Ok(known),
            Some(known) => known.filter.clone(),
            None => Arc::new(Filter::new(target.cluster.clone(), self.options.clone())),
        };
        let upstream = upstream::client(&target, self.options.authority.certificate())?;
        Ok(Arc::new(Front { target, upstream, filter }))
    }

    pub(crate) fn fronts(&self) -> Vec<Arc<Front>> {
        lock(&self.directory).values().flatten().cloned().collect()
    }

    pub(crate) fn fronts_at(&self, address: &Address) -> Vec<Arc<Front>> {
        lock(&self.directory).get(address).cloned().unwrap_or_default()
    }
}
