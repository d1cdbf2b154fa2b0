//! Climbing from an object, through its owners' records, to the apps of a root.

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{claims::claim_readings, keeps_records};
use crate::{
    object::{Object, ObjectKey},
    policy::Cluster,
    record::{Record, Records},
};

/// How many owners are tried for one object. Past that its apps are guessed.
pub(super) const MAX_VISITS: usize = 64;

const CLUSTER_SCOPE: ObjectKey = ObjectKey(0);

/// How far the apps that were found can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    #[default]
    None,
    /// They come from a record that may be out of date.
    Stale,
    /// A record is missing.
    Missing,
}

/// What a climb found.
#[derive(Debug, Default)]
pub(super) struct Ancestry {
    pub(super) apps: SmallVec<[SmolStr; 1]>,
    pub(super) path: SmallVec<[ObjectKey; 2]>,
    pub(super) doubt: Doubt,
}

struct Climb<'a, R> {
    cluster: &'a Cluster<'a>,
    records: &'a R,
    found: Ancestry,
    visits: usize,
    /// The app to keep if no living owner leads to one.
    bequest: Option<&'a SmolStr>,
}

/// An owner's full key and its namespace, and its record. A reference does not say whether the owner is in the
/// object's namespace or cluster-scoped, so both are tried.
fn locate(owner: ObjectKey, namespace: ObjectKey, records: &impl Records) -> Option<(ObjectKey, ObjectKey, &Record)> {
    [namespace, CLUSTER_SCOPE].into_iter().find_map(|scope| {
        let key = owner.within(scope);
        Some((key, scope, records.record(key)?))
    })
}

impl Cluster<'_> {
    /// The apps that `record` reaches through its owners and through `links`, a claim's StatefulSets.
    /// `last_app` is the one that the object had before.
    pub(super) fn ancestry<'a>(
        &'a self,
        record: &'a Record,
        links: &'a [ObjectKey],
        last_app: &'a SmolStr,
        namespace: ObjectKey,
        records: &'a impl Records,
    ) -> Ancestry {
        let mut climb = Climb { cluster: self, records, found: Ancestry::default(), visits: 0, bequest: None };
        if !climb.owners_of(record, links, last_app, namespace) {
            climb.found.apps.extend(climb.bequest.cloned());
        }
        climb.found
    }

    /// Calls `want` with each key that has no record at hand, but that deciding on the object may ask for.
    ///
    /// A remote store fetches those that it has not tried yet, and asks again: each round reveals a level of owners.
    pub fn wanted(&self, object: &Object<'_>, records: &impl Records, mut want: impl FnMut(ObjectKey)) {
        let kind = self.policy.compiled.kind(object.group(), &object.kind);
        if !keeps_records(&kind, self.exclusion(&kind).is_some()) {
            return;
        }
        let (stored, mut new) = (records.record(object.key), Record::default());
        if stored.is_none() {
            want(object.key);
        }
        self.read_owners(object, &mut new);
        let namespace = ObjectKey::namespace(&object.namespace);
        let old_owners = stored.iter().flat_map(|old| &old.owners).filter(|owner| !new.owners.contains(owner));
        let owners = new.owners.iter().chain(old_owners).copied().chain(claim_readings(object).map(|(_, set)| set));
        let mut pending: SmallVec<[_; 8]> = owners.map(|owner| (owner, namespace)).collect();
        for position in 0..4 * MAX_VISITS {
            let Some(&(owner, namespace)) = pending.get(position) else { break };
            let found = locate(owner, namespace, records);
            match found {
                Some((_, scope, _)) if scope == namespace => {}
                Some(_) => want(owner.within(namespace)),
                None => [owner.within(namespace), owner].into_iter().for_each(&mut want),
            }
            if let Some((_, scope, record)) = found {
                pending.extend(record.owners.iter().chain(&record.extras().stateful_sets).map(|next| (*next, scope)));
            }
        }
    }
}

impl<'a, R: Records> Climb<'a, R> {
    /// Depth first; the first owner that leads to an app wins. Tells whether one did.
    fn owners_of(
        &mut self,
        record: &'a Record,
        links: &[ObjectKey],
        last_app: &'a SmolStr,
        namespace: ObjectKey,
    ) -> bool {
        let mut lacks_owner = false;
        for (position, owner) in record.owners.iter().chain(links).enumerate() {
            self.visits += 1;
            if self.visits > MAX_VISITS {
                self.found.doubt = Doubt::Missing;
                return false;
            }
            match locate(*owner, namespace, self.records) {
                Some((key, scope, owner)) => {
                    if self.visit(key, scope, owner) {
                        return true;
                    }
                    lacks_owner |= owner.deleted;
                }
                None => {
                    lacks_owner = true;
                    let must_exist = position < usize::from(record.real_owners) || !last_app.is_empty();
                    if must_exist || self.records.doubts(owner.within(namespace)) {
                        self.found.doubt = Doubt::Missing;
                    }
                }
            }
        }
        if lacks_owner {
            self.bequeath(last_app);
        }
        false
    }

    fn visit(&mut self, key: ObjectKey, namespace: ObjectKey, owner: &'a Record) -> bool {
        if self.found.path.contains(&key) {
            return false;
        }
        if owner.tracking_basis != self.cluster.policy.compiled.tracking_basis {
            self.found.doubt = Doubt::Missing;
        } else if self.records.doubts(key) {
            self.found.doubt = self.found.doubt.max(Doubt::Stale);
        }
        if owner.deleted {
            self.bequeath(&owner.app);
            return false;
        }
        self.found.path.push(key);
        self.cluster.each_lister(key, |app| self.found.apps.push(app.clone()));
        if owner.tracked {
            self.found.apps.push(owner.app.clone());
        } else {
            self.owners_of(owner, &owner.extras().stateful_sets, &owner.app, namespace);
        }
        if self.found.apps.is_empty() {
            self.found.path.pop();
        }
        !self.found.apps.is_empty()
    }

    fn bequeath(&mut self, app: &'a SmolStr) {
        if !app.is_empty() {
            self.bequest.get_or_insert(app);
        }
    }
}
