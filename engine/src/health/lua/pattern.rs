//! `string.find`, on which the other pattern functions are built. Lua's own cannot be stopped while it backtracks.

use mlua::{Error, IntoLua, Lua, LuaString, MultiValue, Result};

use super::budget::Budget;

/// Both are the limits of later versions of Lua.
const MAX_DEPTH: usize = 200;
const MAX_CAPTURES: usize = 32;

#[derive(Clone, Copy)]
enum Capture {
    Open(usize),
    Text(usize, usize),
    Position(usize),
}

struct Matcher<'a> {
    text: &'a [u8],
    captures: Vec<Capture>,
    budget: &'a mut Budget,
}

pub(super) fn find(
    lua: &Lua,
    (text, pattern, init, plain): (LuaString, LuaString, Option<f64>, bool),
) -> Result<MultiValue> {
    let (text, pattern, init) = (text.as_bytes(), pattern.as_bytes(), init.unwrap_or(1.0));
    let from = (if init < 0.0 { text.len() as f64 + init } else { init - 1.0 } as usize).min(text.len());
    let mut matcher = Matcher { text: &text, captures: Vec::new(), budget: &mut Budget::of(lua) };
    let Some((start, end)) = matcher.search(from, &pattern, plain)? else {
        return Ok([mlua::Nil].into_iter().collect());
    };
    let captures = matcher.captures.iter().map(|capture| match *capture {
        Capture::Text(start, end) => lua.create_string(&text[start..end])?.into_lua(lua),
        Capture::Position(at) => (at + 1).into_lua(lua),
        Capture::Open(_) => Err(malformed()),
    });
    [(start + 1).into_lua(lua), end.into_lua(lua)].into_iter().chain(captures).collect()
}

fn malformed() -> Error {
    Error::runtime("malformed pattern")
}

impl Matcher<'_> {
    fn search(&mut self, from: usize, pattern: &[u8], plain: bool) -> Result<Option<(usize, usize)>> {
        self.budget.spend(pattern.len())?;
        if plain || !pattern.iter().any(|byte| b"^$*+?.()[%-".contains(byte)) {
            let offset = memchr::memmem::find(&self.text[from..], pattern);
            self.budget.spend(offset.unwrap_or(self.text.len() - from) / 64)?;
            return Ok(offset.map(|offset| (from + offset, from + offset + pattern.len())));
        }
        let (pattern, last) = pattern.strip_prefix(b"^").map_or((pattern, self.text.len()), |rest| (rest, from));
        for start in from..=last {
            if let Some(end) = self.matches(start, pattern, 0)? {
                return Ok(Some((start, end)));
            }
        }
        Ok(None)
    }

    /// Where a match of the pattern that starts at `at` ends.
    fn matches(&mut self, mut at: usize, mut pattern: &[u8], depth: usize) -> Result<Option<usize>> {
        if depth > MAX_DEPTH {
            return Err(Error::runtime("pattern too complex"));
        }
        loop {
            self.budget.spend(1)?;
            let (length, rest) = match pattern {
                [] => return Ok(Some(at)),
                [b'$'] => return Ok((at == self.text.len()).then_some(at)),
                [b'(', b')', rest @ ..] => return self.open(Capture::Position(at), at, rest, depth),
                [b'(', rest @ ..] => return self.open(Capture::Open(at), at, rest, depth),
                [b')', rest @ ..] => return self.close(at, rest, depth),
                [b'%', b'b', open, close, rest @ ..] => (self.balanced(at, *open, *close)?, rest),
                [b'%', digit @ b'1'..=b'9', rest @ ..] => (self.repeated(at, usize::from(digit - b'1'))?, rest),
                _ => match pattern.split_at(item_length(pattern)?) {
                    (item, [count @ (b'?' | b'*' | b'+' | b'-'), rest @ ..]) => {
                        return self.several(at, item, *count, rest, depth);
                    }
                    (item, rest) => (self.accepts(at, item)?.then_some(1), rest),
                },
            };
            let Some(length) = length else { return Ok(None) };
            (at, pattern) = (at + length, rest);
        }
    }

    fn several(&mut self, at: usize, item: &[u8], count: u8, rest: &[u8], depth: usize) -> Result<Option<usize>> {
        let mut end = at;
        if count == b'-' {
            loop {
                let found = self.matches(end, rest, depth + 1)?;
                if found.is_some() || !self.accepts(end, item)? {
                    return Ok(found);
                }
                end += 1;
            }
        }
        while (count != b'?' || end == at) && self.accepts(end, item)? {
            end += 1;
        }
        let mut ends = (at + usize::from(count == b'+')..=end).rev();
        ends.find_map(|end| self.matches(end, rest, depth + 1).transpose()).transpose()
    }

    fn open(&mut self, capture: Capture, at: usize, rest: &[u8], depth: usize) -> Result<Option<usize>> {
        if self.captures.len() == MAX_CAPTURES {
            return Err(Error::runtime("too many captures"));
        }
        self.captures.push(capture);
        let found = self.matches(at, rest, depth + 1)?;
        if found.is_none() {
            self.captures.pop();
        }
        Ok(found)
    }

    fn close(&mut self, at: usize, rest: &[u8], depth: usize) -> Result<Option<usize>> {
        let open = |(index, capture): (usize, &Capture)| match capture {
            Capture::Open(start) => Some((index, *start)),
            _ => None,
        };
        let (index, start) = self.captures.iter().enumerate().rev().find_map(open).ok_or_else(malformed)?;
        self.captures[index] = Capture::Text(start, at);
        let found = self.matches(at, rest, depth + 1)?;
        if found.is_none() {
            self.captures[index] = Capture::Open(start);
        }
        Ok(found)
    }

    /// The length of a match of `%b()`.
    fn balanced(&mut self, at: usize, open: u8, close: u8) -> Result<Option<usize>> {
        let Some(inside) = self.text[at..].strip_prefix(&[open]) else { return Ok(None) };
        let mut level = 1;
        let last = inside.iter().position(|byte| {
            level += if *byte == close { -1 } else { i32::from(*byte == open) };
            level == 0
        });
        self.budget.spend(last.unwrap_or(inside.len()))?;
        Ok(last.map(|last| last + 2))
    }

    /// The length of a match of `%1`.
    fn repeated(&mut self, at: usize, index: usize) -> Result<Option<usize>> {
        let Some(&Capture::Text(start, end)) = self.captures.get(index) else { return Err(malformed()) };
        self.budget.spend(end - start)?;
        Ok(self.text[at..].starts_with(&self.text[start..end]).then_some(end - start))
    }

    fn accepts(&mut self, at: usize, item: &[u8]) -> Result<bool> {
        self.budget.spend(item.len())?;
        Ok(self.text.get(at).is_some_and(|&byte| match item {
            [b'.'] => true,
            [b'[', b'^', set @ .., _] => !in_set(byte, set),
            [b'[', set @ .., _] => in_set(byte, set),
            _ => in_set(byte, item),
        }))
    }
}

/// The length of the pattern's first item that stands for one character.
fn item_length(pattern: &[u8]) -> Result<usize> {
    let width = |at: usize| pattern.get(at).map(|byte| if *byte == b'%' { 2 } else { 1 }).ok_or_else(malformed);
    let mut length = width(0)?;
    if pattern[0] == b'[' {
        length += usize::from(pattern.get(1) == Some(&b'^'));
        // The first character of a set may be `]`.
        length += width(length)?;
        while pattern.get(length) != Some(&b']') {
            length += width(length)?;
        }
        length += 1;
    }
    if length <= pattern.len() { Ok(length) } else { Err(malformed()) }
}

fn in_set(byte: u8, mut set: &[u8]) -> bool {
    loop {
        let (found, rest) = match set {
            [] => return false,
            [b'%', class, rest @ ..] => (in_class(byte, *class), rest),
            [low, b'-', high, rest @ ..] => ((*low..=*high).contains(&byte), rest),
            [literal, rest @ ..] => (byte == *literal, rest),
        };
        if found {
            return true;
        }
        set = rest;
    }
}

fn in_class(byte: u8, class: u8) -> bool {
    let found = match class.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return byte == class,
    };
    found != class.is_ascii_uppercase()
}
