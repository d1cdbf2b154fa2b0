//! What files may add to a policy that comes from Kubernetes.

use super::argocd_cm::STOCK;
use crate::{Policy, health::Scripts, policy::Settings, rule::Rule};

/// refreshd's own rules, and health scripts from folders.
#[derive(Debug, Default)]
pub struct Additions {
    rules: Vec<Rule>,
    scripts: Scripts,
}

impl Additions {
    /// Takes them from a policy of files. `None` if that also has what only the cluster may give: argocd-cm, an
    /// Application, an AppProject or a cluster Secret.
    pub fn of(files: &Policy) -> Option<Self> {
        let Settings { rules, scripts, .. } = files.settings();
        let (stock, rules): (Vec<_>, _) = rules.iter().cloned().partition(|rule| rule.origin.file == STOCK);
        (files.is_bare() && !stock.is_empty()).then(|| Self { rules, scripts: scripts.clone() })
    }

    /// Adds them to the cluster's settings.
    pub fn add_to(&self, settings: &mut Settings) {
        settings.rules.extend_from_slice(&self.rules);
        settings.scripts.add_bundled_of(&self.scripts);
    }
}
