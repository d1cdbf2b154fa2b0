//! The promise, held against a slow and obvious model, over random objects, rules and store faults.

#![allow(clippy::unwrap_used, reason = "a test")]

mod model;
mod world;

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use refreshd_engine::{Change, Delta, Level, Object, ObjectKey, Policy, Record, Records};

use crate::{
    model::Configuration,
    world::{Event, World},
};

#[derive(Default)]
struct Store {
    records: HashMap<ObjectKey, Record>,
    history: Vec<(ObjectKey, Record)>,
    bodies: HashMap<ObjectKey, Vec<u8>>,
    doubted: HashSet<ObjectKey>,
}

impl Records for Store {
    fn record(&self, key: ObjectKey) -> Option<&Record> {
        self.records.get(&key)
    }

    fn doubts(&self, key: ObjectKey) -> bool {
        self.doubted.contains(&key)
    }

    fn body(&self, key: ObjectKey) -> Option<Cow<'_, [u8]>> {
        self.bodies.get(&key).map(Cow::from)
    }
}

#[derive(Debug)]
struct Answer {
    apps: BTreeMap<String, Level>,
    /// It goes to the caller's own attribution.
    falls_back: bool,
}

impl Store {
    fn decide(&mut self, policy: &Policy, event: &Event, keep_body: bool) -> Answer {
        let json = event.new.as_ref().or(event.old.as_ref()).unwrap().to_string().into_bytes();
        let object = Object::read(&json).unwrap();
        let change = match (&event.old, &event.new) {
            (None, _) => Change::Added,
            (_, None) => Change::Deleted,
            _ => Change::Modified,
        };
        let previous_version =
            event.old.as_ref().map_or("", |old| old["metadata"]["resourceVersion"].as_str().unwrap());
        let delta = Delta { change, previous_version, ..Delta::default() };
        let outcome = policy.cluster(model::SERVER, "").decide(&delta, &object, self);
        if let Some(record) = outcome.record {
            self.history.push((object.key, record.clone()));
            self.records.insert(object.key, record);
            self.doubted.remove(&object.key);
        }
        if keep_body {
            self.bodies.insert(object.key, json.clone());
        }
        let decision = outcome.decision;
        assert!(decision.reason.refreshes() || decision.apps.is_empty());
        Answer {
            apps: decision.apps.iter().map(|refresh| (refresh.app.to_string(), refresh.level)).collect(),
            falls_back: decision.reason.refreshes() && decision.incomplete,
        }
    }

    /// Loses or rolls back a record. Nobody notices, except that a store reports having rolled back an owner's.
    fn fail(&mut self, random: &mut StdRng) {
        let (key, record) = self.history[random.random_range(0..self.history.len())].clone();
        if random.random_bool(0.5) {
            self.records.remove(&key);
        } else {
            self.records.insert(key, record);
            self.doubted.extend(world::possible_owners().filter(|owner| *owner == key));
        }
    }
}

#[test]
fn a_change_that_matters_is_never_skipped_whatever_fails() {
    let (mut mattered, mut skipped) = (0, 0);
    for seed in 0..150 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut world, mut store) = (World::default(), Store::default());
        let mut configuration = Configuration::random(&mut random);
        let (mut policy, mut configured_at) = (configuration.policy(), 0);
        for step in 0..150 {
            if random.random_bool(0.03) {
                configuration = Configuration::random(&mut random);
                (policy, configured_at) = (configuration.policy(), step);
            }
            let event = world.step(&mut random);
            let mut answer = store.decide(&policy, &event, random.random_bool(0.5));
            // The reply is lost, so only the answer to the resent delta counts.
            while random.random_bool(0.1) {
                answer = store.decide(&policy, &event, random.random_bool(0.5));
            }
            // A version that was decided before an exclusion was written never entered it, so it cannot leave it.
            let predates_exclusion = event
                .old
                .as_ref()
                .is_some_and(|old| world::step_of(old) < configured_at && configuration.exclusion_tests_label_of(old));
            for (app, level) in
                configuration.required(&world, &event).filter(|_| !predates_exclusion).unwrap_or_default()
            {
                let answered = answer.apps.get(&app) >= Some(&level) || answer.falls_back;
                assert!(
                    answered,
                    "seed {seed}, step {step}: {app} {level:?}\n{answer:?}\n{event:?}\n{configuration:?}"
                );
                mattered += 1;
            }
            skipped += usize::from(answer.apps.is_empty() && !answer.falls_back);
            if random.random_bool(0.15) && !store.history.is_empty() {
                store.fail(&mut random);
            }
        }
    }
    assert!(mattered > 5_000 && skipped > 3_000, "{mattered} mattered, {skipped} skipped");
}

#[test]
fn without_faults_the_answers_are_exactly_the_models_even_as_rules_change() {
    let mut compared = 0;
    for seed in 1_000..1_150 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut world, mut store) = (World::default(), Store::default());
        let mut configuration = Configuration::random(&mut random);
        let mut policy = configuration.policy();
        for step in 0..150 {
            if random.random_bool(0.03) {
                configuration.change_ignore_rules(&mut random);
                policy = configuration.policy();
            }
            let event = world.step(&mut random);
            let answer = store.decide(&policy, &event, true);
            if let Some(required) = configuration.required(&world, &event) {
                assert_eq!(answer.apps, required, "seed {seed}, step {step}\n{event:?}\n{configuration:?}");
                compared += 1;
            }
        }
    }
    assert!(compared > 15_000, "{compared} compared");
}
