//! Regular expressions as Go reads them, at a price that grows with their compiled size.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use regex::{Match, Regex, RegexBuilder};

use super::data::{Data, Made, Meter, Outcome, Stop, Text, WRONG_TYPE};
use crate::json::Kind;

const MAX_PATTERN_BYTES: usize = 1024;
/// The regex crate does not tell a pattern's compiled size, only whether it fits a limit.
const SIZE_LIMITS: [usize; 4] = [4 << 10, 16 << 10, 64 << 10, 256 << 10];
const COMPILED_BYTES_PER_STEP: usize = 16;
/// Searching a byte costs a step for this much compiled size, since at worst it visits all of it.
const COMPILED_BYTES_PER_SEARCH_STEP: usize = 2 << 10;

pub(super) struct Pattern {
    /// `None` if it is invalid.
    regex: Option<Regex>,
    size: usize,
}

/// Shared, so that memory does not grow with the number of rules. A run pays the same whether or not it finds one here.
static COMPILED: LazyLock<Cache<String, Arc<Pattern>>> = LazyLock::new(|| Cache::new(512));

impl Pattern {
    fn new(source: &str) -> Self {
        let mut size = 0;
        for limit in SIZE_LIMITS {
            size = limit;
            match RegexBuilder::new(source).size_limit(limit).dfa_size_limit(1 << 16).nest_limit(32).build() {
                Err(regex::Error::CompiledTooBig(_)) => {}
                built => return Self { regex: built.ok(), size },
            }
        }
        Self { regex: None, size }
    }
}

/// Go's `\d`, `\w`, `\s` and `\b` are ASCII, and what Rust reads as set operations or `\<` is plain text there.
fn translate(pattern: &str, flags: &str) -> String {
    let mut translated = String::from(if flags.contains('i') { "(?i)" } else { "" });
    translated += if flags.contains('m') { "(?s)" } else { "" };
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, Some('d')) => translated += "[0-9]",
            (_, Some('D')) => translated += "[^0-9]",
            (_, Some('w')) => translated += "[0-9A-Za-z_]",
            (_, Some('W')) => translated += "[^0-9A-Za-z_]",
            (_, Some('s')) => translated += r"[\t\n\f\r ]",
            (_, Some('S')) => translated += r"[^\t\n\f\r ]",
            (_, Some('b')) => translated += r"(?-u:\b)",
            (_, Some('B')) => translated += r"(?-u:\B)",
            (_, Some(plain @ ('<' | '>'))) => translated.push(plain),
            (_, Some(escaped)) => translated.extend(['\\', escaped]),
            ('&' | '~', None) => translated.extend(['\\', character]),
            (_, None) => translated.push(character),
        }
    }
    translated
}

impl<'a> Meter<'a, '_> {
    /// Takes the pattern and the flags, and also tells whether those ask for every match.
    fn pattern(&mut self, arguments: &[Data<'a>]) -> Outcome<'a, (Arc<Pattern>, bool)> {
        let source = self.text(&arguments[0])?;
        let flags = if arguments[1].kind() == Kind::Null { Text::Borrowed("") } else { self.text(&arguments[1])? };
        let global = flags.contains('g');
        self.spend(self.patterns.len())?;
        if let Some((.., pattern)) = self.patterns.iter().find(|known| *known.0 == *source && *known.1 == *flags) {
            return Ok((pattern.clone(), global));
        }
        if source.len() > MAX_PATTERN_BYTES {
            return Err(Stop::OverBudget);
        } else if flags.contains(|flag| !"gim".contains(flag)) {
            return Err(WRONG_TYPE);
        }
        let translated = translate(&source, &flags);
        // Unicode classes are slow to fold and join, however small the result.
        self.spend(8 * source.len() + 2048 * (source.matches("\\p").count() + source.matches("\\P").count()))?;
        let pattern = COMPILED.get(&translated).unwrap_or_else(|| {
            let pattern = Arc::new(Pattern::new(&translated));
            COMPILED.insert(translated, pattern.clone());
            pattern
        });
        self.spend(pattern.size / COMPILED_BYTES_PER_STEP)?;
        self.patterns.push((source, flags, pattern.clone()));
        Ok((pattern, global))
    }

    fn search<'p>(&mut self, pattern: &'p Pattern, text: &str) -> Outcome<'a, &'p Regex> {
        self.spend((text.len() + 1).saturating_mul(pattern.size / COMPILED_BYTES_PER_SEARCH_STEP))?;
        pattern.regex.as_ref().ok_or(WRONG_TYPE)
    }

    fn describe(&mut self, text: &str, found: Option<Match<'_>>, extra: (&'a str, Data<'a>)) -> Made<'a> {
        self.read(text)?;
        let offset = found.map_or(Data::Number(-1.0), |found| Data::count(text[..found.start()].chars().count()));
        let length = Data::count(found.map_or(0, |found| found.as_str().chars().count()));
        let string = found.map_or(Ok(Data::Null), |found| self.make_text(found.as_str()))?;
        let members = [("offset", offset), ("length", length), ("string", string), extra];
        self.make_object(members.map(|(key, value)| (Text::Borrowed(key), value)).into())
    }
}

pub(super) fn test<'a>(meter: &mut Meter<'a, '_>, input: &Data<'a>, arguments: &[Data<'a>]) -> Made<'a> {
    let (text, (pattern, _)) = (meter.text(input)?, meter.pattern(arguments)?);
    Ok(Data::Bool(meter.search(&pattern, &text)?.is_match(&text)))
}

pub(super) fn matches<'a>(meter: &mut Meter<'a, '_>, input: &Data<'a>, arguments: &[Data<'a>]) -> Made<'a> {
    let (text, (pattern, global)) = (meter.text(input)?, meter.pattern(arguments)?);
    let regex = meter.search(&pattern, &text)?;
    meter.try_make_array(regex.captures_iter(&text).take(if global { usize::MAX } else { 1 }), |meter, found| {
        // Each search may read to the end of the text.
        meter.search(&pattern, &text[found.get_match().start()..])?;
        let groups =
            meter.try_make_array(found.iter().zip(regex.capture_names()).skip(1), |meter, (group, name)| {
                let name = name.map_or(Ok(Data::Null), |name| meter.make_text(name))?;
                meter.describe(&text, group, ("name", name))
            })?;
        meter.describe(&text, found.get(0), ("captures", groups))
    })
}
