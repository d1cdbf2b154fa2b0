//! Names for the keys in a path of owners.

use std::mem;

use foldhash::HashMap;
use refreshd_engine::{Decision, Object, ObjectKey, Role, object::group_of};

use super::entry::{Name, slot_bytes};

/// Numerous, and nearly never an owner's owner. A direct owner is named by the reference to it.
const LEAF_KINDS: [&str; 4] = ["Pod", "ConfigMap", "Secret", "ServiceAccount"];

/// The names of objects that may own others. When it is full, those that were used least lately go.
#[derive(Debug, Default)]
pub(super) struct Owners {
    young: HashMap<ObjectKey, Name>,
    old: HashMap<ObjectKey, Name>,
    young_bytes: usize,
}

impl Owners {
    /// Notes the object's name, if it may be on another's path.
    pub fn note(&mut self, object: &Object<'_>, decision: &Decision<'_>, budget: usize) {
        if decision.role.is_some_and(|role| role != Role::Orphan) && !LEAF_KINDS.contains(&&*object.kind) {
            self.insert(object.key, Name::of(object), budget);
        }
    }

    /// The names of the object's path of owners; an empty one where it is not known.
    pub fn path(&mut self, object: &Object<'_>, keys: &[ObjectKey], budget: usize) -> Vec<Name> {
        let name_of = |key: &ObjectKey| {
            if let Some(name) = self.young.get(key) {
                return name.clone();
            }
            let name = self.old.remove(key).or_else(|| referred_to(object, *key));
            name.inspect(|name| self.insert(*key, name.clone(), budget)).unwrap_or_default()
        };
        keys.iter().map(name_of).collect()
    }

    /// Makes it fit a smaller budget.
    pub fn shrink(&mut self, budget: usize) {
        let mut bytes = 0;
        let names = mem::take(&mut self.young).into_iter().chain(mem::take(&mut self.old));
        let fits = |(_, name): &(ObjectKey, Name)| {
            bytes += name_bytes(name);
            bytes <= budget / 2
        };
        *self = Self { old: names.take_while(fits).collect(), ..Self::default() };
    }

    fn insert(&mut self, key: ObjectKey, name: Name, budget: usize) {
        let bytes = name_bytes(&name);
        if self.young_bytes + bytes > budget / 2 {
            (self.old, self.young_bytes) = (mem::take(&mut self.young), 0);
        }
        if self.young.insert(key, name).is_none() {
            self.young_bytes += bytes;
        }
    }
}

fn name_bytes(name: &Name) -> usize {
    slot_bytes::<(ObjectKey, Name)>() + name.heap_bytes()
}

fn referred_to(object: &Object<'_>, key: ObjectKey) -> Option<Name> {
    object.owner_references().children().find_map(|reference| {
        let [api_version, kind, name] = reference.fields(["apiVersion", "kind", "name"]).map(|value| value.text());
        let group = group_of(&api_version);
        let namespace =
            [&*object.namespace, ""].into_iter().find(|at| ObjectKey::new(group, &kind, at, &name) == key)?;
        Some(Name::new(group, &kind, namespace, &name))
    })
}
