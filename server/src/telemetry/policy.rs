//! Reports on the policy in force, whatever its source: its size, its faults, and code that passed its budget.

use std::{collections::HashSet, time::Duration};

use opentelemetry::KeyValue;
use refreshd_engine::config::{Finding, Severity};

use super::metrics::{gauge, meter};
use crate::{PolicyHandle, wire};

const BUDGET_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// More at once would bury the rest of the log.
const MAX_LOGGED_FINDINGS: usize = 100;

/// Logs each of a source's findings when it first appears, and keeps their number in a metric.
#[derive(Debug, Default)]
pub(crate) struct Findings(HashSet<Finding>);

impl Findings {
    /// Takes all the findings of the policy that has just come into force.
    pub fn report(&mut self, findings: Vec<Finding>) {
        let mut new = findings.iter().filter(|finding| !self.0.contains(finding));
        for finding in new.by_ref().take(MAX_LOGGED_FINDINGS) {
            let (code, text) = (finding.code, finding.to_string());
            match finding.severity {
                Severity::Warning => tracing::warn!(code, finding = text, "the configuration may not work as meant"),
                _ => tracing::error!(code, finding = text, "part of the configuration is not in force"),
            }
        }
        if let more @ 1.. = new.count() {
            tracing::warn!(more, "there are more findings, which `refreshd check` lists");
        }
        let findings: HashSet<_> = findings.into_iter().collect();
        // It takes differences, since files and Kubernetes may both be sources.
        let meter = meter();
        let total = meter.i64_up_down_counter("refreshd.policy.findings");
        let total = total.with_description("Faults in the configuration in force.").build();
        for (severity, is_warning) in [("warning", true), ("error", false)] {
            let [old, new] = [&self.0, &findings].map(|all| {
                all.iter().filter(|finding| (finding.severity == Severity::Warning) == is_warning).count() as i64
            });
            total.add(new - old, &[KeyValue::new("severity", severity)]);
        }
        self.0 = findings;
    }
}

/// Records for how long edits in Kubernetes may have gone unseen.
pub(crate) fn staleness(time: Duration) {
    let meter = meter();
    let gauge = meter.f64_gauge("refreshd.policy.staleness").with_unit("s");
    let gauge = gauge.with_description("For how long a watch of the policy in Kubernetes has been broken; else 0.");
    gauge.build().record(time.as_secs_f64(), &[]);
}

/// Reports for ever.
pub(super) async fn watch(handle: PolicyHandle) {
    let observed = handle.clone();
    meter()
        .u64_observable_gauge("refreshd.policy.applications")
        .with_description("Applications in the policy in force; absent until there is one.")
        .with_callback(move |gauge| {
            if let Some(policy) = observed.current() {
                gauge.observe(policy.apps().len() as u64, &[]);
            }
        })
        .build();
    let observed = handle.clone();
    meter()
        .u64_observable_gauge("refreshd.policy.info")
        .with_description("1, with the digest of the policy in force, on which replicas should agree.")
        .with_callback(move |gauge| {
            if let Some(policy) = observed.current() {
                gauge.observe(1, &[KeyValue::new("digest", wire::policy_digest(&policy))]);
            }
        })
        .build();

    let over_budget = gauge("refreshd.policy.over_budget", "jq expressions and Lua scripts that passed their budget.");
    let mut logged = HashSet::new();
    loop {
        if let Some(policy) = handle.current() {
            for (language, effect, places) in [
                ("jq", "a jq expression passed its budget, and removes nothing when it does", policy.jq_over_budget()),
                ("lua", "a health script passed its budget, so its kinds get the stand-in", policy.lua_over_budget()),
            ] {
                over_budget.record(places.len() as u64, &[KeyValue::new("language", language)]);
                for place in places.into_iter().filter(|place| logged.insert(place.clone())) {
                    tracing::warn!(language, place, "{effect}");
                }
            }
        }
        tokio::time::sleep(BUDGET_CHECK_INTERVAL).await;
    }
}
