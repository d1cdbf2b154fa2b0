//! What a decision needs to know of an AppProject.

use std::collections::BTreeMap;

use serde::Serialize;
use smol_str::SmolStr;

use crate::{glob::Glob, object::Object};

/// An AppProject.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Project {
    /// Its name.
    pub name: SmolStr,
    /// What global projects select it by.
    pub labels: BTreeMap<String, String>,
    /// Absent allows every kind; empty allows none.
    pub namespace_whitelist: Option<Vec<ResourcePattern>>,
    /// `namespaceResourceBlacklist`.
    pub namespace_blacklist: Vec<ResourcePattern>,
    /// Empty allows no kind.
    pub cluster_whitelist: Vec<ResourcePattern>,
    /// `clusterResourceBlacklist`.
    pub cluster_blacklist: Vec<ResourcePattern>,
    /// The ignore list of `orphanedResources`, if its apps monitor orphans at all.
    pub orphans: Option<Vec<ResourcePattern>>,
}

/// An entry of a resource list, or of the orphan ignore list.
#[derive(Clone, Debug, Serialize)]
pub struct ResourcePattern {
    /// The core group is the empty string.
    pub group: Glob,
    /// On the object's kind.
    pub kind: Glob,
    /// `None` for any.
    pub name: Option<Glob>,
}

impl ResourcePattern {
    pub(crate) fn any() -> Self {
        Self { group: Glob::any(), kind: Glob::any(), name: None }
    }
}

fn lists(patterns: &[ResourcePattern], object: &Object<'_>) -> bool {
    patterns.iter().any(|pattern| {
        pattern.kind.matches(&object.kind)
            && pattern.group.matches(object.group())
            && pattern.name.as_ref().is_none_or(|name| name.matches(&object.name))
    })
}

impl Project {
    pub(crate) fn permits(&self, object: &Object<'_>) -> bool {
        if object.namespace.is_empty() {
            return lists(&self.cluster_whitelist, object) && !lists(&self.cluster_blacklist, object);
        }
        self.namespace_whitelist.as_ref().is_none_or(|whitelist| lists(whitelist, object))
            && !lists(&self.namespace_blacklist, object)
    }

    pub(crate) fn ignores_orphan(&self, object: &Object<'_>) -> bool {
        self.orphans.as_ref().is_some_and(|ignored| lists(ignored, object))
    }

    /// Appends a global project's resource lists.
    pub(crate) fn inherit(&mut self, global: &Self) {
        // In Go, appending nothing to an absent list leaves it absent.
        for pattern in global.namespace_whitelist.iter().flatten() {
            self.namespace_whitelist.get_or_insert_default().push(pattern.clone());
        }
        self.namespace_blacklist.extend_from_slice(&global.namespace_blacklist);
        self.cluster_whitelist.extend_from_slice(&global.cluster_whitelist);
        self.cluster_blacklist.extend_from_slice(&global.cluster_blacklist);
    }
}
