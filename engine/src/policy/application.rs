//! What a decision needs to know of an Application.

use std::sync::Arc;

use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    digest::Digest,
    object::{Object, ObjectKey},
    rule::Rule,
};

/// An Application. Most of its status is left out, so most of its updates change nothing here.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Application {
    /// `namespace/name`.
    pub name: SmolStr,
    /// Empty if it is not known.
    pub uid: String,
    /// The name of its project.
    pub project: SmolStr,
    /// The cluster that it deploys to.
    pub destination: Destination,
    /// The namespace that it deploys to; may be empty.
    pub namespace: SmolStr,
    /// It has the `skip-reconcile` annotation.
    pub skip_reconcile: bool,
    /// It is syncing or being deleted.
    pub urgent: bool,
    /// `status.resources`.
    pub resources: Vec<ObjectKey>,
    /// From `spec.ignoreDifferences`.
    pub ignore_differences: Arc<[Rule]>,
    /// From the annotation `refreshd/ignore-updates`.
    pub ignore_updates: Arc<[Rule]>,
}

impl Application {
    /// Whether the object is this very Application.
    pub(crate) fn is(&self, object: &Object<'_>) -> bool {
        object.is("argoproj.io", "Application")
            && self.name.split_once('/') == Some((&object.namespace, &object.name))
            && (self.uid.is_empty() || self.uid == object.uid)
    }
}

/// An Application's cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Destination {
    /// By URL, without trailing slashes.
    Server(SmolStr),
    /// By name.
    Name(SmolStr),
    /// It gives both or neither, so it may be any.
    #[default]
    Unknown,
}

/// A [`Destination`] that is cheap to compare. All servers sort before all names, and the unknown one last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum DestinationId {
    Server(u64),
    Name(u64),
    Unknown,
}

impl DestinationId {
    pub(crate) fn server(url: &str) -> Self {
        Self::Server(Digest::default().text(url).finish())
    }

    pub(crate) fn name(name: &str) -> Self {
        Self::Name(Digest::default().text(name).finish())
    }
}

impl Destination {
    /// From the two fields of `spec.destination`, either of which may be empty.
    pub fn new(server: &str, name: &str) -> Self {
        match (server.trim_end_matches('/'), name) {
            ("", "") => Self::Unknown,
            (server, "") => Self::Server(server.into()),
            ("", name) => Self::Name(name.into()),
            _ => Self::Unknown,
        }
    }

    pub(crate) fn id(&self) -> DestinationId {
        match self {
            Self::Server(url) => DestinationId::server(url),
            Self::Name(name) => DestinationId::name(name),
            Self::Unknown => DestinationId::Unknown,
        }
    }
}
