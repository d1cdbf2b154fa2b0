//! A small cluster whose objects change at random.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use refreshd_engine::ObjectKey;
use serde_json::{Value, json};

/// A claim is here for its health. An object may be owned by one of the first `OWNERS` that comes before it.
pub const OBJECTS: [(&str, &str); 6] = [
    ("ConfigMap", "a"),
    ("PersistentVolumeClaim", "b"),
    ("ConfigMap", "c"),
    ("ConfigMap", "d"),
    ("PersistentVolumeClaim", "e"),
    ("PodTemplate", "f"),
];
const OWNERS: usize = 3;

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

pub fn possible_owners() -> impl Iterator<Item = ObjectKey> {
    OBJECTS[..OWNERS].iter().map(|(kind, name)| ObjectKey::new("", kind, "prod", name))
}

/// The step that wrote this version, counted from 0.
pub fn step_of(object: &Value) -> usize {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse::<usize>().unwrap() - 1
}

#[derive(Debug)]
pub struct Event {
    pub old: Option<Value>,
    pub new: Option<Value>,
}

#[derive(Default)]
pub struct World {
    objects: [Option<Value>; OBJECTS.len()],
    version: usize,
}

impl World {
    pub fn find(&self, name: &Value) -> Option<&Value> {
        self.objects.iter().flatten().find(|object| object["metadata"]["name"] == *name)
    }

    pub fn step(&mut self, random: &mut StdRng) -> Event {
        self.version += 1;
        let slot = random.random_range(0..OBJECTS.len());
        let old = self.objects[slot].take();
        if old.is_none() || random.random_bool(0.97) {
            let (kind, name) = OBJECTS[slot];
            let metadata = json!({"name": name, "namespace": "prod", "uid": format!("u{}", self.version)});
            let fresh = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": {"items": [1, 2]}});
            let mut new = old.clone().unwrap_or(fresh);
            for _ in 0..if old.is_some() { random.random_range(0..3) } else { 20 } {
                edit(&mut new, slot, random);
            }
            new["metadata"]["resourceVersion"] = self.version.to_string().into();
            self.objects[slot] = Some(new);
        }
        Event { old, new: self.objects[slot].clone() }
    }
}

/// Few values, so that changes are often undone.
fn edit(object: &mut Value, slot: usize, random: &mut StdRng) {
    let (choice, digit, present) = (random.random_range(0..30), random.random_range(0..2), random.random_bool(0.7));
    let mut set = |parent: &[&str], key: &str, value: Option<Value>| {
        let parent = parent.iter().fold(&mut *object, |value, step| &mut value[step]);
        match value {
            Some(value) => parent[key] = value,
            None => drop(parent.as_object_mut().map(|fields| fields.remove(key))),
        }
        if parent.is_null() {
            *parent = json!({});
        }
    };
    let (annotations, text) = (["metadata", "annotations"], json!(digit.to_string()));
    match choice {
        0..6 => set(&["spec"], "a", present.then_some(json!(digit))),
        6..9 => set(&["spec", "nested"], "b", present.then_some(json!(digit))),
        9..12 => {
            set(&["spec"], "items", [json!([1, 2]), json!([2, 1]), json!([2, 2]), json!([])].choose(random).cloned())
        }
        12..15 => set(&["status"], "tick", Some(json!(digit))),
        15 | 16 => set(&["status"], "phase", Some(json!(["Bound", "Pending"][digit]))),
        17..19 => set(&["metadata", "labels"], "tier", present.then_some(text)),
        19..21 => set(&annotations, "tick", present.then_some(text)),
        21 => set(&annotations, "refreshd/ignore", (!present).then_some(json!("true"))),
        22 => set(&annotations, "argocd.argoproj.io/sync-options", present.then_some(text)),
        23..26 => {
            let app = ["shop", "shop", "blog", "remote", "unknown"].choose(random).unwrap();
            set(&annotations, TRACKING_ID, present.then(|| json!(format!("{app}:/Kind:prod/name"))));
        }
        26 | 27 if slot > 0 => {
            let (kind, name) = OBJECTS[random.random_range(0..slot.min(OWNERS))];
            let owners = json!([{"apiVersion": "v1", "kind": kind, "name": name, "uid": "owner"}]);
            set(&["metadata"], "ownerReferences", (digit == 0).then_some(owners));
        }
        28 if !present => set(&["metadata"], "uid", Some(json!(format!("u{}", random.random::<u32>())))),
        29 if !present => set(&["metadata"], "deletionTimestamp", Some(json!("2027-01-01T00:00:00Z"))),
        _ => {}
    }
}
