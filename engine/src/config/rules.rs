//! refreshd's own rules. The doc comments on the types here are the descriptions in the JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::{
    fields::Fields,
    finding::{Report, Severity::Fatal, likely, shown},
    ignored::Ignored,
    lint,
    node::{Node, Text},
};
use crate::{
    Role,
    matcher::Matcher,
    rule::{Action, Rule},
};

pub(super) const API_VERSION: &str = "refreshd/v1";
pub(super) const KIND: &str = "Rules";
/// A name is a metric label.
const MAX_NAME_BYTES: usize = 128;
const ROLES: [(&str, Role); 3] = [("root", Role::Root), ("child", Role::Child), ("orphan", Role::Orphan)];

/// Rules that tell refreshd which changes to Kubernetes objects need no refresh.
#[derive(JsonSchema)]
#[schemars(rename = "Rules", rename_all = "camelCase", deny_unknown_fields)]
struct RulesFile {
    #[schemars(extend("const" = API_VERSION))]
    api_version: Text,
    #[schemars(extend("const" = KIND))]
    kind: Text,
    /// Every rule that matches an object applies; their order does not matter.
    rules: Vec<WrittenRule>,
}

/// Which objects to select, and one of `exclude`, `mute` and `ignore`.
#[derive(JsonSchema)]
#[schemars(rename = "Rule", deny_unknown_fields)]
#[schemars(extend("oneOf" = [{"required": ["exclude"]}, {"required": ["mute"]}, {"required": ["ignore"]}]))]
struct WrittenRule {
    /// What reports and metrics call it.
    #[schemars(length(min = 1, max = MAX_NAME_BYTES))]
    name: Text,
    /// The objects that it applies to.
    r#match: Conditions,
    /// The objects that it spares.
    #[schemars(default, with = "Conditions", skip_serializing_if = "Option::is_none")]
    except: Option<Conditions>,
    /// The objects refresh nothing, even when they are created or deleted.
    #[schemars(default, with = "bool", skip_serializing_if = "Option::is_none")]
    exclude: Option<bool>,
    /// Their updates refresh nothing, unless health, app, owners or lifecycle change.
    #[schemars(default, with = "bool", skip_serializing_if = "Option::is_none")]
    mute: Option<bool>,
    /// Changes to these fields refresh nothing.
    #[schemars(default, with = "Ignored", skip_serializing_if = "Option::is_none")]
    ignore: Option<Ignored>,
}

/// Conditions that must all hold. A list holds when any of its entries matches.
#[derive(Default, JsonSchema)]
#[schemars(rename_all = "camelCase", deny_unknown_fields, extend("minProperties" = 1))]
pub(super) struct Conditions {
    /// Globs on the cluster's URL or name.
    #[schemars(default, length(min = 1))]
    pub(super) clusters: Vec<Text>,
    /// Globs on the API group. The core group is `""`.
    #[schemars(default, length(min = 1))]
    pub(super) api_groups: Vec<Text>,
    /// Globs on the kind.
    #[schemars(default, length(min = 1))]
    pub(super) kinds: Vec<Text>,
    /// Globs on the object's namespace. That of a cluster-scoped object is `""`.
    #[schemars(default, length(min = 1))]
    namespaces: Vec<Text>,
    /// Globs on the object's name.
    #[schemars(default, length(min = 1))]
    names: Vec<Text>,
    /// Globs on the Application's `namespace/name`, or on its name alone in Argo CD's namespace.
    #[schemars(default, length(min = 1))]
    apps: Vec<Text>,
    /// Globs on the name of the Application's project.
    #[schemars(default, length(min = 1))]
    projects: Vec<Text>,
    /// What the object is to the Application.
    #[schemars(default, length(min = 1), skip_serializing_if = "Vec::is_empty")]
    roles: Vec<Role>,
    /// A label selector, as `kubectl --selector` takes it.
    #[schemars(default, with = "Text", skip_serializing_if = "Option::is_none")]
    label_selector: Option<Text>,
    /// Each annotation must be there, with a value that matches the glob.
    #[schemars(default, with = "BTreeMap<String, String>", extend("minProperties" = 1))]
    annotations: Vec<(Text, Text)>,
}

/// The JSON Schema of a rules file.
pub fn schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<RulesFile>().to_value()
}

/// The rules of one document. One that breaks the schema is a fatal finding, and is left out.
pub(super) fn read(document: &Node, report: &mut Report) -> Vec<Rule> {
    let mut fields = Fields::new(document, report, Fatal);
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| fields.text(key).unwrap_or_default());
    let items = fields.list("rules");
    if items.is_none() && document.field("rules").is_none() {
        fields.reject(document.line, "schema", "the list `rules` is missing".into(), None);
    }
    let rules = items.unwrap_or_default().iter().filter_map(|item| WrittenRule::read(item, fields.report)).collect();
    let file = RulesFile { api_version, kind, rules };
    if file.api_version.value != API_VERSION || file.kind.value != KIND {
        let (cause, fix) = ("rules need their apiVersion and kind", format!("apiVersion: {API_VERSION}, kind: {KIND}"));
        fields.reject(document.line, "schema", cause.into(), Some(fix));
    }
    if !fields.finish() {
        return Vec::new();
    }
    file.rules.iter().filter_map(|rule| rule.compile(report)).collect()
}

impl WrittenRule {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let mut fields = Fields::new(node, report, Fatal);
        let name = fields.text("name").unwrap_or_default();
        let [selected, except] =
            ["match", "except"].map(|key| fields.node(key).map(|node| Conditions::read(key, node, fields.report)));
        let (exclude, mute) = (fields.flag("exclude"), fields.flag("mute"));
        let ignore = fields.node("ignore").map(|node| {
            let mut lists = Fields::new(node, fields.report, Fatal);
            let ignored = Ignored::read_all(&mut lists);
            if node.entries().is_empty() && node.items().is_empty() {
                lists.reject(node.line, "schema", "`ignore` names no field".into(), None);
            }
            lists.finish().then_some(ignored)
        });
        if !fields.finish() {
            return None;
        }
        let fault = if name.value.is_empty() || name.value.len() > MAX_NAME_BYTES {
            format!("a rule needs a `name` of at most {MAX_NAME_BYTES} bytes")
        } else if selected.is_none() {
            format!("rule {} needs a `match`", shown(&name.value))
        } else if [exclude.is_some(), mute.is_some(), ignore.is_some()].iter().filter(|given| **given).count() != 1 {
            format!("rule {} needs exactly one of `exclude`, `mute` and `ignore`", shown(&name.value))
        } else {
            let (except, ignore) = (unless_broken(except)?, unless_broken(ignore)?);
            return Some(Self { name, r#match: selected??, except, exclude, mute, ignore });
        };
        report.fatal(node.line, "schema", fault);
        None
    }

    fn compile(&self, report: &mut Report) -> Option<Rule> {
        let matcher = self.r#match.compile(report);
        // A kind that is misspelt in `except` would spare nothing, so there any finding is a break.
        let earlier_findings = report.findings.len();
        let except = self
            .except
            .as_ref()
            .map(|except| except.compile(report).filter(|_| report.findings.len() == earlier_findings));
        let (matcher, except) = (matcher?, unless_broken(except)?);
        let action = match &self.ignore {
            Some(ignored) => Action::Ignore(ignored.compile(&matcher, report)?),
            None if self.exclude == Some(true) => Action::Exclude,
            None if self.mute == Some(true) => Action::Mute,
            None => return None,
        };
        if self.ignore.is_none() && except.is_none() {
            lint::everything(&matcher, self.name.line, report);
        }
        let mut rule = Rule::new(self.name.value.clone(), report.origin(self.name.line), matcher, except, action);
        rule.hides = matches!(rule.action(), Action::Exclude);
        Some(rule)
    }
}

/// An optional part may be absent, but if it is there and broken, so is the whole.
fn unless_broken<T>(part: Option<Option<T>>) -> Option<Option<T>> {
    part.map_or(Some(None), |part| part.map(Some))
}

/// A list that narrows a rule. An empty one, as a template may leave, would narrow nothing.
fn narrowing(fields: &mut Fields<'_, '_>, key: &'static str, line: u32) -> Vec<Text> {
    let texts = fields.texts(key);
    if texts.as_ref().is_some_and(Vec::is_empty) {
        reject_empty(fields, key, line);
    }
    texts.unwrap_or_default()
}

fn reject_empty(fields: &mut Fields<'_, '_>, key: &str, line: u32) {
    fields.reject(line, "schema", format!("`{key}` is empty, so it would match everything"), None);
}

impl Conditions {
    fn read(key: &str, node: &Node, report: &mut Report) -> Option<Self> {
        let mut fields = Fields::new(node, report, Fatal);
        if node.is_null() || (node.is_map() && node.entries().is_empty()) {
            reject_empty(&mut fields, key, node.line);
        }
        let [clusters, api_groups, kinds, apps, projects, roles] =
            ["clusters", "apiGroups", "kinds", "apps", "projects", "roles"]
                .map(|key| narrowing(&mut fields, key, node.line));
        let role = |text: &Text| {
            let found = ROLES.iter().find(|(name, _)| text.value.eq_ignore_ascii_case(name));
            if found.is_none() {
                let fix = likely(&text.value, ROLES.map(|(name, _)| name)).map(|name| format!("roles: [{name}]"));
                let cause = format!("{} is not a role: they are root, child and orphan", shown(&text.value));
                fields.reject(text.line, "schema", cause, fix);
            }
            found.map(|(_, role)| *role)
        };
        let roles = roles.iter().filter_map(role).collect();
        let objects = Self::read_objects(&mut fields, node.line);
        fields.finish().then_some(Self { clusters, api_groups, kinds, apps, projects, roles, ..objects })
    }

    /// Reads the conditions that tell the objects of one kind apart.
    pub(super) fn read_objects(fields: &mut Fields<'_, '_>, line: u32) -> Self {
        let [namespaces, names] = ["namespaces", "names"].map(|key| narrowing(fields, key, line));
        let (label_selector, annotations) = (fields.text("labelSelector"), fields.pairs("annotations"));
        if label_selector.as_ref().is_some_and(|text| text.value.trim().is_empty()) {
            reject_empty(fields, "labelSelector", line);
        }
        if annotations.as_ref().is_some_and(Vec::is_empty) {
            reject_empty(fields, "annotations", line);
        }
        Self { namespaces, names, label_selector, annotations: annotations.unwrap_or_default(), ..Self::default() }
    }

    /// `None` if any part is broken, since to leave a condition out is to match more.
    pub(super) fn compile(&self, report: &mut Report) -> Option<Matcher> {
        lint::kinds(&self.api_groups, &self.kinds, report);
        let identifiers = [&self.api_groups, &self.kinds, &self.namespaces, &self.apps, &self.projects];
        identifiers.into_iter().flatten().for_each(|text| lint::identifier(text, report));
        self.names.iter().chain(&self.clusters).for_each(|text| lint::free_text(text, report));
        let [clusters, api_groups, kinds, namespaces, names, apps, projects] =
            [&self.clusters, &self.api_groups, &self.kinds, &self.namespaces, &self.names, &self.apps, &self.projects]
                .map(|texts| report.globs(texts));
        let labels = self.label_selector.as_ref().map(|text| report.selector(text));
        let annotations = self.annotations.iter().map(|(key, text)| Some((key.value.to_string(), report.glob(text)?)));
        Some(Matcher {
            annotations: annotations.collect::<Option<_>>()?,
            cluster_urls: Vec::new(),
            clusters: clusters?,
            api_groups: api_groups?,
            kinds: kinds?,
            namespaces: namespaces?,
            names: names?,
            apps: apps?,
            projects: projects?,
            roles: self.roles.clone(),
            labels: unless_broken(labels)?,
        })
    }
}
