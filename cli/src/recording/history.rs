//! The last version of each live object, which an informer would have in its cache.

use std::{fmt, mem, sync::Arc};

use foldhash::HashMap;
use refreshd_client::{DeltaType, Object};

/// Names an object in a fleet.
#[derive(Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ObjectName {
    /// A URL or a name.
    pub cluster: String,
    /// Empty for the core group.
    pub group: String,
    /// Empty if the object has none.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Empty if the object has none.
    pub name: String,
}

/// As `Kind namespace/name`.
impl fmt::Display for ObjectName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Default)]
pub(super) struct History {
    live: HashMap<Vec<u8>, (Arc<ObjectName>, String)>,
    /// Reused, so that a look-up allocates nothing.
    key: Vec<u8>,
}

impl History {
    /// Returns the object's name, and the version that this event follows; empty if there is none.
    pub fn note(&mut self, cluster: &str, change: DeltaType, object: &Object) -> (Arc<ObjectName>, String) {
        let parts = [cluster.into(), object.group(), object.kind(), object.namespace(), object.name()];
        self.key.clear();
        for part in &parts {
            self.key.extend_from_slice(part.as_bytes());
            // No UTF-8 holds this byte.
            self.key.push(0xff);
        }
        let new_name = || {
            let [cluster, group, kind, namespace, name] = parts.map(String::from);
            Arc::new(ObjectName { cluster, group, kind, namespace, name })
        };
        if change == DeltaType::Deleted {
            return self.live.remove(&self.key).unwrap_or_else(|| (new_name(), String::new()));
        }
        let version = object.resource_version().into_owned();
        if let Some((name, known)) = self.live.get_mut(&self.key) {
            let previous = mem::replace(known, version);
            return (name.clone(), if change == DeltaType::Modified { previous } else { String::new() });
        }
        let name = new_name();
        self.live.insert(self.key.clone(), (name.clone(), version));
        (name, String::new())
    }
}
