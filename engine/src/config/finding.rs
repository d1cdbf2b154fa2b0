//! What is wrong with a configuration, and where.

use std::fmt;

use serde::Serialize;
use smol_str::SmolStr;

use crate::rule::Origin;

/// Users' text is cut to this length in a message.
const MAX_QUOTED_CHARS: usize = 300;

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It works, though perhaps not as meant.
    Warning,
    /// A rule or setting does not do what it says. The rest of the configuration is in force.
    Error,
    /// A file cannot be used, so files are not loaded at all.
    #[serde(rename = "error")]
    Fatal,
}

/// One fault. Its text comes partly from users, so escape it for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Finding {
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
    /// How bad it is.
    pub severity: Severity,
    /// Its class, from a fixed list.
    pub code: &'static str,
    /// What is wrong, and what comes of it.
    pub cause: String,
    /// The corrected YAML, on one line, where it can be told.
    pub fix: Option<String>,
}

impl Finding {
    /// A file that cannot be used.
    pub fn unusable(origin: Origin, cause: impl Into<String>) -> Self {
        Self { origin, severity: Severity::Fatal, code: "unusable-file", cause: cause.into(), fix: None }
    }

    pub(super) fn fix(&mut self, fix: impl Into<String>) {
        self.fix = Some(fix.into());
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.origin, self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(formatter, "; write {fix}"))
    }
}

/// Gathers findings while a file or object is read.
#[derive(Debug, Default)]
pub(super) struct Report {
    pub(super) file: SmolStr,
    pub(super) findings: Vec<Finding>,
    /// Whether to also look for faults that take time to find and change nothing about the policy.
    pub(super) thorough: bool,
}

impl Report {
    pub(super) fn origin(&self, line: u32) -> Origin {
        Origin { file: self.file.clone(), line }
    }

    pub(super) fn add(
        &mut self,
        severity: Severity,
        line: u32,
        code: &'static str,
        cause: impl Into<String>,
    ) -> &mut Finding {
        self.findings.push_mut(Finding { origin: self.origin(line), severity, code, cause: cause.into(), fix: None })
    }

    pub(super) fn warn(&mut self, line: u32, code: &'static str, cause: impl Into<String>) -> &mut Finding {
        self.add(Severity::Warning, line, code, cause)
    }

    pub(super) fn error(&mut self, line: u32, code: &'static str, cause: impl Into<String>) -> &mut Finding {
        self.add(Severity::Error, line, code, cause)
    }

    pub(super) fn fatal(&mut self, line: u32, code: &'static str, cause: impl Into<String>) -> &mut Finding {
        self.add(Severity::Fatal, line, code, cause)
    }
}

/// Users' text, for a cause.
pub(super) fn shown(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// Users' text as a YAML string on one line, for a fix.
pub(super) fn quoted(text: &str) -> String {
    if text.contains('"') && !text.contains(char::is_control) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    serde_json::Value::from(text).to_string()
}

/// The name that a misspelt one was likely meant to be.
pub(super) fn likely<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let near = names.into_iter().filter(|name| name.len().abs_diff(written.len()) <= 5);
    let distances = near.map(|name| (strsim::osa_distance(&written.to_lowercase(), &name.to_lowercase()), name));
    distances.filter(|(distance, name)| *distance <= (name.len() + 1) / 3).min().map(|(_, name)| name)
}
