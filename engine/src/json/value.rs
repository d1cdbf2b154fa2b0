//! Reading values out of an indexed document.

use std::{borrow::Cow, fmt};

use super::{Document, Escapes, Kind, Node, Span};

const MISSING: u32 = u32::MAX;

/// A place in a [`Document`]. Lookups chain: one that finds nothing gives a [`Kind::Missing`] value.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    index: u32,
}

impl<'a> Value<'a> {
    #[inline]
    pub(super) fn new(document: &'a Document<'a>, index: u32) -> Self {
        Self { document, index }
    }

    #[inline]
    fn node(self) -> Option<&'a Node> {
        self.document.node(self.index)
    }

    #[inline]
    fn bytes(self, span: Span) -> &'a [u8] {
        &self.document.text.as_bytes()[span.start as usize..span.end as usize]
    }

    /// The one spelling that all spellings of a string share, which is nearly always the one at hand.
    #[inline(always)]
    fn canonical(self, span: Span, escapes: Escapes) -> Cow<'a, [u8]> {
        if escapes < Escapes::Optional { Cow::Borrowed(self.bytes(span)) } else { Cow::Owned(self.respelt(span)) }
    }

    #[cold]
    fn respelt(self, span: Span) -> Vec<u8> {
        let quoted = serde_json::Value::from(self.document.decoded(span, Escapes::Optional)).to_string();
        quoted.as_bytes()[1..quoted.len() - 1].to_vec()
    }

    /// Tells this value from the others of its document, for [`Value::at`].
    #[inline]
    pub fn id(self) -> u32 {
        self.index
    }

    /// The value of the same document that has this [`Value::id`].
    #[inline]
    pub fn at(self, id: u32) -> Self {
        Self::new(self.document, id)
    }

    /// What a lookup in the same document gives when it finds nothing.
    #[inline]
    pub(crate) fn missing(self) -> Self {
        self.at(MISSING)
    }

    /// How many values the document has outside `managedFields`. Their ids lie below this.
    pub(crate) fn document_size(self) -> usize {
        self.document.nodes.len()
    }

    /// Its type.
    #[inline]
    pub fn kind(self) -> Kind {
        self.node().map_or(Kind::Missing, |node| node.kind)
    }

    /// Whether it is there and not null, which is what Kubernetes means by present.
    #[inline]
    pub fn exists(self) -> bool {
        !matches!(self.kind(), Kind::Missing | Kind::Null)
    }

    /// An array's items or an object's values, in the order written; nothing for any other type.
    #[inline]
    pub fn children(self) -> Children<'a> {
        let (next, end) = match self.node() {
            Some(node) if node.deferred => self.document.expand(node),
            Some(node) => (self.index + 1, self.index + 1 + node.descendants),
            None => (0, 0),
        };
        Children { document: self.document, next, end }
    }

    /// The member of an object. This is a linear search.
    #[inline]
    pub fn get(self, key: &str) -> Self {
        let found = (self.kind() == Kind::Object).then(|| self.children().find(|child| child.key_is(key))).flatten();
        found.unwrap_or(self.missing())
    }

    /// Several members of an object, in one pass.
    #[inline]
    pub fn fields<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut found = [self.missing(); N];
        if self.kind() == Kind::Object {
            for child in self.children() {
                let name = child.key();
                if let Some(slot) = keys.iter().position(|key| *key == name) {
                    found[slot] = child;
                }
            }
        }
        found
    }

    /// The key that its object holds it under; empty for an array's item.
    #[inline]
    pub fn key(self) -> Cow<'a, str> {
        self.node().map_or(Cow::Borrowed(""), |node| self.document.decoded(node.key, node.key_escapes))
    }

    /// The key, if it is written without escapes.
    #[inline]
    pub(crate) fn plain_key(self) -> Option<&'a [u8]> {
        self.node().filter(|node| node.key_escapes == Escapes::None).map(|node| self.bytes(node.key))
    }

    #[inline]
    fn key_is(self, key: &str) -> bool {
        self.plain_key().map_or_else(|| self.key() == key, |own| own == key.as_bytes())
    }

    /// The string, if it is one.
    #[inline]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let node = self.node().filter(|node| node.kind == Kind::String)?;
        Some(self.document.decoded(node.value, node.value_escapes))
    }

    /// The string, or an empty one for any other type.
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        self.as_str().unwrap_or_default()
    }

    /// Whether it is this string.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        self.as_str().is_some_and(|own| own == text)
    }

    /// Whether it is the boolean `true`.
    #[inline]
    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    /// The number, if it is written as an integer that fits.
    pub fn as_i64(self) -> Option<i64> {
        self.raw().parse().ok()
    }

    /// The number, if it is one.
    pub fn as_f64(self) -> Option<f64> {
        self.raw().parse().ok()
    }

    /// Its JSON text as written; empty if it is missing.
    #[inline]
    pub fn raw(self) -> &'a str {
        self.node().map_or("", |node| {
            let quote = usize::from(node.kind == Kind::String);
            &self.document.text[node.value.start as usize - quote..node.value.end as usize + quote]
        })
    }

    /// The key, spelt the same whichever escapes it was written with.
    #[inline(always)]
    pub(crate) fn canonical_key(self) -> Cow<'a, [u8]> {
        let Some(node) = self.node() else { return Cow::Borrowed(&[]) };
        self.canonical(node.key, node.key_escapes)
    }

    /// A scalar, spelt the same whichever escapes it was written with.
    #[inline(always)]
    pub(crate) fn canonical_scalar(self) -> Cow<'a, [u8]> {
        let Some(node) = self.node() else { return Cow::Borrowed(&[]) };
        self.canonical(node.value, node.value_escapes)
    }
}

/// Shows no content, which may be a Secret's.
impl fmt::Debug for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}#{}", self.kind(), self.index)
    }
}

/// See [`Value::children`].
#[derive(Clone)]
pub struct Children<'a> {
    document: &'a Document<'a>,
    next: u32,
    end: u32,
}

impl<'a> Iterator for Children<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        if self.next >= self.end {
            return None;
        }
        let child = Value::new(self.document, self.next);
        self.next += 1 + child.node()?.descendants;
        Some(child)
    }
}

/// Decodes a checked string. Unlike serde_json, and like Go, it reads half a surrogate pair as U+FFFD.
#[inline(never)]
pub(super) fn unescape(mut text: &str) -> String {
    let mut decoded = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('\\') {
        decoded.push_str(before);
        if after.starts_with('u') {
            text = &text[before.len()..];
            let units = std::iter::from_fn(|| {
                let (digits, rest) = text.strip_prefix("\\u")?.split_at(4);
                text = rest;
                u16::from_str_radix(digits, 16).ok()
            });
            decoded.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
        } else {
            decoded.push(match after.as_bytes()[0] {
                b'n' => '\n',
                b't' => '\t',
                b'r' => '\r',
                b'b' => '\u{8}',
                b'f' => '\u{c}',
                other => char::from(other),
            });
            text = &after[1..];
        }
    }
    decoded + text
}
