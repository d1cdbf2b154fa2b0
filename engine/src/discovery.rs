//! What a CRD or APIService adds to the cluster's API. When that changes, Argo CD must run discovery again.

use crate::{digest::Digest, health::holds, object::Object};

/// Whether objects of this kind add to the cluster's API.
pub fn defines_api(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("apiextensions.k8s.io", "CustomResourceDefinition") | ("apiregistration.k8s.io", "APIService")
    )
}

/// A digest of what the object serves and whether it is available. It is for kinds that [`defines_api`] accepts.
pub(crate) fn digest(object: &Object<'_>) -> u64 {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::tests::assert_groups;

    #[test]
    fn a_crd_counts_for_what_it_serves() {
        let groups: &[&[&str]] = &[
            &[
                "'spec':{'scope':'Cluster'}",
                "'spec':{'scope':'Cluster','conversion':{'webhook':{'clientConfig':{'caBundle':'x'}}}}",
                "'spec':{'scope':'Cluster'},'metadata':{'labels':{'a':'b'},'annotations':{'a':'b'}}",
            ],
            &["'spec':{'scope':'Namespaced'}"],
            &["'spec':{'versions':[{'name':'v1','schema':{'type':'object'}}]}"],
            &["'spec':{'versions':[{'name':'v1','schema':{'type':'string'}}]}"],
            &["'status':{'acceptedNames':{'plural':'widgets'}}"],
            &["", "'status':{'conditions':[{'type':'Established','status':'False'}]}"],
            &[
                "'status':{'conditions':[{'type':'Established','status':'True'}]}",
                "'status':{'conditions':[{'type':'Established','status':'True','message':'m','lastTransitionTime':'t'}]}",
            ],
        ];
        assert_groups("apiextensions.k8s.io/v1 CustomResourceDefinition", digest, groups);
    }

    #[test]
    fn an_api_service_counts_for_its_backend_and_availability() {
        let groups: &[&[&str]] = &[
            &["", "'spec':{'caBundle':'x'},'status':{'conditions':[{'type':'Available','status':'False'}]}"],
            &["'spec':{'service':{'name':'metrics'}}"],
            &["'status':{'conditions':[{'type':'Available','status':'True'}]}"],
        ];
        assert_groups("apiregistration.k8s.io/v1 APIService", digest, groups);
    }
}
