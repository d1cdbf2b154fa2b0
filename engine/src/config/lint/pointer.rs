//! JSON pointers that point at nothing, or at too much.

use super::{
    super::{
        finding::{Report, likely, quoted, shown},
        node::Text,
    },
    hides_all,
};
use crate::matcher::Matcher;

/// Fields that are only ever found under `metadata`.
pub(super) const METADATA: [&str; 6] =
    ["annotations", "labels", "finalizers", "ownerReferences", "managedFields", "creationTimestamp"];

/// The fields of `metadata` that hold a single value. Unlike `name`, they are found nowhere else.
const SCALARS: [&str; 4] = ["resourceVersion", "generation", "generateName", "deletionTimestamp"];
/// The fields at the top of most objects.
const TOP: [&str; 4] = ["metadata", "spec", "status", "data"];
/// Past this a pointer is no slip, and its correction would flood a log.
const MAX_FIX_BYTES: usize = 2048;

/// Reports what is wrong with a pointer in the list `key`, with one fix for all of it.
pub(in crate::config) fn pointer(key: &str, text: &Text, matcher: &Matcher, report: &mut Report) {
    let written = text.value.as_str();
    let mut faults = Vec::new();
    let mut steps: Vec<String> = match written.strip_prefix('/') {
        Some(path) => path.split('/').map(Into::into).collect(),
        None => {
            faults.push(("pointer-start", "does not start with `/`"));
            let is_dotted = written.starts_with(['.', '$']) || !written.contains('/');
            let path = written.trim_start_matches(['.', '$', '#', '/', ' ']);
            if is_dotted { dotted_steps(path) } else { path.split('/').map(Into::into).collect() }
        }
    };
    respell(&mut steps, &mut faults);
    if written.contains('/') && steps.pop_if(|last| last.is_empty()).is_some() {
        faults.push(("pointer-end", "ends with `/`, which names a key that is empty"));
    }
    if steps.iter().any(|step| step.ends_with(']')) {
        faults.push(("pointer-index", "has brackets, but an index is a step of its own"));
        let split = steps.iter().flat_map(|step| step.split('[')).map(|step| step.trim_end_matches(']'));
        steps = split.map(|step| if step.is_empty() { "*" } else { step }.into()).collect();
    }
    if steps.last().is_some_and(|last| last == "-") {
        faults.push(("pointer-index", "ends with `-`, which is past the last item"));
        steps.splice(steps.len() - 1.., ["-1".into()]);
    }
    if let Some(at) = lacks_metadata(&steps, matcher) {
        faults.push(("pointer-metadata", "lacks `/metadata`"));
        steps.insert(at, "metadata".into());
    }
    if matches!(&steps[..], [top, field, _, ..] if top == "metadata"
        && (SCALARS.contains(&field.as_str()) || ["name", "namespace", "uid"].contains(&field.as_str())))
    {
        faults.push(("pointer-string", "reaches into a string, which can only be ignored whole"));
        steps.truncate(2);
    }
    if let Some(at) = string_map(&steps, matcher).map(|map| map + 1).filter(|at| at + 1 < steps.len()) {
        // A key has at most one slash, after a prefix; the keys of `data` have none.
        if !steps[at].contains("~1") && !steps[at - 1].ends_with("ata") {
            faults.push(("pointer-slash", "has a `/` within a key, which must be written `~1`"));
            let name = steps.remove(at + 1);
            steps[at] = format!("{}~1{name}", steps[at].trim_end_matches('\\'));
        }
        if at + 1 < steps.len() {
            faults.push(("pointer-string", "reaches into a string, which can only be ignored whole"));
            steps.truncate(at + 1);
        }
    }
    let mut fix = format!("{key}: [{}]", quoted(&format!("/{}", steps.join("/"))));
    if steps.iter().any(|step| step.contains('*')) {
        faults.push(("pointer-wildcard", "has a `*`, but pointers take no wildcard"));
        fix = format!("jqPathExpressions: [{}]", quoted(&as_jq(&steps)));
    }
    // As in Argo CD, text before the first slash is dropped, so `template/spec` hides all of `spec`.
    let effect = match written.find('/') {
        Some(slash @ 1..) => format!("is read as {}", shown(&written[slash..])),
        _ => "removes nothing".into(),
    };
    for (code, fault) in &faults {
        let cause = format!("the pointer {} {fault}, so it {effect}", shown(written));
        let is_fixable =
            !steps.concat().is_empty() && fix.len() <= MAX_FIX_BYTES && (key == "jsonPointers" || fix.starts_with(key));
        report.error(text.line, code, cause).fix = is_fixable.then(|| fix.clone());
    }
    if key == "jsonPointers" && matches!(written, "/spec" | "/data") {
        hides_all(&written[1..], text, matcher, format!("{key}: [{written}/FIELD]"), report);
    }
}

/// Mends keys that no object has.
fn respell(steps: &mut Vec<String>, faults: &mut Vec<(&'static str, &'static str)>) {
    let mut mend = |step: &mut String, meant: String, code, fault| {
        if std::mem::replace(step, meant) != *step && !faults.contains(&(code, fault)) {
            faults.push((code, fault));
        }
    };
    for step in steps.iter_mut() {
        mend(
            step,
            step.trim().trim_matches(['"', '\'']).into(),
            "pointer-key",
            "has a key with spaces or quotes around it",
        );
        mend(step, step.replace("%2F", "~1").replace("%2f", "~1"), "pointer-slash", "writes `/` as `%2F`, not as `~1`");
    }
    let Some(first) = steps.first_mut() else { return };
    if let Some(top) = TOP.into_iter().find(|top| first.eq_ignore_ascii_case(top)) {
        mend(first, top.into(), "pointer-key", "has a key in the wrong case");
    }
    match &mut steps[..] {
        [top, field, ..] if top == "metadata" => {
            let meant = likely(field, METADATA).unwrap_or(field).to_owned();
            mend(field, meant, "pointer-key", "has a key that is misspelt");
        }
        [first, ..] if first.split_once('.').is_some_and(|(top, _)| TOP.contains(&top)) => {
            faults.push(("pointer-key", "has dots between its steps"));
            *steps = dotted_steps(&steps.join("/"));
        }
        _ => {}
    }
}

/// Where `metadata` is missing: at the top, or in a workload's Pod template.
fn lacks_metadata(steps: &[String], matcher: &Matcher) -> Option<usize> {
    let is_workload = matches!(&matcher.api_groups[..], [group] if matches!(group.pattern(), "apps" | "batch"));
    match steps.iter().take(3).map(String::as_str).collect::<Vec<_>>()[..] {
        [first, ..] if METADATA.contains(&first) || SCALARS.contains(&first) => Some(0),
        ["spec", "template", "annotations" | "labels"] if is_workload => Some(2),
        _ => None,
    }
}

/// The steps of a path written as in jq. All that follows `annotations` or `labels` is one key.
fn dotted_steps(path: &str) -> Vec<String> {
    let end = ["annotations", "labels"].iter().find_map(|map| Some(path.find(map)? + map.len()));
    let (path, key) = path.split_at(end.unwrap_or(path.len()));
    let key = key.trim_matches(['.', '[', ']', '"', '\'']).replace('/', "~1");
    path.split('.').map(Into::into).chain(Some(key).filter(|key| !key.is_empty())).collect()
}

/// Whether the rule is for a kind whose `data` is a map of strings.
pub(super) fn holds_strings(matcher: &Matcher) -> bool {
    matches!(&matcher.kinds[..], [kind] if matches!(kind.pattern(), "ConfigMap" | "Secret"))
}

/// The position of the step that names a map of strings.
fn string_map(steps: &[String], matcher: &Matcher) -> Option<usize> {
    // Some kinds nest more under these names, but not below a key such as `example.com`.
    let has_prefix = |at: usize| steps.get(at + 1).is_some_and(|key| key.contains('.'));
    (0..steps.len()).find(|at| match steps[*at].as_str() {
        "annotations" | "labels" if *at > 0 && steps[at - 1] == "metadata" => true,
        "annotations" | "labels" | "podAnnotations" | "podLabels" => has_prefix(*at),
        "selector" | "nodeSelector" | "limits" | "requests" | "hard" => has_prefix(*at),
        "matchLabels" => true,
        "data" | "stringData" | "binaryData" => *at == 0 && holds_strings(matcher),
        _ => false,
    })
}

/// The jq expression for a pointer with wildcards.
pub(super) fn as_jq(steps: &[String]) -> String {
    let mut expression = String::new();
    for step in steps.iter().map(|step| step.replace("~1", "/").replace("~0", "~")) {
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let dot = if expression.is_empty() { "." } else { "" };
        expression += &if step == "*" {
            format!("{dot}[]?")
        } else if step.contains('*') {
            let pattern = step.split('*').map(regex::escape).collect::<Vec<_>>().join(".*");
            let pattern = serde_json::Value::from(format!("^{pattern}$"));
            format!("{dot} | .[keys[]? | select(test({pattern}))]")
        } else if step.parse::<i64>().is_ok() {
            format!("{dot}[{step}]")
        } else if step.starts_with(char::is_alphabetic) && step.chars().all(is_word) {
            format!(".{step}")
        } else {
            format!(".{}", serde_json::Value::from(step))
        };
    }
    expression
}
