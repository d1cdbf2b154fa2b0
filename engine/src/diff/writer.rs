//! What `managedFields` says about a change.

use foldhash::HashSet;
use smol_str::SmolStr;

use super::{Field, Step};
use crate::json::Value;

/// The API server refuses a longer name.
const MAX_MANAGER_BYTES: usize = 128;

/// The field manager that most likely wrote the new version; empty if it has no `managedFields`.
///
/// Whoever changes a value comes to own it. Times have whole seconds, and writes through `scale` have none, so they
/// only break ties.
pub(super) fn manager(old: Value<'_>, new: Value<'_>, changed: Option<&Field>) -> SmolStr {
    let before: HashSet<&str> = entries(old).map(Value::raw).collect();
    let likelihood = |entry: &Value<'_>| {
        let is_owner = changed.is_some_and(|field| owns(*entry, field));
        (is_owner, !before.contains(entry.raw()), SmolStr::new(entry.get("time").text()))
    };
    let name = entries(new).max_by_key(likelihood).map(|entry| entry.get("manager").text()).unwrap_or_default();
    name[..name.floor_char_boundary(MAX_MANAGER_BYTES)].into()
}

/// Whether more than one manager owns a part of the field, or of the outermost list that holds it.
pub(super) fn is_shared(object: Value<'_>, field: &Field) -> bool {
    let mut managers = entries(object).filter(|entry| owns(*entry, field)).map(|entry| entry.get("manager").text());
    managers.next().is_some_and(|first| managers.any(|other| other != first))
}

fn entries(object: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    object.get("metadata").get("managedFields").children()
}

fn owns(entry: Value<'_>, field: &Field) -> bool {
    let mut keys = field.0.iter().map_while(|step| if let Step::Key(key) = step { Some(key) } else { None });
    let inside = keys.try_fold(entry.get("fieldsV1"), |set, key| {
        set.children().find(|member| member.key().strip_prefix("f:") == Some(key))
    });
    inside.is_some()
}
