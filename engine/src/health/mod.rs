//! An object's health: from the user's Lua, a built-in check, or a stand-in that changes whenever health could.

mod built_in;
mod lua;
pub(crate) mod pod;
mod scripts;
mod stand_in;

use std::sync::Arc;

pub(crate) use built_in::Parts;
use lua::Limit;
pub use lua::ScriptError;
pub use scripts::Scripts;

use crate::{json::Value, marks::Marks, object::Object};

const HEALTHY: &str = "Healthy";
const SUSPENDED: &str = "Suspended";
const PROGRESSING: &str = "Progressing";
const DEGRADED: &str = "Degraded";
const UNKNOWN: &str = "Unknown";

/// Every health status, from best to worst.
pub const STATUSES: [&str; 6] = [HEALTHY, SUSPENDED, PROGRESSING, "Missing", DEGRADED, UNKNOWN];

const HOOK_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

/// What is known of an object's health. Two versions have the same health if these are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// Its kind has no check.
    None,
    /// One of [`STATUSES`], or empty if a script gave no status.
    Status(&'static str),
    /// A digest of everything that its health could rest on.
    StandIn(u64),
}

/// How the objects of one kind are assessed. See [`Scripts::check_for`].
#[derive(Clone, Debug, Default)]
pub struct Check(Source);

#[derive(Clone, Debug, Default)]
enum Source {
    #[default]
    None,
    BuiltIn(built_in::Check),
    Script(Arc<lua::Script>),
    StandIn,
}

impl Check {
    /// Tells checks whose results cannot be compared apart. It is 0 for no check and for the built-in ones.
    pub fn digest(&self) -> u64 {
        match &self.0 {
            Source::None | Source::BuiltIn(_) => 0,
            Source::StandIn => 1,
            Source::Script(script) => script.digest(),
        }
    }

    /// Whether the kind needs a script that is not at hand, or whose script is over its budget.
    pub fn is_stand_in(&self) -> bool {
        matches!(self.0, Source::StandIn) || self.overrun().is_some()
    }

    fn overrun(&self) -> Option<Limit> {
        if let Source::Script(script) = &self.0 { script.overrun() } else { None }
    }

    /// The object's health. Only the stand-in heeds `list_order`, and only its unordered lists.
    pub fn assess(&self, object: &Object<'_>, list_order: &Marks) -> Health {
        if object.deletion_timestamp().exists()
            && !object.root().get("metadata").get("finalizers").children().any(|name| name.is(HOOK_FINALIZER))
        {
            return Health::Status(PROGRESSING);
        }
        let status = match &self.0 {
            Source::None => return Health::None,
            Source::BuiltIn(check) => Some(check.assess(object)),
            Source::Script(script) => script.evaluate(object),
            Source::StandIn => None,
        };
        status.map_or_else(|| Health::StandIn(stand_in::digest(object, list_order)), Health::Status)
    }
}

/// The first of a status's conditions that has this type; a missing value if there is none.
pub(crate) fn condition<'a>(status: Value<'a>, name: &str) -> Value<'a> {
    let conditions = status.get("conditions");
    conditions.children().find(|condition| condition.get("type").is(name)).unwrap_or(status.missing())
}

/// Whether the first of a status's conditions that has this type is `True`.
pub(crate) fn holds(status: Value<'_>, name: &str) -> bool {
    condition(status, name).get("status").is("True")
}

/// An integer field, which Kubernetes leaves out when it is 0.
pub(crate) fn count(value: Value<'_>) -> i64 {
    value.as_i64().unwrap_or(0)
}

#[cfg(test)]
pub(crate) mod tests;
