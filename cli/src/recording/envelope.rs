//! The keys around an event's object.

use std::{borrow::Cow, ops::Range, time::SystemTime};

use bytes::Bytes;
use refreshd_client::{DeltaType, Object, scan};

const DEFAULT_CLUSTER: &str = "in-cluster";

#[derive(Clone, Copy)]
pub(super) enum Type {
    Change(DeltaType),
    Bookmark,
    Error,
}

pub(super) struct Envelope {
    pub r#type: Type,
    pub initial: bool,
    pub object: Option<Object>,
    /// It has a `kind` of its own, so it is an object and not an event.
    pub bare: bool,
    /// From its first byte to its last.
    pub json: Bytes,
    cluster: Range<usize>,
    time: Range<usize>,
}

impl Envelope {
    /// Reads the value that `json` starts with, in one pass that does not validate the object.
    pub fn read(mut json: Bytes) -> Option<Self> {
        let (mut r#type, mut initial, mut object) = (Type::Change(DeltaType::Unspecified), false, None);
        let (mut cluster, mut time, mut has_kind) = (0..0, 0..0, false);
        let end = scan::members(&json, 0, |key, at| {
            if key == b"object"
                && let Some(found) = Object::from_leading_json(json.slice(at..))
            {
                return Some(at + object.insert(found).json().len());
            }
            let end = scan::value_end(&json, at)?;
            let value = &json[at..end];
            match key {
                b"type" => r#type = Type::named(&scan::text(value).unwrap_or_default()),
                b"initial" => initial = value == b"true",
                b"cluster" if value != b"null" => cluster = at..end,
                b"time" if value != b"null" => time = at..end,
                b"kind" => has_kind = true,
                _ => {}
            }
            Some(end)
        })?;
        json.truncate(end);
        Some(Self { r#type, initial, bare: has_kind && object.is_none(), object, json, cluster, time })
    }

    /// `None` if it is given, and is no string.
    pub fn cluster(&self) -> Option<Cow<'_, str>> {
        let name = if self.cluster.is_empty() { Cow::default() } else { scan::text(&self.json[self.cluster.clone()])? };
        Some(if name.is_empty() { DEFAULT_CLUSTER.into() } else { name })
    }

    pub fn time(&self) -> Result<Option<SystemTime>, jiff::Error> {
        let parse = || scan::text(&self.json[self.time.clone()]).unwrap_or_default().parse::<jiff::Timestamp>();
        (!self.time.is_empty()).then(|| SystemTime::try_from(parse()?)).transpose()
    }
}

impl Type {
    fn named(name: &str) -> Self {
        match name {
            "ADDED" => Self::Change(DeltaType::Added),
            "MODIFIED" => Self::Change(DeltaType::Modified),
            "DELETED" => Self::Change(DeltaType::Deleted),
            "BOOKMARK" => Self::Bookmark,
            "ERROR" => Self::Error,
            _ => Self::Change(DeltaType::Unspecified),
        }
    }
}
