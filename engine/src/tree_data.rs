//! The status that Argo CD's resource tree shows, which can change while health does not.

use std::borrow::Cow;

use crate::{
    digest::Digest,
    fingerprint,
    health::{self, Parts, condition, count, holds},
    json::Value,
    object::Object,
};

/// How many containers of a spec are searched for a name. No real Pod comes near it; it keeps the cost linear.
const MAX_SEARCHED: usize = 256;

/// A digest of the status that the tree shows for this object; 0 for a kind of which it shows none.
pub(crate) fn digest(object: &Object<'_>) -> u64 {
    let status = || object.root().get("status");
    match (object.group(), &*object.kind) {
        ("", "Pod") => pod(Parts::of(object)),
        ("", "Service") | ("networking.k8s.io" | "extensions", "Ingress") => {
            addresses(status().get("loadBalancer").get("ingress"), ["hostname", "ip"])
        }
        ("gateway.networking.k8s.io", "Gateway") => addresses(status().get("addresses"), ["type", "value"]),
        _ => 0,
    }
}

fn addresses(list: Value<'_>, shown: [&str; 2]) -> u64 {
    list.children().flat_map(|address| address.fields(shown)).fold(Digest::default(), Digest::value).finish()
}

/// The word that `kubectl get pods` prints under STATUS.
enum Reason<'a> {
    Text(Cow<'a, str>),
    Signal(i64),
    ExitCode(i64),
    /// How many init containers are done.
    Progress(usize),
}

/// What the tree says of a Pod's containers.
struct Summary<'a> {
    reason: Reason<'a>,
    /// The reason is an init container's.
    initializing: bool,
    ready: u64,
    restarts: i64,
    /// A sum over the containers whose resources are not yet those of their spec.
    resizes: u64,
}

/// One entry of `containerStatuses` or `initContainerStatuses`.
struct Container<'a> {
    spec: Value<'a>,
    ready: bool,
    started: bool,
    running: bool,
    waiting: Cow<'a, str>,
    terminated: Value<'a>,
}

impl<'a> Container<'a> {
    fn end(&self) -> Reason<'a> {
        let [reason, signal, code] = self.terminated.fields(["reason", "signal", "exitCode"]);
        match (reason.text(), count(signal)) {
            (reason, _) if !reason.is_empty() => Reason::Text(reason),
            (_, 0) => Reason::ExitCode(count(code)),
            (_, signal) => Reason::Signal(signal),
        }
    }
}

fn pod(pod: Parts<'_>) -> u64 {
    let [phase, own_reason, init_statuses, statuses] =
        pod.status.fields(["phase", "reason", "initContainerStatuses", "containerStatuses"]);
    let [init_specs, specs] = pod.spec.fields(["initContainers", "containers"]);
    let reason = if condition(pod.status, "PodScheduled").get("reason").is("SchedulingGated") {
        "SchedulingGated".into()
    } else {
        Some(own_reason.text()).filter(|reason| !reason.is_empty()).unwrap_or_else(|| phase.text())
    };
    let mut summary = Summary { reason: Reason::Text(reason), initializing: false, ready: 0, restarts: 0, resizes: 0 };
    summary.add_init_containers(init_statuses, init_specs);
    if !summary.initializing || holds(pod.status, "Initialized") {
        summary.add_containers(statuses, specs);
    }
    let ended = phase.is("Succeeded") || phase.is("Failed");
    if pod.object.deletion_timestamp().exists() && (own_reason.is("NodeLost") || !ended) {
        summary.set(Reason::Text(if own_reason.is("NodeLost") { "Unknown" } else { "Terminating" }.into()), false);
    }
    // While a resize is pending the tree shows the larger of the old and new requests, unless it can never be done.
    let infeasible = summary.resizes != 0 && condition(pod.status, "PodResizePending").get("reason").is("Infeasible");
    let digest = Digest::default().number(health::pod::message(pod));
    match summary.reason {
        Reason::Text(text) => digest.text(&text),
        Reason::Signal(signal) => digest.text("Signal").number(signal.cast_unsigned()),
        Reason::ExitCode(code) => digest.text("ExitCode").number(code.cast_unsigned()),
        Reason::Progress(done) => digest.number(done as u64),
    }
    .number(summary.ready << 3 | u64::from(summary.initializing) << 2 | u64::from(ended) << 1 | u64::from(infeasible))
    .number(summary.restarts.cast_unsigned())
    .number(summary.resizes)
    .finish()
}

impl<'a> Summary<'a> {
    fn set(&mut self, reason: Reason<'a>, initializing: bool) {
        (self.reason, self.initializing) = (reason, initializing);
    }

    /// Reads a container's status, and counts its restarts and its resize.
    fn read(&mut self, status: Value<'a>, specs: Value<'a>) -> Container<'a> {
        let [name, state, ready, started, restarts, resources, allocated] =
            status.fields(["name", "state", "ready", "started", "restartCount", "resources", "allocatedResources"]);
        let [running, waiting, terminated] = state.fields(["running", "waiting", "terminated"]);
        let name = name.text();
        let spec =
            specs.children().take(MAX_SEARCHED).find(|spec| spec.get("name").is(&name)).unwrap_or(specs.missing());
        let wanted = spec.get("resources").get("requests");
        for actual in [resources.get("requests"), allocated] {
            if actual.exists() && actual.raw() != wanted.raw() {
                let digest = fingerprint::of_value(actual);
                self.resizes =
                    self.resizes.wrapping_add(if digest == fingerprint::of_value(wanted) { 0 } else { digest });
            }
        }
        self.restarts = self.restarts.wrapping_add(count(restarts));
        let (ready, started, running) = (ready.is_true(), started.is_true(), running.exists());
        Container { spec, ready, started, running, waiting: waiting.get("reason").text(), terminated }
    }

    /// Goes through them up to the first that is not done.
    fn add_init_containers(&mut self, statuses: Value<'a>, specs: Value<'a>) {
        for (index, status) in statuses.children().enumerate() {
            let container = self.read(status, specs);
            let reason = if container.terminated.exists() && count(container.terminated.get("exitCode")) == 0 {
                continue;
            } else if container.started && container.spec.get("restartPolicy").is("Always") {
                self.ready += u64::from(container.ready);
                continue;
            } else if container.terminated.exists() {
                container.end()
            } else if matches!(&*container.waiting, "" | "PodInitializing") {
                Reason::Progress(index)
            } else {
                Reason::Text(container.waiting)
            };
            return self.set(reason, true);
        }
    }

    /// The first container that waits or has ended gives the reason.
    fn add_containers(&mut self, statuses: Value<'a>, specs: Value<'a>) {
        let (mut first, mut running) = (None, 0);
        for status in statuses.children() {
            let container = self.read(status, specs);
            if !container.waiting.is_empty() {
                first.get_or_insert(Reason::Text(container.waiting));
            } else if container.terminated.exists() {
                first.get_or_insert_with(|| container.end());
            } else {
                running += u64::from(container.ready && container.running);
            }
        }
        self.ready += running;
        match first {
            Some(Reason::Text(text)) if text == "Completed" && running > 0 => {
                self.set(Reason::Text("Running".into()), false);
            }
            Some(reason) => self.set(reason, false),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests;
