//! A controller shard that sends seeded events through the SDK without a pause, and knows which of them matter.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use refreshd_client::{
    Answer, Cluster, ConnectOptions, Connection, Counters, DeltaType, Event, Object, Options, Sender,
};
use refreshd_proto::v1::Delta;
use refreshd_tests::{PATIENCE, wait_for, wait_until};
use serde_json::Value;
use tokio::{sync::oneshot, task::JoinHandle, time};

use crate::{
    caller::{RUNTIME, block_on},
    objects::{delta, edit, family, hand_over, listing, touch},
};

const FAMILIES: usize = 12;

/// A cluster's objects, and the app of each family.
pub struct World {
    families: Vec<([Value; 3], String)>,
    random: StdRng,
}

/// The apps that an event must refresh; none if it is noise.
type Due = Vec<String>;

impl World {
    pub fn new() -> Self {
        let start = |number| (family(&format!("web-{number}"), "shop"), "shop".into());
        Self { families: (0..FAMILIES).map(start).collect(), random: StdRng::seed_from_u64(5) }
    }

    pub fn listing(&self) -> Vec<Delta> {
        self.families.iter().flat_map(|(family, _)| listing(family)).collect()
    }

    fn step(&mut self) -> Vec<(Delta, Due)> {
        let (family, app) = &mut self.families[self.random.random_range(0..FAMILIES)];
        let member = self.random.random_range(0..3);
        match self.random.random_range(0..20) {
            0 => {
                let old = std::mem::replace(app, format!("app-{}", self.random.random::<u32>()));
                vec![(hand_over(&mut family[0], app), vec![old, app.clone()])]
            }
            1 => [DeltaType::Deleted, DeltaType::Added]
                .map(|change| (delta(change, &family[2]), vec![app.clone()]))
                .into(),
            2..6 => vec![(edit(&mut family[member]), vec![app.clone()])],
            _ => vec![(touch(&mut family[member]), Vec::new())],
        }
    }
}

/// What the answers have been so far, the listing aside.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub answers: usize,
    /// Refreshes for noise.
    pub extra: usize,
    pub fallbacks: usize,
    /// Refreshes for listed objects.
    pub listed: usize,
    pub sdk: Counters,
    missed: Vec<String>,
}

impl Tally {
    fn count(&mut self, answer: Answer<Option<Due>>) {
        let Some(due) = &answer.tag else { return self.listed += usize::from(!answer.is_skip()) };
        self.answers += 1;
        self.extra += usize::from(due.is_empty() && !answer.is_skip());
        self.fallbacks += usize::from(answer.needs_fallback());
        let is_named = |app: &String| answer.decision.apps.iter().any(|named| named.name == format!("argocd/{app}"));
        if !answer.needs_fallback() && !due.iter().all(is_named) {
            self.missed.push(format!("{answer:?}"));
        }
    }
}

pub struct Shard {
    tally: Arc<Mutex<Tally>>,
    stop: oneshot::Sender<()>,
    producer: JoinHandle<(World, usize)>,
    consumer: JoinHandle<()>,
}

impl Shard {
    /// Lists the world, then changes it once every `pause`.
    pub fn start(url: String, mut world: World, pause: Duration) -> Self {
        let _runtime = RUNTIME.enter();
        let connection = Connection::new(ConnectOptions { url, ..ConnectOptions::default() }).unwrap();
        let cluster = Cluster { server: "https://lab.invalid".into(), name: String::new() };
        let (sender, mut answers) = connection.stream(cluster, Options { timeout: PATIENCE, ..Options::default() });
        let (tally, (stop, mut stopped)) = (Arc::new(Mutex::new(Tally::default())), oneshot::channel());

        let counted = tally.clone();
        let consumer = tokio::spawn(async move {
            loop {
                let answer = time::timeout(Duration::from_millis(50), answers.next()).await;
                let mut tally = counted.lock().unwrap();
                tally.sdk = answers.counters();
                match answer {
                    Ok(Some(answer)) => tally.count(answer),
                    Ok(None) => return,
                    Err(_) => {}
                }
            }
        });
        let producer = tokio::spawn(async move {
            world.listing().into_iter().for_each(|delta| send(&sender, delta, None));
            let mut sent = 0;
            while time::timeout(pause, &mut stopped).await.is_err() {
                for (delta, due) in world.step() {
                    send(&sender, delta, Some(due));
                    sent += 1;
                }
            }
            (world, sent)
        });
        Self { tally, stop, producer, consumer }
    }

    pub fn busy(url: String) -> Self {
        Self::start(url, World::new(), Duration::from_millis(3))
    }

    pub fn tally(&self) -> Tally {
        let tally = self.tally.lock().unwrap().clone();
        assert_eq!(tally.missed, [] as [String; 0], "real changes were missed");
        tally
    }

    /// Waits for many answers, over three more streams.
    #[track_caller]
    pub fn keeps_getting_answers(&self) {
        let before = self.tally();
        wait_until("answers", || has_moved_on(&before, &self.tally()));
    }

    /// Waits for a stretch with no extra refresh that spans several streams, so that Redis carried the records.
    #[track_caller]
    pub fn skips_again(&self) {
        let mut since = self.tally();
        wait_for("skipping to resume", || {
            let now = self.tally();
            if now.extra > since.extra {
                since = now.clone();
            }
            has_moved_on(&since, &now).then_some(())
        });
    }

    /// Checks that every event was answered, and no real change missed.
    pub fn finish(mut self) -> (World, Tally) {
        let stop = std::mem::replace(&mut self.stop, oneshot::channel().0);
        drop(stop);
        let (world, sent) = block_on(&mut self.producer).unwrap();
        block_on(&mut self.consumer).unwrap();
        let tally = self.tally();
        assert_eq!(tally.answers, sent);
        (world, tally)
    }
}

fn has_moved_on(before: &Tally, now: &Tally) -> bool {
    now.answers >= before.answers + 150 && now.sdk.streams >= before.sdk.streams + 3
}

/// It never waits.
fn send(sender: &Sender<Option<Due>>, delta: Delta, due: Option<Due>) {
    let event = Event::new(delta.r#type(), Object::from_json(delta.object), delta.previous_version);
    sender.try_send(event, due).unwrap();
}
