//! `--events`: what each rule does in a recording.

use std::{collections::BTreeMap, path::Path, ptr};

use foldhash::HashMap;
use refreshd::{decision::refusal, playback::play};
use refreshd_engine::{
    Policy, Reason,
    config::{Finding, Severity},
    ignore::{self, Ignore},
    json::Value,
    marks::Marks,
    rule::{Action, Origin, Rule},
};
use refreshd_server::{Decider, observe::Decided};
use serde::Serialize;

/// What one rule did.
#[derive(Serialize)]
pub(super) struct Usage {
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
    /// The events whose object it selected.
    pub matched: u64,
    /// Those in which it found a field to ignore, or which it excluded or muted.
    pub removed: u64,
    /// How often each jq expression failed, by its source and the failure.
    #[serde(skip)]
    failures: BTreeMap<(String, String), u64>,
}

impl Usage {
    pub(super) fn note(&self) -> &'static str {
        match (self.matched, self.removed) {
            (0, _) => "never matched",
            (_, 0) => "never removed anything",
            _ => "",
        }
    }

    fn count(&mut self, rule: &Rule, decided: &Decided<'_>) {
        self.matched += 1;
        self.removed += u64::from(match (rule.action(), decided.object) {
            (Action::Exclude, _) => decided.decision.reason == Reason::Excluded,
            (Action::Mute, _) => decided.decision.reason == Reason::Muted,
            (Action::Ignore(ignore), object) => object.is_some_and(|object| self.removes(ignore, object.root())),
        });
    }

    fn removes(&mut self, ignore: &Ignore, object: Value<'_>) -> bool {
        for expression in &ignore.jq {
            if let Err(failure) = expression.remove(object, &mut Marks::new(object)) {
                *self.failures.entry((expression.source().into(), failure.to_string())).or_default() += 1;
            }
        }
        is_marked(object, &ignore::mark(object, [ignore]), &ignore::mark(object, []))
    }
}

/// Whether anything in the value is marked, beyond what `always` is.
fn is_marked(value: Value<'_>, marks: &Marks, always: &Marks) -> bool {
    !always.is_removed(value)
        && (marks.is_removed(value)
            || marks.is_blank(value)
            || marks.is_unordered(value)
            || value.children().any(|child| is_marked(child, marks, always)))
}

/// Every rule in force, the busiest first. What failed, the recording included, becomes a finding.
pub(super) fn count(path: &Path, policy: &Policy, findings: &mut Vec<Finding>) -> Vec<Usage> {
    // Clones of a policy share their rules, so a rule's address names it even where two share a line.
    let unused = |rule: &Rule| {
        let (name, origin) = (rule.name.to_string(), rule.origin.clone());
        (ptr::from_ref(rule), Usage { name, origin, matched: 0, removed: 0, failures: BTreeMap::new() })
    };
    let mut usage: HashMap<_, _> = policy.rules().map(unused).collect();
    let mut decider = Decider::new(policy.clone());
    let played = play(path, |step| {
        decider
            .decide(&step.cluster, vec![step.delta], |_, decided| {
                for rule in &decided.decision.rules {
                    usage.entry(ptr::from_ref(*rule)).and_modify(|usage| usage.count(rule, decided));
                }
            })
            .map_err(refusal)
    });
    let recording = Origin { file: path.to_string_lossy().into(), line: 0 };
    findings.extend(policy.lua_over_budget().into_iter().map(|script| Finding {
        origin: recording.clone(),
        severity: Severity::Warning,
        code: "lua-budget",
        cause: format!("a health script passed its budget, so its kinds got the stand-in: {script}"),
        fix: None,
    }));
    if let Err(error) = played {
        // The outermost cause only names the file.
        let causes: Vec<_> =
            error.chain().skip(usize::from(error.chain().len() > 1)).map(ToString::to_string).collect();
        findings.push(Finding::unusable(recording, causes.join(": ")));
    }
    let mut usage: Vec<_> = usage.into_values().collect();
    usage.sort_by_cached_key(|rule| (!rule.removed, !rule.matched, rule.origin.clone(), rule.name.clone()));
    for Usage { origin, matched, failures, .. } in &usage {
        findings.extend(failures.iter().map(|((source, failure), count)| Finding {
            origin: origin.clone(),
            severity: Severity::Warning,
            code: "jq-failed",
            cause: format!("the jq expression `{source}` removed nothing in {count} of {matched} events: {failure}"),
            fix: None,
        }));
    }
    usage
}
