//! Reading a map whose keys are known, and reporting what does not fit.

use smallvec::SmallVec;

use super::{
    finding::{Report, Severity, likely, quoted, shown},
    node::{Node, Text},
};

/// Ask for every key that the map may have, then call [`Fields::finish`].
pub(super) struct Fields<'n, 'r> {
    node: &'n Node,
    pub(super) report: &'r mut Report,
    /// That of a key or value which does not fit.
    severity: Severity,
    asked: SmallVec<[&'static str; 12]>,
    sound: bool,
}

impl<'n, 'r> Fields<'n, 'r> {
    /// Null counts as an empty map.
    pub(super) fn new(node: &'n Node, report: &'r mut Report, severity: Severity) -> Self {
        let sound = node.is_map() || node.is_null();
        if !sound {
            report.add(severity, node.line, "wrong-type", "expected a map of keys and values here");
        }
        Self { node, report, severity, asked: SmallVec::new(), sound }
    }

    /// Reports a fault that spoils the map.
    pub(super) fn reject(&mut self, line: u32, code: &'static str, cause: String, fix: Option<String>) {
        self.sound = false;
        self.report.add(self.severity, line, code, cause).fix = fix;
    }

    pub(super) fn node(&mut self, name: &'static str) -> Option<&'n Node> {
        self.asked.push(name);
        let mut found = self.node.entries().iter().rev().filter(|(key, _)| key.value.eq_ignore_ascii_case(name));
        let (key, value) = found.next()?;
        if found.next().is_some() {
            let cause = format!("`{name}` is given twice in one map, so the first is lost; is a `-` missing?");
            self.report.add(self.severity, key.line, "duplicate-key", cause);
            // Argo CD's keys have a meaning even so: the last wins.
            self.sound &= self.severity != Severity::Fatal;
        }
        Some(value)
    }

    /// Reads a value that must be of one type.
    fn typed<T>(&mut self, name: &'static str, what: &str, read: impl FnOnce(&'n Node) -> Option<T>) -> Option<T> {
        let node = self.node(name)?;
        let value = read(node);
        if value.is_none() {
            let listed = node.as_str().filter(|_| what == "a list of strings");
            let fix = listed.map(|text| format!("{name}: [{}]", quoted(text)));
            self.reject(node.line, "wrong-type", format!("`{name}` must be {what}"), fix);
        }
        value
    }

    pub(super) fn text(&mut self, name: &'static str) -> Option<Text> {
        self.typed(name, "a string", Node::as_text)
    }

    pub(super) fn flag(&mut self, name: &'static str) -> Option<bool> {
        self.typed(name, "true or false", Node::as_bool)
    }

    /// Null counts as an empty list.
    pub(super) fn list(&mut self, name: &'static str) -> Option<&'n [Node]> {
        self.typed(name, "a list", Node::as_list)
    }

    pub(super) fn texts(&mut self, name: &'static str) -> Option<Vec<Text>> {
        self.typed(name, "a list of strings", |node| node.as_list()?.iter().map(Node::as_text).collect())
    }

    pub(super) fn pairs(&mut self, name: &'static str) -> Option<Vec<(Text, Text)>> {
        self.typed(name, "a map from keys to strings", |node| {
            let pairs = node.entries().iter().map(|(key, value)| Some((key.clone(), value.as_text()?)));
            pairs.collect::<Option<_>>().filter(|_| node.is_map() || node.is_null())
        })
    }

    /// Reports the keys that nobody asked for. True if the map has no fault.
    pub(super) fn finish(self) -> bool {
        self.finish_tolerating(|_| false)
    }

    /// Likewise, but an unknown key does not spoil the map if it, or the key that it was meant to be, is `harmless`.
    pub(super) fn finish_tolerating(mut self, harmless: impl Fn(&str) -> bool) -> bool {
        for (key, _) in self.node.entries() {
            if !self.asked.iter().any(|name| key.value.eq_ignore_ascii_case(name)) {
                let meant = likely(&key.value, self.asked.iter().copied());
                let cause = format!("unknown key {}: the keys here are {}", shown(&key.value), self.asked.join(", "));
                self.report.add(self.severity, key.line, "unknown-key", cause).fix =
                    meant.map(|name| format!("{name}:"));
                self.sound &= harmless(meant.unwrap_or(&key.value));
            }
        }
        self.sound
    }
}

impl Report {
    /// Reports keys that look like one of `names`, in a map that may hold many others.
    pub(super) fn near_misses(&mut self, map: Option<&Node>, names: &[&str]) {
        for (key, _) in map.map_or(&[][..], Node::entries) {
            let near = |name: &&str| strsim::osa_distance(name, &key.value) <= 2;
            if !names.iter().any(|name| key.value.eq_ignore_ascii_case(name))
                && let Some(name) = likely(&key.value, names.iter().copied()).filter(near)
            {
                self.error(key.line, "unknown-key", format!("unknown key {}", shown(&key.value)))
                    .fix(format!("{name}:"));
            }
        }
    }
}
