//! The answer for each app, from the records of the two versions.

use super::{
    Step,
    audience::Viewer,
    examine::{Examiner, Treatment},
};
use crate::{
    decision::{Decision, Level, Reason, Refresh, Role},
    object::Object,
    record::Record,
};

/// All that the answers rest on, but for the old version's record.
pub(super) struct Comparison<'a, 'p> {
    pub(super) object: &'a Object<'a>,
    pub(super) step: Step,
    pub(super) viewers: &'a [Viewer<'p>],
    /// How each viewer's rules treat the new version.
    pub(super) treatments: &'a [Treatment],
    pub(super) new: &'a Record,
}

impl<'p> Comparison<'_, 'p> {
    /// Sets the decision's reason and apps. Tells whether the old version's body could overturn a refresh.
    pub(super) fn judge(
        &self,
        examiner: &mut Examiner<'_, 'p>,
        old: Option<&Record>,
        decision: &mut Decision<'p>,
    ) -> bool {
        let suppression = examiner.cluster.policy.settings().suppression;
        let mut wants_body = false;
        for (viewer, &now) in self.viewers.iter().zip(self.treatments) {
            let before = viewer.old.map(|role| examiner.recall(self.object, viewer, role, old)).unwrap_or_default();
            let Some(role) = viewer.old.filter(|_| !before.excluded).max(viewer.new.filter(|_| !now.excluded)) else {
                decision.reason = decision.reason.min(Reason::Excluded);
                continue;
            };
            let reason = match (self.step, old) {
                (Step::Seen, _) => Reason::AlreadySeen,
                (Step::Created, _) => Reason::Created,
                (Step::Deleted, _) => Reason::Deleted,
                (Step::Recreated, _) => Reason::Recreated,
                (Step::Updated, None) => Reason::NoRecord,
                (Step::Updated, Some(_)) if viewer.old != viewer.new => Reason::Moved,
                // Whichever app it is may have an exclusion of its own.
                (Step::Updated, Some(old))
                    if viewer.name.is_empty() && old.extras().conditions != self.new.extras().conditions =>
                {
                    Reason::ExclusionChanged
                }
                (Step::Updated, Some(old)) => what_changed(old, before, self.new, now, suppression),
            };
            wants_body |= matches!(reason, Reason::RulesChanged | Reason::ExclusionChanged);
            decision.reason = decision.reason.min(reason);
            if reason.refreshes() && !viewer.name.is_empty() {
                decision.apps.push(refresh(viewer, role, reason));
            }
        }
        wants_body
    }
}

fn what_changed(old: &Record, before: Treatment, new: &Record, now: Treatment, suppression: bool) -> Reason {
    if before.excluded != now.excluded {
        return Reason::ExclusionChanged;
    } else if old.lifecycle != new.lifecycle {
        return Reason::Lifecycle;
    } else if old.health_basis != new.health_basis {
        return Reason::RulesChanged;
    } else if old.health != new.health {
        return Reason::Health;
    } else if before.muted && now.muted {
        return Reason::Muted;
    } else if !suppression {
        return Reason::SuppressionOff;
    }
    match old.fingerprint(now.rules).zip(new.fingerprint(now.rules)) {
        None => Reason::RulesChanged,
        Some((old_hash, new_hash)) if old_hash != new_hash => Reason::Changed,
        Some(_) if old.tree != new.tree => Reason::TreeData,
        Some(_) => Reason::Unchanged,
    }
}

fn refresh(viewer: &Viewer<'_>, role: Role, reason: Reason) -> Refresh {
    Refresh {
        app: viewer.name.clone(),
        level: if reason == Reason::TreeData { Level::Tree } else { role.level() },
        delay_ms: 0,
        urgent: viewer.app.is_some_and(|app| app.urgent),
    }
}
