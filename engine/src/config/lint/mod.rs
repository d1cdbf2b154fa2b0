//! Rules that are valid but do not do what their author meant. Each finding comes with the corrected rule.

mod jq;
mod kinds;
mod pointer;

pub(super) use self::{
    jq::jq,
    kinds::{group_and_kind, health_target, kinds, retargeted, target, without_version},
    pointer::pointer,
};
use super::{
    finding::{Report, Severity, quoted, shown},
    node::{Content, Node, Text},
};
use crate::{glob::Glob, matcher::Matcher};

pub(super) const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

/// Text that Argo CD compares exactly.
pub(super) fn literal(key: &str, text: &Text, report: &mut Report) -> Glob {
    if text.value.contains(GLOB_CHARACTERS) {
        let (value, plural) = (shown(&text.value), format!("{}s", key.trim_end_matches('s')));
        let (advice, fix) = if text.value == "*" {
            ("leave it empty to match any", format!("{key}: \"\""))
        } else {
            ("refreshd's own rules take one", format!("match: {{{plural}: [{}]}}", quoted(&text.value)))
        };
        let cause = format!("Argo CD takes no glob in `{key}`, so {value} matches nothing; {advice}");
        report.error(text.line, "glob-not-allowed", cause).fix(fix);
    }
    Glob::literal(&text.value)
}

/// Checks a glob on groups, kinds, namespaces, apps or projects, none of which holds a space or a comma.
pub(super) fn identifier(text: &Text, report: &mut Report) {
    if text.value.contains(' ') || (text.value.contains(',') && !text.value.contains('{')) {
        let cause =
            format!("{} matches nothing: give each name an entry of its own, with no space", shown(&text.value));
        report.error(text.line, "invalid-value", cause);
    } else {
        free_text(text, report);
    }
}

/// Checks a glob for what YAML takes as part of a name, though it looks like white space or quotes.
pub(super) fn free_text(text: &Text, report: &mut Report) {
    if text.value.contains(['\u{a0}', '“', '”', '‘', '’']) {
        let cause = format!("{} has a no-break space or curly quotes, as copied from a web page", shown(&text.value));
        report.error(text.line, "invalid-value", cause);
    }
}

/// A field manager's name, which is compared exactly.
pub(super) fn manager(text: &Text, report: &mut Report) -> String {
    if text.value.contains('*') {
        let cause = format!("managers take no glob, so {} matches none; list each by name", shown(&text.value));
        report.error(text.line, "glob-not-allowed", cause);
    }
    text.value.to_string()
}

/// Reports cluster names where only URLs are matched.
pub(super) fn cluster_urls(clusters: &[Text], report: &mut Report) {
    let may_be_url = |text: &str| {
        text.contains("://") || text.split_once(GLOB_CHARACTERS).is_some_and(|(start, _)| "https://".starts_with(start))
    };
    for text in clusters.iter().filter(|text| !may_be_url(&text.value)) {
        let cause = format!("`clusters` is matched against the server's URL, so {} matches none", shown(&text.value));
        report.error(text.line, "cluster-name", cause).fix =
            (text.value == "in-cluster").then(|| "clusters: [https://kubernetes.default.svc]".into());
    }
}

fn is_any(globs: &[Glob]) -> bool {
    globs.is_empty() || globs.iter().any(|glob| matches!(glob.pattern(), "*" | "**") && !glob.is_literal())
}

fn selects_everything(matcher: &Matcher) -> bool {
    let Matcher { cluster_urls, clusters, api_groups, kinds, namespaces, names, apps, projects, .. } = matcher;
    [cluster_urls, clusters, api_groups, kinds, namespaces, names, apps, projects].iter().all(|globs| is_any(globs))
        && matcher.roles.is_empty()
        && !matcher.reads_metadata()
}

/// Reports an exclusion or mute that selects every object, and says whether it does.
pub(super) fn everything(matcher: &Matcher, line: u32, report: &mut Report) -> bool {
    let selects_everything = selects_everything(matcher);
    if selects_everything {
        let cause = "this matches every object of every cluster; name the groups and kinds that it is for";
        report.error(line, "matches-everything", cause).fix("{apiGroups: [example.com], kinds: [Example]}");
    }
    selects_everything
}

/// Reports a rule that hides all of `spec` or `data`. That may be meant for some objects of a kind, but hardly for
/// all of them in every app, nor for every kind.
fn hides_all(field: &str, text: &Text, matcher: &Matcher, fix: String, report: &mut Report) {
    let of_any_kind = Matcher { api_groups: Vec::new(), kinds: Vec::new(), ..matcher.clone() };
    let is_broad = selects_everything(&of_any_kind) || (is_any(&matcher.kinds) && is_any(&matcher.names));
    let severity = if is_broad { Severity::Error } else { Severity::Warning };
    let cause = format!(
        "{} hides all of `{field}`, so no drift there refreshes; name the fields that churn",
        shown(&text.value)
    );
    report.add(severity, text.line, "hides-everything", cause).fix(fix);
}

/// A value as YAML on one line.
pub(super) fn flow(node: &Node) -> String {
    match &node.content {
        Content::Null => "null".into(),
        Content::Scalar(text, _) => quoted(text),
        Content::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Content::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", key.value, flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}
