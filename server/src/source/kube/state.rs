//! Applies the watches' updates to a policy.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use refreshd_engine::{
    Policy,
    config::{self, Additions, Finding},
    policy::{Application, ClusterSecret, Project, Settings},
};
use serde_json::Value;

use super::{
    Namespaces, Options, Part, Status,
    ledger::{Condition, Edit, Findings, Ledger},
    read,
};
use crate::kubernetes::Update;

/// A small collection, which is kept as it was read.
struct Kept<T> {
    ledger: Ledger<T>,
    objects: BTreeMap<String, T>,
}

impl<T> Kept<T> {
    fn new(what: &'static str) -> Self {
        Self { ledger: Ledger::new(what), objects: BTreeMap::new() }
    }
}

impl Kept<Value> {
    /// Returns whether anything changed.
    fn take(&mut self, update: Update) -> bool {
        self.ledger.take(update, read::config_map).is_some_and(|edit| edit.apply(&mut self.objects))
    }
}

pub(super) struct State {
    options: Options,
    policy: Policy,
    argocd_cm: Kept<Value>,
    /// As in Argo CD, this outlasts an edit that cannot be parsed, and a deletion.
    argocd_cm_in_force: Option<Value>,
    argocd_cm_faults: Findings,
    rules: Kept<Value>,
    additions: Additions,
    settings_changed: bool,
    settings_faults: Findings,
    parameters: Kept<Value>,
    enabled: Namespaces,
    /// The Applications must be listed anew.
    scope_changed: bool,
    clusters: Kept<ClusterSecret>,
    secrets_forbidden: bool,
    projects: Ledger<Project>,
    project_names: BTreeSet<String>,
    apps: Ledger<Application>,
}

impl State {
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            policy: Policy::new(Settings::default()),
            argocd_cm: Kept::new("argocd-cm"),
            argocd_cm_in_force: None,
            argocd_cm_faults: Findings::default(),
            rules: Kept::new("the rule ConfigMaps"),
            additions: Additions::default(),
            settings_changed: false,
            settings_faults: Findings::default(),
            parameters: Kept::new("argocd-cmd-params-cm"),
            enabled: options.application_namespaces.clone().unwrap_or_default(),
            scope_changed: true,
            clusters: Kept::new("the cluster Secrets"),
            secrets_forbidden: false,
            projects: Ledger::new("the AppProjects"),
            project_names: BTreeSet::new(),
            apps: Ledger::new("the Applications"),
        }
    }

    pub fn set_additions(&mut self, additions: Additions) {
        (self.additions, self.settings_changed) = (additions, true);
    }

    pub fn set_may_lag(&mut self, may_lag: bool) {
        self.policy.may_lag = may_lag;
    }

    pub fn apply(&mut self, part: Part, update: Update) {
        match part {
            Part::ArgocdCm => self.take_argocd_cm(update),
            Part::Parameters => self.take_parameters(update),
            Part::Rules => self.settings_changed |= self.rules.take(update),
            Part::Projects => self.take_project(update),
            Part::Clusters => self.take_cluster(update),
            Part::Applications => self.take_application(update),
        }
    }

    fn take_argocd_cm(&mut self, update: Update) {
        let first = !self.argocd_cm.ledger.condition.whole && matches!(update, Update::ListEnded);
        if !self.argocd_cm.take(update) && !first {
            return;
        }
        let Some(object) = self.argocd_cm.objects.values().next() else {
            let outcome = if self.argocd_cm_in_force.is_some() { "its last settings stay" } else { "waiting for it" };
            return tracing::warn!("{}; {outcome}", self.missing_argocd_cm());
        };
        let (_, mut faults) = config::settings(&self.options.control_namespace, [object]);
        faults.retain(|finding| finding.code == "syntax" && self.argocd_cm_in_force.is_some());
        if faults.is_empty() {
            (self.argocd_cm_in_force, self.settings_changed) = (Some(object.clone()), true);
        } else {
            tracing::warn!("argocd-cm cannot be parsed, so its last good settings stay");
        }
        self.argocd_cm_faults.set("", faults);
    }

    fn missing_argocd_cm(&self) -> String {
        let namespace = &self.options.control_namespace;
        format!("namespace {namespace} has no argocd-cm with the label app.kubernetes.io/part-of=argocd")
    }

    fn take_parameters(&mut self, update: Update) {
        if self.parameters.take(update) && self.options.application_namespaces.is_none() {
            let list = self.parameters.objects.values().find_map(|map| map["data"]["application.namespaces"].as_str());
            let enabled = Namespaces::new(list.unwrap_or_default());
            self.scope_changed |= mem::replace(&mut self.enabled, enabled) != self.enabled;
        }
    }

    fn take_project(&mut self, update: Update) {
        let (gone, projects) = match self.projects.take(update, read::project) {
            None => return,
            Some(Edit::One(name, None)) => (self.project_names.take(&name).into_iter().collect(), BTreeMap::new()),
            Some(Edit::One(name, Some(project))) => (Vec::new(), BTreeMap::from([(name, project)])),
            Some(Edit::All(all)) => (self.project_names.extract_if(.., |name| !all.contains_key(name)).collect(), all),
        };
        gone.iter().filter_map(|name| name.split_once('/')).for_each(|(_, name)| self.policy.remove_project(name));
        for (name, project) in projects {
            self.project_names.insert(name);
            self.policy.put_project(project);
        }
    }

    fn take_cluster(&mut self, mut update: Update) {
        // Without the right to read them there are none, and those that were read before may no longer be true.
        let forbidden = matches!(&update, Update::Failed(error) if error.is_forbidden());
        if forbidden {
            if !self.secrets_forbidden {
                tracing::info!("may not read cluster Secrets, so clusters are known only as callers name them");
            }
            self.clusters.ledger.lose_track();
            update = Update::ListEnded;
        }
        self.secrets_forbidden = forbidden;
        if self.clusters.ledger.take(update, read::cluster).is_some_and(|edit| edit.apply(&mut self.clusters.objects)) {
            self.policy.set_clusters(self.clusters.objects.values().cloned());
        }
    }

    fn take_application(&mut self, update: Update) {
        let enabled = |namespace: &str| namespace == self.options.control_namespace || self.enabled.includes(namespace);
        let edit = self.apps.take(update, |item| {
            if enabled(&item.metadata.namespace) { read::application(item) } else { (None, Vec::new()) }
        });
        match edit {
            None => {}
            Some(Edit::One(name, None)) => self.policy.remove_app(&name),
            Some(Edit::One(_, Some(app))) => self.policy.put_app(app),
            Some(Edit::All(all)) => {
                let before = self.policy.clone();
                let gone = before.apps().filter(|app| !all.contains_key(app.name.as_str()));
                gone.for_each(|app| self.policy.remove_app(&app.name));
                all.into_values().for_each(|app| self.policy.put_app(app));
            }
        }
    }

    /// `Some` when the Applications are to be listed anew: in all namespaces, or just the control namespace.
    pub fn take_new_scope(&mut self) -> Option<bool> {
        // Projects are cheaper to put before their apps.
        let can_start = self.parameters.ledger.condition.whole && self.projects.condition.whole;
        (can_start && mem::take(&mut self.scope_changed)).then(|| {
            self.apps.lose_track();
            !self.enabled.is_empty()
        })
    }

    /// Returns whether there was anything to do.
    pub fn compile_settings(&mut self) -> bool {
        let Some(argocd_cm) = self.argocd_cm_in_force.as_ref().filter(|_| self.settings_changed) else { return false };
        // Were argocd-cm itself labelled as rules, it would come twice.
        let rules = self.rules.objects.values().filter(|map| map["metadata"]["name"] != config::ARGOCD_CM);
        let (mut settings, findings) = config::settings(&self.options.control_namespace, rules.chain([argocd_cm]));
        self.additions.add_to(&mut settings);
        self.policy.set_settings(settings);
        self.settings_faults.set("", findings);
        mem::take(&mut self.settings_changed)
    }

    fn conditions(&self) -> [&Condition; 6] {
        [
            &self.argocd_cm.ledger.condition,
            &self.parameters.ledger.condition,
            &self.rules.ledger.condition,
            &self.projects.condition,
            &self.clusters.ledger.condition,
            &self.apps.condition,
        ]
    }

    /// Argo CD does not start without argocd-cm, so there is no policy without one either.
    pub fn whole_policy(&self) -> Option<&Policy> {
        let whole = self.argocd_cm_in_force.is_some() && self.conditions().iter().all(|condition| condition.whole);
        whole.then_some(&self.policy)
    }

    /// All the findings, if they have changed since this was last asked.
    pub fn take_findings(&mut self) -> Option<Vec<Finding>> {
        let mut all = [
            &mut self.argocd_cm_faults,
            &mut self.settings_faults,
            &mut self.projects.condition.findings,
            &mut self.clusters.ledger.condition.findings,
            &mut self.apps.condition.findings,
        ];
        let changed = all.iter_mut().fold(false, |any, findings| any | mem::take(&mut findings.changed));
        changed.then(|| all.iter().flat_map(|findings| findings.by_object.values()).flatten().cloned().collect())
    }

    pub fn status(&self) -> Status {
        let conditions = self.conditions();
        let never_found = self.argocd_cm.ledger.condition.whole && self.argocd_cm_in_force.is_none();
        Status {
            stale_since: conditions.iter().filter_map(|condition| condition.stale_since).min(),
            trouble: (never_found.then(|| self.missing_argocd_cm()))
                .or_else(|| conditions.iter().find_map(|condition| condition.trouble.clone())),
        }
    }
}
