//! A read-only view of JSON text: one validating pass builds a flat index, and values are read in place.

mod scan;
mod value;

use std::{borrow::Cow, sync::OnceLock};

pub use value::{Children, Value};

/// The deepest nesting that is read. The outermost object counts as one.
pub const MAX_DEPTH: usize = 256;

/// Why a text could not be indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The offset is that of the first byte that does not fit.
    #[error("not JSON at byte {0}")]
    Syntax(usize),
    /// See [`MAX_DEPTH`].
    #[error("nested deeper than {MAX_DEPTH}")]
    TooDeep,
    /// Offsets have 32 bits.
    #[error("over 4 GiB")]
    TooLarge,
}

/// The type of a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "JSON's own names")]
pub enum Kind {
    /// What a lookup gives when there is nothing there.
    Missing,
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// How a string is spelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Escapes {
    None,
    /// Only those that every writer uses, such as `\"` and `\n`.
    Needed,
    /// Also `\/` or `\u`, which another writer may spell differently.
    Optional,
}

/// A range of the text. That of a string leaves out the quotes.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: u32,
    end: u32,
}

/// One value, with its key if it is in an object. Its descendants follow it in the index.
#[derive(Clone, Copy, Debug)]
struct Node {
    key: Span,
    value: Span,
    descendants: u32,
    kind: Kind,
    key_escapes: Escapes,
    value_escapes: Escapes,
    /// Its descendants are in [`Document::deferred`].
    deferred: bool,
}

/// Valid JSON text and its index.
#[derive(Debug)]
pub struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
    /// `metadata.managedFields` is often half of an object and is rarely read, so it is indexed on first use.
    deferred: OnceLock<Vec<Node>>,
}

impl<'a> Document<'a> {
    /// Checks and indexes one JSON value.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        u32::try_from(bytes.len()).map_err(|_| Error::TooLarge)?;
        let text = simdutf8::compat::from_utf8(bytes).map_err(|error| Error::Syntax(error.valid_up_to()))?;
        Ok(Self { text, nodes: scan::index(bytes, 0)?, deferred: OnceLock::new() })
    }

    /// The outermost value.
    pub fn root(&self) -> Value<'_> {
        Value::new(self, 0)
    }

    /// [`Value::text`] of the value with this id, borrowed from the text and not from the index.
    pub fn text(&self, id: u32) -> Cow<'a, str> {
        let string = self.node(id).filter(|node| node.kind == Kind::String);
        string.map(|node| self.decoded(node.value, node.value_escapes)).unwrap_or_default()
    }

    #[inline]
    fn decoded(&self, span: Span, escapes: Escapes) -> Cow<'a, str> {
        let text = &self.text[span.start as usize..span.end as usize];
        if escapes == Escapes::None { Cow::Borrowed(text) } else { Cow::Owned(value::unescape(text)) }
    }

    /// Deferred nodes are numbered after the others.
    #[inline]
    fn node(&self, index: u32) -> Option<&Node> {
        let index = index as usize;
        self.nodes.get(index).or_else(|| self.deferred.get()?.get(index - self.nodes.len()))
    }

    /// Indexes the deferred node's text, and gives the range of its descendants.
    #[cold]
    fn expand(&self, node: &Node) -> (u32, u32) {
        let nodes = self.deferred.get_or_init(|| {
            let text = &self.text.as_bytes()[..node.value.end as usize];
            scan::index(text, node.value.start as usize).expect("the first pass checked this text")
        });
        (self.nodes.len() as u32 + 1, (self.nodes.len() + nodes.len()) as u32)
    }
}

#[cfg(test)]
mod tests;
