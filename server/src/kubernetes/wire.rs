//! Finds the objects in watch events and list pages. Their content is passed over without recursion.

use bytes::Bytes;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// The type of a watch event.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    /// The object was created, or now matches the selector.
    Added,
    /// The object changed.
    Modified,
    /// The object is gone, or no longer matches the selector.
    Deleted,
    /// The object has nothing but a version to go on from.
    Bookmark,
    /// The object is a `Status`, and the watch is over.
    Error,
}

/// The part of an object's or a list's `metadata` that lists and watches need. What is absent is empty.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Empty for a list or a bookmark.
    pub name: String,
    /// Likewise.
    pub uid: String,
    /// Opaque.
    pub resource_version: String,
    /// A list's token for its next page.
    pub r#continue: String,
}

/// One version of an object. It has no `Debug`, since it may be a Secret.
#[derive(Clone)]
pub struct Item {
    /// It shares the buffer of its event or page.
    pub json: Bytes,
    /// Read from the JSON.
    pub metadata: Metadata,
    has_kind: bool,
}

impl Item {
    fn read(whole: &Bytes, part: &RawValue) -> Option<Self> {
        #[derive(Deserialize)]
        struct Head {
            kind: Option<IgnoredAny>,
            #[serde(default)]
            metadata: Metadata,
        }
        let json = Some(part.get()).filter(|json| json.starts_with('{'))?;
        let Head { kind, metadata } = serde_json::from_str(json).ok()?;
        Some(Self { json: whole.slice_ref(json.as_bytes()), metadata, has_kind: kind.is_some() })
    }

    /// Adds `apiVersion` and `kind`, which the items of a built-in kind's list lack.
    pub fn typed(mut self, api_version: &str, kind: &str) -> Self {
        if !self.has_kind && !self.metadata.name.is_empty() {
            let head = serde_json::json!({"apiVersion": api_version, "kind": kind}).to_string().into_bytes();
            self.json = [&head[..head.len() - 1], b",", &self.json[1..]].concat().into();
            self.has_kind = true;
        }
        self
    }
}

/// Reads one line of a watch, unless it is no event.
pub fn event(line: &Bytes) -> Option<(EventType, Item)> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: EventType,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let event: Event<'_> = serde_json::from_slice(line).ok()?;
    Some((event.r#type, Item::read(line, event.object)?))
}

/// Reads one page of a list, unless it is none.
pub fn page(body: &Bytes) -> Option<(Metadata, Vec<Item>)> {
    #[derive(Deserialize)]
    struct Page<'a> {
        metadata: Metadata,
        // It may be null, but a reply without it is no list, and must not pass for an empty one.
        #[serde(borrow, deserialize_with = "Option::deserialize")]
        items: Option<Vec<&'a RawValue>>,
    }
    let page: Page<'_> = serde_json::from_slice(body).ok()?;
    let items = page.items.into_iter().flatten().map(|item| Item::read(body, item));
    Some((page.metadata, items.collect::<Option<_>>()?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn depth_is_no_obstacle() {
        let object = format!(r#"{{"spec":{}{},"metadata":{{"name":"a"}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        let (change, item) = event(&format!(r#"{{"type":"ADDED","object":{object}}}"#).into()).unwrap();
        assert_eq!((change, &item.metadata.name[..], &item.json[..]), (EventType::Added, "a", object.as_bytes()));
        assert_eq!(page(&format!(r#"{{"items":[{object}],"metadata":{{}}}}"#).into()).unwrap().1[0].json, object);
    }

    #[test]
    fn a_listed_item_gains_its_type_once() {
        let (_, items) = page(&r#"{"metadata":{},"items":[{"metadata":{"name":"a"}}]}"#.into()).unwrap();
        let item = items[0].clone().typed("v1", "Pod").typed("v1", "Other");
        let expected = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}});
        assert_eq!(serde_json::from_slice::<Value>(&item.json).unwrap(), expected);
    }

    #[test]
    fn what_is_no_list_does_not_pass_for_an_empty_one() {
        assert!(page(&r#"{"metadata":{},"items":null}"#.into()).is_some());
        for text in ["", "<html>", r#"{"kind":"Status","metadata":{}}"#, r#"{"metadata":{},"items":[[null]]}"#] {
            assert!(page(&text.into()).is_none(), "{text}");
        }
    }
}
