//! The validating pass, which is the largest cost of a decision.

use wide::u8x16;

use super::{Error, Escapes, Kind, MAX_DEPTH, Node, Span};

const NO_KEY: Key = (Span { start: 0, end: 0 }, Escapes::None);

type Key = (Span, Escapes);

/// Indexes the one value that fills `bytes` from `start` on.
pub(super) fn index(bytes: &[u8], start: usize) -> Result<Vec<Node>, Error> {
    let nodes = Vec::with_capacity((bytes.len() - start) / 32 + 8);
    let specials = &specials(bytes);
    let mut scanner =
        Scanner { bytes, specials, nodes, may_defer: start == 0, in_metadata: false, error: Error::TooDeep };
    match scanner.value::<true>(start, NO_KEY, 1).map(|end| scanner.token(end).0) {
        Some(end) if end == bytes.len() => Ok(scanner.nodes),
        Some(end) => Err(Error::Syntax(end)),
        None => Err(scanner.error),
    }
}

/// A bit for each byte that can end or interrupt a string, and set bits past the end.
///
/// Finding them all first lets the processor run ahead; a search per string would wait for the string before.
fn specials(bytes: &[u8]) -> Vec<u8> {
    let bits = |chunk: [u8; 16]| {
        let chunk = u8x16::from_array(chunk);
        let control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
        let found = chunk.simd_eq(u8x16::splat(b'"')) | chunk.simd_eq(u8x16::splat(b'\\')) | control;
        (found.to_bitmask() as u16).to_le_bytes()
    };
    let (chunks, rest) = bytes.as_chunks();
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    let mut specials = Vec::with_capacity(chunks.len() + 5);
    specials.extend(chunks.iter().map(|chunk| bits(*chunk)));
    specials.push(bits(last));
    specials.extend([[0xff; 2]; 4]);
    specials.into_flattened()
}

/// Each step takes an offset and gives the next one, or `None` after noting the error.
/// With `INDEX` false it only validates.
struct Scanner<'a> {
    bytes: &'a [u8],
    specials: &'a [u8],
    nodes: Vec<Node>,
    may_defer: bool,
    in_metadata: bool,
    error: Error,
}

impl Scanner<'_> {
    /// The byte there, or 0 past the end.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    /// The next byte that is not white space, and its offset.
    #[inline(always)]
    fn token(&self, mut at: usize) -> (usize, u8) {
        loop {
            match self.byte(at) {
                byte if byte > b' ' => return (at, byte),
                b' ' | b'\n' | b'\r' | b'\t' => at += 1,
                byte => return (at, byte),
            }
        }
    }

    #[cold]
    fn fail<T>(&mut self, at: usize) -> Option<T> {
        self.error = Error::Syntax(at.min(self.bytes.len()));
        None
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, (key, key_escapes): Key, value: Span, value_escapes: Escapes) {
        self.nodes.push(Node { key, value, descendants: 0, kind, key_escapes, value_escapes, deferred: false });
    }

    #[inline(always)]
    fn value<const INDEX: bool>(&mut self, at: usize, key: Key, depth: usize) -> Option<usize> {
        let (start, first) = self.token(at);
        let (kind, end) = match first {
            b'"' => {
                let (text, escapes) = self.string(start + 1)?;
                if INDEX {
                    self.push(Kind::String, key, text, escapes);
                }
                return Some(text.end as usize + 1);
            }
            b'{' | b'[' if depth > MAX_DEPTH => return None,
            // Most of `managedFields` is these, so they are worth saving a call.
            b'{' if self.byte(start + 1) == b'}' => (Kind::Object, start + 2),
            b'{' => return self.open::<INDEX, true>(start, key, depth),
            b'[' => return self.open::<INDEX, false>(start, key, depth),
            b't' => (Kind::Bool, self.word(start, b"true")?),
            b'f' => (Kind::Bool, self.word(start, b"false")?),
            b'n' => (Kind::Null, self.word(start, b"null")?),
            _ => (Kind::Number, self.number(start)?),
        };
        if INDEX {
            self.push(kind, key, span(start, end), Escapes::None);
        }
        Some(end)
    }

    /// Notes a container, whose key then need not travel down the recursion.
    #[inline(always)]
    fn open<const INDEX: bool, const OBJECT: bool>(&mut self, start: usize, key: Key, depth: usize) -> Option<usize> {
        if INDEX {
            self.push(if OBJECT { Kind::Object } else { Kind::Array }, key, span(start, start), Escapes::None);
            if depth == 2 {
                self.in_metadata = self.key_is(key, b"metadata");
            } else if depth == 3 && self.may_defer && self.in_metadata && self.key_is(key, b"managedFields") {
                self.may_defer = false;
                let end = self.container::<false, OBJECT>(start, depth)?;
                let node = self.nodes.last_mut()?;
                (node.value.end, node.deferred) = (end as u32, true);
                return Some(end);
            }
        }
        self.container::<INDEX, OBJECT>(start, depth)
    }

    fn container<const INDEX: bool, const OBJECT: bool>(&mut self, start: usize, depth: usize) -> Option<usize> {
        let (close, first_child) = (if OBJECT { b'}' } else { b']' }, self.nodes.len());
        let (mut at, mut next) = self.token(start + 1);
        while next != close {
            let mut key = NO_KEY;
            if OBJECT {
                if next != b'"' {
                    return self.fail(at);
                }
                key = self.string(at + 1)?;
                (at, next) = self.token(key.0.end as usize + 1);
                if next != b':' {
                    return self.fail(at);
                }
                at += 1;
            }
            at = self.value::<INDEX>(at, key, depth + 1)?;
            (at, next) = self.token(at);
            if next == b',' {
                (at, next) = self.token(at + 1);
                if next == close {
                    return self.fail(at);
                }
            } else if next != close {
                return self.fail(at);
            }
        }
        if INDEX {
            let descendants = (self.nodes.len() - first_child) as u32;
            let node = &mut self.nodes[first_child - 1];
            (node.descendants, node.value.end) = (descendants, at as u32 + 1);
        }
        Some(at + 1)
    }

    #[inline(always)]
    fn key_is(&self, (key, _): Key, name: &[u8]) -> bool {
        &self.bytes[key.start as usize..key.end as usize] == name
    }

    /// `start` is just past the opening quote.
    #[inline(always)]
    fn string(&mut self, start: usize) -> Option<(Span, Escapes)> {
        let at = self.special(start);
        let (end, escapes) = if self.byte(at) == b'"' { (at, Escapes::None) } else { self.escaped_string(at)? };
        Some((span(start, end), escapes))
    }

    #[inline(never)]
    fn escaped_string(&mut self, mut at: usize) -> Option<(usize, Escapes)> {
        let mut escapes = Escapes::Needed;
        loop {
            match (self.byte(at), self.byte(at + 1)) {
                (b'"', _) => return Some((at, escapes)),
                (b'\\', b'"' | b'\\' | b'n' | b't' | b'r' | b'b' | b'f') => {}
                (b'\\', b'/') => escapes = Escapes::Optional,
                (b'\\', b'u') if (2..6).all(|digit| self.byte(at + digit).is_ascii_hexdigit()) => {
                    escapes = Escapes::Optional;
                }
                _ => return self.fail(at),
            }
            at = self.special(at + 2);
        }
    }

    /// The offset of the next quote, backslash or control character, or else one at or past the end.
    #[inline(always)]
    fn special(&self, mut at: usize) -> usize {
        while let Some(bits) = self.specials.get(at / 8..).and_then(<[u8]>::first_chunk) {
            let bits = u64::from_le_bytes(*bits) >> (at % 8);
            if bits != 0 {
                return at + bits.trailing_zeros() as usize;
            }
            at += 56;
        }
        at
    }

    #[inline(always)]
    fn word(&mut self, at: usize, word: &[u8]) -> Option<usize> {
        if self.bytes[at..].starts_with(word) { Some(at + word.len()) } else { self.fail(at) }
    }

    fn number(&mut self, mut at: usize) -> Option<usize> {
        at += usize::from(self.byte(at) == b'-');
        at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    #[inline(always)]
    fn digits(&mut self, start: usize) -> Option<usize> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at > start { Some(at) } else { self.fail(at) }
    }
}

#[inline(always)]
fn span(start: usize, end: usize) -> Span {
    Span { start: start as u32, end: end as u32 }
}
