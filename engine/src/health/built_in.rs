//! The checks that Argo CD has in Go, and those for CronJob and PodDisruptionBudget, which most clusters have.

use super::{DEGRADED, HEALTHY, PROGRESSING, SUSPENDED, UNKNOWN, condition, count, holds, pod};
use crate::{
    json::{Document, Kind, Value},
    object::Object,
};

/// The check for one kind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Check {
    /// Any other version is Unknown. Empty if every version is supported.
    api_versions: &'static [&'static str],
    status: fn(Parts<'_>) -> &'static str,
}

/// An object and its top-level fields.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub(crate) object: &'a Object<'a>,
    metadata: Value<'a>,
    pub(crate) spec: Value<'a>,
    pub(crate) status: Value<'a>,
}

impl<'a> Parts<'a> {
    pub(crate) fn of(object: &'a Object<'a>) -> Self {
        let [metadata, spec, status] = object.root().fields(["metadata", "spec", "status"]);
        Self { object, metadata, spec, status }
    }

    pub(super) fn generation(self) -> Value<'a> {
        self.metadata.get("generation")
    }

    fn is_unobserved(self) -> bool {
        count(self.generation()) > count(self.status.get("observedGeneration"))
    }

    fn lacks_replicas(self, present: Value<'_>) -> bool {
        self.spec.get("replicas").as_i64().is_some_and(|wanted| count(present) < wanted)
    }
}

impl Check {
    pub(super) fn find(group: &str, kind: &str) -> Option<Self> {
        let check = |api_versions, status| Some(Self { api_versions, status });
        match (group, kind) {
            ("apps", "Deployment") => check(&["apps/v1"], deployment),
            ("apps", "StatefulSet") => check(&["apps/v1"], stateful_set),
            ("apps", "DaemonSet") => check(&["apps/v1"], daemon_set),
            ("apps", "ReplicaSet") => check(&["apps/v1"], replica_set),
            ("", "Pod") => check(&["v1"], pod::status),
            ("", "Service") => check(&["v1"], service),
            ("", "PersistentVolumeClaim") => check(&["v1"], volume_claim),
            ("batch", "Job") => check(&["batch/v1"], job),
            ("batch", "CronJob") => check(&[], cron_job),
            ("networking.k8s.io" | "extensions", "Ingress") => check(&[], ingress),
            ("autoscaling", "HorizontalPodAutoscaler") => check(&["autoscaling/v1", "autoscaling/v2"], autoscaler),
            ("apiregistration.k8s.io", "APIService") => {
                check(&["apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1beta1"], api_service)
            }
            ("argoproj.io", "Workflow") => check(&[], workflow),
            ("policy", "PodDisruptionBudget") => check(&[], disruption_budget),
            _ => None,
        }
    }

    pub(super) fn assess(self, object: &Object<'_>) -> &'static str {
        let supported = self.api_versions.is_empty() || self.api_versions.contains(&&*object.api_version);
        if supported { (self.status)(Parts::of(object)) } else { UNKNOWN }
    }
}

fn progressing_if(waiting: bool) -> &'static str {
    if waiting { PROGRESSING } else { HEALTHY }
}

fn deployment(parts: Parts<'_>) -> &'static str {
    if parts.spec.get("paused").is_true() {
        SUSPENDED
    } else if parts.is_unobserved() {
        PROGRESSING
    } else if condition(parts.status, "Progressing").get("reason").is("ProgressDeadlineExceeded") {
        DEGRADED
    } else {
        let [all, updated, available] = parts.status.fields(["replicas", "updatedReplicas", "availableReplicas"]);
        progressing_if(
            parts.lacks_replicas(updated) || count(all) > count(updated) || count(available) < count(updated),
        )
    }
}

fn stateful_set(parts: Parts<'_>) -> &'static str {
    let Parts { spec, status, .. } = parts;
    let [strategy, rolling] = spec.get("updateStrategy").fields(["type", "rollingUpdate"]);
    if count(status.get("observedGeneration")) == 0
        || parts.is_unobserved()
        || parts.lacks_replicas(status.get("readyReplicas"))
    {
        PROGRESSING
    } else if strategy.is("RollingUpdate") && rolling.exists() {
        let sizes = spec.get("replicas").as_i64().zip(rolling.get("partition").as_i64());
        let updated = count(status.get("updatedReplicas"));
        progressing_if(sizes.is_some_and(|(wanted, partition)| updated < wanted.saturating_sub(partition)))
    } else {
        let [update, current] = status.fields(["updateRevision", "currentRevision"]);
        progressing_if(!strategy.is("OnDelete") && update.text() != current.text())
    }
}

fn daemon_set(parts: Parts<'_>) -> &'static str {
    let [desired, updated, available] =
        parts.status.fields(["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"]).map(count);
    let on_delete = parts.spec.get("updateStrategy").get("type").is("OnDelete");
    progressing_if(parts.is_unobserved() || (!on_delete && updated.min(available) < desired))
}

fn replica_set(parts: Parts<'_>) -> &'static str {
    if parts.is_unobserved() {
        PROGRESSING
    } else if holds(parts.status, "ReplicaFailure") {
        DEGRADED
    } else {
        progressing_if(parts.lacks_replicas(parts.status.get("availableReplicas")))
    }
}

fn job(Parts { status, .. }: Parts<'_>) -> &'static str {
    // Argo CD looks at the status of no condition but Suspended.
    if condition(status, "Failed").exists() {
        DEGRADED
    } else if holds(status, "Suspended") {
        SUSPENDED
    } else {
        progressing_if(!condition(status, "Complete").exists() && !condition(status, "Suspended").exists())
    }
}

fn cron_job(Parts { spec, status, .. }: Parts<'_>) -> &'static str {
    let [active, succeeded, scheduled] = status.fields(["active", "lastSuccessfulTime", "lastScheduleTime"]);
    if spec.get("suspend").is_true() {
        HEALTHY
    } else if is_empty(active) && succeeded.exists() && succeeded.text() < scheduled.text() {
        DEGRADED
    } else {
        progressing_if(!status.exists())
    }
}

fn service(parts: Parts<'_>) -> &'static str {
    if parts.spec.get("type").is("LoadBalancer") { ingress(parts) } else { HEALTHY }
}

fn ingress(parts: Parts<'_>) -> &'static str {
    progressing_if(is_empty(parts.status.get("loadBalancer").get("ingress")))
}

fn volume_claim(parts: Parts<'_>) -> &'static str {
    match &*parts.status.get("phase").text() {
        "Bound" => HEALTHY,
        "Pending" => PROGRESSING,
        "Lost" => DEGRADED,
        _ => UNKNOWN,
    }
}

fn autoscaler(parts: Parts<'_>) -> &'static str {
    if parts.object.api_version == "autoscaling/v2" {
        return autoscaler_conditions(parts.status.get("conditions"));
    }
    let Some(text) = parts.object.annotations().get("autoscaling.alpha.kubernetes.io/conditions").as_str() else {
        return PROGRESSING;
    };
    match Document::parse(text.as_bytes()) {
        Ok(list) if matches!(list.root().kind(), Kind::Array | Kind::Null) => autoscaler_conditions(list.root()),
        _ => UNKNOWN,
    }
}

fn autoscaler_conditions(conditions: Value<'_>) -> &'static str {
    let mut health = PROGRESSING;
    for condition in conditions.children() {
        let [name, reason, status] = condition.fields(["type", "reason", "status"]).map(Value::text);
        match (&*name, &*reason) {
            ("AbleToScale", "FailedGetScale" | "FailedUpdateScale")
            | (
                "ScalingActive",
                "FailedGetResourceMetric"
                | "FailedGetObjectMetric"
                | "FailedGetPodsMetric"
                | "FailedGetExternalMetric"
                | "FailedComputeMetricsReplicas"
                | "InvalidSelector",
            ) => return DEGRADED,
            ("AbleToScale" | "ScalingLimited", _) if status == "True" => health = HEALTHY,
            _ => {}
        }
    }
    health
}

fn api_service(parts: Parts<'_>) -> &'static str {
    progressing_if(!holds(parts.status, "Available"))
}

fn workflow(parts: Parts<'_>) -> &'static str {
    match &*parts.status.get("phase").text() {
        "" | "Pending" | "Running" => PROGRESSING,
        "Succeeded" => HEALTHY,
        "Failed" | "Error" => DEGRADED,
        _ => UNKNOWN,
    }
}

fn disruption_budget(parts: Parts<'_>) -> &'static str {
    let conditions = parts.status.get("conditions");
    let fails =
        |condition: Value<'_>| condition.get("status").is("False") && !condition.get("reason").is("InsufficientPods");
    if conditions.children().any(fails) { DEGRADED } else { progressing_if(is_empty(conditions)) }
}

fn is_empty(list: Value<'_>) -> bool {
    list.children().next().is_none()
}
