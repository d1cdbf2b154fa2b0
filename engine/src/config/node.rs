//! A YAML or JSON value that remembers its line.

use std::rc::Rc;

use serde_json::Value;
use smol_str::{SmolStr, ToSmolStr};

/// A value. Clones share their content.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// Counted from 1 in the outermost file; 0 where there are no lines.
    pub(super) line: u32,
    pub(super) content: Content,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Content {
    #[default]
    Null,
    Scalar(SmolStr, Style),
    List(Rc<[Node]>),
    /// In written order, duplicates included.
    Map(Rc<[(Text, Node)]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Unquoted, so it may be a boolean or a number.
    Plain,
    /// After `|`, so its lines are the file's.
    Block,
    Quoted,
}

/// A scalar as it was written.
#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(with = "String", inline, description = "")]
pub(super) struct Text {
    pub(super) value: SmolStr,
    pub(super) line: u32,
}

impl Node {
    pub(super) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    /// Empty for all but a map.
    pub(super) fn entries(&self) -> &[(Text, Node)] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// Empty for all but a list.
    pub(super) fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    /// The items of a list. Null has none.
    pub(super) fn as_list(&self) -> Option<&[Node]> {
        matches!(self.content, Content::List(_) | Content::Null).then(|| self.items())
    }

    /// A field, whose name Argo CD matches in any case. Of duplicates the last wins.
    pub(super) fn field(&self, name: &str) -> Option<&Node> {
        self.entries().iter().rfind(|(key, _)| key.value.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The field at the end of a path, unless it is null.
    pub(super) fn at(&self, path: &[&str]) -> Option<&Node> {
        path.iter().try_fold(self, |node, name| node.field(name)).filter(|node| !node.is_null())
    }

    /// The scalar at the end of a path; empty if there is none.
    pub(super) fn str_at(&self, path: &[&str]) -> &str {
        self.at(path).and_then(Node::as_str).unwrap_or_default()
    }

    /// A label, annotation or data key, whose case counts.
    pub(super) fn key(&self, name: &str) -> Option<&Node> {
        self.entries().iter().rfind(|(key, _)| key.value == name).map(|(_, value)| value)
    }

    /// A scalar as it was written. Null is empty.
    pub(super) fn as_str(&self) -> Option<&str> {
        match &self.content {
            Content::Null => Some(""),
            Content::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    pub(super) fn as_text(&self) -> Option<Text> {
        self.as_str().map(|value| Text { value: value.into(), line: self.line })
    }

    /// A boolean of YAML 1.1, or a string that Go takes for one.
    pub(super) fn as_bool(&self) -> Option<bool> {
        let Content::Scalar(text, style) = &self.content else { return None };
        match (text.as_str(), style) {
            ("1" | "t" | "T" | "true" | "True" | "TRUE", _) => Some(true),
            ("0" | "f" | "F" | "false" | "False" | "FALSE", _) => Some(false),
            ("y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON", Style::Plain) => Some(true),
            ("n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF", Style::Plain) => Some(false),
            _ => None,
        }
    }

    /// As `kubectl` would send it.
    pub(super) fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Scalar(text, Style::Plain) => match (text.parse(), self.as_bool()) {
                (Ok(number), _) => Value::Number(number),
                (_, Some(flag)) if !text.eq_ignore_ascii_case("t") && !text.eq_ignore_ascii_case("f") => flag.into(),
                _ => text.as_str().into(),
            },
            Content::Scalar(text, _) => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|(key, value)| (key.value.as_str(), value.to_json())).collect(),
        }
    }

    /// The line in the file of a line within this scalar.
    pub(super) fn line_of(&self, inner: usize) -> u32 {
        match self.content {
            Content::Scalar(_, Style::Block) => self.line.saturating_add(inner.saturating_sub(1) as u32),
            _ => self.line,
        }
    }
}

impl From<&Value> for Node {
    fn from(json: &Value) -> Self {
        let content = match json {
            Value::Null => Content::Null,
            Value::String(text) => Content::Scalar(text.into(), Style::Quoted),
            Value::Bool(_) | Value::Number(_) => Content::Scalar(json.to_smolstr(), Style::Plain),
            Value::Array(items) => Content::List(items.iter().map(Self::from).collect()),
            Value::Object(members) => Content::Map(
                members.iter().map(|(key, value)| (Text { value: key.into(), line: 0 }, value.into())).collect(),
            ),
        };
        Self { line: 0, content }
    }
}
