//! `--cases`: puts each step to the service's own decider, and compares the answer.

use std::{collections::BTreeMap, fmt::Display, path::PathBuf};

use anyhow::Context;
use refreshd::{decision::refusal, flags::server::cluster};
use refreshd_client::DeltaType;
use refreshd_engine::{
    Change, Level, Policy, Reason,
    config::{
        Finding, Severity,
        cases::{self, Case, Event, Expected},
    },
};
use refreshd_proto::{reason_name, v1};
use refreshd_server::{Decider, observe::Decided, source::files, wire};
use serde::Serialize;

/// How many cases ran.
#[derive(Default, Serialize)]
pub(super) struct Tally {
    pub passed: u64,
    pub failed: u64,
}

/// Each wrong answer becomes a finding.
pub(super) fn run(paths: &[PathBuf], policy: &Policy, findings: &mut Vec<Finding>) -> anyhow::Result<Tally> {
    let mut tally = Tally::default();
    for path in paths {
        let text = files::read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (cases, faults) = cases::read(&path.to_string_lossy(), &text, policy);
        findings.extend(faults);
        for case in &cases {
            let found = run_case(case, policy).with_context(|| format!("cannot run the case `{}`", case.name))?;
            let failed = found.iter().any(|finding| finding.severity != Severity::Warning);
            *if failed { &mut tally.failed } else { &mut tally.passed } += 1;
            findings.extend(found);
        }
    }
    Ok(tally)
}

fn run_case(case: &Case, policy: &Policy) -> anyhow::Result<Vec<Finding>> {
    let (mut events, mut findings) = (case.events.iter(), Vec::new());
    Decider::new(policy.clone())
        .decide(&cluster(&case.cluster), case.events.iter().map(delta).collect(), |_, decided| {
            let expected = events.next().and_then(|event| event.expected.as_ref());
            findings.extend(expected.and_then(|expected| judge(&case.name, expected, decided)));
        })
        .map_err(refusal)?;
    Ok(findings)
}

fn delta(event: &Event) -> v1::Delta {
    let change = match event.change {
        Change::Listed => DeltaType::Listed,
        Change::Added => DeltaType::Added,
        Change::Modified => DeltaType::Modified,
        Change::Deleted => DeltaType::Deleted,
    };
    let (object, previous_version) = (event.object.to_string().into(), event.previous_version.clone());
    v1::Delta { r#type: change.into(), object, previous_version, ..v1::Delta::default() }
}

fn judge(name: &str, expected: &Expected, decided: &Decided<'_>) -> Option<Finding> {
    let (decision, name) = (&decided.decision, if name.is_empty() { "the case".into() } else { format!("`{name}`") });
    let apps: BTreeMap<_, _> = decision.apps.iter().map(|refresh| (refresh.app.clone(), refresh.level)).collect();
    let reason = reason_name(wire::reason(decided));
    let is_right = expected.apps.as_ref().map_or(decision.reason.refreshes(), |expected| {
        *expected == apps && expected.is_empty() != decision.reason.refreshes()
    });
    let (severity, code, cause) = if !is_right
        || expected.rediscover != decision.rediscover
        || expected.reason.as_ref().is_some_and(|expected| expected != reason)
    {
        let wanted = answer(expected.apps.as_ref(), expected.rediscover, expected.reason.as_deref());
        let apps = (!apps.is_empty() || !decision.reason.refreshes()).then_some(&apps);
        let rules: Vec<_> = decision.rules.iter().map(|rule| format!("{} at {}", rule.name, rule.origin)).collect();
        let rules = if rules.is_empty() { "none".into() } else { rules.join(", ") };
        let got = answer(apps, decision.rediscover, Some(reason));
        (
            Severity::Error,
            "case-failed",
            format!("{name}: expected {wanted}, but got {got}; rules that matched: {rules}"),
        )
    } else if matches!(decision.reason, Reason::NoApp | Reason::OtherCluster) && expected.reason.is_none() {
        let cause =
            format!("{name}: no app sees the object, so this tests no rule; give it an `app`, or `reason: {reason}`");
        (Severity::Warning, "case-vacuous", cause)
    } else {
        return None;
    };
    Some(Finding { origin: expected.origin.clone(), severity, code, cause, fix: None })
}

fn answer(apps: Option<&BTreeMap<impl Display, Level>>, rediscover: bool, reason: Option<&str>) -> String {
    let at = |(app, level): (_, &Level)| format!("{app} at {}", if *level == Level::Tree { "tree" } else { "compare" });
    let verdict = match apps {
        None => "a refresh".into(),
        Some(apps) if apps.is_empty() => "a skip".into(),
        Some(apps) => format!("a refresh of {}", apps.iter().map(at).collect::<Vec<_>>().join(" and ")),
    };
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{verdict}{reason}{}", if rediscover { " with rediscover" } else { "" })
}
