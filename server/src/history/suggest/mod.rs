//! Rules for the noise that is left, each for the objects that showed it and no others.

mod cure;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use foldhash::HashMap;
use refreshd_engine::{
    Reason, Role,
    diff::{Field, Step},
};
use refreshd_proto::v1;

use self::cure::{Cure, Threshold, protection};
use super::{
    entry::Kind,
    noise::{Advice, MIN_CHANGES, Pattern, patterns},
    summary::{MAX_LIMIT, Summary, minutes},
};

/// Fewer would call a change and its undoing noise.
const LEAST_MIN_CHANGES: u64 = 3;
/// A field that changes less often than this is not noise, however long it has been watched.
const MAX_MINUTES_APART: f64 = 10.0;
const MAX_RULE_NAME_BYTES: usize = 56;

/// What the objects of one rule have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Shape<'a> {
    kind: &'a Kind,
    namespace: &'a str,
    tracked: bool,
    cure: Cure,
}

/// The names or clusters that a rule lists, and what it would save.
#[derive(Default)]
struct Reach<'a> {
    members: BTreeSet<&'a str>,
    saves: f64,
    estimated: bool,
}

impl<'a> Reach<'a> {
    fn add(&mut self, member: &'a str, saves: f64, estimated: bool) {
        self.members.insert(member);
        self.saves += saves;
        self.estimated |= estimated;
    }
}

impl Summary {
    /// Proposes rules, and says which noise it leaves alone.
    pub fn suggest(&self, request: &v1::SuggestRequest) -> v1::SuggestResponse {
        let coverage = self.coverage(&request.cluster);
        let threshold = Threshold {
            seen: if request.min_changes == 0 {
                MIN_CHANGES
            } else {
                LEAST_MIN_CHANGES.max(request.min_changes.into())
            },
            events: minutes(&coverage).unwrap_or(0.0) / MAX_MINUTES_APART,
        };
        // A rule matches every combination of its lists, so only clusters with the same names share one.
        let (mut rules, mut advice) = (BTreeMap::<_, Reach<'_>>::new(), Advice::default());
        for (place, log) in self.clusters(&request.cluster) {
            let mut in_cluster = BTreeMap::<_, Reach<'_>>::new();
            let noisy = log.objects.values().filter(|entry| entry.counts.refreshes >= threshold.seen);
            for entry in noisy.filter(|entry| !entry.name.is_clipped()) {
                let (kind, patterns) = (&entry.name.kind, patterns(entry, log));
                let cure = cure(kind, &patterns, threshold, &mut advice);
                let (saved, left): (Vec<&Pattern<'_>>, Vec<_>) =
                    patterns.iter().partition(|pattern| cure.saves(pattern));
                advice.add_stand_in(kind, left.into_iter());
                if !saved.is_empty() {
                    let tracked = saved.iter().all(|pattern| pattern.setting.role == Some(Role::Root));
                    let shape = Shape { kind, namespace: &entry.name.namespace, tracked, cure };
                    let saves = saved.iter().map(|pattern| pattern.refreshes()).sum();
                    let estimated = saved.iter().any(|pattern| pattern.is_estimate());
                    in_cluster.entry(shape).or_default().add(&entry.name.name, saves, estimated);
                }
            }
            for (shape, names) in in_cluster {
                rules.entry((shape, names.members)).or_default().add(place.key(), names.saves, names.estimated);
            }
        }
        let mut rules: Vec<_> = rules.iter().map(|((shape, names), clusters)| rule(shape, names, clusters)).collect();
        rules.sort_by_key(|rule| Reverse(rule.saves));
        rules.truncate(MAX_LIMIT);
        let mut uses = HashMap::<String, u32>::default();
        for rule in &mut rules {
            let count = uses.entry(rule.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            // No name has a dot until here.
            rule.name += &if *count > 1 { format!(".{count}") } else { String::new() };
        }
        v1::SuggestResponse { coverage: Some(coverage), rules, advice: advice.finish(MAX_LIMIT) }
    }
}

/// The object's cure, which may be empty. What it must leave alone goes into `advice`.
fn cure(kind: &Kind, patterns: &[Pattern<'_>], threshold: Threshold, advice: &mut Advice) -> Cure {
    if let Some(why) = protection(kind) {
        let changed = || patterns.iter().filter(|pattern| pattern.reason == Reason::Changed);
        if changed().map(|pattern| pattern.events).sum::<f64>().round() >= threshold.events.max(threshold.seen as f64) {
            advice.add(kind, why.into(), changed().map(Pattern::refreshes).sum());
        }
        return Cure::default();
    }
    let (cure, refusals) = Cure::find(patterns, threshold);
    for (field, why, refreshes) in refusals {
        advice.add(kind, format!("no rule is suggested for {}: {why}", field.in_any_item()), refreshes);
    }
    cure
}

fn rule(shape: &Shape<'_>, names: &BTreeSet<&str>, clusters: &Reach<'_>) -> v1::SuggestedRule {
    let Shape { kind, namespace, tracked, cure } = shape;
    let mut ignored: Vec<_> = cure.ignored.iter().collect();
    // Removing an item moves those after it.
    if ignored.iter().any(|field| matches!(field.0.last(), Some(Step::Item(_)))) {
        ignored.reverse();
    }
    let subject = names.first().filter(|_| names.len() == 1).unwrap_or(namespace);
    v1::SuggestedRule {
        name: rule_name(&format!("{}-{subject}", kind.kind)),
        clusters: clusters.members.iter().map(ToString::to_string).collect(),
        group: kind.group.to_string(),
        kind: kind.kind.to_string(),
        namespace: namespace.to_string(),
        names: names.iter().map(ToString::to_string).collect(),
        json_pointers: ignored.iter().filter_map(|field| field.pointer()).collect(),
        list_order: cure.unordered.iter().filter_map(Field::pointer).collect(),
        jq_paths: ignored.iter().map(|field| format!(".{field}")).collect(),
        whole_lists: cure.whole_lists,
        positional: ignored.iter().copied().chain(&cure.unordered).any(|field| *field != field.in_any_item()),
        tracked: *tracked,
        saves: clusters.saves.round() as u64,
        estimated: clusters.estimated,
    }
}

fn rule_name(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = ["quiet"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_ascii_lowercase();
    name.truncate(MAX_RULE_NAME_BYTES);
    name.trim_end_matches('-').into()
}
