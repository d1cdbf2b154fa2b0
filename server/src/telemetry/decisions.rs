//! Counts decisions, and times and traces batches.
//!
//! Cluster, kind and rule each have metrics of their own: 500 clusters times their kinds times the reasons would be
//! millions of series.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use opentelemetry::{KeyValue, metrics::Histogram};
use refreshd_engine::Level;
use refreshd_proto::{reason_name, v1};
use smallvec::SmallVec;

use super::{
    metrics::{meter, timer},
    span,
    tally::{OTHER, Tally},
};
use crate::{
    lock,
    observe::{Answered, Context, Decided, Observer},
    wire,
};

const MAX_CLUSTERS: usize = 2_000;
const MAX_KINDS: usize = 1_000;
const MAX_RULES: usize = 1_000;

/// The observer that feeds the metrics and traces.
pub(super) struct Decisions {
    tallies: Arc<Mutex<Tallies>>,
    batch_time: Histogram<f64>,
}

struct Tallies {
    clusters: Tally<ClusterRow>,
    kinds: Tally<ByReason>,
    /// Skips, then refreshes.
    rules: Tally<[u64; 2]>,
}

#[derive(Clone, Default)]
struct ClusterRow {
    decisions: ByReason,
    /// At `tree`, then at `compare`.
    refreshes: [u64; 2],
    incomplete: u64,
    missed: u64,
    unknown: bool,
}

/// A count for each reason that has occurred, with whether it refreshes.
#[derive(Clone, Default)]
struct ByReason(SmallVec<[(v1::Reason, bool, u64); 4]>);

impl ByReason {
    #[inline]
    fn add(&mut self, reason: v1::Reason, refreshes: bool) {
        match self.0.iter_mut().find(|entry| entry.0 == reason) {
            Some((.., count)) => *count += 1,
            None => self.0.push((reason, refreshes, 1)),
        }
    }

    fn series(&self) -> Series {
        let labels = |reason, refreshes| vec![verdict(refreshes), KeyValue::new("reason", reason_name(reason))];
        self.0.iter().map(|&(reason, refreshes, count)| (count, labels(reason, refreshes))).collect()
    }
}

/// A row's values, each with its further labels.
type Series = Vec<(u64, Vec<KeyValue>)>;

fn verdict(refreshes: bool) -> KeyValue {
    KeyValue::new("verdict", if refreshes { "refresh" } else { "skip" })
}

impl Decisions {
    pub fn new() -> Self {
        let tallies = Tallies {
            clusters: Tally::new("cluster", MAX_CLUSTERS),
            kinds: Tally::new("kind", MAX_KINDS),
            rules: Tally::new("rule", MAX_RULES),
        };
        let batch_time = timer("refreshd.batch.duration", "Time from taking a batch up to having its reply.");
        let decisions = Self { tallies: Arc::new(Mutex::new(tallies)), batch_time };
        decisions.export();
        decisions
    }

    fn export(&self) {
        let by_cluster = |name, help, series| self.counter(name, help, |all| &mut all.clusters, series);
        by_cluster("refreshd.decisions", "Deltas answered, by cluster.", |row| row.decisions.series());
        by_cluster("refreshd.refreshes", "App refreshes asked for, before callers merge them.", |row| {
            let levels = ["tree", "compare"].map(|level| vec![KeyValue::new("level", level)]);
            row.refreshes.into_iter().zip(levels).collect()
        });
        by_cluster("refreshd.incomplete_decisions", "Answers whose apps were a guess.", |row| {
            vec![(row.incomplete, vec![])]
        });
        by_cluster("refreshd.missed_deltas", "Deltas that callers say they had to answer themselves.", |row| {
            vec![(row.missed, vec![])]
        });
        self.counter("refreshd.kind.decisions", "Deltas answered, by kind.", |all| &mut all.kinds, ByReason::series);
        let by_verdict = |row: &[u64; 2]| vec![(row[0], vec![verdict(false)]), (row[1], vec![verdict(true)])];
        self.counter(
            "refreshd.rule.decisions",
            "Deltas whose object a rule selected.",
            |all| &mut all.rules,
            by_verdict,
        );

        let tallies = self.tallies.clone();
        meter()
            .u64_observable_gauge("refreshd.unknown_cluster")
            .with_description("1 for a cluster to which no Application deployed at its latest batch.")
            .with_callback(move |gauge| {
                let rows = lock(&tallies).clusters.snapshot(Instant::now());
                rows.into_iter().filter(|(_, row)| row.unknown).for_each(|(label, _)| gauge.observe(1, &[label]));
            })
            .build();
    }

    fn counter<Row: Clone + Default + 'static>(
        &self,
        name: &'static str,
        description: &'static str,
        tally: fn(&mut Tallies) -> &mut Tally<Row>,
        series: fn(&Row) -> Series,
    ) {
        let tallies = self.tallies.clone();
        meter()
            .u64_observable_counter(name)
            .with_description(description)
            .with_callback(move |counter| {
                // A copy, so that batches do not wait for the export.
                let rows = tally(&mut lock(&tallies)).snapshot(Instant::now());
                for (label, row) in rows {
                    for (value, mut labels) in series(&row) {
                        labels.push(label.clone());
                        counter.observe(value, &labels);
                    }
                }
            })
            .build();
    }
}

impl Observer for Decisions {
    fn observe(&self, context: &Context<'_>, all: &[Decided<'_>]) {
        let (now, mut kind) = (Instant::now(), String::new());
        let Tallies { clusters, kinds, rules } = &mut *lock(&self.tallies);
        let cluster = clusters.row(context.cluster.key(), now);
        for decided in all {
            let Decided { decision, object, .. } = decided;
            let (reason, refreshes) = (wire::reason(decided), decision.reason.refreshes());
            cluster.decisions.add(reason, refreshes);
            cluster.incomplete += u64::from(decision.incomplete);
            decision.apps.iter().for_each(|app| cluster.refreshes[usize::from(app.level == Level::Compare)] += 1);

            let label = match object.map(|object| (&*object.kind, object.group())) {
                None => OTHER,
                Some((core, "")) => core,
                Some((name, group)) => {
                    kind.clear();
                    kind.extend([name, ".", group]);
                    &kind
                }
            };
            kinds.row(label, now).add(reason, refreshes);

            // The entries of an app's list share a name.
            for (position, rule) in decision.rules.iter().enumerate() {
                if !decision.rules[..position].iter().any(|earlier| earlier.name == rule.name) {
                    rules.row(&rule.name, now)[usize::from(refreshes)] += 1;
                }
            }
        }
    }

    fn answered(&self, answered: &Answered<'_>) {
        self.batch_time.record(answered.took.as_secs_f64(), &[]);
        span::record(answered);
        let mut tallies = lock(&self.tallies);
        let cluster = tallies.clusters.row(answered.cluster.key(), Instant::now());
        // A caller's own figure could be anything, and counters are exported as signed numbers.
        cluster.missed += answered.batch.missed.min(u32::MAX.into());
        cluster.unknown = answered.reply.unknown_cluster;
    }
}
