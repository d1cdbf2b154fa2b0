//! The last body of recently modified objects, with which a new rule holds at once and reports can name fields.

use std::sync::Arc;

use quick_cache::{Weighter, sync::Cache};
use refreshd_engine::{Change, Object, ObjectKey};
use smol_str::SmolStr;

use crate::ClusterId;

const TYPICAL_BYTES: usize = 4 << 10;
const OVERHEAD_BYTES: usize = 192;

/// One version of an object.
#[derive(Clone, Debug)]
pub(crate) struct Body {
    version: SmolStr,
    /// A copy, since a slice would keep its whole batch alive.
    pub json: Arc<[u8]>,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<(ClusterId, ObjectKey), Body> for ByLength {
    fn weight(&self, _: &(ClusterId, ObjectKey), body: &Body) -> u64 {
        (OVERHEAD_BYTES + body.version.len() + body.json.len()) as u64
    }
}

/// Bounded in bytes, over all clusters.
pub(crate) struct Bodies(Cache<(ClusterId, ObjectKey), Body, ByLength>);

impl Bodies {
    pub fn new(bytes: usize) -> Self {
        Self(Cache::with_weighter(bytes / TYPICAL_BYTES, bytes as u64, ByLength))
    }

    /// The object's body, if the one held is of this version.
    pub fn get(&self, cluster: ClusterId, key: ObjectKey, version: &str) -> Option<Body> {
        if version.is_empty() {
            return None;
        }
        self.0.get(&(cluster, key)).filter(|body| body.version == version)
    }

    /// Keeps or drops the object's body, as its delta calls for.
    pub fn update(&self, cluster: ClusterId, change: Change, object: &Object<'_>, json: &[u8]) {
        match change {
            Change::Modified if !object.is_secret() => {
                self.0
                    .insert((cluster, object.key), Body { version: SmolStr::new(&object.version), json: json.into() });
            }
            Change::Deleted => drop(self.0.remove(&(cluster, object.key))),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use refreshd_proto::v1;

    use super::*;
    use crate::ClusterName;

    #[test]
    fn bodies_are_held_within_the_bound_by_version_and_never_a_secrets() {
        let cluster = ClusterName::new(Some(&v1::Cluster { name: "lab".into(), ..Default::default() })).unwrap().id;
        let bodies = Bodies::new(1 << 20);
        let send = |change, kind: &str, name: usize| {
            let metadata = format!(r#"{{"name":"{name}","resourceVersion":"7"}}"#);
            let json = format!(r#"{{"apiVersion":"v1","kind":"{kind}","metadata":{metadata}{:4000}}}"#, "");
            let object = Object::read(json.as_bytes()).unwrap();
            bodies.update(cluster, change, &object, json.as_bytes());
            object.key
        };
        let is_held = |key, version| bodies.get(cluster, key, version).is_some();

        let key = send(Change::Modified, "ConfigMap", 0);
        assert!(is_held(key, "7") && !is_held(key, "6"));
        assert!(!is_held(send(Change::Deleted, "ConfigMap", 0), "7"));
        assert!(!is_held(send(Change::Modified, "Secret", 0), "7"));
        let keys: Vec<_> = (0..1_000).map(|name| send(Change::Modified, "ConfigMap", name)).collect();
        assert!((1..=256).contains(&keys.into_iter().filter(|key| is_held(*key, "7")).count()));
    }
}
