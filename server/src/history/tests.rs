use refreshd_engine::{Policy, policy::Settings};
use refreshd_proto::v1;
use serde_json::{Value, json};

use super::*;
use crate::Decider;

const NOW_MS: i64 = 1_000 * PERIOD_MS;

/// A service's history, with time in the test's hands.
struct Bench {
    decider: Decider,
    history: History,
    now_ms: i64,
}

impl Bench {
    fn new(bytes: usize) -> Self {
        Self { decider: Decider::new(Policy::new(Settings::default())), history: History::new(bytes), now_ms: NOW_MS }
    }

    /// Version 0 is a creation.
    fn send(&mut self, cluster: &str, name: &str, version: usize, data: Value) {
        let metadata = json!({"name": name, "namespace": "prod", "resourceVersion": version.to_string()});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let apps = Some(v1::Attribution { apps: vec![v1::AppLevel { name: "argocd/shop".into(), level: 0 }] });
        let delta = v1::Delta {
            r#type: if version == 0 { v1::DeltaType::Added } else { v1::DeltaType::Modified }.into(),
            object: object.to_string().into(),
            previous_version: version.checked_sub(1).map(|previous| previous.to_string()).unwrap_or_default(),
            old_apps: apps.clone(),
            new_apps: apps,
            ..v1::Delta::default()
        };
        let cluster = v1::Cluster { name: cluster.into(), ..v1::Cluster::default() };
        let record = |context: &Context<'_>, decided: &Decided<'_>| {
            self.history.record(context.cluster, self.now_ms, [(decided, decided.previous_body())]);
        };
        self.decider.decide(&cluster, vec![delta], record).unwrap();
    }

    fn summary(&self) -> Summary {
        self.history.summary_within(usize::MAX, Some(self.now_ms), |_, _| true)
    }

    fn top(&self) -> v1::TopResponse {
        self.summary().top(&v1::TopRequest::default())
    }

    /// All that it keeps.
    fn text(&self) -> String {
        serde_json::to_string(&self.summary().clusters("").collect::<Vec<_>>()).unwrap()
    }
}

#[test]
fn a_flood_of_long_names_stays_in_bounds_and_keeps_the_noisiest_object_and_the_totals() {
    let (mut bench, long) = (Bench::new(1 << 20), "x".repeat(2_000));
    for step in 0..1_500 {
        bench.send("a", "noisy", step, json!({"noise": step}));
        (0..3).for_each(|version| {
            bench.send("a", &format!("{step}{long}"), version, json!({format!("{step}{long}"): version}))
        });
    }
    let top = bench.top();
    assert_eq!((&*top.objects[0].name, top.objects[0].refreshes), ("ConfigMap prod/noisy", 1_500));
    assert_eq!([top.coverage.unwrap().refreshes, top.kinds[0].refreshes, top.apps[0].refreshes], [6_000; 3]);
    assert!(bench.text().len() < 1 << 20);

    for step in 0..900 {
        (0..3).for_each(|object| bench.send(&format!("{step}{long}"), &format!("{object}{long}"), 0, json!({})));
    }
    assert!(bench.text().len() < 1 << 20);
}

#[test]
fn no_value_is_kept() {
    let mut bench = Bench::new(1 << 20);
    (0..3).for_each(|version| bench.send("a", "one", version, json!({"password": format!("hunter{version}")})));
    assert!(bench.text().contains("password") && !bench.text().contains("hunter"));
}

#[test]
fn past_the_ration_counts_are_scaled_and_rare_changes_are_still_named_but_never_hidden() {
    let (mut bench, padding) = (Bench::new(1 << 20), "x".repeat(100_000));
    // The rare field changes while versions are still compared, so scaling makes much of it.
    for step in 0..600 {
        bench.send("a", "noisy", step, json!({"noise": step, "rare": step.clamp(5, 12), "padding": padding}));
    }
    (0..3).for_each(|version| bench.send("a", "quiet", version, json!({"colour": version})));

    let top = bench.top();
    let field = |name| top.fields.iter().find(|row| row.name == name).unwrap();
    assert_eq!((field("data.noise").refreshes, field("data.noise").estimated), (599, true));
    assert!(field("data.rare").refreshes > 30 && field("data.colour").refreshes > 0);
    let rules = bench.summary().suggest(&v1::SuggestRequest::default()).rules;
    assert_eq!(
        (rules.len(), &rules[0].json_pointers[..], rules[0].estimated),
        (1, &["/data/noise".to_owned()][..], true)
    );
}

#[test]
fn a_period_is_forgotten_once_the_next_has_ended() {
    let mut bench = Bench::new(1 << 20);
    let events = [0, 1, 2].map(|version| {
        bench.send("a", "one", version, json!({"a": version}));
        let events = bench.top().objects[0].events;
        bench.now_ms += PERIOD_MS;
        events
    });
    assert_eq!(events, [1, 2, 2]);
    bench.now_ms += PERIOD_MS;
    assert_eq!(bench.summary().cluster_count(), 0);
}

#[test]
fn skips_do_not_push_out_the_last_refresh() {
    let mut bench = Bench::new(1 << 20);
    (0..50).for_each(|version| bench.send("a", "one", version, json!({"a": version.min(2)})));
    let request = v1::ExplainRequest { app: "shop".into(), ..v1::ExplainRequest::default() };
    let latest = bench.summary().explain(&request).unwrap().objects.remove(0).decisions.remove(0);
    assert_eq!(latest.fields.unwrap().changed[0].field, "data.a");
}
