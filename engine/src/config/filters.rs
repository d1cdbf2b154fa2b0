//! argocd-cm's lists: exclusions, inclusions, selectors and global projects.

use super::{
    fields::Fields,
    finding::{Report, Severity::Error},
    lint,
    node::Node,
    rules::Conditions,
};
use crate::{
    glob::Glob,
    matcher::Matcher,
    policy::GlobalProject,
    rule::{Action, Rule},
    selector::{Operator, Requirement, Selector},
};

pub(super) const EXCLUSIONS: &str = "resource.exclusions";
pub(super) const INCLUSIONS: &str = "resource.inclusions";
pub(super) const SELECTORS: &str = "resource.selectors";
const NARROWING_KEYS: [&str; 4] = ["names", "namespaces", "labelSelector", "annotations"];

/// Reads an entry's clusters, groups and kinds, on top of its other conditions.
fn filter(fields: &mut Fields<'_, '_>, mut conditions: Conditions) -> Option<Matcher> {
    [conditions.clusters, conditions.api_groups, conditions.kinds] =
        ["clusters", "apiGroups", "kinds"].map(|key| fields.texts(key).unwrap_or_default());
    let kinds = std::mem::take(&mut conditions.kinds);
    lint::kinds(&conditions.api_groups, &kinds, fields.report);
    lint::cluster_urls(&conditions.clusters, fields.report);
    let mut matcher = conditions.compile(fields.report)?;
    matcher.cluster_urls = std::mem::take(&mut matcher.clusters);
    for kind in &kinds {
        matcher.kinds.push(if kind.value == "*" { Glob::any() } else { lint::literal("kinds", kind, fields.report) });
    }
    Some(matcher)
}

pub(super) fn exclusion(entry: &Node, report: &mut Report) -> Option<Rule> {
    let mut fields = Fields::new(entry, report, Error);
    let narrowed = Conditions::read_objects(&mut fields, entry.line);
    let matcher = filter(&mut fields, narrowed);
    let matcher = fields.finish().then_some(matcher)??;
    if let Some((key, line)) = NARROWING_KEYS.iter().find_map(|key| Some((key, entry.field(key)?.line))) {
        let cause = format!(
            "refreshd narrows the exclusion by `{key}`, but Argo CD drops that key and excludes the whole kind; \
             move the entry to refreshd's own rules"
        );
        let fix = format!("{{name: my-exclusion, match: {}, exclude: true}}", lint::flow(entry));
        report.error(line, "narrowed-exclusion", cause).fix(fix);
    }
    // Wildcards say "everything" on purpose. An entry with no condition at all is a slip.
    let is_blank = [&matcher.cluster_urls, &matcher.api_groups, &matcher.kinds].iter().all(|globs| globs.is_empty());
    if lint::everything(&matcher, entry.line, report) && is_blank {
        return None;
    }
    Some(Rule::new(EXCLUSIONS.into(), report.origin(entry.line), matcher, None, Action::Exclude))
}

pub(super) fn inclusion(entry: &Node, report: &mut Report) -> Option<Matcher> {
    let mut fields = Fields::new(entry, report, Error);
    let matcher = filter(&mut fields, Conditions::default());
    fields.finish_tolerating(|key| NARROWING_KEYS.contains(&key)).then_some(matcher)?
}

/// An object of a matching kind is excluded unless it meets the selector.
pub(super) fn selector(entry: &Node, report: &mut Report) -> Option<Rule> {
    let mut fields = Fields::new(entry, report, Error);
    let (matcher, text) = (filter(&mut fields, Conditions::default()), fields.text("selector"));
    let matcher = fields.finish().then_some(matcher)??;
    let Some(text) = text.filter(|text| !text.value.trim().is_empty()) else {
        report.warn(entry.line, "no-effect", "the entry has no `selector`, so it has no effect");
        return None;
    };
    let except = Matcher { labels: Some(report.selector(&text)?), ..Matcher::default() };
    Some(Rule::new(SELECTORS.into(), report.origin(entry.line), matcher, Some(except), Action::Exclude))
}

/// As in Argo CD, unknown keys are passed over at every level: to drop the entry would forbid what its project permits.
pub(super) fn global_project(entry: &Node, report: &mut Report) -> Option<GlobalProject> {
    let mut fields = Fields::new(entry, report, Error);
    let project = fields.text("projectName").unwrap_or_default().value;
    let selector = structured_selector(&fields.node("labelSelector").cloned().unwrap_or_default(), fields.report);
    fields.finish_tolerating(|_| true).then_some(GlobalProject { project, selector: selector? })
}

fn structured_selector(node: &Node, report: &mut Report) -> Option<Selector> {
    let mut fields = Fields::new(node, report, Error);
    let labels = fields.pairs("matchLabels").unwrap_or_default().into_iter().map(|(key, value)| {
        Some(Requirement { key: key.value.into(), operator: Operator::In(vec![value.value.into()]) })
    });
    let expressions = fields.list("matchExpressions").unwrap_or_default();
    let requirements = labels.chain(expressions.iter().map(|node| requirement(node, fields.report)));
    let selector = requirements.collect::<Option<_>>().map(Selector);
    fields.finish_tolerating(|_| true).then_some(selector)?
}

fn requirement(node: &Node, report: &mut Report) -> Option<Requirement> {
    let mut fields = Fields::new(node, report, Error);
    let [key, operator] = ["key", "operator"].map(|name| fields.text(name).unwrap_or_default().value);
    let values: Vec<String> = fields.texts("values").into_iter().flatten().map(|text| text.value.into()).collect();
    let operator = match (operator.as_str(), values.is_empty()) {
        ("In", false) => Operator::In(values),
        ("NotIn", false) => Operator::NotIn(values),
        ("Exists", true) => Operator::Exists,
        ("DoesNotExist", true) => Operator::DoesNotExist,
        _ => {
            let cause = "`operator` must be In or NotIn with `values`, or Exists or DoesNotExist without";
            report.error(node.line, "invalid-selector", cause);
            return None;
        }
    };
    fields.finish_tolerating(|_| true).then_some(Requirement { key: key.into(), operator })
}
