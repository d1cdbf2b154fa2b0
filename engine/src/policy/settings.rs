//! The part of a policy that holds for every app.

use serde::Serialize;
use smol_str::SmolStr;

use crate::{health::Scripts, matcher::Matcher, rule::Rule, selector::Selector, tracking::Tracking};

/// What argocd-cm and refreshd's own rules say.
#[derive(Debug, Serialize)]
pub struct Settings {
    /// Where Argo CD is installed.
    pub control_namespace: SmolStr,
    /// How objects name their app.
    pub tracking: Tracking,
    /// `resource.ignoreResourceUpdatesEnabled`. Without it no fingerprints are compared.
    pub suppression: bool,
    /// `ignoreDifferencesOnResourceUpdates`: whether each Application's `ignoreDifferences` apply.
    pub app_ignore_differences: bool,
    /// Exclusions, selectors, customizations and refreshd's own. Their order does not matter.
    pub rules: Vec<Rule>,
    /// `resource.inclusions`. Only their clusters, groups and kinds are read.
    pub inclusions: Vec<Matcher>,
    /// `globalProjects`, in order.
    pub global_projects: Vec<GlobalProject>,
    /// The user's Lua health checks.
    #[serde(skip)]
    pub scripts: Scripts,
}

/// Argo CD's built-in defaults, with no rule at all.
impl Default for Settings {
    fn default() -> Self {
        Self {
            control_namespace: "argocd".into(),
            tracking: Tracking::Annotation { installation_id: String::new() },
            suppression: true,
            app_ignore_differences: true,
            rules: Vec::new(),
            inclusions: Vec::new(),
            global_projects: Vec::new(),
            scripts: Scripts::default(),
        }
    }
}

/// A project whose resource lists other projects inherit.
#[derive(Clone, Debug, Serialize)]
pub struct GlobalProject {
    /// Its name.
    pub project: SmolStr,
    /// Picks the heirs by their labels.
    pub selector: Selector,
}
