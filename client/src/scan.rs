//! Finds where JSON values end, without validating them or recursing.
//!
//! The service validates each object, so a caller need only find a few fields. On valid JSON these functions are
//! exact. On anything else they return `None` or an arbitrary offset within the text.

use std::borrow::Cow;

use wide::u8x16;

/// The offset of the first byte from `at` on that is not white space.
#[inline]
pub fn skip_space(json: &[u8], mut at: usize) -> usize {
    while matches!(json.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// Walks the object that starts at `at`, and returns its end.
///
/// `member` gets each key, unescaped, and the start of its value. It returns that value's end.
#[inline]
pub fn members(json: &[u8], at: usize, mut member: impl FnMut(&[u8], usize) -> Option<usize>) -> Option<usize> {
    let after = |at: usize, byte: u8| (*json.get(at)? == byte).then(|| skip_space(json, at + 1));
    let mut at = after(at, b'{')?;
    if json.get(at) == Some(&b'}') {
        return Some(at + 1);
    }
    loop {
        let (key_end, escaped) = string_end(json, at)?;
        let value = after(skip_space(json, key_end), b':')?;
        let end = if escaped {
            member(text(&json[at..key_end])?.as_bytes(), value)?
        } else {
            member(&json[at + 1..key_end - 1], value)?
        };
        at = skip_space(json, end);
        if json.get(at) == Some(&b'}') {
            return Some(at + 1);
        }
        at = after(at, b',')?;
    }
}

/// The end of the value that starts at `at`.
pub fn value_end(json: &[u8], at: usize) -> Option<usize> {
    match json.get(at)? {
        b'"' => Some(string_end(json, at)?.0),
        b'{' => container_end(json, at, b'{', b'}'),
        b'[' => container_end(json, at, b'[', b']'),
        _ => {
            let in_scalar = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
            let length = json[at..].iter().take_while(in_scalar).count();
            (length > 0).then_some(at + length)
        }
    }
}

/// The text of a value, if it is a string.
pub fn text(value: &[u8]) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if inner.contains(&b'\\') {
        serde_json::from_slice(value).ok().map(Cow::Owned)
    } else {
        str::from_utf8(inner).ok().map(Cow::Borrowed)
    }
}

/// The end of the string at `at`, and whether it holds an escape.
#[inline]
fn string_end(json: &[u8], mut at: usize) -> Option<(usize, bool)> {
    if *json.get(at)? != b'"' {
        return None;
    }
    let mut escaped = false;
    at += 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some((at + 1, escaped));
        }
        escaped = true;
        at += 2;
    }
}

/// Counts brackets of one kind outside strings, 64 bytes at a time with a bit for each.
fn container_end(json: &[u8], at: usize, open: u8, close: u8) -> Option<usize> {
    let (blocks, rest) = json[at..].as_chunks::<64>();
    let mut nesting = Nesting { open, close, depth: 0, in_string: 0, escaped: 0 };
    for (number, block) in blocks.iter().enumerate() {
        if let Some(end) = nesting.end_in(block) {
            return Some(at + number * 64 + end);
        }
    }
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    Some(at + blocks.len() * 64 + nesting.end_in(&last)?)
}

/// What one block hands to the next.
struct Nesting {
    open: u8,
    close: u8,
    depth: u32,
    /// All ones if the block starts inside a string.
    in_string: u64,
    /// One if a backslash escapes the block's first byte.
    escaped: u64,
}

impl Nesting {
    #[inline(always)]
    fn end_in(&mut self, block: &[u8; 64]) -> Option<usize> {
        let lanes = block.as_chunks::<16>().0;
        let find = |byte: u8| {
            let lane =
                |number: usize| u64::from(u8x16::from_array(lanes[number]).simd_eq(u8x16::splat(byte)).to_bitmask());
            lane(0) | lane(1) << 16 | lane(2) << 32 | lane(3) << 48
        };
        let mut strings = find(b'"') & !self.escapes(find(b'\\'));
        // A running exclusive-or sets every bit from an opening quote up to its closing one.
        for shift in [1, 2, 4, 8, 16, 32] {
            strings ^= strings << shift;
        }
        strings ^= self.in_string;
        self.in_string = (strings.cast_signed() >> 63).cast_unsigned();

        let (opens, closes) = (find(self.open) & !strings, find(self.close) & !strings);
        let closed = closes.count_ones();
        if closed >= self.depth {
            let (mut remaining, mut closed) = (closes, 0);
            while remaining != 0 {
                let position = remaining.trailing_zeros();
                closed += 1;
                if self.depth + (opens & ((1 << position) - 1)).count_ones() == closed {
                    return Some(position as usize + 1);
                }
                remaining &= remaining - 1;
            }
        }
        self.depth = self.depth.saturating_add(opens.count_ones()) - closed;
        None
    }

    /// The bytes that follow an odd run of backslashes. Subtraction carries through each run, as in simdjson.
    #[inline(always)]
    fn escapes(&mut self, backslashes: u64) -> u64 {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let starts = backslashes & !self.escaped;
        let marks = ((starts << 1) | ODD).wrapping_sub(starts) ^ ODD;
        let escaped = marks ^ (backslashes | self.escaped);
        self.escaped = (marks & backslashes) >> 63;
        escaped
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
    use serde_json::Value;

    use super::*;

    fn awkward_text(random: &mut StdRng) -> String {
        let alphabet = ['\\', '\\', '"', '{', '}', '[', ']', 'a', 'é', '\n'];
        (0..random.random_range(0..40)).map(|_| alphabet.choose(random).unwrap()).collect()
    }

    fn value(random: &mut StdRng, depth: u32) -> Value {
        let items = 0..random.random_range(0..4);
        match random.random_range(0..if depth == 0 { 3 } else { 7 }) {
            0 => Value::Null,
            1 => (-1.5).into(),
            2 => awkward_text(random).into(),
            3 => items.map(|_| value(random, depth - 1)).collect(),
            _ => items.map(|_| (awkward_text(random), value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn members_are_those_that_a_full_parser_finds() {
        let mut random = StdRng::seed_from_u64(1);
        for round in 0..2000 {
            let expected: Value = (0..3).map(|_| (awkward_text(&mut random), value(&mut random, 4))).collect();
            let object = if round % 2 == 0 { format!("{expected}") } else { format!("{expected:#}") };
            let json = format!("{object}}}]\"").into_bytes();
            let mut found = serde_json::Map::new();
            let end = members(&json, 0, |key, at| {
                let end = value_end(&json, at)?;
                found.insert(str::from_utf8(key).unwrap().into(), serde_json::from_slice(&json[at..end]).unwrap());
                Some(end)
            });
            assert_eq!((end, value_end(&json, 0)), (Some(object.len()), Some(object.len())), "{object}");
            assert_eq!(Value::Object(found), expected);

            let cut = &json[..random.random_range(0..object.len())];
            assert_eq!((value_end(cut, 0), members(cut, 0, |_, at| value_end(cut, at))), (None, None));
        }
    }

    #[test]
    fn garbage_never_leads_outside_the_text() {
        let mut random = StdRng::seed_from_u64(2);
        for _ in 0..5000 {
            let json = format!("{{\"a\":{}{}", awkward_text(&mut random), awkward_text(&mut random)).into_bytes();
            assert!(members(&json, 0, |_, at| value_end(&json, at)).is_none_or(|end| end <= json.len()));
        }
    }
}
