//! What a CRD or APIService adds to the cluster's API. When that changes, Argo CD must run discovery again.

use crate::{digest::Digest, health::holds, object::Object};

/// Whether objects of this kind add to the cluster's API.
pub fn defines_api(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("apiextensions.k8s.io", "CustomResourceDefinition") | ("apiregistration.k8s.io", "APIService")
    )
}

/// A digest of what the object serves and whether it is available; 0 unless it [`defines_api`].
pub fn digest(object: &Object<'_>) -> u64 {
    if !defines_api(object.group(), &object.kind) {
        return 0;
    }
    let [spec, status] = object.root().fields(["spec", "status"]);
    // All but how the server is trusted or how versions are converted, so that a field of the future counts.
    let served = spec
        .children()
        .filter(|field| !matches!(&*field.key(), "caBundle" | "insecureSkipTLSVerify" | "conversion"))
        .map(|field| Digest::default().text(&field.key()).value(field).finish())
        .fold(0, u64::wrapping_add);
    let available = holds(status, if object.kind == "APIService" { "Available" } else { "Established" });
    // Discovery lists the names that were accepted, which follow those of the spec in a later event.
    Digest::default().number(served).value(status.get("acceptedNames")).number(available.into()).finish()
}
