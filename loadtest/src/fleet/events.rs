//! Makes a fleet's events, and knows which of them are real changes.

use std::{fmt::Write, sync::Arc};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use refreshd_client::{DeltaType, Event, Object};

use super::{App, Fleet, template::Template};
use crate::step::Step;

/// An endless iterator of updates. It keeps twelve bytes an object, and no bodies.
pub struct Generator {
    fleet: Fleet,
    seed: u64,
    random: Xoshiro256PlusPlus,
    /// Each with its full name, as a decision gives it.
    apps: Vec<(App, Arc<[String]>)>,
    templates: Vec<Template>,
    per_app: usize,
    objects: Vec<State>,
    /// So many events in a row come from one cluster.
    burst: usize,
    made: usize,
    cluster: usize,
    /// A Pod that was just deleted, whose successor comes next.
    replaced: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Counts all updates, and shows in fields that the stock rules ignore.
    version: u32,
    /// Counts real changes, and shows in the spec.
    revision: u32,
    /// Counts replacements, and shows in the name and the UID.
    incarnation: u32,
}

impl Generator {
    pub fn new(fleet: &Fleet, seed: u64, burst: usize) -> anyhow::Result<Self> {
        let templates = Template::workload(fleet.shape, fleet.size)?;
        let per_app = fleet.objects_per_app.next_multiple_of(templates.len());
        let named = |app: App| {
            let name = [format!("argocd/{}", app.name)].into();
            (app, name)
        };
        Ok(Self {
            fleet: fleet.clone(),
            seed,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            apps: (0..fleet.apps).map(|number| named(fleet.app(number))).collect(),
            templates,
            per_app,
            objects: vec![State::default(); fleet.apps * per_app],
            burst,
            made: 0,
            cluster: 0,
            replaced: None,
        })
    }

    /// How many objects there are.
    pub fn objects(&self) -> usize {
        self.objects.len()
    }

    /// Every object as it is now, cluster by cluster.
    pub fn listing(&self) -> impl Iterator<Item = Step> + '_ {
        let clusters = self.fleet.cluster_count();
        let apps = (0..clusters).flat_map(move |cluster| (cluster..self.apps.len()).step_by(clusters));
        let objects = apps.flat_map(|app| app * self.per_app..(app + 1) * self.per_app);
        objects.map(|object| self.step(object, DeltaType::Listed, None, false))
    }

    fn step(&self, object: usize, change: DeltaType, previous: Option<u32>, real: bool) -> Step {
        let (app, name) = &self.apps[object / self.per_app];
        let previous = previous.map(|version| (FIRST_VERSION + version).to_string()).unwrap_or_default();
        let event = Event::new(change, Object::from_json(self.render(app, object)), previous);
        Step { cluster: app.cluster, event, must_refresh: real.then(|| name.clone()) }
    }

    fn render(&self, app: &App, object: usize) -> String {
        let (State { version, revision, incarnation }, members) = (self.objects[object], self.templates.len());
        let (member, first) = (object % members, object - object % members);
        let seed = self.seed as u16;
        let uid = |text: &mut String, object: usize, incarnation: u32| {
            write!(text, "{incarnation:08x}-{seed:04x}-4000-8000-{object:012x}")
        };
        self.templates[member].render(|hole, text| {
            // Writing to a string cannot fail.
            let _ = match hole {
                "app" => text.write_str(&app.name),
                "namespace" => text.write_str(&app.namespace),
                "project" => text.write_str(&app.project),
                "workload" => write!(text, "{}-{}", app.name, object % self.per_app / members),
                "suffix" => write!(text, "{object:x}-{incarnation:x}"),
                "uid" => uid(text, object, incarnation),
                "deployment-uid" => uid(text, first, 0),
                "replica-set-uid" => uid(text, first + 1, 0),
                "version" => write!(text, "{}", FIRST_VERSION + version),
                "revision" => write!(text, "{revision}"),
                "time" => write!(text, "2026-03-03T10:{:02}:{:02}Z", version / 60 % 60, version % 60),
                _ => unreachable!("a template has the unknown hole {hole}"),
            };
        })
    }
}

/// As long as the resourceVersions of a cluster that has run for a while.
const FIRST_VERSION: u32 = 100_000_000;

impl Iterator for Generator {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        self.made += 1;
        if let Some(object) = self.replaced.take() {
            self.objects[object].incarnation += 1;
            self.objects[object].version += 1;
            return Some(self.step(object, DeltaType::Added, None, true));
        }
        let clusters = self.fleet.cluster_count();
        if self.made > self.burst {
            (self.made, self.cluster) = (1, self.random.random_range(0..clusters));
        }
        let place = self.random.random_range(0..(self.apps.len() - self.cluster).div_ceil(clusters));
        let object = (self.cluster + place * clusters) * self.per_app + self.random.random_range(0..self.per_app);
        let previous = Some(self.objects[object].version);
        self.objects[object].version += 1;
        if self.templates[object % self.templates.len()].is_pod && self.random.random_bool(self.fleet.churn) {
            self.replaced = Some(object);
            return Some(self.step(object, DeltaType::Deleted, previous, true));
        }
        let real = self.random.random_bool(self.fleet.real);
        self.objects[object].revision += u32::from(real);
        Some(self.step(object, DeltaType::Modified, previous, real))
    }
}
