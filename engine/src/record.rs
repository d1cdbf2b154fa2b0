//! What is kept about an object between deltas.

use std::borrow::Cow;

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::object::ObjectKey;

/// A fact about one version of an object. It stays true, so a store may lose it or bring back an older one.
///
/// All but the app's name are digests: a record holds no field's value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Of the resourceVersion.
    pub version: u64,
    /// Of the UID.
    pub uid: u64,
    /// Of the owners, the deletion timestamp and the annotations that steer refreshd or a sync.
    pub lifecycle: u64,
    /// Of the health status, or the stand-in for it; 0 for none.
    pub health: u64,
    /// Of the status that the resource tree shows; 0 for none.
    pub tree: u64,
    /// Of the settings by which `tracked` and `app` were read.
    pub tracking_basis: u32,
    /// Of the script or stand-in that gave `health`; 0 for a built-in check or the caller.
    pub health_basis: u32,
    /// The object is gone. The record is kept for a while, for the children that outlive it.
    pub deleted: bool,
    /// It has no owner, and its own metadata names `app`.
    pub tracked: bool,
    /// It has an owner, though maybe none in `owners`, which leaves out excluded kinds.
    pub owned: bool,
    /// It carries a mute annotation.
    pub muted: bool,
    /// How many of `owners` come from owner references. The rest are inferred, and need not exist.
    pub real_owners: u8,
    /// Its own app, or the one that it last had through its owners; empty for none.
    pub app: SmolStr,
    /// Keys without a namespace, in the order that they are tried.
    pub owners: SmallVec<[ObjectKey; 1]>,
    /// One for each distinct set of rules among the apps that saw this version.
    pub fingerprints: SmallVec<[Fingerprint; 1]>,
    /// What few objects have. Never `Some` of the default.
    pub extras: Option<Box<Extras>>,
}

/// The hash of what one set of rules leaves of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(8))]
pub struct Fingerprint {
    /// The digest of the set.
    pub rules: u64,
    /// The hash.
    pub hash: u128,
}

/// See [`Record::extras`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// Of what a CRD or APIService serves.
    pub api: u64,
    /// The `exclude` and `mute` rules whose label and annotation conditions this version met.
    pub conditions: Vec<u64>,
    /// A StatefulSet's volume claim templates: the length and digest of each name.
    pub claim_templates: Vec<(u8, u64)>,
    /// The StatefulSets that a claim's name links it to, as keys without a namespace.
    pub stateful_sets: Vec<ObjectKey>,
}

static NO_EXTRAS: Extras =
    Extras { api: 0, conditions: Vec::new(), claim_templates: Vec::new(), stateful_sets: Vec::new() };

impl Record {
    /// [`Record::extras`], or empty ones.
    pub fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    pub(crate) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(crate) fn fingerprint(&self, rules: u64) -> Option<u128> {
        self.fingerprints.iter().find(|fingerprint| { fingerprint.rules } == rules).map(|fingerprint| fingerprint.hash)
    }
}

/// What a store has at hand about one cluster. No call may wait.
pub trait Records {
    /// The latest record that the store has under the key.
    fn record(&self, key: ObjectKey) -> Option<&Record>;

    /// Whether the store knows of a fault, or a gap in the deltas, since that record was written; or, if it has
    /// none, by which one may have been lost. It is asked about owners, whose records are trusted to be current.
    fn doubts(&self, key: ObjectKey) -> bool;

    /// The JSON of some earlier version of the object, if it was kept. It is asked for only when a record cannot be
    /// compared under today's rules, and used only if it is of the very version that the record is.
    fn body(&self, key: ObjectKey) -> Option<Cow<'_, [u8]>>;
}
