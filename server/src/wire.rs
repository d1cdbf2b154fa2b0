//! Between the API's messages and the engine's values.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use refreshd_engine::{Change, Claims, Decision, Delta, Fate, Filter, Level, Policy, Reason, Refresh, Role};
use refreshd_proto::{MAX_MESSAGE_BYTES, v1};
use smol_str::SmolStr;

use crate::observe::Decided;

/// What a reply may spend on apps and health. The merged refreshes can take as much again.
const REPLY_BUDGET_BYTES: usize = MAX_MESSAGE_BYTES / 4;
/// What an app takes in a reply beside its name, at most.
const APP_BYTES: usize = 32;

// The SDK keeps back just what the engine would not read. Neither crate may depend on the other.
const _: () = assert!(refreshd_proto::MAX_OBJECT_BYTES == refreshd_engine::object::MAX_OBJECT_BYTES);

/// `None` for a type that is not known.
pub(crate) fn change(delta: &v1::Delta) -> Option<Change> {
    match delta.r#type() {
        v1::DeltaType::Unspecified => None,
        v1::DeltaType::Listed => Some(Change::Listed),
        v1::DeltaType::Added => Some(Change::Added),
        v1::DeltaType::Modified => Some(Change::Modified),
        v1::DeltaType::Deleted => Some(Change::Deleted),
    }
}

pub(crate) fn delta(change: Change, delta: &v1::Delta) -> Delta<'_> {
    Delta {
        change,
        previous_version: &delta.previous_version,
        health: delta.health.as_deref(),
        old_apps: delta.old_apps.as_ref().map(claims),
        new_apps: delta.new_apps.as_ref().map(claims),
        filter: match delta.filter() {
            v1::Filter::Unspecified => None,
            v1::Filter::Hide => Some(Filter::Hide),
            v1::Filter::HideOrWithhold => Some(Filter::HideOrWithhold),
        },
    }
}

fn claims(given: &v1::Attribution) -> Claims<'_> {
    let level = |app: &v1::AppLevel| if app.level() == v1::Level::Tree { Level::Tree } else { Level::Compare };
    given.apps.iter().map(|app| (app.name.as_str(), level(app))).collect()
}

/// A policy's digest as the API gives it.
pub fn policy_digest(policy: &Policy) -> String {
    format!("{:016x}", policy.digest())
}

/// A decision as the API gives it.
pub fn decision(decided: &Decided<'_>) -> v1::Decision {
    let Decision { reason, role, apps, rediscover, incomplete, health, fate, .. } = &decided.decision;
    let fate = match fate {
        None => v1::Fate::Unspecified,
        Some(Fate::Pass) => v1::Fate::Pass,
        Some(Fate::Managed) => v1::Fate::Managed,
        Some(Fate::Withhold) => v1::Fate::Withhold,
        Some(Fate::Hide) => v1::Fate::Hide,
    };
    let role = match role {
        None => v1::Role::None,
        Some(Role::Root) => v1::Role::Root,
        Some(Role::Child) => v1::Role::Child,
        Some(Role::Orphan) => v1::Role::Orphan,
    };
    v1::Decision {
        verdict: if reason.refreshes() { v1::Verdict::Refresh } else { v1::Verdict::Skip }.into(),
        reason: self::reason(decided).into(),
        role: role.into(),
        apps: apps.iter().map(|Refresh { app, level, delay_ms, .. }| refresh(app, *level, *delay_ms)).collect(),
        rediscover: *rediscover,
        incomplete: *incomplete,
        health: health.as_deref().map(Into::into),
        fate: fate.into(),
    }
}

fn refresh(app: &str, level: Level, delay_ms: u32) -> v1::Refresh {
    let level = if level == Level::Tree { v1::Level::Tree } else { v1::Level::Compare };
    v1::Refresh { name: app.into(), level: level.into(), delay_ms }
}

/// A decision's reason as the API gives it.
pub fn reason(decided: &Decided<'_>) -> v1::Reason {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match decided.decision.reason {
                _ if decided.change.is_none() => v1::Reason::UnknownType,
                $(Reason::$name => v1::Reason::$name,)*
            }
        };
    }
    same_names!(
        NotJson NoIdentity TooLarge TooDeep Created Deleted Recreated NoRecord Moved ExclusionChanged Lifecycle Health
        SuppressionOff Changed RulesChanged TreeData AlreadySeen Unchanged Muted Excluded IgnoredOrphan Forbidden
        OwnApplication SkipReconcile OtherCluster NoApp
    )
}

/// Gathers a batch's decisions into a reply that fits in a message.
#[derive(Default)]
pub(crate) struct ReplyBuilder {
    decisions: Vec<v1::Decision>,
    least_delays: IndexMap<(SmolStr, Level), u32, RandomState>,
    spent: usize,
}

impl ReplyBuilder {
    pub fn extend(&mut self, decided: &[Decided<'_>]) {
        self.decisions.reserve(decided.len());
        for decided in decided {
            let (apps, health) = (&decided.decision.apps, decided.decision.health.as_deref().unwrap_or_default());
            let bytes = apps.iter().map(|refresh| refresh.app.len() + APP_BYTES).sum::<usize>() + health.len();
            let mut decision = decision(decided);
            if self.spent + bytes > REPLY_BUDGET_BYTES {
                // The caller's own attribution takes over, so nothing is lost.
                decision.incomplete |= !apps.is_empty();
                (decision.apps, decision.health) = Default::default();
            } else {
                self.spent += bytes;
                for Refresh { app, level, delay_ms, .. } in apps {
                    let least = self.least_delays.entry((app.clone(), *level)).or_insert(*delay_ms);
                    *least = (*least).min(*delay_ms);
                }
            }
            self.decisions.push(decision);
        }
    }

    pub fn finish(self, policy: &Policy, unknown_cluster: bool) -> v1::Reply {
        let refreshes = self.least_delays.iter().map(|((app, level), delay)| refresh(app, *level, *delay)).collect();
        v1::Reply { decisions: self.decisions, refreshes, policy_digest: policy_digest(policy), unknown_cluster }
    }
}
