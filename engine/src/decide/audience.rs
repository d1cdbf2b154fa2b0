//! The apps that can see the old or the new version of an object.

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::owners::Doubt;
use crate::{
    decision::{Claims, Level, Reason, Role},
    object::{Object, ObjectKey},
    policy::{Application, Cluster},
    record::{Record, Records},
    tracking,
};

/// Which versions an attribution is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Old,
    New,
    Both,
}

/// One app, and what each version is to it.
#[derive(Debug, Default)]
pub(super) struct Viewer<'p> {
    /// Empty for an app that may exist but cannot be named. Only rules that hold for every app apply to it, so
    /// while attribution is in doubt a skip is still right for whoever the object belongs to.
    pub(super) name: SmolStr,
    /// `None` if the policy does not know it.
    pub(super) app: Option<&'p Application>,
    pub(super) old: Option<Role>,
    pub(super) new: Option<Role>,
}

#[derive(Debug, Default)]
pub(super) struct Audience<'p> {
    pub(super) viewers: SmallVec<[Viewer<'p>; 2]>,
    /// The closest tie that is no guess.
    pub(super) role: Option<Role>,
    pub(super) incomplete: bool,
    pub(super) owners: SmallVec<[ObjectKey; 2]>,
}

/// Gathers an [`Audience`].
pub(super) struct Census<'a, 'p, R> {
    cluster: &'a Cluster<'p>,
    object: &'a Object<'a>,
    namespace: ObjectKey,
    records: &'a R,
    audience: Audience<'p>,
}

impl<'p> Cluster<'p> {
    /// Visits the apps that list the object in `status.resources`, and may deploy here.
    pub(super) fn each_lister(&self, key: ObjectKey, visit: impl FnMut(&'p SmolStr)) {
        self.each_placed(&self.policy.listers, key, visit);
    }
}

impl<'a, 'p, R: Records> Census<'a, 'p, R> {
    pub(super) fn new(cluster: &'a Cluster<'p>, object: &'a Object<'a>, records: &'a R) -> Self {
        let namespace = ObjectKey::namespace(&object.namespace);
        Self { cluster, object, namespace, records, audience: Audience::default() }
    }

    /// Adds the apps of one version: those that the caller gives, or else those that its record leads to.
    /// Gives the first that it belongs to.
    pub(super) fn attribute(
        &mut self,
        side: Side,
        given: Option<&Claims<'_>>,
        record: &Record,
        links: &[ObjectKey],
        last_app: &SmolStr,
    ) -> SmolStr {
        let (first, mut doubt) = (self.audience.viewers.len(), Doubt::None);
        if let Some(given) = given {
            for (name, level) in given {
                let role = if *level == Level::Compare { Role::Root } else { Role::Child };
                match tracking::qualify(name, &self.cluster.policy.settings().control_namespace) {
                    Some(name) => self.claim(name, side, role),
                    None => doubt = Doubt::Missing,
                }
            }
        } else {
            if record.tracked {
                self.claim(record.app.clone(), side, if links.is_empty() { Role::Root } else { Role::Child });
            } else if record.owned || !links.is_empty() {
                let ancestry = self.cluster.ancestry(record, links, last_app, self.namespace, self.records);
                ancestry.apps.into_iter().for_each(|app| self.claim(app, side, Role::Child));
                (doubt, self.audience.owners) = (ancestry.doubt, ancestry.path);
            }
            self.cluster.each_lister(self.object.key, |app| self.claim(app.clone(), side, Role::Root));
        }
        let own = self.audience.viewers.get(first).map(|viewer| viewer.name.clone());
        if own.is_none() {
            let monitors = &self.cluster.policy.monitors;
            self.cluster.each_placed(monitors, self.namespace, |app| self.claim(app.clone(), side, Role::Orphan));
        }
        match doubt {
            Doubt::None => {}
            Doubt::Stale => self.suspect(side, Role::Child),
            Doubt::Missing => self.guess(side, Role::Child),
        }
        own.unwrap_or_default()
    }

    /// Adds every app that deploys to the object's namespace, for want of a record.
    pub(super) fn guess(&mut self, side: Side, role: Role) {
        self.suspect(side, role);
        let deployers = &self.cluster.policy.deployers;
        self.cluster.each_placed(deployers, self.namespace, |app| self.add(app.clone(), side, role));
    }

    fn suspect(&mut self, side: Side, role: Role) {
        self.audience.incomplete = true;
        self.add(SmolStr::default(), side, role);
    }

    fn claim(&mut self, name: SmolStr, side: Side, role: Role) {
        self.audience.role = self.audience.role.max(Some(role));
        self.add(name, side, role);
    }

    fn add(&mut self, name: SmolStr, side: Side, role: Role) {
        let (old, new) = ((side != Side::New).then_some(role), (side != Side::Old).then_some(role));
        self.audience.viewers.push(Viewer { name, app: None, old, new });
    }

    /// Merges each app's entries, and drops the apps that cannot see the object whatever it holds.
    /// Also gives the reason to skip if none is left.
    pub(super) fn finish(self, owned: bool) -> (Audience<'p>, Reason) {
        let Self { cluster, object, mut audience, .. } = self;
        audience.viewers.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        audience.viewers.dedup_by(|repeat, kept| {
            let same = repeat.name == kept.name;
            if same {
                (kept.old, kept.new) = (kept.old.max(repeat.old), kept.new.max(repeat.new));
            }
            same
        });
        let mut why_none = Reason::NoApp;
        audience.viewers.retain(|viewer| {
            viewer.app = cluster.policy.app(&viewer.name);
            let left_out = left_out(cluster, object, owned, viewer);
            why_none = why_none.min(left_out.unwrap_or(why_none));
            left_out.is_none()
        });
        if cluster.policy.may_lag {
            audience.incomplete = true;
            if audience.viewers.is_empty() {
                let role = Some(Role::Orphan);
                audience.viewers.push(Viewer { old: role, new: role, ..Viewer::default() });
            }
        }
        (audience, why_none)
    }
}

/// An app or project that the policy does not know yet is never left out.
fn left_out(cluster: &Cluster<'_>, object: &Object<'_>, owned: bool, viewer: &Viewer<'_>) -> Option<Reason> {
    let app = viewer.app?;
    let project = cluster.policy.project(&app.project);
    // Argo CD applies the ignore list and the exceptions to unowned orphans alone, and shows the others' descendants.
    let unowned_orphan = !owned && viewer.old.max(viewer.new) == Some(Role::Orphan);
    if cluster.is_elsewhere(app) {
        Some(Reason::OtherCluster)
    } else if cluster.is_paused(app) {
        Some(Reason::SkipReconcile)
    } else if app.is(object) {
        Some(Reason::OwnApplication)
    } else if project.is_some_and(|project| !project.permits(object)) {
        Some(Reason::Forbidden)
    } else if unowned_orphan && (is_built_in(object) || project.is_some_and(|project| project.ignores_orphan(object))) {
        Some(Reason::IgnoredOrphan)
    } else {
        None
    }
}

/// What Kubernetes puts in a namespace by itself.
fn is_built_in(object: &Object<'_>) -> bool {
    matches!(
        (object.group(), &*object.kind, &*object.namespace, &*object.name),
        ("", "ServiceAccount", _, "default")
            | ("", "ConfigMap", _, "kube-root-ca.crt")
            | ("", "Service", "default", "kubernetes")
    )
}
