//! A Kubernetes object: its identity, and the key that its record is kept under.

use std::borrow::Cow;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use crate::json::{self, Document, Value};

/// The largest object that is read.
pub const MAX_OBJECT_BYTES: usize = 8 << 20;

/// Why a delta's object cannot be decided on. The answer is then a refresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// The offset is that of the first byte that does not fit.
    #[error("the object is not JSON at byte {0}")]
    NotJson(usize),
    /// It cannot be told from other objects.
    #[error("the object has no apiVersion, no kind or no name")]
    NoIdentity,
    /// See [`MAX_OBJECT_BYTES`].
    #[error("the object is over 8 MiB")]
    TooLarge,
    /// See [`json::MAX_DEPTH`].
    #[error("the object is nested deeper than {}", json::MAX_DEPTH)]
    TooDeep,
}

/// A hash of an object's group, kind, namespace and name, which identify it within a cluster.
///
/// It is that of the cluster-scoped name plus that of the namespace, so an owner, whose scope a reference does not
/// give, can be looked for in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[repr(Rust, packed(8))]
pub struct ObjectKey(pub u128);

impl ObjectKey {
    /// The namespace is empty for a cluster-scoped object, and the group for the core group.
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self(xxh3_128_with_seed(name.as_bytes(), kind_key(group, kind))).within(Self::namespace(namespace))
    }

    /// The part of a key that stands for the namespace.
    pub(crate) fn namespace(namespace: &str) -> Self {
        Self(if namespace.is_empty() { 0 } else { xxh3_128(namespace.as_bytes()) })
    }

    /// Moves a cluster-scoped key into a [`ObjectKey::namespace`].
    pub(crate) fn within(self, namespace: Self) -> Self {
        Self(self.0.wrapping_add(namespace.0))
    }
}

/// A hash of a group and kind.
pub fn kind_key(group: &str, kind: &str) -> u64 {
    xxh3_64(group.as_bytes()).rotate_left(1) ^ xxh3_64(kind.as_bytes())
}

/// The group of an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// An indexed object that has an identity.
#[derive(Debug)]
pub struct Object<'a> {
    document: Document<'a>,
    /// Its `apiVersion`.
    pub api_version: Cow<'a, str>,
    /// Its `kind`.
    pub kind: Cow<'a, str>,
    /// Empty if it is cluster-scoped.
    pub namespace: Cow<'a, str>,
    /// Its `metadata.name`.
    pub name: Cow<'a, str>,
    /// May be empty.
    pub uid: Cow<'a, str>,
    /// Its `metadata.resourceVersion`; may be empty.
    pub version: Cow<'a, str>,
    /// What its record is kept under.
    pub key: ObjectKey,
    group_length: usize,
    /// The ids of the labels, annotations, owner references and deletion timestamp.
    parts: [u32; 4],
}

impl<'a> Object<'a> {
    /// Checks and indexes an object's JSON.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Unreadable> {
        let parsed = if bytes.len() > MAX_OBJECT_BYTES { Err(json::Error::TooLarge) } else { Document::parse(bytes) };
        let document = parsed.map_err(|error| match error {
            json::Error::Syntax(offset) => Unreadable::NotJson(offset),
            json::Error::TooDeep => Unreadable::TooDeep,
            json::Error::TooLarge => Unreadable::TooLarge,
        })?;
        let [api_version, kind, metadata] = document.root().fields(["apiVersion", "kind", "metadata"]);
        let [namespace, name, uid, version, labels, annotations, owners, deletion] = metadata.fields([
            "namespace",
            "name",
            "uid",
            "resourceVersion",
            "labels",
            "annotations",
            "ownerReferences",
            "deletionTimestamp",
        ]);
        let parts = [labels, annotations, owners, deletion].map(Value::id);
        let [api_version, kind, namespace, name, uid, version] =
            [api_version, kind, namespace, name, uid, version].map(|value| document.text(value.id()));
        if api_version.is_empty() || kind.is_empty() || name.is_empty() {
            return Err(Unreadable::NoIdentity);
        }
        let group = group_of(&api_version);
        let (key, group_length) = (ObjectKey::new(group, &kind, &namespace, &name), group.len());
        Ok(Self { document, api_version, kind, namespace, name, uid, version, key, group_length, parts })
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        &self.api_version[..self.group_length]
    }

    /// Whether it is of this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }

    /// Whether its body must never be kept or shown.
    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// The whole object.
    pub fn root(&self) -> Value<'_> {
        self.document.root()
    }

    /// `metadata.labels`.
    pub fn labels(&self) -> Value<'_> {
        self.root().at(self.parts[0])
    }

    /// `metadata.annotations`.
    pub fn annotations(&self) -> Value<'_> {
        self.root().at(self.parts[1])
    }

    /// `metadata.ownerReferences`.
    pub fn owner_references(&self) -> Value<'_> {
        self.root().at(self.parts[2])
    }

    /// `metadata.deletionTimestamp`.
    pub(crate) fn deletion_timestamp(&self) -> Value<'_> {
        self.root().at(self.parts[3])
    }
}
