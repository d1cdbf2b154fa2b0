//! The upper layer: events in, calls to a handler out.

use std::{
    iter, mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::Notify, task::JoinHandle, time::Instant};

use crate::{
    Answer, Answers, Cluster, Connection, Counters, DeltaType, Event, Identity, Level, Object, Options, Reason, Sender,
    backlog::Backlog, driver::sleep_until, schedule::Schedule,
};

/// What a controller does about changes. One task calls it, never from within [`Refresher::send`].
///
/// Its methods should only queue work, since answers wait while they run.
pub trait Handler: Send + 'static {
    /// Refreshes the app, named as `namespace/name` or as the caller gave it.
    fn refresh(&mut self, app: &str, level: Level);

    /// Runs discovery again, since the cluster's APIs changed.
    fn rediscover(&mut self);

    /// Works out the object's apps and refreshes them, as the caller would without refreshd.
    fn fallback(&mut self, event: Fallback);
}

/// An event that needs a refresh, of apps that the service could not name in full.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fallback {
    /// Which object. Its fields are empty where the object was unreadable.
    pub identity: Identity,
    /// What happened to it.
    pub change: DeltaType,
    /// Why it needs a refresh. Unspecified in shadow mode.
    pub reason: Reason,
    /// The object as it was given. When the handler is a whole queue behind, it gets one call per object, without this.
    pub object: Option<Object>,
}

/// Whether to act on the service's decisions.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Mode {
    /// Act on them.
    #[default]
    Active,
    /// Only count them. Every event goes to the fallback at once, and every change to an API rediscovers.
    Shadow,
}

/// Turns one cluster's events into refreshes: delayed as the service says, and merged per app and level.
pub struct Refresher {
    sender: Sender<Sent>,
    inbox: Arc<Inbox>,
    task: JoinHandle<()>,
    options: Options,
    mode: Mode,
}

/// The tag of each event.
struct Sent {
    object: Object,
    change: DeltaType,
    at: Instant,
}

impl Sent {
    fn fallback(&self, reason: Reason) -> Fallback {
        Fallback { identity: self.object.identity(), change: self.change, reason, object: Some(self.object.clone()) }
    }
}

/// What the handler is yet to be told.
#[derive(Default)]
struct Work {
    refreshes: Schedule,
    rediscover: bool,
    backlog: Backlog,
}

impl Work {
    /// Returns the part that is for the fallback.
    fn add(&mut self, answer: Answer<Sent>) -> Option<Fallback> {
        let fallback = answer.needs_fallback().then(|| answer.tag.fallback(answer.decision.reason()));
        self.rediscover |= answer.decision.rediscover;
        for app in answer.decision.apps {
            let (level, due) = (app.level(), answer.tag.at + Duration::from_millis(app.delay_ms.into()));
            self.refreshes.add(app.name, level, due);
        }
        fallback
    }
}

#[derive(Default)]
struct Inbox {
    work: Mutex<Work>,
    changed: Notify,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Refresher {
    /// Starts a stream for one cluster, on the current Tokio runtime.
    pub fn new(connection: &Connection, cluster: Cluster, options: Options, mode: Mode, handler: impl Handler) -> Self {
        let (sender, answers) = connection.stream(cluster, options.clone());
        let inbox = Arc::new(Inbox::default());
        let task = tokio::spawn(dispatch(answers, inbox.clone(), mode, handler));
        Self { sender, inbox, task, options, mode }
    }

    /// Hands over an event. It never waits, and may be called from any thread.
    pub fn send(&self, event: Event) {
        let sent = Sent { object: event.object().clone(), change: event.change(), at: Instant::now() };
        if self.mode == Mode::Shadow {
            let mut work = self.inbox.lock();
            work.rediscover |= sent.object.defines_api() && sent.change != DeltaType::Listed;
            work.backlog.push(sent.fallback(Reason::Unspecified), &self.options);
            self.inbox.changed.notify_one();
        }
        if let Err(answer) = self.sender.try_send(event, sent)
            && self.mode == Mode::Active
        {
            let mut work = self.inbox.lock();
            if let Some(fallback) = work.add(*answer) {
                work.backlog.push(fallback, &self.options);
            }
            self.inbox.changed.notify_one();
        }
    }

    /// The stream's counters, as they are now.
    pub fn counters(&self) -> Counters {
        self.sender.counters()
    }

    /// Waits for the remaining answers, then fires every refresh that is still delayed.
    ///
    /// Dropping a `Refresher` does the same in the background, for as long as the runtime lasts.
    ///
    /// # Panics
    /// If the handler did.
    pub async fn shutdown(self) {
        drop(self.sender);
        if let Err(error) = self.task.await
            && let Ok(panic) = error.try_into_panic()
        {
            std::panic::resume_unwind(panic);
        }
    }
}

async fn dispatch(mut answers: Answers<Sent>, inbox: Arc<Inbox>, mode: Mode, mut handler: impl Handler) {
    let mut finished = false;
    while !finished {
        let next_due = inbox.lock().refreshes.next_due();
        let mut fallbacks = Vec::new();
        tokio::select! {
            answer = answers.next() => match answer {
                Some(first) if mode == Mode::Active => {
                    let batch = iter::once(first).chain(answers.rest_of_batch());
                    fallbacks.extend(batch.filter_map(|answer| inbox.lock().add(answer)));
                }
                Some(_) => answers.rest_of_batch().for_each(drop),
                None => finished = true,
            },
            () = inbox.changed.notified() => {}
            () = sleep_until(next_due) => {}
        }

        let now = Instant::now();
        let (rediscover, refreshes, backlog) = {
            let work = &mut *inbox.lock();
            let due =
                || work.refreshes.next_due().filter(|due| finished || *due <= now).and_then(|_| work.refreshes.pop());
            let refreshes: Vec<_> = iter::from_fn(due).collect();
            (mem::take(&mut work.rediscover), refreshes, work.backlog.take())
        };
        if rediscover {
            handler.rediscover();
        }
        for (app, level) in refreshes {
            handler.refresh(&app, level);
        }
        for fallback in fallbacks.into_iter().chain(backlog) {
            handler.fallback(fallback);
        }
    }
}
