//! An Application, whose rules come from a tenant.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::{
    annotation,
    fields::Fields,
    finding::{Report, Severity::Error},
    ignored::{ARGO_KEYS, Ignored},
    lint,
    node::Node,
    skips_reconcile,
};
use crate::{
    ObjectKey,
    glob::Glob,
    matcher::Matcher,
    policy::{Application, Destination},
    rule::{Action, Rule},
};

const DIFFERENCES: &str = "ignoreDifferences";
const UPDATES: &str = "refreshd/ignore-updates";

/// The most rules that one Application may bring, in its spec and its annotation together.
const MAX_RULES: usize = 256;
/// The most pointers, expressions and managers in those rules.
const MAX_ENTRIES: usize = 2048;
/// The most jq expressions among them.
const MAX_EXPRESSIONS: usize = 256;
/// The most bytes in those of its globs that need more than `*`, which are costly to compile and keep.
const MAX_INTRICATE_GLOB_BYTES: usize = 2048;
/// The most findings that are kept of one Application.
const MAX_FINDINGS: usize = 50;

/// What an Application has brought so far.
#[derive(Default)]
struct Brought<'a> {
    app: &'a str,
    rules: usize,
    entries: usize,
    expressions: usize,
    intricate_glob_bytes: usize,
}

/// The app's name starts with the slash if its manifest has no namespace.
pub(super) fn read(object: &Node, report: &mut Report) -> Application {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| object.str_at(&["metadata", key]));
    let [ignore_differences, ignore_updates] = rules(object, |_| true, report);
    let destination = |key| object.str_at(&["spec", "destination", key]);
    let resources = object.at(&["status", "resources"]).map_or(&[][..], Node::items).iter().map(|resource| {
        let [group, kind, namespace, name] = ["group", "kind", "namespace", "name"].map(|key| resource.str_at(&[key]));
        ObjectKey::new(group, kind, namespace, name)
    });
    Application {
        name: format_smolstr!("{namespace}/{name}"),
        uid: uid.into(),
        project: Some(object.str_at(&["spec", "project"])).filter(|name| !name.is_empty()).unwrap_or("default").into(),
        destination: Destination::new(destination("server"), destination("name")),
        namespace: destination("namespace").into(),
        skip_reconcile: skips_reconcile(object),
        urgent: object.at(&["operation"]).is_some()
            || object.at(&["metadata", "deletionTimestamp"]).is_some()
            || matches!(object.str_at(&["status", "operationState", "phase"]), "Running" | "Terminating"),
        resources: resources.collect(),
        ignore_differences,
        ignore_updates,
    }
}

/// Reports what is wrong with the rules in an ApplicationSet's template. They count only once it has made Applications.
pub(super) fn check_set(set: &Node, report: &mut Report) {
    if let Some(template) = set.at(&["spec", "template"]) {
        rules(template, |node| !lint::flow(node).contains("{{"), report);
    }
}

/// The rules of the spec, and of the annotation. An entry or annotation that is not `wanted` is passed over.
fn rules(object: &Node, wanted: fn(&Node) -> bool, report: &mut Report) -> [Arc<[Rule]>; 2] {
    let earlier_findings = report.findings.len();
    report.near_misses(object.field("spec"), &[DIFFERENCES]);
    report.near_misses(object.at(&["metadata", "annotations"]), &[UPDATES]);
    misplaced(object, report);
    let differences = object.at(&["spec", DIFFERENCES]).cloned();
    let updates = annotation(object, UPDATES).filter(|string| wanted(string));
    let updates = updates.and_then(|string| report.document(UPDATES, string));
    let mut brought = Brought { app: object.str_at(&["metadata", "name"]), ..Brought::default() };
    let rules = [(DIFFERENCES, differences), (UPDATES, updates)].map(|(name, list)| {
        let entries = list.as_ref().and_then(|list| report.list(name, list)).unwrap_or_default().iter();
        entries.filter(|entry| wanted(entry)).filter_map(|entry| brought.rule(name, entry, report)).collect()
    });
    report.findings[earlier_findings..]
        .sort_by_key(|finding| (finding.code != "limit", std::cmp::Reverse(finding.severity)));
    report.findings.truncate(earlier_findings + MAX_FINDINGS);
    rules
}

/// Reports rules where Kubernetes drops them.
fn misplaced(object: &Node, report: &mut Report) {
    for path in [&[DIFFERENCES][..], &["spec", "syncPolicy", DIFFERENCES], &["spec", "source", DIFFERENCES]] {
        if let Some(list) = object.at(path) {
            let cause = format!("`{DIFFERENCES}` has no effect here, only right under `spec`");
            report.error(list.line, "misplaced", cause).fix(format!("spec: {{{DIFFERENCES}: [...]}}"));
        }
    }
    if let Some(list) = object.at(&["spec", "ignoreResourceUpdates"]) {
        let cause = "an Application has no `ignoreResourceUpdates`; an annotation takes its place";
        report.error(list.line, "misplaced", cause).fix(format!("annotations: {{{UPDATES}: \"[...]\"}}"));
    }
}

impl Brought<'_> {
    fn is_too_much(&self) -> bool {
        self.rules > MAX_RULES
            || self.entries > MAX_ENTRIES
            || self.expressions > MAX_EXPRESSIONS
            || self.intricate_glob_bytes > MAX_INTRICATE_GLOB_BYTES
    }

    fn rule(&mut self, rule_name: &'static str, entry: &Node, report: &mut Report) -> Option<Rule> {
        if self.is_too_much() {
            return None;
        }
        let mut fields = Fields::new(entry, report, Error);
        let [group, kind, name, namespace] =
            ["group", "kind", "name", "namespace"].map(|key| fields.text(key).unwrap_or_default());
        let ignored = Ignored::read_argo(&mut fields);
        // Any other unknown key may have been meant to narrow the rule.
        let is_sound = fields.finish_tolerating(|key| ARGO_KEYS.contains(&key));
        self.rules += 1;
        self.entries += ignored.entries();
        self.expressions += ignored.expressions();
        let intricate = [&group.value, &kind.value].into_iter().filter(|glob| glob.contains(['?', '[', '{', '\\']));
        self.intricate_glob_bytes += intricate.map(|glob| glob.len()).sum::<usize>();
        if self.is_too_much() {
            let cause = format!(
                "this rule and those after it are not used: an Application may have {MAX_RULES} rules, with \
                 {MAX_ENTRIES} entries of which {MAX_EXPRESSIONS} are jq expressions, and \
                 {MAX_INTRICATE_GLOB_BYTES} bytes of globs that use more than `*`"
            );
            report.error(entry.line, "limit", cause);
            return None;
        }
        if !is_sound {
            return None;
        }
        if kind.value.is_empty() {
            report.error(entry.line, "no-effect", "the rule has no `kind`, so it matches nothing").fix("kind: \"*\"");
            return None;
        }
        lint::group_and_kind(&group.value, &kind, report);
        let mut matcher =
            Matcher { api_groups: vec![report.glob(&group)?], kinds: vec![report.glob(&kind)?], ..Matcher::default() };
        for (key, text, globs) in
            [("name", name, &mut matcher.names), ("namespace", namespace, &mut matcher.namespaces)]
        {
            globs.extend((!text.value.is_empty()).then(|| lint::literal(key, &text, report)));
        }
        let reach = Matcher { apps: vec![Glob::literal(self.app)], ..matcher.clone() };
        let action = Action::Ignore(ignored.compile(&reach, report)?);
        Some(Rule::new(rule_name.into(), report.origin(entry.line), matcher, None, action))
    }
}
