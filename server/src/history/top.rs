//! The noisiest objects, kinds, apps, fields, field managers and clusters.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
};

use foldhash::HashMap;
use refreshd_engine::diff::{Field, How};
use refreshd_proto::v1;

use super::{
    entry::Counts,
    noise::{Advice, Pattern, patterns, word},
    summary::{Summary, limit, minutes},
};

#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    refreshes: f64,
    events: f64,
    estimated: bool,
}

impl From<Counts> for Sum {
    fn from(counts: Counts) -> Self {
        Self { refreshes: counts.refreshes as f64, events: counts.events as f64, estimated: false }
    }
}

impl From<&Pattern<'_>> for Sum {
    fn from(pattern: &Pattern<'_>) -> Self {
        Self { refreshes: pattern.refreshes(), events: pattern.events, estimated: pattern.is_estimate() }
    }
}

struct Ranking<K>(HashMap<K, Sum>);

impl<K: Hash + Ord> Ranking<K> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    fn add(&mut self, key: K, more: impl Into<Sum>) {
        let (sum, more) = (self.0.entry(key).or_default(), more.into());
        sum.refreshes += more.refreshes;
        sum.events += more.events;
        sum.estimated |= more.estimated;
    }

    /// `describe` fills in what a row counts.
    fn rows(self, limit: usize, minutes: Option<f64>, describe: impl Fn(K) -> v1::TopRow) -> Vec<v1::TopRow> {
        let mut sums: Vec<_> = self.0.into_iter().filter(|(_, sum)| sum.events > 0.0).collect();
        sums.sort_unstable_by(|(a_key, a), (b_key, b)| {
            b.refreshes.total_cmp(&a.refreshes).then(b.events.total_cmp(&a.events)).then_with(|| a_key.cmp(b_key))
        });
        let row = |(key, sum): (K, Sum)| v1::TopRow {
            events: sum.events.round() as u64,
            refreshes: sum.refreshes.round() as u64,
            refreshes_per_minute: minutes.map(|minutes| sum.refreshes / minutes),
            estimated: sum.estimated,
            ..describe(key)
        };
        sums.into_iter().take(limit).map(row).collect()
    }
}

fn named(name: impl ToString) -> v1::TopRow {
    v1::TopRow { name: name.to_string(), ..v1::TopRow::default() }
}

impl Summary {
    /// Ranks what it covers by refreshes.
    pub fn top(&self, request: &v1::TopRequest) -> v1::TopResponse {
        let (mut objects, mut kinds, mut apps) = (Ranking::new(), Ranking::new(), Ranking::new());
        let (mut fields, mut managers, mut clusters) = (Ranking::new(), Ranking::new(), Ranking::new());
        let (mut advice, mut main_causes) = (Advice::default(), HashMap::default());
        let each_refreshed = |count| Counts { refreshes: count, events: count, ..Counts::default() };
        for (place, log) in self.clusters(&request.cluster) {
            clusters.add(place.label(), log.total);
            log.rest.kinds.values().for_each(|(kind, counts)| kinds.add(kind, *counts));
            log.rest.apps.iter().for_each(|(app, count)| apps.add(app, each_refreshed(*count)));
            for entry in log.objects.values() {
                let (object, kind) = ((place.label(), &entry.name), &entry.name.kind);
                objects.add(object, entry.counts);
                kinds.add(kind, entry.counts);
                for (outcome, count) in &entry.tallies {
                    let refreshed = log.settings.get(&outcome.setting).into_iter().flat_map(|setting| &setting.apps);
                    refreshed.for_each(|(app, _)| apps.add(app, each_refreshed(*count)));
                }
                let (patterns, mut causes) = (patterns(entry, log), Ranking::new());
                let lists = churning_lists(&patterns);
                for pattern in &patterns {
                    for cause in causes_of(pattern, &lists) {
                        causes.add(cause.clone(), pattern);
                        fields.add((kind, cause), pattern);
                    }
                    if let Some(diff) = pattern.diff.filter(|diff| !diff.manager.is_empty()) {
                        managers.add(&diff.manager, pattern);
                    }
                }
                main_causes.extend(causes.rows(1, None, named).pop().map(|row| (object, row.name)));
                advice.add_stand_in(kind, patterns.iter());
            }
        }
        let coverage = self.coverage(&request.cluster);
        let (limit, minutes) = (limit(request.limit), minutes(&coverage));
        v1::TopResponse {
            coverage: Some(coverage),
            objects: objects.rows(limit, minutes, |object @ (cluster, name)| v1::TopRow {
                cluster: Some(cluster.into()),
                cause: main_causes.get(&object).cloned(),
                ..named(name)
            }),
            kinds: kinds.rows(limit, minutes, named),
            apps: apps.rows(limit, minutes, named),
            fields: fields
                .rows(limit, minutes, |(kind, field)| v1::TopRow { kind: Some(kind.to_string()), ..named(field) }),
            managers: managers.rows(limit, minutes, named),
            clusters: clusters.rows(limit, minutes, named),
            advice: advice.finish(limit),
            proxied: self.proxied(&request.cluster, limit),
        }
    }

    /// A proxy passes more than refreshes, so this ranks by what Argo CD got.
    fn proxied(&self, cluster: &str, limit: usize) -> Vec<v1::ProxiedRow> {
        let entries =
            self.clusters(cluster).flat_map(|(place, log)| log.objects.values().map(move |entry| (place, entry)));
        let mut entries: Vec<_> = entries.filter(|(_, entry)| entry.counts.fates != [0; 3]).collect();
        entries.sort_unstable_by_key(|(place, entry)| (Reverse(entry.counts.fates), *place, &entry.name));
        let rows = entries.into_iter().take(limit).map(|(place, entry)| {
            let [passed, withheld, hidden] = entry.counts.fates;
            v1::ProxiedRow { name: entry.name.to_string(), cluster: place.label().into(), passed, withheld, hidden }
        });
        rows.collect()
    }
}

/// The lists whose items came and went in a tenth or more of an object's refreshes. Each is best seen as one field.
fn churning_lists<'a>(patterns: &[Pattern<'a>]) -> Vec<&'a Field> {
    let mut lists = BTreeMap::<_, f64>::new();
    for pattern in patterns {
        let changes = pattern.causes();
        changes
            .filter(|change| change.how == How::Items)
            .for_each(|change| *lists.entry(&change.field).or_default() += pattern.events);
    }
    let all: f64 = patterns.iter().map(|pattern| pattern.events).sum();
    lists.into_iter().filter(|(_, events)| *events > 1.0 && events * 10.0 >= all).map(|(list, _)| list).collect()
}

/// The fields behind the refreshes, or else their reason in brackets.
fn causes_of(pattern: &Pattern<'_>, lists: &[&Field]) -> BTreeSet<String> {
    let changes = pattern.causes();
    let names = changes.map(|change| match lists.iter().find(|list| change.field.is_within(list)) {
        Some(list) => list.in_any_item().to_string(),
        None if change.how == How::Order => format!("{} (order)", change.field.in_any_item()),
        None => change.field.in_any_item().to_string(),
    });
    let mut names: BTreeSet<_> = names.collect();
    if names.is_empty() {
        names.insert(format!("({})", word(pattern.reason)));
    }
    names
}
