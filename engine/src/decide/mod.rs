//! The decision on one delta.
//!
//! ```text
//! object ─ outline ─┬─ audience ─ examine ─ compare ─ decision
//! records ─ owners ─┘                └─ the new record
//! ```

mod audience;
mod claims;
mod compare;
mod examine;
mod fate;
mod outline;
mod owners;

use smol_str::SmolStr;

pub use self::fate::must_be_shown;
use self::{
    audience::{Audience, Census, Side, Viewer},
    compare::Comparison,
    examine::Examiner,
    fate::is_noise,
    outline::digest_of,
};
use crate::{
    decision::{Change, Decision, Delta, Fate, Outcome, Reason, Role},
    object::Object,
    policy::{Cluster, kinds::KindPolicy},
    record::{Record, Records},
};

/// What happened to the object, in the light of its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    /// Listed again, at the version that is on record.
    Seen,
    Created,
    Updated,
    /// Updated in name, but the UID is another.
    Recreated,
    Deleted,
}

/// What is known of an object's past.
struct Past<'a> {
    step: Step,
    /// The last record, of whatever version, unless that says deleted.
    stored: Option<&'a Record>,
    /// The same, if it is of the very version that the caller has dealt with. The promise rests on this test.
    previous: Option<&'a Record>,
}

impl<'a> Past<'a> {
    fn new(delta: &Delta<'_>, object: &Object<'_>, stored: Option<&'a Record>, new: &Record) -> Self {
        let at = |version: &str| stored.filter(|old| !version.is_empty() && old.version == digest_of(version));
        let same_uid = |old: &&Record| old.uid == new.uid;
        let (step, previous) = match delta.change {
            Change::Listed if at(&object.version).filter(same_uid).is_some() => (Step::Seen, None),
            Change::Listed | Change::Added => (Step::Created, None),
            Change::Modified => match at(delta.previous_version) {
                Some(old) if !same_uid(&old) => (Step::Recreated, Some(old)),
                old => (Step::Updated, old),
            },
            Change::Deleted => {
                let version = if delta.previous_version.is_empty() { &object.version } else { delta.previous_version };
                (Step::Deleted, at(version).filter(|old| object.uid.is_empty() || same_uid(old)))
            }
        };
        Self { step, stored, previous: previous.filter(|old| old.tracking_basis == new.tracking_basis) }
    }
}

impl<'p> Cluster<'p> {
    /// Decides on a delta. Keep the outcome's record before deciding on the next.
    pub fn decide(&self, delta: &Delta<'_>, object: &Object<'_>, records: &impl Records) -> Outcome<'p> {
        let kind = self.policy.compiled.kind(object.group(), &object.kind);
        let exclusion = self.exclusion(&kind);
        let mut decision = Decision::new(Reason::Excluded);
        decision.rules.extend(exclusion.flatten());
        if !keeps_records(&kind, exclusion.is_some()) {
            decision.fate = delta.filter.map(|_| {
                let mut lineage = Record::default();
                self.read_lineage(object, &mut lineage);
                self.fate(&kind, object, &lineage)
            });
            return Outcome { decision, record: None };
        }

        let stored = records.record(object.key).filter(|record| !record.deleted);
        let mut new = self.outline(&kind, object, stored, records);
        decision.fate = delta.filter.map(|_| self.fate(&kind, object, &new));
        let past = Past::new(delta, object, stored, &new);
        let mut audience = Audience::default();
        if exclusion.is_none() {
            (audience, decision.reason) = self.audience(delta, object, &past, &mut new, records);
        }

        let mut examiner = Examiner { cluster: self, kind: &kind, applied: Default::default() };
        let viewers = &audience.viewers[..];
        let treatments;
        (treatments, decision.health) = match past.step {
            Step::Deleted => (viewers.iter().map(|_| Default::default()).collect(), None),
            _ => examiner.examine(object, viewers, |viewer| viewer.new, delta.health, &mut new),
        };

        let comparison = Comparison { object, step: past.step, viewers, treatments: &treatments, new: &new };
        let old = if past.step == Step::Created { past.stored } else { past.previous };
        let if_unseen = decision.reason;
        if comparison.judge(&mut examiner, old, &mut decision)
            && let Some(old) = old.and_then(|old| reexamine(&mut examiner, delta, object, viewers, old, records))
        {
            (decision.reason, decision.apps) = (if_unseen, Default::default());
            comparison.judge(&mut examiner, Some(&old), &mut decision);
            // Both versions have now met today's rules, so it is the object that changed which of them apply.
            if decision.reason == Reason::RulesChanged {
                decision.reason = Reason::Changed;
            }
        }

        decision.rediscover = kind.defines_api
            && match (past.step, past.previous) {
                (Step::Seen, _) => false,
                (Step::Updated, Some(old)) => old.extras().api != new.extras().api,
                _ => true,
            };
        decision.incomplete = audience.incomplete && decision.reason != Reason::Excluded;
        (decision.role, decision.owners) = (audience.role, audience.owners);
        decision.rules.append(&mut examiner.applied);
        if decision.fate == Some(Fate::Pass) && is_noise(delta.filter, &decision, &past, &new) {
            decision.fate = Some(Fate::Withhold);
        }
        if past.step == Step::Deleted {
            new = tombstone(past.stored.unwrap_or(&new), &new.app);
        }
        Outcome { decision, record: Some(new) }
    }

    /// Attributes both versions, and notes in `new` the app that the object has now or had last.
    fn audience(
        &self,
        delta: &Delta<'_>,
        object: &Object<'_>,
        past: &Past<'_>,
        new: &mut Record,
        records: &impl Records,
    ) -> (Audience<'p>, Reason) {
        let mut census = Census::new(self, object, records);
        // A claim's links come from its name, so both versions have them.
        let links = &new.extras().stateful_sets;
        let no_app = SmolStr::default();
        let last_app = past.stored.map_or(&no_app, |old| &old.app);
        let had_old = matches!(past.step, Step::Updated | Step::Recreated | Step::Deleted);
        let given_old = delta.old_apps.as_ref().filter(|_| had_old);
        let old = past.stored.filter(|_| past.step != Step::Seen);

        let app = if old.is_some_and(|old| same_lineage(old, new)) && had_old && given_old == delta.new_apps.as_ref() {
            census.attribute(
                if past.step == Step::Deleted { Side::Old } else { Side::Both },
                given_old,
                new,
                links,
                last_app,
            )
        } else {
            // With no record at all, the object itself is the best guess at its old version.
            let old_app = (had_old || old.is_some())
                .then(|| census.attribute(Side::Old, given_old, old.unwrap_or(new), links, last_app));
            match past.step {
                Step::Deleted if past.previous.is_some() || given_old.is_some() => old_app.unwrap_or_default(),
                Step::Deleted => census.attribute(Side::Old, None, new, links, last_app),
                _ => census.attribute(Side::New, delta.new_apps.as_ref(), new, links, last_app),
            }
        };
        let owned = past.stored.is_some_and(|old| old.owned) || new.owned || !links.is_empty();
        if had_old && past.previous.is_none() && given_old.is_none() {
            census.guess(Side::Old, if owned { Role::Child } else { Role::Root });
        }
        if !new.tracked || past.step == Step::Deleted {
            new.app = app;
        }
        census.finish(owned)
    }
}

/// Discovery follows CRDs and APIServices even where they may refresh no app.
fn keeps_records(kind: &KindPolicy, is_excluded: bool) -> bool {
    !is_excluded || kind.defines_api
}

fn same_lineage(old: &Record, new: &Record) -> bool {
    (old.tracked, old.owned, old.real_owners, &old.owners) == (new.tracked, new.owned, new.real_owners, &new.owners)
        && (!old.tracked || old.app == new.app)
}

/// The old version's record as today's rules would have made it, if its body is at hand.
fn reexamine<'p>(
    examiner: &mut Examiner<'_, 'p>,
    delta: &Delta<'_>,
    object: &Object<'_>,
    viewers: &[Viewer<'p>],
    old: &Record,
    records: &impl Records,
) -> Option<Record> {
    let body = records.body(object.key)?;
    let body =
        Object::read(&body).ok().filter(|body| body.version == delta.previous_version && body.uid == object.uid)?;
    let mut record = Record { fingerprints: Default::default(), ..old.clone() };
    examiner.examine(&body, viewers, |viewer| viewer.old, delta.health, &mut record);
    // The caller's word is about the new version alone.
    if delta.health.is_some() {
        (record.health, record.health_basis) = (old.health, old.health_basis);
    }
    Some(record)
}

/// All that the children of a deleted object still need.
fn tombstone(last: &Record, app: &SmolStr) -> Record {
    let mut record =
        Record { deleted: true, app: app.clone(), tracking_basis: last.tracking_basis, ..Record::default() };
    if !last.extras().claim_templates.is_empty() {
        record.extras_mut().claim_templates = last.extras().claim_templates.clone();
    }
    record
}
