//! What a proxy may keep from Argo CD. That leaves its cache stale, so it is less than what may be skipped.

use smol_str::SmolStr;

use super::{Past, Step, audience::Viewer, examine::Examiner};
use crate::{
    decision::{Decision, Fate, Filter, Role},
    discovery,
    object::Object,
    policy::{Cluster, kinds::KindPolicy},
    record::Record,
    tracking::{DEFAULT_TRACKING_LABEL, HOOKS, TRACKING_ID, TrackingId},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether the delta is a skipped update that changes nothing that Argo CD acts on, even if no app sees the object.
pub(super) fn is_noise(filter: Option<Filter>, decision: &Decision<'_>, past: &Past<'_>, new: &Record) -> bool {
    let facts = |record: &Record| (record.lifecycle, record.health, record.health_basis, record.tree, record.tracked);
    (filter, past.step) == (Some(Filter::HideOrWithhold), Step::Updated)
        && !decision.reason.refreshes()
        && !decision.rediscover
        && decision.role != Some(Role::Root)
        && past.previous.is_some_and(|old| !old.tracked && facts(old) == facts(new))
}

/// Whether no rule may hide the object: it may be in Git, where it would stay Missing, or it defines an API.
pub fn must_be_shown(object: &Object<'_>) -> bool {
    let names_itself = |json: &str| {
        Object::read(json.as_bytes()).is_ok_and(|applied| {
            let namespace = if applied.namespace.is_empty() { &object.namespace } else { &applied.namespace };
            applied.kind == object.kind && is_at(object, namespace, &applied.name)
        })
    };
    discovery::defines_api(object.group(), &object.kind)
        || is_from_argo_cd(object)
        || object.annotations().get(LAST_APPLIED).as_str().is_some_and(|json| names_itself(&json))
}

/// Whether it is a hook, has a tracking id of its own, or was written by Argo CD.
fn is_from_argo_cd(object: &Object<'_>) -> bool {
    let annotations = object.annotations();
    let is_own = |id: TrackingId<'_>| object.is(id.group, id.kind) && is_at(object, id.namespace, id.name);
    let mut writes = object.root().get("metadata").get("managedFields").children();
    HOOKS.iter().any(|key| annotations.get(key).exists())
        || TrackingId::parse(&annotations.get(TRACKING_ID).text()).is_some_and(is_own)
        || writes.any(|write| write.get("manager").text().starts_with("argocd"))
}

/// Argo CD gives a cluster-scoped object its app's namespace.
fn is_at(object: &Object<'_>, namespace: &str, name: &str) -> bool {
    object.name == name && (object.namespace.is_empty() || object.namespace == namespace)
}

impl Cluster<'_> {
    /// The fate of a version that is no noise. `lineage` has what [`Self::read_lineage`] found.
    pub(super) fn fate(&self, kind: &KindPolicy, object: &Object<'_>, lineage: &Record) -> Fate {
        let mut roots_of: Vec<_> = lineage.tracked.then(|| lineage.app.clone()).into_iter().collect();
        self.each_lister(object.key, |app| roots_of.push(app.clone()));
        // The policy's tracking method may not be Argo CD's, so either default counts.
        let looks_tracked =
            object.annotations().get(TRACKING_ID).exists() || object.labels().get(DEFAULT_TRACKING_LABEL).exists();

        if self.hides(kind, object, &roots_of) && !must_be_shown(object) {
            Fate::Hide
        } else if !roots_of.is_empty() || (looks_tracked && !lineage.owned) || is_from_argo_cd(object) {
            Fate::Managed
        } else {
            Fate::Pass
        }
    }

    /// It rests on no record, so every replica gives the same answer, in whatever order objects are listed.
    /// A rule that names apps, projects or roles therefore hides only roots.
    fn hides(&self, kind: &KindPolicy, object: &Object<'_>, roots_of: &[SmolStr]) -> bool {
        let mut whole_kind = kind.exclusions.iter().map(|position| &self.policy.settings().rules[*position]);
        let examiner = Examiner { cluster: self, kind, applied: Default::default() };
        let hides_from = |name: &SmolStr| {
            let viewer = Viewer { name: name.clone(), app: self.policy.app(name), ..Viewer::default() };
            kind.can_hide && examiner.hides(object, &viewer, Role::Root)
        };
        whole_kind.any(|rule| rule.hides && rule.matcher().selects_cluster(self.server, self.name) == Some(true))
            || if roots_of.is_empty() { hides_from(&SmolStr::default()) } else { roots_of.iter().all(hides_from) }
    }
}
