//! jq expressions that remove nothing, or too much.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    super::{
        finding::{Report, quoted, shown},
        node::Text,
    },
    hides_all,
    pointer::{METADATA, as_jq, holds_strings},
};
use crate::{
    ignore::{Jq, JqError, JqFailure},
    json::Document,
    marks::Marks,
    matcher::Matcher,
};

/// Functions whose result is a new value, not a part of the object.
const COMPUTING: [&str; 12] = [
    "to_entries",
    "with_entries",
    "from_entries",
    "keys",
    "keys_unsorted",
    "map",
    "map_values",
    "fromjson",
    "tojson",
    "tostring",
    "split",
    "length",
];

/// An object for expressions to be tried on. Its keys are ones that no rule names.
const PROBE: &str = r#"{"apiVersion": "v1", "kind": "Probe", "spec": {"?": "?"}, "data": {"?": "?"},
    "metadata": {"name": "?", "annotations": {"?": "?"}, "labels": {"?": "?"}}}"#;

/// Annotations, labels or `data`, then a key with dots or a slash that is not quoted.
static BARE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^((?:\.\w+)*\.metadata\.(?:annotations|labels)|\.data)\.(\w+[./-][\w./~-]+)$";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// The quoted key of an annotation or label, when it holds a pointer's escape or a wildcard, which no such key may.
static ODD_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"^((?:\.[A-Za-z]+)*\.metadata\.(?:annotations|labels))\.?\[?"([^"\\]*(?:~1|\*)[^"\\]*)"\]?$"#;
    Regex::new(pattern).expect("the pattern is fixed")
});

/// Reports what is wrong with an expression, given why it does not compile if it does not.
pub(in crate::config) fn jq(text: &Text, error: Option<&JqError>, matcher: &Matcher, report: &mut Report) {
    let source = Source::new(text.value.trim());
    let mut fault = |code, cause: &str, fix: Option<String>| {
        let fix = fix.filter(|fix| Jq::compile(fix).is_ok()).map(|fix| listed(&fix));
        report.error(text.line, code, format!("the jq expression {} {cause}", shown(source.text))).fix = fix;
    };
    let stages = source.stages();
    let computed = stages.iter().find(|stage| source.computes(stage));
    if let Some(error) = error {
        let fix = (*error != JqError::TooLarge && !source.text.is_empty()).then(|| repaired(source.text));
        fault("jq-syntax", &format!("does not compile: {error}"), fix);
    } else if let Some(stage) = computed {
        fault("jq-not-a-path", "yields a new value, not a path, so it removes nothing", source.as_path(stage));
    } else if stages.iter().all(|stage| source.only_selects(stage)) {
        let cause = "yields the whole object, so it removes nothing; name a field, or use a `mute` rule";
        fault("jq-whole-object", cause, Some(format!("{} | .status", source.text)));
    } else if METADATA.contains(&first_word(source.text.trim_start_matches('.'))) {
        fault("jq-metadata", "lacks `.metadata`, so it removes nothing", Some(repaired(source.text)));
    } else if BARE_KEY.captures(source.text).is_some_and(|parts| &parts[1] != ".data" || holds_strings(matcher)) {
        fault("jq-key", "has a key that needs quotes, so it removes nothing", Some(repaired(source.text)));
    } else if let Some(parts) = ODD_KEY.captures(source.text) {
        let steps: Vec<_> = parts[1].split('.').skip(1).chain([&parts[2]]).map(Into::into).collect();
        fault(
            "jq-key",
            "has `~1` or `*` in a key, which jq takes as written, so it removes nothing",
            Some(as_jq(&steps)),
        );
    } else {
        if let Some(guarded) = source.guarded() {
            let cause =
                format!("the jq expression {} removes nothing at all where one list is missing", shown(source.text));
            report.warn(text.line, "jq-missing-list", cause).fix(listed(&guarded));
        }
        if report.thorough {
            probe(&source, text, matcher, report);
        }
    }
}

fn listed(expression: &str) -> String {
    format!("jqPathExpressions: [{}]", quoted(expression))
}

fn first_word(text: &str) -> &str {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').next().unwrap_or_default()
}

/// Mends the slips that people make. The result may still not compile.
fn repaired(text: &str) -> String {
    let text = text.strip_prefix("del(").and_then(|inner| inner.strip_suffix(')')).unwrap_or(text);
    if let Some(pointer) = text.strip_prefix('/') {
        return as_jq(&pointer.split('/').map(Into::into).collect::<Vec<_>>());
    }
    let text = text.trim_start_matches(['$', '.']).replace(['\'', '“', '”'], "\"");
    let text = text.replace("[*]", "[]?").replace("[].*", "[]?[]?").replace(".*", "[]?");
    let text = match first_word(&text) {
        "select" => text,
        word if METADATA.contains(&word) => format!(".metadata.{text}"),
        _ => format!(".{text}"),
    };
    BARE_KEY.replace(&text, "$1.\"$2\"").replace("~1", "/")
}

/// Runs the expression as if its conditions on the whole object, or on all of `spec` or `data`, held.
fn probe(source: &Source<'_>, text: &Text, matcher: &Matcher, report: &mut Report) {
    let moving: Vec<_> = source.stages().into_iter().filter(|stage| !source.only_selects(stage)).collect();
    let unconditional = match &moving[..] {
        [only] if matches!(&source.text[only.clone()], ".spec" | ".data") => &source.text[only.clone()],
        _ => &source.text[moving.first().map_or(0, |stage| stage.start)..],
    };
    let (Ok(jq), Ok(document)) = (Jq::compile(unconditional), Document::parse(PROBE.as_bytes())) else {
        return;
    };
    let (object, mut marks) = (document.root(), Marks::new(document.root()));
    let (code, failure) = match jq.evident_failure().map_or_else(|| jq.remove(object, &mut marks), Err) {
        Err(failure @ JqFailure::NotAPath) => ("jq-not-a-path", failure),
        Err(failure @ JqFailure::WholeObject) => ("jq-whole-object", failure),
        Err(failure @ JqFailure::OverBudget) => ("jq-budget", failure),
        _ => {
            for field in ["spec", "data"] {
                if marks.is_removed(object.get(field)) || marks.is_removed(object.get(field).get("?")) {
                    hides_all(field, text, matcher, listed(&format!(".{field}.FIELD")), report);
                }
            }
            return;
        }
    };
    report.error(text.line, code, format!("the jq expression {} removes nothing: {failure}", shown(source.text)));
}

/// An expression's text, for what can be told without running it.
struct Source<'a> {
    text: &'a str,
    /// How many brackets are around each byte, not counting a bracket itself; `None` within a string.
    depths: Vec<Option<u16>>,
}

impl<'a> Source<'a> {
    fn new(text: &'a str) -> Self {
        let (mut depth, mut in_string, mut escaped) = (0u16, false, false);
        let depth_of = |byte: u8| {
            if in_string || byte == b'"' {
                in_string ^= byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                return None;
            }
            depth = depth.saturating_sub(b")]}".contains(&byte).into());
            let here = depth;
            depth = depth.saturating_add(b"([{".contains(&byte).into());
            Some(here)
        };
        Self { text, depths: text.bytes().map(depth_of).collect() }
    }

    /// Where a piece of syntax stands, outside strings.
    fn find(&self, syntax: &'static str) -> impl Iterator<Item = usize> {
        self.text.match_indices(syntax).map(|(at, _)| at).filter(|at| self.depths[*at].is_some())
    }

    /// The parts between the outermost pipes, trimmed.
    fn stages(&self) -> Vec<Range<usize>> {
        let ends = self.find("|").filter(|at| self.depths[*at] == Some(0)).chain([self.text.len()]);
        let stage = |start: &mut usize, end: usize| {
            let part = &self.text[std::mem::replace(start, end + 1)..end];
            let first = end - part.trim_start().len();
            Some(first..first + part.trim().len())
        };
        ends.scan(0, stage).collect()
    }

    /// The first call of `select` at or after a place.
    fn select_from(&self, from: usize) -> Option<&str> {
        let start = self.find("select(").find(|start| *start >= from)?;
        let inside = start + "select(".len();
        let length = self.depths[inside..].iter().position(|depth| *depth == self.depths[start])?;
        self.text.get(start..=inside + length)
    }

    /// Whether the stage passes its input on whole, or not at all.
    fn only_selects(&self, stage: &Range<usize>) -> bool {
        let text = &self.text[stage.clone()];
        let is_one_call = || !self.depths[stage.start + "select(".len()..stage.end - 1].contains(&Some(0));
        text == "." || (text.starts_with("select(") && text.ends_with(')') && is_one_call())
    }

    fn computes(&self, stage: &Range<usize>) -> bool {
        let text = &self.text[stage.clone()];
        COMPUTING.contains(&first_word(text)) && !text.contains(" as ")
    }

    /// The path that was meant by an expression which computes from this stage on.
    fn as_path(&self, stage: &Range<usize>) -> Option<String> {
        let (before, function) = (&self.text[..stage.start], first_word(&self.text[stage.start..]));
        Some(match (function, self.select_from(stage.start)) {
            ("fromjson" | "split" | "tostring", _) => before.trim_end_matches([' ', '|']).into(),
            ("to_entries", Some(select)) => format!("{before}.[to_entries[] | {select} | .key]"),
            // This form says what to keep, so it is usually negated.
            ("with_entries", Some(select)) => {
                format!("{before}.[to_entries[] | {} | .key]", select.replace(" | not)", ")"))
            }
            ("keys" | "keys_unsorted", Some(select)) => format!("{before}.[keys[] | {select}]"),
            ("map" | "map_values", Some(select)) => format!("{before}.[]? | {select}"),
            _ => return None,
        })
    }

    /// The expression with `?` after each `[]` whose list may be missing, if there is one.
    fn guarded(&self) -> Option<String> {
        let is_sure =
            |before: &str| [".containers", "keys", "to_entries", ")", "]"].iter().any(|end| before.ends_with(end));
        let ends = self.find("[]").filter(|at| {
            let before = &self.text[..*at];
            // After a space or an operator it is an empty list.
            let iterates = before.ends_with(|last: char| last.is_alphanumeric() || "_.\"?".contains(last));
            iterates && !is_sure(before) && !self.text[at + 2..].starts_with('?')
        });
        let (mut guarded, mut start) = (String::new(), 0);
        for end in ends.map(|at| at + 2) {
            guarded = guarded + &self.text[std::mem::replace(&mut start, end)..end] + "?";
        }
        (start > 0).then(|| guarded + &self.text[start..])
    }
}
