//! The settings as they bear on one kind, worked out on first use.

use std::sync::Arc;

use quick_cache::sync::Cache;
use smol_str::SmolStr;

use super::{Settings, index::RuleIndex};
use crate::{
    digest::{self, Digest},
    discovery,
    health::Check,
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
    /// All but those that exclude the whole kind.
    pub(crate) rules: RuleIndex,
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
            rules: RuleIndex::default(),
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
        self.rules.add(position, rule);
    }
}
