//! Lists a collection, watches it, and lists it again whenever something may have been missed.

use std::{convert::Infallible, time::Duration};

use http_body_util::BodyExt;
use kube::Client;
use tokio::{
    sync::{Semaphore, mpsc},
    time::{Instant, sleep, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Error, Kind,
    frames::{Frame, Frames, MAX_EVENT_BYTES},
    get, open,
    wire::{self, EventType, Item},
};

const JSON: &str = "application/json";
const PAGE_ITEMS: usize = 250;
/// The API server is asked to end a watch after this long or somewhat less. One that goes on for longer is dead.
const WATCH_SECONDS: u64 = 30;
const WATCH_SLACK: Duration = Duration::from_secs(10);
/// A watch that ends sooner than this, with nothing said, has failed.
const LEAST_WATCH: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// For what only a person can change: rights, and which kinds exist.
const LONGEST_PAUSE_IF_REFUSED: Duration = Duration::from_secs(30);

/// Bounds the memory in pages, and the load on an API server that has just come back.
static LISTS: Semaphore = Semaphore::const_new(16);

/// Some or all of the objects of a kind.
#[derive(Clone, Debug)]
pub struct Collection {
    /// Their kind.
    pub kind: Kind,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    /// Query parameters, such as `labelSelector`.
    pub selectors: &'static [(&'static str, &'static str)],
}

impl Collection {
    /// The first objects, up to `limit`.
    pub(crate) async fn sample(&self, client: &Client, limit: usize) -> Result<Vec<Item>, Error> {
        Ok(self.page(client, limit, "").await?.1)
    }

    async fn page(&self, client: &Client, limit: usize, token: &str) -> Result<(wire::Metadata, Vec<Item>), Error> {
        let url = self.url(&[("limit", &limit.to_string()), ("continue", token)]);
        wire::page(&get(client, &url, JSON).await?).ok_or(Error::Unreadable("a list"))
    }

    fn url(&self, parameters: &[(&str, &str)]) -> String {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        let escaped = |name: &String| form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
        let namespace = self.namespace.as_ref().map(|name| format!("/namespaces/{}", escaped(name)));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.selectors.iter().chain(parameters).filter(|(_, value)| !value.is_empty()))
            .finish();
        format!("/{root}/{}{}/{}?{query}", self.kind.api_version(), namespace.unwrap_or_default(), self.kind.plural)
    }
}

/// What a [`Feed`] reports.
pub enum Update {
    /// A listing starts. Forget any that did not end.
    ListStarted,
    /// An object of the listing.
    Listed(Item),
    /// The listing is complete, so whatever it did not name is gone. Changes follow.
    ListEnded,
    /// An object was created or changed.
    Applied(Item),
    /// An object is gone.
    Deleted(Item),
    /// Changes go unseen from here until a listing ends.
    Failed(Error),
}

/// Follows a collection until it is dropped.
pub struct Feed {
    _task: AbortOnDropHandle<()>,
}

impl Feed {
    /// Starts on the current Tokio runtime. Each update carries `tag`, so that feeds can share a channel.
    pub fn start<T>(client: Client, collection: Collection, tag: T, updates: mpsc::Sender<(T, Update)>) -> Self
    where
        T: Clone + Send + Sync + 'static,
    {
        let task = Task { client, collection, tag, updates, page_items: PAGE_ITEMS, pause: Duration::ZERO };
        Self { _task: AbortOnDropHandle::new(tokio::spawn(task.run())) }
    }
}

struct Task<T> {
    client: Client,
    collection: Collection,
    tag: T,
    updates: mpsc::Sender<(T, Update)>,
    page_items: usize,
    /// Before the next listing.
    pause: Duration,
}

impl<T: Clone> Task<T> {
    async fn run(mut self) {
        while !self.updates.is_closed() {
            let Err(error) = self.follow().await;
            let longest =
                if error.is_forbidden() || error.is_not_found() { LONGEST_PAUSE_IF_REFUSED } else { LONGEST_PAUSE };
            self.send(Update::Failed(error)).await;
            sleep(self.pause.min(longest).mul_f64(rand::random_range(0.5..1.0))).await;
            self.pause = (self.pause * 2).clamp(FIRST_PAUSE, longest);
        }
    }

    async fn send(&self, update: Update) {
        // Its owner drops the feed along with the receiver.
        let _ = self.updates.send((self.tag.clone(), update)).await;
    }

    async fn follow(&mut self) -> Result<Infallible, Error> {
        let mut version = self.list().await?;
        loop {
            let (started, from) = (Instant::now(), version.clone());
            let watched = self.watch(&mut version).await;
            let worked = version != from || started.elapsed() >= LEAST_WATCH;
            match watched {
                Ok(()) if worked => self.pause = Duration::ZERO,
                Ok(()) => return Err(Error::Ended),
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns the version to watch from.
    async fn list(&mut self) -> Result<String, Error> {
        let _turn = LISTS.acquire().await;
        let (api_version, mut token) = (self.collection.kind.api_version(), String::new());
        loop {
            let (metadata, items) = match self.collection.page(&self.client, self.page_items, &token).await {
                Err(Error::TooLarge(_)) if self.page_items > 1 => {
                    self.page_items /= 2;
                    continue;
                }
                page => page?,
            };
            if token.is_empty() {
                self.send(Update::ListStarted).await;
            }
            for item in items {
                self.send(Update::Listed(item.typed(&api_version, &self.collection.kind.name))).await;
            }
            token = metadata.r#continue;
            if token.is_empty() {
                self.send(Update::ListEnded).await;
                return Ok(metadata.resource_version);
            }
        }
    }

    /// Returns `Ok` if the watch can be resumed from `version`, even though its connection broke.
    async fn watch(&self, version: &mut String) -> Result<(), Error> {
        let seconds = rand::random_range(WATCH_SECONDS * 2 / 3..=WATCH_SECONDS);
        let url = self.collection.url(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let opening = timeout_at(Instant::now() + WATCH_SLACK, open(&self.client, &url, JSON));
        let mut body = opening.await.map_err(|_| Error::Timeout)??;
        let (mut frames, mut deadline) = (Frames::default(), Instant::now() + Duration::from_secs(seconds));
        loop {
            // A slow reader may still be working through what was sent in time.
            deadline = deadline.max(Instant::now());
            let chunk = timeout_at(deadline + WATCH_SLACK, body.frame()).await.map_err(|_| Error::Timeout)?;
            let Some(Ok(chunk)) = chunk else { return Ok(()) };
            frames.push(chunk.into_data().unwrap_or_default());
            while let Some(frame) = frames.pop() {
                // There is no telling what such an event said, but the next listing shows its outcome.
                let Frame::Line(line) = frame else { return Err(Error::TooLarge(MAX_EVENT_BYTES)) };
                let (change, item) = wire::event(&line).ok_or(Error::Unreadable("a watch event"))?;
                version.clone_from(&item.metadata.resource_version);
                match change {
                    EventType::Error => return Err(Error::refused(0, &item.json)),
                    _ if version.is_empty() => return Err(Error::Unreadable("an event with a version")),
                    EventType::Added | EventType::Modified => self.send(Update::Applied(item)).await,
                    EventType::Deleted => self.send(Update::Deleted(item)).await,
                    EventType::Bookmark => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
