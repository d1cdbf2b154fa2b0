//! The two glob dialects of Argo CD. Both match in time linear in the text.

use std::str::Chars;

use regex::{Regex, RegexBuilder};
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

/// The longest pattern, in bytes.
const MAX_PATTERN_BYTES: usize = 1024;

/// Why a pattern is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GlobError {
    /// It is past the limit on its text, or on its compiled size.
    #[error("it is longer than {MAX_PATTERN_BYTES} bytes, or too intricate")]
    TooLong,
    /// A `[...]` that the dialect does not allow.
    #[error("a class must be closed, and hold one range such as [a-z] or a list such as [abc]")]
    Class,
}

/// A compiled pattern, which matches the whole text, case-sensitively.
#[derive(Clone, Debug)]
pub struct Glob {
    pattern: SmolStr,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Any,
    Literal,
    /// The pattern has no special character but `*`, which is nearly every pattern.
    Stars,
    Regex(Box<Regex>),
}

impl Glob {
    /// Matches this text alone.
    pub fn literal(text: &str) -> Self {
        Self { pattern: text.into(), test: Test::Literal }
    }

    /// `*`, which is the same in both dialects.
    pub(crate) fn any() -> Self {
        Self { pattern: "*".into(), test: Test::Any }
    }

    /// The main dialect: `*` crosses every character, and there are `?`, `[a-z]`, `[!abc]`, `{a,b}` and `\`.
    pub fn new(pattern: &str) -> Result<Self, GlobError> {
        Self::compile(pattern, false)
    }

    /// The dialect of a project's resource lists: `*` and `?` stop at `/`, `^` negates a class, and braces are text.
    pub(crate) fn shell(pattern: &str) -> Result<Self, GlobError> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, shell: bool) -> Result<Self, GlobError> {
        let test = if pattern.len() > MAX_PATTERN_BYTES {
            return Err(GlobError::TooLong);
        } else if pattern.contains(['?', '[', '{', '\\']) || (shell && pattern.contains('/')) {
            let regex =
                RegexBuilder::new(&translate(pattern, shell)?).size_limit(1 << 18).dfa_size_limit(1 << 16).build();
            Test::Regex(Box::new(regex.map_err(|_| GlobError::TooLong)?))
        } else if pattern == "*" {
            Test::Any
        } else if pattern.contains('*') {
            // Groups, kinds and names hold no `/`, so the dialects agree here.
            Test::Stars
        } else {
            Test::Literal
        };
        Ok(Self { pattern: pattern.into(), test })
    }

    /// Whether it matches.
    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        match &self.test {
            Test::Any => true,
            Test::Literal => self.pattern == text,
            Test::Stars => stars_match(&self.pattern, text).is_some(),
            Test::Regex(regex) => regex.is_match(text),
        }
    }

    /// The pattern as written.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// What every text that it matches starts with; may be empty.
    pub(crate) fn prefix(&self) -> &str {
        self.pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default()
    }

    /// Whether it matches only its own text.
    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.test, Test::Literal)
    }
}

impl Serialize for Glob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.pattern, self.is_literal()).serialize(serializer)
    }
}

fn stars_match(pattern: &str, text: &str) -> Option<()> {
    let mut pieces = pattern.split('*');
    let middle = text.strip_prefix(pieces.next()?)?.strip_suffix(pieces.next_back()?)?;
    pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)).map(drop)
}

fn translate(pattern: &str, shell: bool) -> Result<String, GlobError> {
    let one = if shell { "[^/]" } else { "." };
    let (mut regex, mut open_braces, mut characters) = (String::from("(?s)^"), 0, pattern.chars());
    while let Some(character) = characters.next() {
        regex += &match character {
            '*' => format!("{one}*"),
            '?' => one.into(),
            '[' => class(&mut characters, shell)?,
            '\\' => characters.next().map(escaped).unwrap_or_default(),
            '{' if !shell => {
                open_braces += 1;
                "(?:".into()
            }
            ',' if open_braces > 0 => "|".into(),
            '}' if open_braces > 0 => {
                open_braces -= 1;
                ")".into()
            }
            other => escaped(other),
        };
    }
    Ok(regex + &")".repeat(open_braces) + "$")
}

fn class(characters: &mut Chars<'_>, shell: bool) -> Result<String, GlobError> {
    let negated = characters.as_str().strip_prefix(if shell { '^' } else { '!' });
    *characters = negated.unwrap_or(characters.as_str()).chars();
    let (mut class, mut items, mut ranges) = (String::from(if negated.is_some() { "[^" } else { "[" }), 0, 0);
    loop {
        let low = match characters.next().ok_or(GlobError::Class)? {
            ']' if items > 0 && (shell || ranges == 0 || items == 1) => return Ok(class + "]"),
            ']' => return Err(GlobError::Class),
            '\\' => characters.next().ok_or(GlobError::Class)?,
            other => other,
        };
        class += &escaped(low);
        // In the main dialect a dash makes a range only after the first character.
        if (shell || items == 0) && characters.as_str().starts_with('-') {
            let high = characters.nth(1).filter(|high| *high >= low).ok_or(GlobError::Class)?;
            class += &format!("-{}", escaped(high));
            ranges += 1;
        }
        items += 1;
    }
}

fn escaped(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_dialect_matches_as_in_argo_cd() {
        for (pattern, yes, no) in [
            ("", "", "a"),
            ("*.io", "a/b.c.io", "a.iox"),
            ("a**b*c", "abbc", "acb"),
            ("a?c", "a.c", "ac"),
            (r"a\*", "a*", "ab"),
            ("{a,b{c,d*}}", "bdx", "b"),
            ("{a,b", "b", "c"),
            ("[a-c]x", "bx", "dx"),
            ("[!ab]", "c", "a"),
            ("[^a]", "^", "b"),
        ] {
            let glob = Glob::new(pattern).unwrap();
            assert!(glob.matches(yes) && !glob.matches(no), "{pattern}");
        }
        for invalid in ["[a-zA-Z]", "[]", "[a", "[z-a]"] {
            assert_eq!(Glob::new(invalid).unwrap_err(), GlobError::Class, "{invalid}");
        }
    }

    #[test]
    fn the_shell_dialect_has_wider_classes_and_no_braces() {
        for (pattern, yes, no) in [("[a-cA-C]", "B", "d"), ("[^a]", "b", "a"), ("{a,b}", "{a,b}", "a"), ("?", "a", "/")]
        {
            let glob = Glob::shell(pattern).unwrap();
            assert!(glob.matches(yes) && !glob.matches(no), "{pattern}");
        }
    }

    #[test]
    fn a_pattern_that_would_backtrack_for_ever_answers() {
        assert!(!Glob::new(&format!("{}b", "*{a,aa}".repeat(40))).unwrap().matches(&"a".repeat(250)));
        assert_eq!(Glob::new(&"a".repeat(2000)).unwrap_err(), GlobError::TooLong);
    }
}
