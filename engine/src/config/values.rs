//! Reading one value as a list, a boolean, a glob and so on. Each gives `None` after reporting why it cannot.

use super::{
    finding::{Report, quoted, shown},
    node::{Node, Text},
    yaml,
};
use crate::{
    glob::{Glob, GlobError},
    selector::Selector,
};

impl Report {
    /// The first document in the string under `key`; null if it has none.
    pub(super) fn document(&mut self, key: &str, string: &Node) -> Option<Node> {
        let documents = yaml::embedded(string)
            .map_err(|error| self.error(error.line, "syntax", format!("{} is not used: {}", shown(key), error.cause)))
            .ok()?;
        if let Some(second) = documents.get(1) {
            self.error(second.line, "no-effect", format!("only the first document of {} is read", shown(key)));
        }
        Some(documents.into_iter().next().unwrap_or_default())
    }

    /// The items of the value of `key`, which must be a list or null.
    pub(super) fn list<'n>(&mut self, key: &str, node: &'n Node) -> Option<&'n [Node]> {
        let items = node.as_list();
        if items.is_none() {
            self.error(node.line, "wrong-type", format!("`{key}` is not used: it must be a list; is a `-` missing?"));
        }
        items
    }

    pub(super) fn boolean(&mut self, key: &str, node: &Node) -> Option<bool> {
        if node.as_bool().is_none() {
            self.error(node.line, "wrong-type", format!("{} must be \"true\" or \"false\"", shown(key)));
        }
        node.as_bool()
    }

    /// A pattern of the main dialect.
    pub(super) fn glob(&mut self, text: &Text) -> Option<Glob> {
        self.glob_in(Glob::new, text)
    }

    pub(super) fn glob_in(&mut self, dialect: fn(&str) -> Result<Glob, GlobError>, text: &Text) -> Option<Glob> {
        let invalid = |error| format!("{} is not a valid glob: {error}", shown(&text.value));
        dialect(&text.value).map_err(|error| self.error(text.line, "invalid-glob", invalid(error))).ok()
    }

    /// `None` if any is invalid.
    pub(super) fn globs(&mut self, texts: &[Text]) -> Option<Vec<Glob>> {
        let globs: Vec<_> = texts.iter().filter_map(|text| self.glob(text)).collect();
        (globs.len() == texts.len()).then_some(globs)
    }

    /// A label selector in the form that `kubectl --selector` takes.
    pub(super) fn selector(&mut self, text: &Text) -> Option<Selector> {
        let selector = text.value.parse();
        if let Err(error) = &selector {
            let cause = format!("the selector {} is invalid, so its rule is not used: {error}", shown(&text.value));
            let corrected = text.value.replace(": ", "=").replace(':', "=").replace("=*", "");
            let corrected = corrected.trim_end_matches([',', ' ']);
            self.error(text.line, "invalid-selector", cause).fix =
                corrected.parse::<Selector>().is_ok().then(|| quoted(corrected));
        }
        selector.ok()
    }
}
