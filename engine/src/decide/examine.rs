//! Applying each app's rules to one version of an object, which completes its record.

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{audience::Viewer, outline::digest_of};
use crate::{
    decision::Role,
    fingerprint,
    health::Health,
    ignore,
    marks::Marks,
    matcher::Subject,
    object::Object,
    policy::{Cluster, kinds::KindPolicy},
    record::{Fingerprint, Record},
    rule::{Action, Reach, Rule},
};

const MAX_REPORTED_RULES: usize = 64;

pub(super) type Rules<'p> = SmallVec<[&'p Rule; 6]>;

/// How one app's rules treat one version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Treatment {
    pub(super) excluded: bool,
    pub(super) muted: bool,
    /// The digest of the ignore rules, under which the record has a fingerprint unless it is excluded or muted.
    pub(super) rules: u64,
}

/// Applies the rules for one kind, and notes those that selected anything.
pub(super) struct Examiner<'a, 'p> {
    pub(super) cluster: &'a Cluster<'p>,
    pub(super) kind: &'a KindPolicy,
    pub(super) applied: Rules<'p>,
}

impl<'p> Examiner<'_, 'p> {
    /// Adds fingerprints, conditions and health to the object's record. `role` tells what the version is to a viewer.
    /// Gives each viewer's treatment, and the name of the health status.
    pub(super) fn examine(
        &mut self,
        object: &Object<'_>,
        viewers: &[Viewer<'p>],
        role: impl Fn(&Viewer<'p>) -> Option<Role>,
        given_health: Option<&str>,
        record: &mut Record,
    ) -> (SmallVec<[Treatment; 2]>, Option<SmolStr>) {
        // Leaving an exclusion is a change even for an app that comes to see the object later.
        for position in &self.kind.metadata_exclusions {
            let rule = &self.cluster.policy.settings().rules[*position];
            for excepted in rule.metadata_tests() {
                test(rule, excepted, object, record);
            }
        }
        // One health serves all apps, so only a `listOrder` that all of them share may narrow the stand-in.
        let mut shared: Option<Rules<'p>> = None;
        let mut treatments = SmallVec::new();
        for viewer in viewers {
            let Some(role) = role(viewer) else {
                treatments.push(Treatment::default());
                continue;
            };
            let (rules, treatment) = self.apply(object, viewer, role, record);
            if self.kind.check.is_stand_in() {
                shared.get_or_insert_with(|| rules.clone()).retain(|common| {
                    common.ignore().is_some_and(|ignore| !ignore.list_order.is_empty())
                        && rules.iter().any(|rule| rule.action_digest() == common.action_digest())
                });
            }
            treatments.push(treatment);
        }
        // An app may come to see it, as when its owner is listed after it, and will mostly bring no rules of its own.
        if viewers.is_empty() {
            self.apply(object, &Viewer::default(), Role::Orphan, record);
        }
        (treatments, self.assess(object, given_health, &shared.unwrap_or_default(), record))
    }

    /// Selects the viewer's rules, and adds the fingerprint under them unless the record has it.
    fn apply(
        &mut self,
        object: &Object<'_>,
        viewer: &Viewer<'p>,
        role: Role,
        record: &mut Record,
    ) -> (Rules<'p>, Treatment) {
        let rules = self.select(object, viewer, role, |rule, excepted| test(rule, excepted, object, record));
        let treatment = treatment(&rules, record.muted);
        let counts = !treatment.excluded && !treatment.muted && self.cluster.policy.settings().suppression;
        if counts && record.fingerprint(treatment.rules).is_none() {
            let marks = ignore::mark(object.root(), rules.iter().filter_map(|rule| rule.ignore()));
            let hash = fingerprint::of(object.root(), &marks);
            record.fingerprints.push(Fingerprint { rules: treatment.rules, hash });
        }
        self.note(&rules);
        (rules, treatment)
    }

    /// Whether a version that is known only by its record, if at all, was excluded or muted for the viewer.
    pub(super) fn recall(
        &mut self,
        object: &Object<'_>,
        viewer: &Viewer<'p>,
        role: Role,
        record: Option<&Record>,
    ) -> Treatment {
        let muted = record.is_some_and(|record| record.muted);
        if !self.kind.can_hide {
            return Treatment { muted, ..Treatment::default() };
        }
        let held = |rule: &Rule, excepted| {
            record.is_some_and(|record| record.extras().conditions.contains(&rule.condition(excepted)))
        };
        let mut rules = self.select(object, viewer, role, held);
        rules.retain(|rule| rule.ignore().is_none());
        self.note(&rules);
        treatment(&rules, muted)
    }

    /// Whether an `exclude` rule of refreshd's own selects the object for the viewer.
    pub(super) fn hides(&self, object: &Object<'_>, viewer: &Viewer<'p>, role: Role) -> bool {
        let rules = self.select(object, viewer, role, |rule, excepted| rule.metadata_selects(object, excepted));
        rules.iter().any(|rule| rule.hides)
    }

    /// The rules that select the object for the viewer. `by_metadata` settles those that read labels or annotations.
    fn select(
        &self,
        object: &Object<'_>,
        viewer: &Viewer<'p>,
        role: Role,
        mut by_metadata: impl FnMut(&Rule, bool) -> bool,
    ) -> Rules<'p> {
        let (policy, app) = (self.cluster.policy, viewer.name.as_str());
        let settings = policy.settings();
        let short_app = app.strip_prefix(settings.control_namespace.as_str()).and_then(|rest| rest.strip_prefix('/'));
        let subject = Subject {
            server: self.cluster.server,
            cluster_name: self.cluster.name,
            object,
            app,
            short_app: short_app.unwrap_or(app),
            project: viewer.app.map_or("", |app| &app.project),
            // What the object is to an app that cannot be named is a guess too.
            role: (!app.is_empty()).then_some(role),
        };
        let mut rules = Rules::new();
        let mut consider = |rule: &'p Rule| match rule.reach(&subject) {
            Reach::Always => rules.push(rule),
            Reach::ByMetadata { excepted } if by_metadata(rule, excepted) => rules.push(rule),
            _ => {}
        };
        self.kind.rules.candidates(&subject, |position| consider(&settings.rules[position]));
        viewer.app.into_iter().flat_map(|app| policy.rules_of(app)).for_each(consider);
        rules
    }

    fn note(&mut self, rules: &[&'p Rule]) {
        for rule in rules {
            if self.applied.len() < MAX_REPORTED_RULES && !self.applied.iter().any(|known| std::ptr::eq(*known, *rule))
            {
                self.applied.push(rule);
            }
        }
    }

    fn assess(
        &self,
        object: &Object<'_>,
        given: Option<&str>,
        list_order: &[&Rule],
        record: &mut Record,
    ) -> Option<SmolStr> {
        if let Some(status) = given {
            let status = Some(status).filter(|status| !status.is_empty());
            (record.health, record.health_basis) = (status.map_or(0, digest_of), 0);
            return status.map(SmolStr::new);
        }
        let mut marks = if list_order.is_empty() { Marks::default() } else { Marks::new(object.root()) };
        list_order
            .iter()
            .filter_map(|rule| rule.ignore())
            .for_each(|rule| rule.mark_list_order(object.root(), &mut marks));
        record.health_basis = self.kind.check.digest().wrapping_add(set_digest(list_order)) as u32;
        let status;
        (record.health, status) = match self.kind.check.assess(object, &marks) {
            Health::None => (0, None),
            Health::Status(status) => (digest_of(status), Some(SmolStr::new_static(status))),
            Health::StandIn(digest) => (digest, None),
        };
        status
    }
}

/// Tests a rule's labels and annotations. What an `exclude` or `mute` rule finds is kept, for [`Examiner::recall`].
fn test(rule: &Rule, excepted: bool, object: &Object<'_>, record: &mut Record) -> bool {
    let (selects, condition) = (rule.metadata_selects(object, excepted), rule.condition(excepted));
    if selects && rule.ignore().is_none() && !record.extras().conditions.contains(&condition) {
        record.extras_mut().conditions.push(condition);
    }
    selects
}

fn treatment(rules: &[&Rule], annotated_mute: bool) -> Treatment {
    Treatment {
        excluded: rules.iter().any(|rule| matches!(rule.action(), Action::Exclude)),
        muted: annotated_mute || rules.iter().any(|rule| matches!(rule.action(), Action::Mute)),
        rules: set_digest(rules),
    }
}

fn set_digest(rules: &[&Rule]) -> u64 {
    rules.iter().fold(0, |sum, rule| sum.wrapping_add(rule.action_digest()))
}
