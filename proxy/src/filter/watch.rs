//! Passes, withholds or hides each event of a watch, in order.
//!
//! Nothing is read from the API server until the caller has taken what came before. So a slow caller holds back only
//! its own connection, and no bookmark can overtake an event.

use std::{mem, time::Duration};

use bytes::{Bytes, BytesMut};
use foldhash::HashMap;
use futures::{FutureExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame as BodyFrame, Incoming};
use refreshd_client::{DeltaType, Event, Fate, Filter, Object};
use refreshd_server::kubernetes::{
    frames::{Frame, Frames},
    wire::{self, EventType, Metadata},
};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{
    Source,
    view::{self, Held, Id, Standing, View},
};
use crate::{
    forward::{Body, whole},
    metrics::Tally,
};

/// How much of what has already arrived is asked about at once.
const BATCH_BYTES: usize = 256 << 10;
/// How often the service is asked about objects that were kept hidden without it.
const DOUBT_INTERVAL: Duration = Duration::from_secs(2);

impl Source {
    /// `version` is where the watch starts, and `bookmarks` whether its caller takes them.
    pub fn watch(self, version: &str, bookmarks: bool, mut response: Response<Incoming>) -> Response<Body> {
        if response.headers().contains_key(header::CONTENT_ENCODING) {
            return response.map(BodyExt::boxed_unsync);
        }
        response.headers_mut().remove(header::CONTENT_LENGTH);
        let (view, options) = (self.filter.shelf.take(self.reader, version, ""), &self.filter.options);
        // The doubts went with the view that had them, and only a list brings their objects back.
        if view.is_none() && !options.observe_only && options.hidden.end_doubt(self.place) {
            return response.map(|_| whole(expired()));
        }
        let view = view.unwrap_or_else(|| View::new(version, false));
        self.filter.metrics.watches(1);
        response.map(|upstream| {
            let (frames, failure, next_doubt) = (Frames::default(), None, Instant::now());
            let watch = Watch { source: self, upstream: Some(upstream), failure, frames, view, bookmarks, next_doubt };
            let chunks =
                stream::unfold(watch, |mut watch| async { Some((watch.next().await?.map(BodyFrame::data), watch)) });
            StreamBody::new(chunks).boxed_unsync()
        })
    }
}

struct Watch {
    source: Source,
    /// `None` once it has ended.
    upstream: Option<Incoming>,
    /// Why it ended, which the caller learns after the events before it.
    failure: Option<hyper::Error>,
    frames: Frames,
    view: View,
    bookmarks: bool,
    next_doubt: Instant,
}

/// A piece of the API server's response.
struct Line {
    text: Bytes,
    /// `None` if it cannot be read.
    event: Option<Read>,
}

struct Read {
    change: EventType,
    metadata: Metadata,
    id: Id,
    object: Object,
}

/// What the caller gets for an event.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Pass,
    Withhold,
    Hide,
    /// Its object is hidden from now on, so the caller gets DELETED.
    Remove,
    /// Its object is hidden no longer, so the caller gets ADDED.
    Reveal,
}

impl Watch {
    /// The next chunk for the caller.
    async fn next(&mut self) -> Option<hyper::Result<Bytes>> {
        while self.upstream.is_some() {
            if self.has_doubts() && Instant::now() >= self.next_doubt && self.hides_too_much().await {
                self.upstream = None;
                return Some(Ok(expired()));
            }
            let lines = self.read().await;
            let chunk = self.settle(lines).await;
            if !chunk.is_empty() {
                return Some(Ok(chunk));
            }
        }
        self.failure.take().map(Err)
    }

    fn has_doubts(&self) -> bool {
        !self.view.doubts.is_empty() && !self.source.filter.options.observe_only
    }

    /// Whether the service is back, and would show an object that was kept hidden without it.
    async fn hides_too_much(&mut self) -> bool {
        let (filter, doubts) = (&self.source.filter, &mut self.view.doubts);
        let (ids, objects): (Vec<Id>, Vec<Object>) = doubts.iter().map(|(id, object)| (*id, object.clone())).unzip();
        let is_back = filter.ask_about(&objects[..1]).await != [None];
        let fates = if is_back { filter.ask_about(&objects).await } else { Vec::new() };
        self.next_doubt = Instant::now() + DOUBT_INTERVAL;
        for (id, _) in ids.iter().zip(&fates).filter(|(_, fate)| **fate == Some(Fate::Hide)) {
            doubts.remove(id);
        }
        if doubts.is_empty() {
            filter.options.hidden.end_doubt(self.source.place);
        }
        fates.into_iter().flatten().any(|fate| fate != Fate::Hide)
    }

    /// Waits for the API server, unless doubts fall due, and takes what else it has sent by then.
    async fn read(&mut self) -> Vec<Line> {
        let (has_doubts, mut lines, mut bytes) = (self.has_doubts(), Vec::new(), 0);
        let Some(upstream) = &mut self.upstream else { return lines };
        let mut arrived = if has_doubts {
            timeout_at(self.next_doubt, upstream.frame()).await.ok()
        } else {
            Some(upstream.frame().await)
        };
        while let Some(Some(Ok(frame))) = arrived {
            let chunk = frame.into_data().unwrap_or_default();
            bytes += chunk.len();
            self.frames.push(chunk);
            lines.extend(std::iter::from_fn(|| self.frames.pop()).map(Line::read));
            arrived = (bytes < BATCH_BYTES).then(|| upstream.frame().now_or_never()).flatten();
        }
        if let Some(end) = arrived {
            (self.upstream, self.failure) = (None, end.and_then(Result::err));
            // The last event may lack its newline. Of one that was cut off, the caller can use nothing.
            let rest =
                Some(mem::take(&mut self.frames).rest()).filter(|rest| !rest.is_empty() && self.failure.is_none());
            lines.extend(rest.map(|rest| Line::read(Frame::Line(rest))));
        }
        lines
    }

    async fn settle(&mut self, lines: Vec<Line>) -> Bytes {
        let mut fates = self.source.filter.ask(self.questions(&lines)).await.into_iter();
        let observe_only = self.source.filter.options.observe_only;
        let (mut chunk, mut tally, mut unmarked) = (BytesMut::new(), Tally::default(), None);
        for Line { text, event } in &lines {
            let action = match event {
                Some(event) if event.delta_type().is_some() => {
                    let action = self.act(event, fates.next().flatten());
                    *match action {
                        Action::Pass | Action::Reveal => &mut tally.passed,
                        Action::Withhold => &mut tally.withheld,
                        Action::Hide | Action::Remove => &mut tally.hidden,
                    } += 1;
                    action
                }
                Some(Read { change: EventType::Bookmark, metadata, .. }) => {
                    self.view.advance(&metadata.resource_version, None);
                    Action::Pass
                }
                Some(_) => Action::Pass,
                None => {
                    self.view.forget();
                    Action::Pass
                }
            };
            unmarked = None;
            match (event.as_ref().filter(|_| !observe_only), action) {
                (Some(event), Action::Withhold | Action::Hide) => unmarked = Some(event),
                (Some(event), Action::Remove) => write(&mut chunk, "DELETED", event.object.json()),
                (Some(event), Action::Reveal) => write(&mut chunk, "ADDED", event.object.json()),
                _ => chunk.extend_from_slice(text),
            }
        }
        // Or the caller would resume from before what it did not get, which may have expired by then.
        if let Some(Read { object, metadata, .. }) = unmarked.filter(|_| self.bookmarks) {
            let metadata = json!({"resourceVersion": metadata.resource_version});
            let bookmark = json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata});
            write(&mut chunk, "BOOKMARK", bookmark.to_string().as_bytes());
        }
        self.source.filter.metrics.events(&tally);
        chunk.freeze()
    }

    /// One for each line that is about an object.
    fn questions(&self, lines: &[Line]) -> Vec<Event> {
        let (Source { filter, collection, .. }, mut latest) = (&self.source, HashMap::<Id, &str>::default());
        let events = lines.iter().filter_map(|line| line.event.as_ref());
        let question = |event: &'_ Read, earlier: Option<&str>| {
            let (held, Metadata { namespace, name, .. }) = (self.view.objects.get(&event.id), &event.metadata);
            let previous = earlier.or(held.map(|held| &*held.version)).unwrap_or_default();
            let may_withhold = (earlier.is_some() || held.is_some_and(|held| held.standing == Standing::Plain))
                && !filter.writes.is_recent(collection.key(namespace, name));
            let question = Event::new(event.delta_type()?, event.object.clone(), previous);
            Some(question.with_filter(if may_withhold { Filter::HideOrWithhold } else { Filter::Hide }))
        };
        events.filter_map(|event| question(event, latest.insert(event.id, &event.metadata.resource_version))).collect()
    }

    /// Decides on an event about an object, and notes what the caller has after it.
    fn act(&mut self, event: &Read, fate: Option<Fate>) -> Action {
        let Read { change, metadata, id, object } = event;
        let before = self.view.objects.get(id).map(|held| held.standing);
        let after = if *change == EventType::Deleted {
            self.view.doubts.remove(id);
            None
        } else {
            Some(self.source.standing(&mut self.view, *id, object, fate))
        };
        self.source.filter.options.hidden.note(self.source.place, *id, after == Some(Standing::Hidden));
        let held = after.map(|standing| Held { version: metadata.resource_version.as_str().into(), standing });
        self.view.advance(&metadata.resource_version, Some((*id, held)));
        match (before, after) {
            (Some(Standing::Hidden), Some(Standing::Hidden) | None) => Action::Hide,
            (Some(Standing::Hidden), Some(_)) => Action::Reveal,
            (None, Some(Standing::Hidden)) if *change == EventType::Added => Action::Hide,
            // If the caller turns out not to have it, a DELETED does no harm.
            (_, Some(Standing::Hidden)) => Action::Remove,
            (Some(Standing::Plain), Some(_)) if fate == Some(Fate::Withhold) => Action::Withhold,
            _ => Action::Pass,
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.source.filter.metrics.watches(-1);
        self.source.filter.shelf.put(self.source.reader, mem::take(&mut self.view));
    }
}

impl Line {
    fn read(frame: Frame) -> Self {
        let (event, text) = match frame {
            Frame::Line(text) => (wire::event(&text), text),
            Frame::Oversized(text) => (None, text),
        };
        // Without a version, the caller lists again.
        let event =
            event.filter(|(change, item)| *change == EventType::Error || !item.metadata.resource_version.is_empty());
        let event = event.map(|(change, item)| Read {
            change,
            id: view::id(&item.metadata),
            metadata: item.metadata,
            object: Object::from_json(item.json),
        });
        Self { text, event }
    }
}

impl Read {
    fn delta_type(&self) -> Option<DeltaType> {
        match self.change {
            EventType::Added => Some(DeltaType::Added),
            EventType::Modified => Some(DeltaType::Modified),
            EventType::Deleted => Some(DeltaType::Deleted),
            EventType::Bookmark | EventType::Error => None,
        }
    }
}

fn write(chunk: &mut BytesMut, change: &str, object: &[u8]) {
    for part in [br#"{"type":""#, change.as_bytes(), br#"","object":"#, object, b"}\n"] {
        chunk.extend_from_slice(part);
    }
}

/// Makes the caller list again. An old event that was sent late would move its resume point back instead.
fn expired() -> Bytes {
    let status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "reason": "Expired", "code": 410,
        "message": "refreshd proxy kept an object hidden that may no longer be excluded",
    });
    let mut chunk = BytesMut::new();
    write(&mut chunk, "ERROR", status.to_string().as_bytes());
    chunk.freeze()
}
