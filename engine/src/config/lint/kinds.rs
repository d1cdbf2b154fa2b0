//! Groups and kinds that do not go together.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{
    super::{
        finding::{Report, Severity, quoted, shown},
        node::Text,
    },
    GLOB_CHARACTERS,
};
use crate::glob::Glob;

/// Kubernetes' own kinds, a group to a line. The first is the core group.
const BUILT_IN: &str = include_str!("built-in-kinds.txt");
/// Widely used custom kinds, as `group/Kind`.
const CUSTOM: [&str; 2] = [
    "argoproj.io/Application argoproj.io/AppProject autoscaling.k8s.io/VerticalPodAutoscaler",
    include_str!("../../health/scripted-kinds.txt"),
];

#[derive(Default)]
struct Known {
    /// By the kind in lower case: its groups, each with its spelling there.
    kinds: HashMap<String, Vec<(&'static str, &'static str)>>,
    /// The groups whose kinds are all known.
    built_in_groups: Vec<&'static str>,
}

static KNOWN: LazyLock<Known> = LazyLock::new(|| {
    let groups = || BUILT_IN.lines().filter_map(|line| line.split_once(':'));
    let built_in = groups().flat_map(|(group, kinds)| kinds.split_whitespace().map(move |kind| (group, kind)));
    let custom = CUSTOM.iter().flat_map(|text| text.lines()).filter(|line| !line.starts_with('#'));
    let custom = custom.flat_map(str::split_whitespace).filter_map(|name| name.split_once('/'));
    let mut known = Known { built_in_groups: groups().map(|(group, _)| group).collect(), ..Known::default() };
    for (group, kind) in built_in.chain(custom.filter(|(group, kind)| !format!("{group}{kind}").contains(['*', '_']))) {
        known.kinds.entry(kind.to_lowercase()).or_default().push((group, kind));
    }
    known
});

/// What was likely meant, if the kind is known but not so spelt or not in any of the groups. No group means any.
fn meant(groups: &[&str], kind: &str) -> Option<(&'static str, &'static str)> {
    let lower = kind.to_lowercase();
    let singulars = [Some(&*lower), lower.strip_suffix('s'), lower.strip_suffix("es")];
    let Some(homes) = singulars.into_iter().flatten().find_map(|name| KNOWN.kinds.get(name)) else {
        return mistyped(groups, kind);
    };
    let names = |home: &str| {
        let matches = |group: &&str| *group == home || Glob::new(group).is_ok_and(|glob| glob.matches(home));
        groups.is_empty() || groups.iter().any(matches)
    };
    if homes.iter().any(|(group, known)| *known == kind && names(group)) {
        return None;
    }
    // Any vendor may have a kind called Service, so another group is wrong only if all of its kinds are known.
    let is_closed = |group: &&str| {
        let is_invalid = !group.contains(GLOB_CHARACTERS) && (!group.contains('.') || group.contains('/'));
        is_invalid || KNOWN.built_in_groups.contains(group)
    };
    let misspelt = homes.iter().find(|(group, _)| names(group)).filter(|_| {
        let is_open = groups.is_empty() || groups.iter().any(|group| group.contains(GLOB_CHARACTERS));
        !is_open || kind.starts_with(char::is_lowercase)
    });
    let is_plural = kind.starts_with(char::is_uppercase) && !KNOWN.kinds.contains_key(&lower);
    let misplaced = homes.first().filter(|_| !groups.is_empty() && groups.iter().all(is_closed) && !is_plural);
    misspelt.or(misplaced).copied()
}

/// The kind that is a slip of the finger away from an unknown one, if all the groups' kinds are known.
fn mistyped(groups: &[&str], kind: &str) -> Option<(&'static str, &'static str)> {
    if kind.contains(GLOB_CHARACTERS) || !groups.iter().all(|group| KNOWN.built_in_groups.contains(group)) {
        return None;
    }
    let near = |(group, known): &(&str, &str)| {
        groups.contains(group) && known.len().abs_diff(kind.len()) <= 1 && strsim::osa_distance(known, kind) == 1
    };
    KNOWN.kinds.values().flatten().copied().filter(near).min()
}

/// Reports a custom kind that is given no group, and so the core one.
fn lacks_group(line: u32, group: &str, kind: &str, fix: impl FnOnce() -> String, report: &mut Report) {
    if group.is_empty()
        && !kind.is_empty()
        && !kind.contains(GLOB_CHARACTERS)
        && !KNOWN.kinds.contains_key(&kind.to_lowercase())
    {
        let cause = format!("{} matches nothing here: with no group it must be a kind of the core group", shown(kind));
        report.error(line, "wrong-group", cause).fix(fix());
    }
}

fn report_kind(line: u32, kind: &str, (group, known): (&str, &str), fix: String, report: &mut Report) {
    let home = if group.is_empty() { "the core group".into() } else { format!("the group `{group}`") };
    let cause = format!("{} matches nothing here: the kind is `{known}`, in {home}", shown(kind));
    report.add(Severity::Error, line, "wrong-group", cause).fix(fix);
}

/// Checks a rule's `apiGroups` and `kinds`.
pub(in crate::config) fn kinds(groups: &[Text], kinds: &[Text], report: &mut Report) {
    let groups: Vec<_> = groups.iter().map(|group| group.value.as_str()).collect();
    for kind in kinds {
        if let Some((group, known)) = meant(&groups, &kind.value) {
            let fix = format!("{{apiGroups: [{}], kinds: [{known}]}}", quoted(group));
            report_kind(kind.line, &kind.value, (group, known), fix, report);
        }
    }
}

/// Checks an entry's `group` and `kind`.
pub(in crate::config) fn group_and_kind(group: &str, kind: &Text, report: &mut Report) {
    if let Some((group, known)) = meant(&[group], &kind.value) {
        let fix = format!("{{group: {}, kind: {known}}}", quoted(group));
        report_kind(kind.line, &kind.value, (group, known), fix, report);
    } else {
        lacks_group(
            kind.line,
            group,
            &kind.value,
            || format!("{{group: GROUP, kind: {:.300}}}", kind.value.as_str()),
            report,
        );
    }
}

/// Checks an override key. False if it cannot match anything.
pub(in crate::config) fn target(name: &Text, target: &str, report: &mut Report) -> bool {
    let (group, kind) = target.split_once('/').unwrap_or(("", target));
    if kind.contains('/') || target == "all" {
        let meant = if target == "all" { "*/*".into() } else { without_version(target, '/') };
        let cause = format!("{} matches nothing: in this block a key is `group/Kind`, `Kind` or `*/*`", shown(target));
        report.error(name.line, "invalid-target", cause).fix(retargeted(name, target, &meant));
        return false;
    }
    if group.is_empty()
        && let Some((group, kind)) = kind.rsplit_once(['.', '_'])
    {
        let cause = format!("{} names a kind of the core group, which has none such", shown(target));
        report.error(name.line, "invalid-target", cause).fix(retargeted(name, target, &format!("{group}/{kind}")));
    } else if let Some((group, known)) = meant(&[group], kind) {
        let meant = if group.is_empty() { known.into() } else { format!("{group}/{known}") };
        report_kind(name.line, kind, (group, known), retargeted(name, target, &meant), report);
    } else {
        lacks_group(name.line, group, kind, || retargeted(name, target, &format!("GROUP/{kind}")), report);
    }
    true
}

/// Checks the override key of a health script, which is looked up in another way.
pub(in crate::config) fn health_target(name: &Text, key: &str, report: &mut Report) {
    if let Some(kind) = key.strip_prefix('/') {
        let cause = "a health script for a core kind is found only under the bare kind";
        report.error(name.line, "invalid-target", cause).fix(retargeted(name, key, kind));
    } else {
        target(name, key, report);
    }
}

/// The key as it should be written, in the form in which it was.
pub(in crate::config) fn retargeted(name: &Text, target: &str, meant: &str) -> String {
    match name.value.strip_suffix(&target.replace('/', "_")) {
        Some(prefix) => format!("{prefix}{}:", meant.replace('/', "_")),
        None => format!("{}:", quoted(meant)),
    }
}

/// The first and last parts of a target such as `apps/v1/Deployment`.
pub(in crate::config) fn without_version(target: &str, separator: char) -> String {
    match (target.split_once(['/', '_']), target.rsplit_once(['/', '_'])) {
        (Some((group, _)), Some((_, kind))) => format!("{group}{separator}{kind}"),
        _ => target.into(),
    }
}
