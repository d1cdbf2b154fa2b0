//! A PersistentVolumeClaim names no owner, so it is linked to a StatefulSet by its name.

use std::iter;

use super::outline::digest_of;
use crate::{
    object::{Object, ObjectKey},
    record::{Record, Records},
};

/// The longest name that Kubernetes allows a claim.
const MAX_NAME_BYTES: usize = 253;

pub(super) fn read_claim_templates(stateful_set: &Object<'_>, record: &mut Record) {
    for template in stateful_set.root().get("spec").get("volumeClaimTemplates").children() {
        let name = template.get("metadata").get("name").text();
        if let Ok(length) = name.len().try_into() {
            record.extras_mut().claim_templates.push((length, digest_of(&name)));
        }
    }
}

/// Each way to read a claim's name as `<prefix>-<statefulset>-<digits>`: the prefix, and the StatefulSet's key.
pub(super) fn claim_readings<'a>(object: &'a Object<'_>) -> impl Iterator<Item = (&'a str, ObjectKey)> {
    let is_claim = object.is("", "PersistentVolumeClaim") && object.name.len() <= MAX_NAME_BYTES;
    let numbered =
        |(_, ordinal): &(&str, &str)| !ordinal.is_empty() && ordinal.bytes().all(|byte| byte.is_ascii_digit());
    let stem = is_claim.then(|| object.name.rsplit_once('-').filter(numbered)).flatten().map_or("", |(stem, _)| stem);
    iter::successors(stem.rfind('-'), |dash| stem[..*dash].rfind('-'))
        .map(|dash| (&stem[..dash], ObjectKey::new("apps", "StatefulSet", "", &stem[dash + 1..])))
}

pub(super) fn link_claim(object: &Object<'_>, stored: Option<&Record>, records: &impl Records, record: &mut Record) {
    for (prefix, owner) in claim_readings(object) {
        let key = owner.within(ObjectKey::namespace(&object.namespace));
        let ends_prefix = |(length, digest): &(u8, u64)| {
            let template = prefix.len().checked_sub(usize::from(*length)).and_then(|start| prefix.get(start..));
            template.is_some_and(|template| digest_of(template) == *digest)
        };
        // A link lowers a tracked claim's level, so it must be certain. To any other claim it may only add an app.
        let linked = match records.record(key) {
            Some(set) if record.tracked && (set.deleted || records.doubts(key)) => false,
            Some(set) => set.extras().claim_templates.iter().any(ends_prefix),
            None if record.tracked => false,
            None => records.doubts(key) || stored.is_some_and(|old| old.extras().stateful_sets.contains(&owner)),
        };
        if linked {
            record.extras_mut().stateful_sets.push(owner);
        }
    }
}
