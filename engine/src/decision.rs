//! What goes into a decision, and what comes out.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::{
    object::{ObjectKey, Unreadable},
    record::Record,
    rule::Rule,
};

/// The type of a watch event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    /// Seen in the first listing of a caller that starts afresh.
    Listed,
    /// Created.
    Added,
    /// Updated.
    #[default]
    Modified,
    /// Gone.
    Deleted,
}

/// A watch event, but for its object. What the caller gives is believed.
#[derive(Clone, Debug, Default)]
pub struct Delta<'a> {
    /// Its type.
    pub change: Change,
    /// The resourceVersion that the caller has dealt with.
    pub previous_version: &'a str,
    /// The new version's health status; empty if it has none.
    pub health: Option<&'a str>,
    /// The old version's apps.
    pub old_apps: Option<Claims<'a>>,
    /// The new version's apps.
    pub new_apps: Option<Claims<'a>>,
    /// Given by a proxy, to ask for a [`Fate`].
    pub filter: Option<Filter>,
}

/// What a proxy could do to an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Hide its object.
    Hide,
    /// That, or leave Argo CD with the previous version, which was neither hidden nor [`Fate::Managed`].
    HideOrWithhold,
}

/// What a proxy should do to an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// Pass it.
    Pass,
    /// Argo CD may compare this version with Git. Pass it, and the object's next event too.
    Managed,
    /// Argo CD can do with the previous version.
    Withhold,
    /// Argo CD should not know of this version.
    Hide,
}

/// The apps that a caller gives for a version, with the level of each.
pub type Claims<'a> = SmallVec<[(&'a str, Level); 1]>;

/// How much of an Application to refresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Rebuild the resource tree.
    Tree,
    /// Compare with the most recent revision.
    Compare,
}

/// What an object is to an app, from the loosest tie to the closest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Belongs to no app, in a namespace that the app monitors.
    Orphan,
    /// Reaches a root through its owners.
    Child,
    /// Tracked and unowned, or listed in the Application's `status.resources`.
    Root,
}

impl Role {
    /// The level at which it refreshes.
    pub fn level(self) -> Level {
        if self == Self::Root { Level::Compare } else { Level::Tree }
    }
}

/// Why a delta refreshes or is skipped. Where apps have different reasons, the first in this order is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "the API's `Reason` describes each")]
pub enum Reason {
    NotJson,
    NoIdentity,
    TooLarge,
    TooDeep,
    Created,
    Deleted,
    Recreated,
    NoRecord,
    Moved,
    ExclusionChanged,
    Lifecycle,
    Health,
    SuppressionOff,
    Changed,
    RulesChanged,
    TreeData,
    // From here on, reasons to skip.
    AlreadySeen,
    Unchanged,
    Muted,
    Excluded,
    IgnoredOrphan,
    Forbidden,
    OwnApplication,
    SkipReconcile,
    OtherCluster,
    NoApp,
}

impl Reason {
    /// The verdict.
    pub fn refreshes(self) -> bool {
        self < Self::AlreadySeen
    }
}

/// A request to refresh one app.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refresh {
    /// `namespace/name`.
    pub app: SmolStr,
    /// How much of it.
    pub level: Level,
    /// 0 until a [`crate::Pacer`] has seen the decision.
    pub delay_ms: u32,
    /// The app is syncing or being deleted, so it must not wait.
    pub urgent: bool,
}

/// The answer to one delta.
#[derive(Clone, Debug)]
pub struct Decision<'p> {
    /// The verdict and its cause.
    pub reason: Reason,
    /// The closest tie of either version to any app.
    pub role: Option<Role>,
    /// In order of name; empty for a skip.
    pub apps: SmallVec<[Refresh; 1]>,
    /// The cluster's APIs changed.
    pub rediscover: bool,
    /// A record was missing or in doubt, so `apps` is a guess.
    pub incomplete: bool,
    /// The new version's health status, if it has one with a name.
    pub health: Option<SmolStr>,
    /// The rules that selected the object, for any of its apps; at most 64.
    pub rules: SmallVec<[&'p Rule; 6]>,
    /// The owners through which a child reaches its root, nearest first.
    pub owners: SmallVec<[ObjectKey; 2]>,
    /// Set if the delta has a filter.
    pub fate: Option<Fate>,
}

impl Decision<'_> {
    /// A decision that names no app.
    pub fn new(reason: Reason) -> Self {
        let (apps, rules, owners, fate) = Default::default();
        Self { reason, role: None, apps, rediscover: false, incomplete: false, health: None, rules, owners, fate }
    }
}

impl From<Unreadable> for Decision<'_> {
    fn from(error: Unreadable) -> Self {
        let reason = match error {
            Unreadable::NotJson(_) => Reason::NotJson,
            Unreadable::NoIdentity => Reason::NoIdentity,
            Unreadable::TooLarge => Reason::TooLarge,
            Unreadable::TooDeep => Reason::TooDeep,
        };
        Self { incomplete: true, ..Self::new(reason) }
    }
}

/// A decision, and the record to keep in place of the object's last.
#[derive(Clone, Debug)]
pub struct Outcome<'p> {
    /// The answer.
    pub decision: Decision<'p>,
    /// `None` for a kind that is excluded whole.
    pub record: Option<Record>,
}
