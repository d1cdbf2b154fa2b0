//! Just enough of Lua's lexer to tell names from strings and comments. The compiler reports what is malformed.

use std::ops::Range;

/// A word, a symbol or a string.
#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    /// That of a string has no quotes, and its escapes are as written.
    pub(super) text: &'a str,
    pub(super) is_string: bool,
    pub(super) span: Range<usize>,
}

impl Token<'_> {
    /// Whether it is this word or symbol.
    pub(super) fn is(&self, text: &str) -> bool {
        !self.is_string && self.text == text
    }

    pub(super) fn is_word(&self) -> bool {
        !self.is_string && self.text.starts_with(is_word_character)
    }
}

pub(super) fn read(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), source.trim_start());
    while let Some(first) = rest.chars().next() {
        let (text, after, is_string) = if let Some(comment) = rest.strip_prefix("--") {
            rest = long_string(comment).or_else(|| comment.split_once(['\n', '\r'])).unwrap_or_default().1.trim_start();
            continue;
        } else if let Some((text, after)) = long_string(rest).or_else(|| quoted_string(rest)) {
            (text, after, true)
        } else {
            let length = match rest.len() - rest.trim_start_matches(is_word_character).len() {
                0 if rest.starts_with("::") => 2,
                0 => first.len_utf8(),
                word => word,
            };
            (&rest[..length], &rest[length..], false)
        };
        tokens.push(Token { text, is_string, span: source.len() - rest.len()..source.len() - after.len() });
        rest = after.trim_start();
    }
    tokens
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Splits off a leading `[[...]]` or `[==[...]==]`.
fn long_string(text: &str) -> Option<(&str, &str)> {
    let body = text.strip_prefix('[')?.trim_start_matches('=').strip_prefix('[')?;
    let closer = text[..text.len() - body.len()].replace('[', "]");
    Some(body.split_once(&closer).unwrap_or((body, "")))
}

fn quoted_string(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    let mut escaped = false;
    let closes = |character| {
        let closes = character == quote && !escaped;
        escaped = character == '\\' && !escaped;
        closes
    };
    Some(text[1..].split_once(closes).unwrap_or_default())
}
