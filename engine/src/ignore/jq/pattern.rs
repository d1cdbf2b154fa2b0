//! Regular expressions as Go reads them, at a price that grows with their compiled size.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};
use regex::{Match, Regex, RegexBuilder};

use super::data::{Data, Made, Meter, Outcome, Stop, Text, WRONG_TYPE};
use crate::json::Kind;

const MAX_PATTERN_BYTES: usize = 1024;
const MAX_GROUPS: usize = 32;
/// The regex crate does not tell a pattern's compiled size, only whether it fits a limit.
const SIZE_LIMITS: [usize; 4] = [4 << 10, 16 << 10, 64 << 10, 256 << 10];
const COMPILED_BYTES_PER_STEP: usize = 16;
/// Searching a byte costs a step for this much compiled size, since at worst it visits all of it.
const COMPILED_BYTES_PER_SEARCH_STEP: usize = 2 << 10;
/// Joining a Unicode class to others, however small the result.
const STEPS_PER_WIDE_CLASS: usize = 2_000;
/// Making it ignore case, which visits each of its characters.
const STEPS_PER_FOLDED_WIDE_CLASS: usize = 2_000_000;
const CACHE_BYTES: u64 = 64 << 20;
const SEARCH_STATE_BYTES: usize = 64 << 10;

pub(super) struct Pattern {
    /// `None` if it is invalid.
    regex: Option<Regex>,
    /// Its compiled size, once more for each group, since a search keeps the groups for every state.
    size: usize,
}

/// Shared, so that memory does not grow with the number of rules. A run pays the same whether or not it finds one here.
static COMPILED: LazyLock<Cache<String, Arc<Pattern>, BySize>> =
    LazyLock::new(|| Cache::with_weighter(1024, CACHE_BYTES, BySize));

#[derive(Clone)]
struct BySize;

impl Weighter<String, Arc<Pattern>> for BySize {
    fn weight(&self, _: &String, pattern: &Arc<Pattern>) -> u64 {
        (pattern.size + SEARCH_STATE_BYTES) as u64
    }
}

impl Pattern {
    fn new(source: &str) -> Self {
        let mut size = 0;
        for limit in SIZE_LIMITS {
            size = limit;
            match RegexBuilder::new(source).size_limit(limit).dfa_size_limit(1 << 16).nest_limit(32).build() {
                Err(regex::Error::CompiledTooBig(_)) => {}
                Ok(regex) if regex.captures_len() <= MAX_GROUPS + 1 => {
                    return Self { size: size * regex.captures_len(), regex: Some(regex) };
                }
                _ => break,
            }
        }
        Self { regex: None, size }
    }
}

/// Go's `\d`, `\w`, `\s` and `\b` are ASCII, and what Rust reads as set operations or `\<` is plain text there.
/// Also counts the classes that may span much of Unicode.
fn translate(pattern: &str, flags: &str) -> (String, usize) {
    let mut translated = String::from(if flags.contains('i') { "(?i)" } else { "" });
    translated += if flags.contains('m') { "(?s)" } else { "" };
    let (mut characters, mut wide_classes) = (pattern.chars(), 0);
    // While in a class, what was left of the pattern where its items began.
    let mut class: Option<&str> = None;
    while let Some(character) = characters.next() {
        let escaped = (character == '\\').then(|| characters.next()).flatten();
        let rest = characters.as_str();
        wide_classes += usize::from(match (character, escaped) {
            (_, Some('p' | 'P')) => true,
            (_, Some('D' | 'W' | 'S')) => class.is_some(),
            ('-', _) => class.is_some() && rest.starts_with(|end| end == '\\' || end > '\u{7ff}'),
            _ => false,
        });
        match (character, escaped) {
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
            ('[', None) if class.is_some() => {
                let is_named = |name: &str| name.trim_start_matches('^').bytes().all(|byte| byte.is_ascii_lowercase());
                match rest.strip_prefix(':').and_then(|rest| rest.split_once(":]")).filter(|(name, _)| is_named(name)) {
                    Some((name, after)) => {
                        wide_classes += usize::from(name.starts_with('^'));
                        translated.extend(["[:", name, ":]"]);
                        characters = after.chars();
                    }
                    None => translated += r"\[",
                }
            }
            (_, None) => {
                class = match character {
                    '[' => Some(rest.strip_prefix('^').unwrap_or(rest)),
                    // As a class's first item, a bracket is itself.
                    ']' => class.filter(|items| items.len() == rest.len() + 1),
                    _ => class,
                };
                translated.push(character);
            }
        }
    }
    (translated, wide_classes)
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
        let (translated, wide_classes) = translate(&source, &flags);
        let sets = |flag| {
            let mut groups = translated.split("(?").skip(1).filter_map(|group| group.split([':', ')', '<']).next());
            groups.any(|flags| flags.contains(flag))
        };
        // Go has no `x`, whose comments could hide a class from the count.
        if sets('x') {
            return Err(WRONG_TYPE);
        }
        let folds = sets('i');
        self.spend(
            8 * source.len() + wide_classes * if folds { STEPS_PER_FOLDED_WIDE_CLASS } else { STEPS_PER_WIDE_CLASS },
        )?;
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
