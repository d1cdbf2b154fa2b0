//! A Pod's health, and the message that the resource tree shows beside it.

use super::{DEGRADED, HEALTHY, PROGRESSING, Parts, UNKNOWN, count, holds};
use crate::{digest::Digest, json::Value, tracking::HOOKS};

pub(super) fn status(pod: Parts<'_>) -> &'static str {
    let [phase, containers] = pod.status.fields(["phase", "containerStatuses"]);
    let long_running = is_long_running(pod);
    if long_running && stuck(containers).next().is_some() {
        return DEGRADED;
    }
    let has_ended_before = |container: Value<'_>| container.get("lastState").get("terminated").exists();
    match &*phase.text() {
        "Pending" => PROGRESSING,
        "Succeeded" => HEALTHY,
        "Failed" => DEGRADED,
        "Running" if long_running && holds(pod.status, "Ready") => HEALTHY,
        "Running" if long_running && containers.children().any(has_ended_before) => DEGRADED,
        "Running" if long_running || matches!(&*pod.spec.get("restartPolicy").text(), "OnFailure" | "Never") => {
            PROGRESSING
        }
        _ => UNKNOWN,
    }
}

/// A digest of the Pod's own message and of what else its health message is made from.
pub(crate) fn message(pod: Parts<'_>) -> u64 {
    let [phase, message, init_containers, containers] =
        pod.status.fields(["phase", "message", "initContainerStatuses", "containerStatuses"]);
    let mut digest = Digest::default().text(&message.text());
    let mut stuck = stuck(containers).peekable();
    if stuck.peek().is_some() && is_long_running(pod) {
        digest = stuck.fold(digest, |digest, waiting| digest.value(waiting.get("message")));
    }
    if phase.is("Failed") {
        let failure = init_containers.children().chain(containers.children()).find_map(failure);
        digest = digest.number(failure.unwrap_or_default().finish());
    }
    digest.finish()
}

/// Why a container failed, if it did.
fn failure(container: Value<'_>) -> Option<Digest> {
    let [message, reason, code] = container.get("state").get("terminated").fields(["message", "reason", "exitCode"]);
    if !message.text().is_empty() {
        Some(Digest::default().value(message))
    } else if reason.is("OOMKilled") {
        Some(Digest::default().value(reason))
    } else {
        (count(code) != 0).then(|| Digest::default().value(container.get("name")).value(code))
    }
}

/// The `waiting` states of the containers that cannot start.
fn stuck(containers: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    containers.children().map(|container| container.get("state").get("waiting")).filter(|waiting| {
        let reason = waiting.get("reason").text();
        reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff")
    })
}

fn is_long_running(pod: Parts<'_>) -> bool {
    let annotations = pod.object.annotations();
    pod.spec.get("restartPolicy").is("Always")
        || (annotations.get("argocd.argoproj.io/ignore-restart-policy").is("true") && !is_hook(annotations))
}

fn is_hook(annotations: Value<'_>) -> bool {
    let [own, helm] = annotations.fields(HOOKS);
    let Some(phases) = own.as_str() else {
        return helm.exists() && !helm.is("crd-install");
    };
    let names = |wanted: &[&str]| phases.split(',').any(|phase| wanted.contains(&phase.trim()));
    !names(&["Skip"]) || names(&["PreSync", "Sync", "PostSync", "SyncFail"])
}
