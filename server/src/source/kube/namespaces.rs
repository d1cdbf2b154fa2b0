//! The namespaces, beside its own, in which Argo CD takes Applications.

use fancy_regex::Regex;
use refreshd_engine::glob::Glob;

/// A list like `team-a, team-*, /^(?!kube-).*/`.
#[derive(Clone, Debug, Default)]
pub struct Namespaces {
    written: Vec<String>,
    globs: Vec<Glob>,
    /// `None` for one that cannot be compiled.
    expressions: Vec<Option<Regex>>,
}

impl Namespaces {
    /// Reads `application.namespaces`.
    pub fn new(list: &str) -> Self {
        let written: Vec<_> =
            list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(String::from).collect();
        let expressions = written.iter().filter_map(|entry| entry.strip_prefix('/')?.strip_suffix('/'));
        let compile = |expression: &str| {
            let unusable =
                |_: &_| tracing::warn!(expression, "not a regular expression, so every namespace is followed");
            Regex::new(expression).inspect_err(unusable).ok()
        };
        let globs = written.iter().filter_map(|entry| Glob::new(entry).ok()).collect();
        Self { expressions: expressions.map(compile).collect(), globs, written }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// In doubt it does, since Argo CD's dialect may differ, and an app too many costs only refreshes.
    pub(super) fn includes(&self, namespace: &str) -> bool {
        let matches =
            |regex: &Option<Regex>| regex.as_ref().is_none_or(|regex| regex.is_match(namespace).unwrap_or(true));
        self.globs.iter().any(|glob| glob.matches(namespace)) || self.expressions.iter().any(matches)
    }
}

impl PartialEq for Namespaces {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}
