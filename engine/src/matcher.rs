//! The conditions by which a rule selects objects.

use serde::Serialize;

use crate::{decision::Role, glob::Glob, object::Object, selector::Selector};

/// Conditions that must all hold. An empty list holds for anything, and any other when one entry matches.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Matcher {
    /// On the cluster's URL alone, as in argocd-cm.
    pub cluster_urls: Vec<Glob>,
    /// On the cluster's URL or its name.
    pub clusters: Vec<Glob>,
    /// The core group is the empty string.
    pub api_groups: Vec<Glob>,
    /// On the object's kind.
    pub kinds: Vec<Glob>,
    /// A cluster-scoped object's is the empty string.
    pub namespaces: Vec<Glob>,
    /// On the object's name.
    pub names: Vec<Glob>,
    /// On `namespace/name`, or the bare name of an app in the control namespace.
    pub apps: Vec<Glob>,
    /// On the name of the app's project.
    pub projects: Vec<Glob>,
    /// What the object is to the app.
    pub roles: Vec<Role>,
    /// On the object's labels.
    pub labels: Option<Selector>,
    /// Each annotation must be there, with a value that matches.
    pub annotations: Vec<(String, Glob)>,
}

/// An object as one app sees it. Whatever is not known is empty.
pub(crate) struct Subject<'a> {
    pub(crate) server: &'a str,
    pub(crate) cluster_name: &'a str,
    pub(crate) object: &'a Object<'a>,
    pub(crate) app: &'a str,
    /// The app without its namespace, if that is the control namespace.
    pub(crate) short_app: &'a str,
    pub(crate) project: &'a str,
    pub(crate) role: Option<Role>,
}

#[inline]
fn any(globs: &[Glob], text: &str) -> bool {
    globs.is_empty() || globs.iter().any(|glob| glob.matches(text))
}

impl Matcher {
    /// Whether its groups and kinds allow this one.
    pub(crate) fn selects_kind(&self, group: &str, kind: &str) -> bool {
        any(&self.kinds, kind) && any(&self.api_groups, group)
    }

    /// Whether it names nothing but clusters, groups and kinds.
    pub(crate) fn is_for_whole_kinds(&self) -> bool {
        [&self.namespaces, &self.names, &self.apps, &self.projects].iter().all(|globs| globs.is_empty())
            && self.roles.is_empty()
            && !self.reads_metadata()
    }

    /// `None` if that rests on a URL or name that is not known.
    pub(crate) fn selects_cluster(&self, server: &str, name: &str) -> Option<bool> {
        if !any(&self.cluster_urls, server) {
            return (!server.is_empty()).then_some(false);
        }
        if [server, name].iter().any(|known| !known.is_empty() && any(&self.clusters, known))
            || self.clusters.is_empty()
        {
            return Some(true);
        }
        let unknown = |glob: &Glob| if glob.pattern().contains("://") { server.is_empty() } else { name.is_empty() };
        (!self.clusters.iter().any(unknown)).then_some(false)
    }

    /// Every condition but labels and annotations. `None` if that rests on something that is not known.
    pub(crate) fn selects(&self, subject: &Subject<'_>) -> Option<bool> {
        let object = subject.object;
        let plain = self.selects_kind(object.group(), &object.kind)
            && any(&self.namespaces, &object.namespace)
            && any(&self.names, &object.name);
        if !plain {
            return Some(false);
        }
        let if_known = |globs: &[Glob], text: &str| (globs.is_empty() || !text.is_empty()).then(|| any(globs, text));
        let others = [
            self.selects_cluster(subject.server, subject.cluster_name),
            if_known(&self.apps, subject.app).map(|matches| matches || any(&self.apps, subject.short_app)),
            if_known(&self.projects, subject.project),
            if self.roles.is_empty() { Some(true) } else { subject.role.map(|role| self.roles.contains(&role)) },
        ];
        if others.contains(&Some(false)) { Some(false) } else { (!others.contains(&None)).then_some(true) }
    }

    pub(crate) fn reads_metadata(&self) -> bool {
        self.labels.is_some() || !self.annotations.is_empty()
    }

    pub(crate) fn selects_metadata(&self, object: &Object<'_>) -> bool {
        let annotated = |(key, glob): &(String, Glob)| {
            object.annotations().get(key).as_str().is_some_and(|value| glob.matches(&value))
        };
        self.labels.as_ref().is_none_or(|selector| selector.matches(|key| object.labels().get(key).as_str()))
            && self.annotations.iter().all(annotated)
    }
}
