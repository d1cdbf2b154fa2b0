//! All the configuration that decisions rest on, compiled and indexed.

mod application;
mod cluster;
mod index;
pub(crate) mod kinds;
mod placement;
mod project;
mod settings;

use std::sync::Arc;

use imbl::{GenericHashMap, shared_ptr::DefaultSharedPtr};
use smol_str::SmolStr;

use self::{application::DestinationId, cluster::Directory, kinds::Compiled, placement::Placement};
pub use self::{
    application::{Application, Destination},
    cluster::{Cluster, ClusterSecret, IN_CLUSTER_SERVER},
    project::{Project, ResourcePattern},
    settings::{GlobalProject, Settings},
};
use crate::{digest, ignore::Jq, object::ObjectKey, rule::Rule};

/// A map whose clones share what they have in common.
type Map<K, V> = GenericHashMap<K, V, foldhash::fast::RandomState, DefaultSharedPtr>;

/// A snapshot of the configuration.
///
/// A clone costs next to nothing and an edit costs only what it touches, so a source edits its own copy and
/// publishes clones. Put projects before their apps: a project that starts or stops monitoring visits every app.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) compiled: Arc<Compiled>,
    apps: Map<SmolStr, Arc<Application>>,
    /// As written.
    projects: Map<SmolStr, Arc<Project>>,
    /// With what they inherit from global projects.
    effective_projects: Map<SmolStr, Arc<Project>>,
    clusters: Arc<Directory>,
    /// How many apps name each.
    destinations: Map<DestinationId, usize>,
    /// The apps that list an object in `status.resources`.
    pub(crate) listers: Placement,
    /// The apps that deploy to a namespace.
    pub(crate) deployers: Placement,
    /// Those of them that monitor it for orphans.
    pub(crate) monitors: Placement,
    /// The sum of the digests of the apps and projects.
    parts_digest: u64,
    /// Its source may have missed edits, so an app that it does not show may see any object. No part of the digest.
    pub may_lag: bool,
}

impl Policy {
    /// A policy with no apps, projects or clusters yet.
    pub fn new(settings: Settings) -> Self {
        Self {
            compiled: Arc::new(Compiled::new(settings)),
            apps: Map::default(),
            projects: Map::default(),
            effective_projects: Map::default(),
            clusters: Arc::default(),
            destinations: Map::default(),
            listers: Placement::default(),
            deployers: Placement::default(),
            monitors: Placement::default(),
            parts_digest: 0,
            may_lag: false,
        }
    }

    /// The policy for the cluster with this URL and name, one of which may be empty.
    pub fn cluster<'p>(&'p self, server: &'p str, name: &'p str) -> Cluster<'p> {
        Cluster::new(self, server, name)
    }

    /// Equal for equal configuration, in whatever order its apps and projects came.
    pub fn digest(&self) -> u64 {
        self.compiled.digest.wrapping_add(self.parts_digest).wrapping_add(self.clusters.digest)
    }

    /// Whether it has no app, project or cluster.
    pub(crate) fn is_bare(&self) -> bool {
        self.apps.is_empty() && self.projects.is_empty() && self.clusters.digest == 0
    }

    /// What holds for every app.
    pub fn settings(&self) -> &Settings {
        &self.compiled.settings
    }

    /// The app named `namespace/name`.
    pub fn app(&self, name: &str) -> Option<&Application> {
        self.apps.get(name).map(Arc::as_ref)
    }

    /// Every app, in no order.
    pub fn apps(&self) -> impl ExactSizeIterator<Item = &Application> {
        self.apps.values().map(Arc::as_ref)
    }

    /// The project, with what it inherits.
    pub fn project(&self, name: &str) -> Option<&Project> {
        self.effective_projects.get(name).map(Arc::as_ref)
    }

    /// The app's own rules that are in force.
    pub(crate) fn rules_of<'a>(&self, app: &'a Application) -> impl Iterator<Item = &'a Rule> + use<'a> {
        let differences = if self.settings().app_ignore_differences { &app.ignore_differences[..] } else { &[] };
        differences.iter().chain(app.ignore_updates.iter())
    }

    /// Every rule in force, the apps' own included.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.settings().rules.iter().chain(self.apps().flat_map(|app| self.rules_of(app)))
    }

    /// Each jq expression that has passed its budget: its place, its rule and its source.
    pub fn jq_over_budget(&self) -> Vec<String> {
        // The search visits every app.
        if !Jq::any_over_budget() {
            return Vec::new();
        }
        let expressions = self.rules().filter_map(|rule| Some(rule.ignore()?.jq.iter().map(move |jq| (rule, jq))));
        let over = expressions.flatten().filter(|(_, jq)| jq.over_budget());
        over.map(|(rule, jq)| format!("{}: {}: {:.300}", rule.origin, rule.name, jq.source())).collect()
    }

    /// Each health script that is set aside for passing its budget: its key and the limit.
    pub fn lua_over_budget(&self) -> Vec<String> {
        self.settings().scripts.over_budget().map(|(key, limit)| format!("{key}: {limit}")).collect()
    }

    /// Replaces the settings, and keeps the apps, projects and clusters.
    pub fn set_settings(&mut self, settings: Settings) {
        self.compiled = Arc::new(Compiled::new(settings));
        self.resolve_all_projects();
    }

    /// Replaces all the cluster Secrets.
    pub fn set_clusters(&mut self, secrets: impl IntoIterator<Item = ClusterSecret>) {
        self.clusters = Arc::new(Directory::new(secrets));
    }

    /// Adds or replaces an app. If it is as before, nothing is done.
    pub fn put_app(&mut self, mut app: Application) {
        if let Some(old) = self.apps.get(&app.name) {
            if digest::of(old) == digest::of(&app) {
                return;
            }
            // Rules remember having passed their budget, which a change of status must not undo.
            let rules = |app: &Application| digest::of(&(&app.ignore_differences, &app.ignore_updates));
            if rules(old) == rules(&app) {
                app.ignore_differences = old.ignore_differences.clone();
                app.ignore_updates = old.ignore_updates.clone();
            }
            self.remove_app(&app.name);
        }
        self.parts_digest = self.parts_digest.wrapping_add(digest::of(&app));
        *self.destinations.entry(app.destination.id()).or_default() += 1;
        self.index(&app, true);
        self.apps.insert(app.name.clone(), Arc::new(app));
    }

    /// Forgets the app named `namespace/name`.
    pub fn remove_app(&mut self, name: &str) {
        let Some(app) = self.apps.remove(name) else { return };
        self.parts_digest = self.parts_digest.wrapping_sub(digest::of(&app));
        if let Some(count @ 2..) = self.destinations.remove(&app.destination.id()) {
            self.destinations.insert(app.destination.id(), count - 1);
        }
        self.index(&app, false);
    }

    /// Adds or replaces a project.
    pub fn put_project(&mut self, project: Project) {
        self.replace_project(&project.name.clone(), Some(project));
    }

    /// Forgets a project.
    pub fn remove_project(&mut self, name: &str) {
        self.replace_project(&name.into(), None);
    }

    fn replace_project(&mut self, name: &SmolStr, project: Option<Project>) {
        let monitored = self.monitors_orphans(name);
        if let Some(old) = self.projects.remove(name) {
            self.parts_digest = self.parts_digest.wrapping_sub(digest::of(&old));
            self.effective_projects.remove(name);
        }
        if let Some(project) = project.map(Arc::new) {
            self.parts_digest = self.parts_digest.wrapping_add(digest::of(&project));
            self.projects.insert(name.clone(), project.clone());
            self.resolve(&project);
        }
        if self.settings().global_projects.iter().any(|global| global.project == *name) {
            self.resolve_all_projects();
        }
        if self.monitors_orphans(name) != monitored {
            for app in self.apps.values().filter(|app| app.project == *name && !app.namespace.is_empty()) {
                self.monitors.set(ObjectKey::namespace(&app.namespace), app.destination.id(), &app.name, !monitored);
            }
        }
    }

    fn resolve_all_projects(&mut self) {
        self.projects.clone().values().for_each(|project| self.resolve(project));
    }

    fn resolve(&mut self, project: &Arc<Project>) {
        let mut effective = project.clone();
        let label = |key: &str| project.labels.get(key).map(Into::into);
        let globals = self.settings().global_projects.iter();
        let inherited = globals.filter(|global| global.project != project.name && global.selector.matches(label));
        for global in inherited {
            let heir = Arc::make_mut(&mut effective);
            // Argo CD stops at one that is missing. But it may only be missing here, and permit any kind there.
            let Some(global) = self.projects.get(&global.project) else {
                (heir.namespace_whitelist, heir.cluster_whitelist) = (None, vec![ResourcePattern::any()]);
                break;
            };
            heir.inherit(global);
        }
        self.effective_projects.insert(project.name.clone(), effective);
    }

    /// A project that is not known yet may.
    fn monitors_orphans(&self, project: &str) -> bool {
        self.projects.get(project).is_none_or(|project| project.orphans.is_some())
    }

    fn index(&mut self, app: &Application, present: bool) {
        let destination = app.destination.id();
        app.resources.iter().for_each(|key| self.listers.set(*key, destination, &app.name, present));
        if !app.namespace.is_empty() {
            let (namespace, monitors) = (ObjectKey::namespace(&app.namespace), self.monitors_orphans(&app.project));
            self.deployers.set(namespace, destination, &app.name, present);
            self.monitors.set(namespace, destination, &app.name, present && monitors);
        }
    }
}
