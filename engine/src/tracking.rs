//! Reading an app's name from the metadata that Argo CD stamps on what it applies.

use serde::Serialize;
use smol_str::{SmolStr, SmolStrBuilder};

use crate::object::Object;

/// The annotation that holds a [`TrackingId`].
pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub(crate) const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
pub(crate) const DEFAULT_TRACKING_LABEL: &str = "app.kubernetes.io/instance";
/// The annotations that make an object a hook: Argo CD's, then Helm's.
pub(crate) const HOOKS: [&str; 2] = ["argocd.argoproj.io/hook", "helm.sh/hook"];

/// A namespace, a separator and a name. Longer text names no app.
const MAX_APP_BYTES: usize = 63 + 1 + 253;

/// How objects name their app.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Tracking {
    /// The methods `annotation` and `annotation+label`.
    Annotation {
        /// If not empty, objects must carry it too.
        installation_id: String,
    },
    /// The method `label`.
    Label {
        /// The label's key.
        key: String,
    },
}

/// `<app>:<group>/<kind>:<namespace>/<name>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the parts named above")]
pub struct TrackingId<'a> {
    pub app: &'a str,
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> TrackingId<'a> {
    /// `None` if it is malformed, which leaves its object untracked.
    pub fn parse(text: &'a str) -> Option<Self> {
        let pair = |part: &'a str| part.split_once('/').filter(|(_, second)| !second.contains('/'));
        let (app, rest) = text.split_once(':')?;
        let (group_kind, identity) = rest.split_once(':')?;
        let ((group, kind), (namespace, name)) = (pair(group_kind)?, pair(identity)?);
        Some(Self { app, group, kind, namespace, name })
    }
}

impl Tracking {
    /// The app that the object's own metadata names, as `namespace/name`.
    pub(crate) fn app_of(&self, object: &Object<'_>, control_namespace: &str) -> Option<SmolStr> {
        match self {
            Self::Label { key } => qualify(&object.labels().get(key).as_str()?, control_namespace),
            Self::Annotation { installation_id } => {
                let id = object.annotations().get(TRACKING_ID).as_str()?;
                if !installation_id.is_empty() && !object.annotations().get(INSTALLATION_ID).is(installation_id) {
                    return None;
                }
                qualify(TrackingId::parse(&id)?.app, control_namespace)
            }
        }
    }
}

/// Spells `name`, `namespace_name` or `namespace/name` as the last of these.
pub fn qualify(app: &str, control_namespace: &str) -> Option<SmolStr> {
    if app.is_empty() || app.len() > MAX_APP_BYTES {
        return None;
    }
    let (namespace, name) = app.split_once('/').or_else(|| app.split_once('_')).unwrap_or((control_namespace, app));
    let mut qualified = SmolStrBuilder::new();
    [namespace, "/", name].into_iter().for_each(|part| qualified.push_str(part));
    Some(qualified.finish())
}
