//! For a kind whose script is not at hand: a digest that changes whenever the script's answer could.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Parts, condition, holds};
use crate::{
    digest::Digest,
    glob::Glob,
    json::{Kind, Value},
    marks::Marks,
    object::Object,
};

/// Labels and annotations that Argo CD's scripts read, though their names speak of no pause.
const MARKERS: [&str; 4] = [
    "cnpg.io/reconciliationLoop",
    "numaplane.numaproj.io/progressive-result-state",
    "rollout.argoproj.io/workload-generation",
    "shoot.gardener.cloud/status",
];

/// The deepest known flag is `spec.updateStrategy.rollingUpdate.paused`.
const FLAG_DEPTH: usize = 3;

/// Whether Argo CD bundles a script for the kind.
pub(super) fn is_scripted(group: &str, kind: &str) -> bool {
    let key = format!("{group}/{kind}");
    let mut patterns = include_str!("scripted-kinds.txt").lines().filter(|line| !line.starts_with('#'));
    patterns.any(|pattern| Glob::new(pattern).is_ok_and(|glob| glob.matches(&key)))
}

pub(super) fn digest(object: &Object<'_>, list_order: &Marks) -> u64 {
    let parts = Parts::of(object);
    let status = Status { generation: parts.generation().as_i64(), list_order };
    Digest::default()
        .number(if parts.status.exists() { status.hash(parts.status, 0) } else { 0 })
        // A hook that is being deleted still goes to its script, which may look at the timestamp.
        .number(u64::from(object.deletion_timestamp().exists()) << 1 | u64::from(status.generation.is_some()))
        .number(spec_flags(parts.spec, 1))
        .number(other_inputs(parts))
        .number(markers(object.annotations()))
        .number(markers(object.labels()))
        .finish()
}

struct Status<'a> {
    generation: Option<i64>,
    list_order: &'a Marks,
}

impl Status<'_> {
    /// As in the fingerprint, a value is hashed under a seed made from its place, and a container adds up its children.
    fn hash(&self, value: Value<'_>, place: u64) -> u64 {
        let kind = value.kind();
        let seed = place ^ (kind as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let sum = match kind {
            Kind::Object => sum(value.children().filter(|member| member.exists()).map(|member| self.member(member))),
            Kind::Array => {
                let step = u64::from(!self.list_order.is_unordered(value));
                let place = |index: u64| xxh3_64(&(index * step).to_le_bytes());
                sum(value.children().zip(0..).map(|(item, index)| self.hash(item, place(index))))
            }
            _ => {
                let scalar = value.canonical_scalar();
                return xxh3_64_with_seed(if is_timestamp(&scalar) { b"\0" } else { &scalar }, seed);
            }
        };
        xxh3_64_with_seed(&sum.to_le_bytes(), seed)
    }

    fn member(&self, value: Value<'_>) -> u64 {
        let key = value.canonical_key();
        let place = xxh3_64(&key);
        if !key.ends_with(b"Generation") {
            return self.hash(value, place);
        }
        // A Rollout writes its generation as a string, which older versions filled with a hash. So a string counts too.
        let (observed, own) = match value.kind() {
            Kind::Number => (value.as_i64(), place),
            _ => (value.text().parse().ok(), self.hash(value, place)),
        };
        Digest::default().number(own).number(u64::from(observed == self.generation)).finish()
    }
}

/// What else the scripts of a few kinds read. A rule may hide these fields from the fingerprint, but not from health.
fn other_inputs(Parts { object, spec, status, .. }: Parts<'_>) -> u64 {
    let paths: &[&str] = match (object.group(), &*object.kind) {
        ("apps.kruise.io" | "game.kruise.io", _) => &["updateStrategy"],
        ("astra.netapp.io", "ExecHook") => &["enabled"],
        ("core.spinkube.dev", "SpinApp") => &["replicas"],
        ("elasticsearch.k8s.elastic.co", "Elasticsearch") => &["nodeSets/count"],
        ("opentelemetry.io", "OpenTelemetryCollector") => &["mode"],
        ("operators.coreos.com", "Subscription") => &["installPlanApproval"],
        ("policy.open-cluster-management.io", "Policy") => &["disabled"],
        ("projectcontour.io", "HTTPProxy") => &["includes"],
        ("source.toolkit.fluxcd.io", "HelmRepository") => &["type"],
        ("sparkoperator.k8s.io", "SparkApplication") => &["dynamicAllocation", "executor/instances", "sparkConf"],
        ("work.karmada.io", _) => &["clusters/name"],
        // Of two conditions that disagree, the older wins.
        ("k8s.keycloak.org", "Keycloak") if holds(status, "Ready") && holds(status, "HasErrors") => {
            let since = |name| condition(status, name).get("lastTransitionTime").text();
            return since("Ready").cmp(&since("HasErrors")) as u64;
        }
        _ => return 0,
    };
    paths.iter().fold(Digest::default(), |digest, path| follow(digest, spec, path)).finish()
}

/// Adds the value at a path, or each of them if the path goes through a list.
fn follow(digest: Digest, value: Value<'_>, path: &str) -> Digest {
    match (value.kind(), path.split_once('/')) {
        (Kind::Array, _) => value.children().fold(digest, |digest, item| follow(digest, item, path)),
        (_, Some((key, rest))) => follow(digest, value.get(key), rest),
        (_, None) => digest.value(value.get(path)),
    }
}

fn spec_flags(parent: Value<'_>, depth: usize) -> u64 {
    if parent.kind() != Kind::Object || depth > FLAG_DEPTH {
        return 0;
    }
    sum(parent.children().map(|field| {
        let key = field.canonical_key();
        if names_a_pause(&key) {
            return flag(field);
        }
        match spec_flags(field, depth + 1) {
            0 => 0,
            nested => xxh3_64_with_seed(&key, nested),
        }
    }))
}

fn markers(map: Value<'_>) -> u64 {
    let counts = |key: &[u8]| names_a_pause(key) || MARKERS.iter().any(|marker| marker.as_bytes() == key);
    sum(map.children().filter(|entry| counts(&entry.canonical_key())).map(flag))
}

fn flag(field: Value<'_>) -> u64 {
    Digest::default().text(&field.key()).value(field).finish()
}

/// Whether the key holds `pause` or `suspend`, either of which may start with a capital.
fn names_a_pause(key: &[u8]) -> bool {
    let around = |at: usize, before: usize| at.checked_sub(before).map(|start| &key[start..]);
    memchr::memchr_iter(b'u', key).any(|at| {
        matches!(around(at, 2), Some([b'p' | b'P', b'a', b'u', b's', b'e', ..]))
            || matches!(around(at, 1), Some([b's' | b'S', b'u', b's', b'p', b'e', b'n', b'd', ..]))
    })
}

/// Whether the whole text is an RFC 3339 time. A message that merely holds one counts in full.
fn is_timestamp(text: &[u8]) -> bool {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, ..] = text else { return false };
    text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b':' | b'.' | b'+' | b'T' | b'Z'))
}

fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
