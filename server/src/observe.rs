//! How metrics, history and reports learn what was decided.

use std::time::Duration;

use refreshd_engine::{Change, Decision, Object, Policy, diff::Diff};
use refreshd_proto::v1;

use crate::ClusterName;

/// Is shown every decision. It is called on the deciding thread, so it must be quick and must not wait.
pub trait Observer: Send + Sync + 'static {
    /// Gets a batch's decisions in order: in one call, or in several if the batch is large or slow.
    fn observe(&self, context: &Context<'_>, decided: &[Decided<'_>]);

    /// Is told, after its decisions, that a caller's batch has its reply.
    fn answered(&self, _: &Answered<'_>) {}
}

/// A whole batch and its reply.
#[derive(Clone, Copy, Debug)]
pub struct Answered<'a> {
    /// As the caller named it.
    pub cluster: &'a ClusterName,
    /// As it was received. A Secret's values may be in it.
    pub batch: &'a v1::Batch,
    /// What the caller is about to get.
    pub reply: &'a v1::Reply,
    /// How long that took.
    pub took: Duration,
}

/// What the decisions of a batch have in common.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// As the caller named it.
    pub cluster: &'a ClusterName,
    /// The policy that was used.
    pub policy: &'a Policy,
}

/// One delta and its decision.
#[derive(Debug)]
pub struct Decided<'a> {
    /// As it was received. A Secret's values may be in it.
    pub delta: &'a v1::Delta,
    /// `None` for a type that is not known, which is answered refresh whatever its object.
    pub change: Option<Change>,
    /// `None` if it cannot be read.
    pub object: Option<&'a Object<'a>>,
    /// When the caller saw the event, or else when it came, in Unix milliseconds.
    pub seen_ms: i64,
    /// The answer, with its delays.
    pub decision: Decision<'a>,
    pub(crate) previous: Option<crate::bodies::Body>,
}

impl Decided<'_> {
    /// The JSON of the delta's previous version, if the replica held it. It never holds a Secret's.
    pub fn previous_body(&self) -> Option<&[u8]> {
        self.previous.as_ref().map(|body| &*body.json)
    }

    /// What changed since `previous`, under the rules that selected the object. `None` unless the delta is an update
    /// of that very version.
    pub fn diff_from(&self, previous: &[u8]) -> Option<Diff> {
        let new = self.object.filter(|_| self.change == Some(Change::Modified))?;
        let old = Object::read(previous).ok().filter(|old| old.version == self.delta.previous_version)?;
        Some(Diff::between(old.root(), new.root(), &self.decision.rules))
    }
}
