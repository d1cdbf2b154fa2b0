//! Sends events through the Rust SDK, and checks every answer.

use std::{
    iter, mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use refreshd_client::{Answer, Answers, Cluster, ConnectOptions, Connection, Options, Sender, describe};
use tokio::{runtime::Runtime, sync::Notify, task::JoinHandle, time::timeout};

use crate::{
    process::PATIENCE,
    step::{MustRefresh, Step, Tally},
};

/// A steady rate for a while.
#[derive(Clone, Copy)]
pub struct Phase {
    /// Events a second.
    pub rate: f64,
    pub seconds: f64,
}

struct Tag {
    must_refresh: MustRefresh,
    phase: usize,
    due: Option<Instant>,
}

#[derive(Default)]
struct Score {
    /// One for each phase.
    tallies: Mutex<Vec<Tally>>,
    progress: Notify,
}

impl Score {
    fn tallies(&self) -> MutexGuard<'_, Vec<Tally>> {
        self.tallies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, answers: impl IntoIterator<Item = Answer<Tag>>) {
        let (mut tallies, now) = (self.tallies(), Instant::now());
        for Answer { tag, decision } in answers {
            tallies[tag.phase].count(&tag.must_refresh, &decision, tag.due.map(|due| now - due));
        }
    }

    async fn collect(self: Arc<Self>, mut answers: Answers<Tag>) {
        while let Some(first) = answers.next().await {
            self.count(iter::once(first).chain(answers.rest_of_batch()));
            self.progress.notify_one();
        }
    }

    async fn answered(&self, events: usize) -> anyhow::Result<()> {
        while self.tallies().iter().map(|tally| tally.answered).sum::<usize>() < events {
            timeout(PATIENCE, self.progress.notified()).await.context("events were left without an answer")?;
        }
        Ok(())
    }

    fn take(&self) -> anyhow::Result<Vec<Tally>> {
        mem::take(&mut *self.tallies()).into_iter().map(Tally::checked).collect()
    }
}

/// The callers of some replicas, with the clusters dealt out among those. It works only during its calls.
pub struct Driver {
    clusters: Vec<(Cluster, Connection)>,
    senders: Vec<Sender<Tag>>,
    collectors: Vec<JoinHandle<()>>,
    score: Arc<Score>,
    runtime: Runtime,
}

/// With these the SDK sends what it has at once and in one batch, and never gives up on the service.
pub fn exact_batches() -> Options {
    Options { linger: Duration::ZERO, batch_bytes: usize::MAX, timeout: PATIENCE, ..Options::default() }
}

impl Driver {
    /// Opens a stream for each cluster, or with no `stream` options, uses `Decide`.
    pub fn new(replicas: &[ConnectOptions], clusters: Vec<Cluster>, stream: Option<Options>) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let entered = runtime.enter();
        let connections = replicas.iter().cloned().map(Connection::new).collect::<Result<Vec<_>, _>>()?;
        let clusters: Vec<_> = clusters.into_iter().zip(connections.into_iter().cycle()).collect();
        let score = Arc::new(Score::default());
        let open = |(cluster, connection): &(Cluster, Connection)| {
            let (sender, answers) = connection.stream(cluster.clone(), stream.clone()?);
            Some((sender, tokio::spawn(score.clone().collect(answers))))
        };
        let (senders, collectors) = clusters.iter().filter_map(open).unzip();
        drop(entered);
        Ok(Self { clusters, senders, collectors, score, runtime })
    }

    /// Sends up to `batch` events of one cluster, waits for their answers, and goes on. This measures cost, so it
    /// fails unless the service gives every answer.
    pub fn closed_loop(&self, steps: impl Iterator<Item = Step>, batch: usize) -> anyhow::Result<Tally> {
        *self.score.tallies() = vec![Tally::default()];
        let (mut steps, mut sent) = (steps.peekable(), 0);
        self.runtime.block_on(async {
            while let Some(cluster) = steps.peek().map(|step| step.cluster) {
                let burst: Vec<_> =
                    iter::from_fn(|| steps.next_if(|step| step.cluster == cluster)).take(batch).collect();
                sent += burst.len();
                if self.senders.is_empty() {
                    self.decide(cluster, burst).await?;
                } else {
                    burst.into_iter().for_each(|step| self.send(step, 0, None));
                }
                self.score.answered(sent).await?;
            }
            anyhow::Ok(())
        })?;
        let tally = self.score.take()?.remove(0);
        ensure!(tally.by_sdk == 0, "the SDK had to answer {} of {sent} events itself", tally.by_sdk);
        Ok(tally)
    }

    /// Sends each event when it is due, whatever became of those before, and times it from then. So a stall counts
    /// against every event that it holds up. Gives a tally for each phase.
    pub fn open_loop(&self, steps: impl Iterator<Item = Step> + Send, phases: &[Phase]) -> anyhow::Result<Vec<Tally>> {
        *self.score.tallies() = phases.iter().map(|_| Tally::default()).collect();
        let (done, sent) = tokio::sync::oneshot::channel();
        thread::scope(|scope| {
            scope.spawn(|| done.send(self.send_on_time(steps, phases)));
            self.runtime.block_on(async { self.score.answered(sent.await?).await })
        })?;
        self.score.take()
    }

    fn send_on_time(&self, mut steps: impl Iterator<Item = Step>, phases: &[Phase]) -> usize {
        /// Waking more often would take the processor from what is measured.
        const TICK: Duration = Duration::from_micros(500);
        let (mut start, mut sent) = (Instant::now(), 0);
        for (phase, Phase { rate, seconds }) in phases.iter().enumerate() {
            for (number, step) in steps.by_ref().take((rate * seconds).ceil() as usize).enumerate() {
                let due = start + Duration::from_secs_f64(number as f64 / rate);
                if let Some(early) = due.checked_duration_since(Instant::now()) {
                    thread::sleep(early.max(TICK));
                }
                self.send(step, phase, Some(due));
                sent += 1;
            }
            start += Duration::from_secs_f64(*seconds);
        }
        sent
    }

    fn send(&self, step: Step, phase: usize, due: Option<Instant>) {
        let tag = Tag { must_refresh: step.must_refresh, phase, due };
        if let Err(answer) = self.senders[step.cluster].try_send(step.event, tag) {
            self.score.count([*answer]);
        }
    }

    async fn decide(&self, cluster: usize, burst: Vec<Step>) -> anyhow::Result<()> {
        let (cluster, connection) = &self.clusters[cluster];
        let (events, musts): (Vec<_>, Vec<_>) = burst.into_iter().map(|step| (step.event, step.must_refresh)).unzip();
        let decisions = connection.decide(cluster.clone(), events, 0).await;
        let decisions = decisions.map_err(|status| anyhow::anyhow!(describe(&status)))?;
        let answer = |(must_refresh, decision)| Answer { tag: Tag { must_refresh, phase: 0, due: None }, decision };
        self.score.count(musts.into_iter().zip(decisions).map(answer));
        Ok(())
    }

    /// Ends the streams, and returns once the service has stored their records.
    pub fn finish(self) -> anyhow::Result<()> {
        drop(self.senders);
        let ended = async { timeout(PATIENCE, futures::future::try_join_all(self.collectors)).await };
        self.runtime.block_on(ended).context("the streams do not end")??;
        Ok(())
    }
}
