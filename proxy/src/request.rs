//! Tells the cluster cache's lists and watches, and writes, from every other request. In doubt it is another.

use http::{Method, header, request::Parts};
use percent_encoding::percent_decode_str;
use refreshd_engine::ObjectKey;

/// What a request is for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// `token` is empty for the first page.
    List {
        collection: Collection,
        token: String,
    },
    Watch {
        collection: Collection,
        version: String,
        bookmarks: bool,
    },
    /// It may change the object that has this [`Collection::key`].
    Write(ObjectKey),
    Other,
}

/// A kind's objects, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Collection {
    group: String,
    plural: String,
    namespace: String,
}

impl Collection {
    /// Names an object as a path does, by its kind's plural.
    pub fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        ObjectKey::new(&self.group, &self.plural, namespace, name)
    }
}

impl Purpose {
    pub fn collection(&self) -> Option<Collection> {
        match self {
            Self::List { collection, .. } | Self::Watch { collection, .. } => Some(collection.clone()),
            Self::Write(_) | Self::Other => None,
        }
    }
}

/// `prefix` is what comes before `/api` in the cluster's paths.
pub(crate) fn purpose(head: &Parts, prefix: &str) -> Purpose {
    let Some((collection, name)) = head.uri.path().strip_prefix(prefix).and_then(locate) else { return Purpose::Other };
    let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    if let Some(name) = name {
        let writes = !head.method.is_safe() && !query.into_iter().any(|(key, value)| key == "dryRun" && value == "All");
        return if writes { Purpose::Write(collection.key(&collection.namespace, &name)) } else { Purpose::Other };
    }
    let steers = collection.group == "argoproj.io" && matches!(&*collection.plural, "applications" | "appprojects");
    if steers || !is_like_the_cache(head) {
        return Purpose::Other;
    }

    let (mut watch, mut bookmarks, mut paged, mut version, mut token) = Default::default();
    for (key, value) in query {
        match (&*key, &*value) {
            ("watch", "true" | "1") => watch = true,
            ("allowWatchBookmarks", _) => bookmarks = value == "true",
            ("resourceVersion", _) => version = Some(value.into_owned()),
            ("limit", _) => paged = true,
            ("continue", _) => token = Some(value.into_owned()),
            ("timeout", _) => {}
            _ => return Purpose::Other,
        }
    }
    match (watch, version) {
        // From "" or "0", a watch starts with what there is, which the caller may or may not have.
        (true, Some(version)) if !paged && token.is_none() && !matches!(&*version, "" | "0") => {
            Purpose::Watch { collection, version, bookmarks }
        }
        (false, None) => Purpose::List { collection, token: token.unwrap_or_default() },
        _ => Purpose::Other,
    }
}

/// The collection that a path is in, and the object's name unless it is the collection's own.
fn locate(path: &str) -> Option<(Collection, Option<String>)> {
    let segments: Vec<_> = path.split('/').collect();
    let (group, rest) = match &segments[..] {
        ["", "api", _, rest @ ..] => ("", rest),
        ["", "apis", group, _, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (namespace, plural, name) = match *rest {
        ["watch", ..] => return None,
        ["namespaces", name, "status" | "finalize"] => ("", "namespaces", Some(name)),
        ["namespaces", namespace, plural, ref rest @ ..] => (namespace, plural, rest.first().copied()),
        [plural, ref rest @ ..] if !plural.is_empty() => ("", plural, rest.first().copied()),
        _ => return None,
    };
    let collection = Collection { group: group.into(), plural: plural.into(), namespace: namespace.into() };
    Some((collection, name.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned())))
}

/// The cache asks for whole objects in JSON, under client-go's default User-Agent. Argo CD's informers name its own
/// version instead, and kubectl, which has the default, must see all there is.
fn is_like_the_cache(head: &Parts) -> bool {
    let agent = head.headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let is_json = |range: &str| matches!(range.trim(), "application/json" | "*/*");
    let mut accepted = head.headers.get_all(header::ACCEPT).iter();
    head.method == Method::GET
        && agent.contains(") kubernetes/")
        && !["kubectl", "oc/"].iter().any(|command| agent.starts_with(command))
        && accepted.all(|ranges| ranges.to_str().is_ok_and(|ranges| ranges.split(',').all(is_json)))
        && !head.headers.contains_key(header::UPGRADE)
}

#[cfg(test)]
mod tests {
    use http::Request;

    use super::*;

    const CACHE: &str = "argocd-application-controller/v0.0.0 (linux/amd64) kubernetes/$Format";

    fn read(method: &str, url: &str, agent: &str, accept: &str) -> Purpose {
        let request = Request::builder().method(method).uri(url).header("user-agent", agent).header("accept", accept);
        purpose(&request.body(()).unwrap().into_parts().0, "")
    }

    #[test]
    fn only_the_cluster_caches_lists_and_watches_are_filtered() {
        let is_filtered = |url, agent, accept| read("GET", url, agent, accept).collection().is_some();
        for (url, expected) in [
            ("/api/v1/pods?limit=500", true),
            ("/api/v1/namespaces?limit=500&continue=abc", true),
            ("/apis/apps/v1/namespaces/a/deployments?allowWatchBookmarks=true&resourceVersion=5&watch=true", true),
            ("/apis/argoproj.io/v1alpha1/rollouts?resourceVersion=5&watch=true&timeout=5m", true),
            ("/apis/argoproj.io/v1alpha1/applications?resourceVersion=5&watch=true", false),
            ("/apis/argoproj.io/v1alpha1/namespaces/a/appprojects", false),
            ("/api/v1/pods?resourceVersion=5&watch=true&timeoutSeconds=300", false),
            ("/api/v1/pods?resourceVersion=5&watch=true&sendInitialEvents=true", false),
            ("/api/v1/pods?resourceVersion=0&watch=true", false),
            ("/api/v1/pods?watch=true", false),
            ("/api/v1/pods?resourceVersion=0&limit=500", false),
            ("/api/v1/pods?labelSelector=a", false),
            ("/api/v1/pods?fieldSelector=a", false),
            ("/api/v1/watch/pods", false),
            ("/api/v1/namespaces/a", false),
            ("/api/v1/namespaces/a/status", false),
            ("/api/v1/namespaces/a/pods/b/log", false),
            ("/apis/apps/v1", false),
            ("/openapi/v2", false),
        ] {
            assert_eq!(is_filtered(url, CACHE, "application/json"), expected, "{url}");
        }
        for (agent, accept) in [
            ("argocd-application-controller/v3.6.0 (linux/amd64)", "application/json"),
            ("kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1", "application/json"),
            (CACHE, "application/vnd.kubernetes.protobuf,application/json"),
            (CACHE, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"),
        ] {
            assert!(!is_filtered("/api/v1/pods", agent, accept), "{agent} {accept}");
        }
    }

    #[test]
    fn a_write_names_its_object() {
        let key = |group, plural, namespace, name| Purpose::Write(ObjectKey::new(group, plural, namespace, name));
        for (url, expected) in [
            ("/apis/apps/v1/namespaces/a/deployments/b/scale", key("apps", "deployments", "a", "b")),
            ("/api/v1/namespaces/a", key("", "namespaces", "", "a")),
            ("/api/v1/namespaces/a/finalize", key("", "namespaces", "", "a")),
            ("/apis/rbac/v1/clusterroles/a%20b:c", key("rbac", "clusterroles", "", "a b:c")),
            ("/api/v1/namespaces/a/pods/b?dryRun=All", Purpose::Other),
        ] {
            assert_eq!(read("PATCH", url, "any", "*/*"), expected, "{url}");
        }
    }
}
