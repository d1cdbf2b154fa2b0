//! The last version of each object of one kind, from which listings and changes become events.

use std::sync::Arc;

use foldhash::HashMap;
use refreshd::recording::ObjectName;
use refreshd_client::{DeltaType, Event, Object};
use refreshd_server::kubernetes::{Kind, wire::Item};
use serde_json::json;

pub(super) type Events = Vec<(Arc<ObjectName>, Event)>;

pub(super) struct Objects {
    cluster: String,
    /// By namespace and name.
    known: HashMap<(String, String), Known>,
    /// Counts the listings.
    listing: u64,
    /// How an unknown object is sent: as LISTED until a caller that starts afresh has ended its first listing.
    arrival: DeltaType,
}

struct Known {
    name: Arc<ObjectName>,
    uid: String,
    version: String,
    /// The last listing that it was in, or came after.
    listing: u64,
}

impl Objects {
    pub fn new(cluster: String, arrival: DeltaType) -> Self {
        Self { cluster, known: HashMap::default(), listing: 0, arrival }
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn start_listing(&mut self) {
        self.listing += 1;
    }

    /// Whatever the listing did not name is gone.
    pub fn end_listing(&mut self, kind: &Kind, events: &mut Events) {
        self.arrival = DeltaType::Added;
        for (_, Known { name, uid, version, .. }) in self.known.extract_if(|_, known| known.listing != self.listing) {
            let metadata =
                json!({"namespace": name.namespace, "name": name.name, "uid": uid, "resourceVersion": version});
            let last = json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": metadata});
            events.push((name, Event::deleted(Object::from_json(last.to_string()))));
        }
    }

    /// For an object that was listed, created or changed.
    pub fn put(&mut self, kind: &Kind, item: Item, events: &mut Events) {
        let (metadata, listing) = (item.metadata, self.listing);
        let key = (metadata.namespace, metadata.name);
        let (name, change, previous) = match self.known.remove(&key) {
            Some(old) if old.version == metadata.resource_version && old.uid == metadata.uid => {
                self.known.insert(key, Known { listing, ..old });
                return;
            }
            Some(old) => (old.name, DeltaType::Modified, old.version),
            None => (self.name(kind, key.clone()), self.arrival, String::new()),
        };
        events.push((name.clone(), Event::new(change, Object::from_json(item.json), previous)));
        self.known.insert(key, Known { name, uid: metadata.uid, version: metadata.resource_version, listing });
    }

    pub fn delete(&mut self, kind: &Kind, item: Item, events: &mut Events) {
        let key = (item.metadata.namespace, item.metadata.name);
        let (name, previous) = self
            .known
            .remove(&key)
            .map_or_else(|| (self.name(kind, key), String::new()), |old| (old.name, old.version));
        events.push((name, Event::new(DeltaType::Deleted, Object::from_json(item.json), previous)));
    }

    fn name(&self, kind: &Kind, (namespace, name): (String, String)) -> Arc<ObjectName> {
        let (cluster, group, kind) = (self.cluster.clone(), kind.group.clone(), kind.name.clone());
        Arc::new(ObjectName { cluster, group, kind, namespace, name })
    }
}
