//! A Kubernetes object as JSON, with the few fields that the SDK reads.

use std::{borrow::Cow, fmt, ops::Range};

use bytes::Bytes;
use serde::Serialize;

use crate::scan;

/// One version of an object. Cloning it does not copy the JSON.
///
/// A field that is missing, or is not a string, reads as empty.
#[derive(Clone, Default)]
pub struct Object {
    json: Bytes,
    /// `None` if the text is not one JSON object.
    fields: Option<Fields>,
}

/// Where each value is in the JSON.
#[derive(Clone, Default)]
struct Fields {
    api_version: Range<usize>,
    kind: Range<usize>,
    namespace: Range<usize>,
    name: Range<usize>,
    uid: Range<usize>,
    resource_version: Range<usize>,
}

/// Names an object.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Identity {
    /// The API group; empty for the core group.
    pub group: String,
    /// The kind, such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// `metadata.name`.
    pub name: String,
    /// `metadata.uid`.
    pub uid: String,
}

impl Object {
    /// Takes JSON as it is. Text that turns out to be unreadable gets a refresh, not an error.
    pub fn from_json(json: impl Into<Bytes>) -> Self {
        let json = json.into();
        let whole = |(_, end): &(Fields, usize)| scan::skip_space(&json, *end) == json.len();
        let fields = Fields::find(&json).filter(whole).map(|(fields, _)| fields);
        Self { json, fields }
    }

    /// Takes the object that `json` starts with, so that a reader of longer text need not find its end first.
    pub fn from_leading_json(mut json: Bytes) -> Option<Self> {
        let (fields, end) = Fields::find(&json)?;
        json.truncate(end);
        Some(Self { json, fields: Some(fields) })
    }

    /// Takes a typed or dynamic object, which must serialize with its `apiVersion` and `kind`.
    pub fn serialize(object: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::to_vec(object).map(Self::from_json)
    }

    /// The JSON as it was given, a Secret's values included.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// `apiVersion`.
    pub fn api_version(&self) -> Cow<'_, str> {
        self.field(|fields| &fields.api_version)
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> Cow<'_, str> {
        match self.api_version() {
            Cow::Borrowed(version) => version.split_once('/').unwrap_or_default().0.into(),
            Cow::Owned(version) => version.split_once('/').unwrap_or_default().0.to_owned().into(),
        }
    }

    /// `kind`.
    pub fn kind(&self) -> Cow<'_, str> {
        self.field(|fields| &fields.kind)
    }

    /// `metadata.namespace`.
    pub fn namespace(&self) -> Cow<'_, str> {
        self.field(|fields| &fields.namespace)
    }

    /// `metadata.name`.
    pub fn name(&self) -> Cow<'_, str> {
        self.field(|fields| &fields.name)
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> Cow<'_, str> {
        self.field(|fields| &fields.resource_version)
    }

    /// A copy of the fields that name the object.
    pub fn identity(&self) -> Identity {
        Identity {
            group: self.group().into(),
            kind: self.kind().into(),
            namespace: self.namespace().into(),
            name: self.name().into(),
            uid: self.field(|fields| &fields.uid).into(),
        }
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.fields.is_some()
    }

    /// Whether a change to it can change which APIs the cluster serves.
    pub(crate) fn defines_api(&self) -> bool {
        match &*self.kind() {
            "CustomResourceDefinition" => self.group() == "apiextensions.k8s.io",
            "APIService" => self.group() == "apiregistration.k8s.io",
            _ => false,
        }
    }

    fn field(&self, pick: impl FnOnce(&Fields) -> &Range<usize>) -> Cow<'_, str> {
        self.fields.as_ref().and_then(|fields| scan::text(&self.json[pick(fields).clone()])).unwrap_or_default()
    }
}

/// Shows the identity alone, since the rest may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity().fmt(out)
    }
}

impl Fields {
    fn find(json: &[u8]) -> Option<(Self, usize)> {
        let mut fields = Self::default();
        let note = |field: &mut Range<usize>, at| {
            *field = at..scan::value_end(json, at)?;
            Some(field.end)
        };
        // With two kinds or versions, there is no telling whether it is a Secret.
        let note_once = |field: &mut Range<usize>, at| if field.end == 0 { note(field, at) } else { None };
        let end = scan::members(json, scan::skip_space(json, 0), |key, at| match key {
            b"apiVersion" => note_once(&mut fields.api_version, at),
            b"kind" => note_once(&mut fields.kind, at),
            b"metadata" if json.get(at) == Some(&b'{') => scan::members(json, at, |key, at| match key {
                b"namespace" => note(&mut fields.namespace, at),
                b"name" => note(&mut fields.name, at),
                b"uid" => note(&mut fields.uid, at),
                b"resourceVersion" => note(&mut fields.resource_version, at),
                _ => scan::value_end(json, at),
            }),
            _ => scan::value_end(json, at),
        })?;
        Some((fields, end))
    }
}
