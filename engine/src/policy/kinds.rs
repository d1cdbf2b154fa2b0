//! The settings as they bear on one kind, worked out on first use.

use std::sync::Arc;

use foldhash::HashMap;
use quick_cache::sync::Cache;
use smol_str::SmolStr;

use super::Settings;
use crate::{
    digest::{self, Digest},
    discovery,
    glob::Glob,
    health::Check,
    matcher::Subject,
    object::kind_key,
    rule::{Action, Rule},
};

/// Far more than a fleet has. Callers choose the kinds, so there must be a bound.
const MAX_KINDS: usize = 4096;

/// Settings, with what is derived from them.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub(crate) settings: Settings,
    pub(crate) digest: u64,
    /// See [`crate::Record::tracking_basis`].
    pub(crate) tracking_basis: u32,
    kinds: Cache<u64, Arc<KindPolicy>>,
}

impl Compiled {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            digest: Digest::default().number(digest::of(&settings)).number(settings.scripts.digest()).finish(),
            tracking_basis: digest::of(&(&settings.tracking, &settings.control_namespace)) as u32,
            settings,
            kinds: Cache::new(MAX_KINDS),
        }
    }

    pub(crate) fn kind(&self, group: &str, kind: &str) -> Arc<KindPolicy> {
        let key = kind_key(group, kind);
        self.kinds.get(&key).filter(|known| known.group == group && known.kind == kind).unwrap_or_else(|| {
            let policy = Arc::new(KindPolicy::new(&self.settings, group, kind));
            self.kinds.insert(key, policy.clone());
            policy
        })
    }
}

/// Rules are held as positions in [`Settings::rules`].
#[derive(Debug)]
pub(crate) struct KindPolicy {
    group: SmolStr,
    kind: SmolStr,
    pub(crate) check: Check,
    pub(crate) defines_api: bool,
    /// Argo CD never watches it.
    pub(crate) never_watched: bool,
    /// The rules that exclude the whole kind, on some cluster or all.
    pub(crate) exclusions: Vec<usize>,
    /// The rules that exclude some of its objects by their labels or annotations.
    pub(crate) metadata_exclusions: Vec<usize>,
    /// The positions of the inclusions that name it.
    pub(crate) inclusions: Vec<usize>,
    /// Whether any `exclude` or `mute` rule can select an object of the kind.
    pub(crate) can_hide: bool,
    /// Rules that name exact apps, names, namespaces, projects or clusters, under each of those. A thousand teams'
    /// rules for one kind then cost an object only its own team's.
    anchored: [HashMap<SmolStr, Vec<usize>>; 5],
    others: Vec<usize>,
}

impl KindPolicy {
    fn new(settings: &Settings, group: &str, kind: &str) -> Self {
        let inclusions = settings.inclusions.iter().enumerate();
        let mut policy = Self {
            group: group.into(),
            kind: kind.into(),
            check: settings.scripts.check_for(group, kind),
            defines_api: discovery::defines_api(group, kind),
            never_watched: matches!(
                (group, kind),
                ("events.k8s.io" | "metrics.k8s.io", _) | ("", "Event") | ("coordination.k8s.io", "Lease")
            ),
            exclusions: Vec::new(),
            metadata_exclusions: Vec::new(),
            inclusions: inclusions.filter(|(_, matcher)| matcher.selects_kind(group, kind)).map(|(at, _)| at).collect(),
            can_hide: false,
            anchored: Default::default(),
            others: Vec::new(),
        };
        for (position, rule) in settings.rules.iter().enumerate() {
            if rule.matcher().selects_kind(group, kind) {
                policy.add(position, rule);
            }
        }
        policy
    }

    fn add(&mut self, position: usize, rule: &Rule) {
        let matcher = rule.matcher();
        let spares_none = rule.except().is_none_or(|except| !except.selects_kind(&self.group, &self.kind));
        if matches!(rule.action(), Action::Exclude) {
            if matcher.is_for_whole_kinds() && spares_none {
                return self.exclusions.push(position);
            }
            self.metadata_exclusions.extend(rule.metadata_tests().next().map(|_| position));
        }
        self.can_hide |= rule.ignore().is_none();
        let lists = [&matcher.apps, &matcher.names, &matcher.namespaces, &matcher.projects, &matcher.clusters];
        match lists.iter().position(|globs| !globs.is_empty() && globs.iter().all(Glob::is_literal)) {
            Some(anchor) => {
                for glob in lists[anchor] {
                    self.anchored[anchor].entry(glob.pattern().into()).or_default().push(position);
                }
            }
            None => self.others.push(position),
        }
    }

    /// Visits the position of each rule that may select the subject.
    #[inline]
    pub(crate) fn candidates(&self, subject: &Subject<'_>, mut visit: impl FnMut(usize)) {
        self.others.iter().copied().for_each(&mut visit);
        let [apps, names, namespaces, projects, clusters] = &self.anchored;
        for (rules, text) in [
            (apps, subject.app),
            (apps, if subject.short_app.len() < subject.app.len() { subject.short_app } else { "" }),
            (names, &subject.object.name),
            (namespaces, &subject.object.namespace),
            (projects, subject.project),
            (clusters, subject.server),
            (clusters, subject.cluster_name),
        ] {
            rules.get(text).into_iter().flatten().copied().for_each(&mut visit);
        }
    }
}
