//! argocd-cm's `resource.customizations`, in one block or split over keys.

use std::collections::BTreeMap;

use smol_str::{SmolStr, format_smolstr};

use super::{
    fields::Fields,
    finding::{Report, Severity::Error, likely, shown},
    ignored::Ignored,
    lint,
    node::{Node, Text},
};
use crate::{
    matcher::Matcher,
    policy::Settings,
    rule::{Action, Rule},
};

pub(super) const KEY: &str = "resource.customizations";
const UPDATES: &str = "ignoreResourceUpdates";
const DIFFERENCES: &str = "ignoreDifferences";
const TYPES: [&str; 6] = ["health", "useOpenLibs", "actions", DIFFERENCES, UPDATES, "knownTypeFields"];

/// What is set under one override key.
#[derive(Default)]
struct Override {
    health: Option<Written>,
    open_libs: bool,
    updates: Option<Written>,
    differences: Option<Written>,
}

struct Written {
    /// The key in argocd-cm, and the line on which the override key stands.
    name: Text,
    value: Node,
}

/// Overrides by `group/Kind`, or by `Kind` for the core group.
#[derive(Default)]
pub(super) struct Overrides(BTreeMap<SmolStr, Override>);

impl Overrides {
    /// Reads the single block. False if it cannot be read at all.
    pub(super) fn read_block(&mut self, string: &Node, report: &mut Report) -> bool {
        let Some(block) = report.document(KEY, string) else { return false };
        if !block.is_map() && !block.is_null() {
            report.error(block.line, "wrong-type", format!("`{KEY}` must be a map from `group/Kind` to its settings"));
            return false;
        }
        for (target, node) in block.entries() {
            let mut fields = Fields::new(node, report, Error);
            let [health, updates, differences, ..] = ["health.lua", UPDATES, DIFFERENCES, "actions", "knownTypeFields"]
                .map(|field| {
                    let name = Text { value: format_smolstr!("{KEY}[{}].{field}", target.value), line: target.line };
                    fields.node(field).map(|value| Written { name, value: value.clone() })
                });
            let open_libs = fields.flag("health.lua.useOpenLibs").unwrap_or_default();
            let (updates, differences) =
                if fields.finish_tolerating(|key| !narrows(key)) { (updates, differences) } else { (None, None) };
            if self.0.insert(target.value.clone(), Override { health, open_libs, updates, differences }).is_some() {
                let cause = format!("{} is given twice in the block, so the first is lost", shown(&target.value));
                report.error(target.line, "duplicate-key", cause);
            }
        }
        true
    }

    /// Reads a key `resource.customizations.<type>.<target>`, which replaces that one field of the block.
    pub(super) fn read_split(&mut self, key: &Text, rest: &str, value: &Node, report: &mut Report) {
        let (kind_of_key, target) = rest.split_once('.').unwrap_or((rest, ""));
        if !TYPES.contains(&kind_of_key) {
            let cause = format!("{} is no type of customization, and makes Argo CD drop them all", shown(kind_of_key));
            report.error(key.line, "unknown-key", cause).fix =
                likely(kind_of_key, TYPES).map(|meant| format!("{KEY}.{meant}.{target}:"));
            return;
        }
        if target.is_empty() || target.contains(['/', '*']) || target.matches('_').count() > 1 {
            let cause = format!("{} must end in `group_Kind`, a core `Kind` or `all`, with no glob", shown(&key.value));
            let meant = if target.contains('*') { String::new() } else { lint::without_version(target, '_') };
            let meant = if meant.is_empty() { "all" } else { &meant };
            report.error(key.line, "invalid-target", cause).fix(format!("{KEY}.{kind_of_key}.{meant}:"));
            return;
        }
        let entry = self.0.entry(if target == "all" { "*/*".into() } else { target.replace('_', "/").into() });
        let (entry, written) = (entry.or_default(), Some(Written { name: key.clone(), value: value.clone() }));
        match kind_of_key {
            "health" => entry.health = written,
            UPDATES => entry.updates = written,
            DIFFERENCES => entry.differences = written,
            "useOpenLibs" => entry.open_libs = report.boolean(&key.value, value).unwrap_or_default(),
            _ => {}
        }
    }

    /// Adds the rules and scripts. `ignoreDifferences` that are not in force are still checked.
    pub(super) fn compile(&self, settings: &mut Settings, report: &mut Report) {
        for (target, entry) in &self.0 {
            settings.rules.extend(entry.updates.as_ref().and_then(|written| written.rule(target, report)));
            let differences = entry.differences.as_ref().and_then(|written| written.rule(target, report));
            settings.rules.extend(differences.filter(|_| settings.app_ignore_differences));
            let Some(Written { name, value }) = &entry.health else { continue };
            lint::health_target(name, target, report);
            let Some(source) = value.as_str() else {
                report.error(value.line, "wrong-type", "a script must be a string: put `|` after the key's colon");
                continue;
            };
            if let Err(error) = settings.scripts.add_override(target, source, entry.open_libs) {
                report.script(error.line.map_or(name.line, |line| value.line_of(line)), &error.cause);
            }
        }
    }
}

/// Whoever writes a key such as `name` in a customization means a narrower rule than Argo CD makes of it.
fn narrows(key: &str) -> bool {
    ["name", "kind", "group", "label", "selector"].iter().any(|word| key.to_ascii_lowercase().contains(word))
}

impl Written {
    fn rule(&self, target: &str, report: &mut Report) -> Option<Rule> {
        let document = report.document(&self.name.value, &self.value)?;
        let mut fields = Fields::new(&document, report, Error);
        let mut ignored = Ignored::read_argo(&mut fields);
        if !fields.finish_tolerating(|key| !narrows(key)) {
            return None;
        }
        let (group, kind) = target.split_once('/').unwrap_or(("", target));
        if !lint::target(&self.name, target, report) {
            return None;
        }
        // Argo CD looks managers up under `group/Kind` and `*/*` alone.
        let is_looked_up = target == "*/*" || (target.contains('/') && !target.contains(lint::GLOB_CHARACTERS));
        if !is_looked_up && let Some(first) = std::mem::take(&mut ignored.managed_fields_managers).first() {
            let cause = "`managedFieldsManagers` works only for an exact group and kind, or for `all`; \
                         write a core kind as `_Kind`, or in the block as `/Kind`";
            let fix = lint::retargeted(&self.name, target, &format!("/{kind}"));
            report.error(first.line, "invalid-target", cause).fix =
                (!target.contains(lint::GLOB_CHARACTERS)).then_some(fix);
        }
        let [group, kind] = [group, kind].map(|part| report.glob(&Text { value: part.into(), line: self.name.line }));
        let matcher = Matcher { api_groups: vec![group?], kinds: vec![kind?], ..Matcher::default() };
        let action = Action::Ignore(ignored.compile(&matcher, report)?);
        Some(Rule::new(self.name.value.clone(), report.origin(self.name.line), matcher, None, action))
    }
}

impl Report {
    pub(super) fn script(&mut self, line: u32, cause: &str) {
        self.error(line, "lua", format!("the health script is not used, and the stand-in takes its place: {cause}"));
    }
}
