//! Recordings of watch events. Reading one takes memory that grows only with the number of live objects.

mod envelope;
mod frames;
mod history;
mod source;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    io::{self, Read},
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use indicatif::ProgressBar;
use refreshd_client::{DeltaType, Event, Reason};
use serde::de::IgnoredAny;

use self::{
    envelope::{Envelope, Type},
    frames::{Frames, MAX_EVENT_BYTES, Step},
    history::History,
};
pub use self::{history::ObjectName, writer::write_event};

const MAX_CHUNK_ENTRIES: usize = 1000;

/// One value of a recording.
#[derive(Debug)]
pub struct Entry {
    /// The line that it starts on, counted from 1.
    pub line: u64,
    /// When it was recorded, if it says so.
    pub time: Option<SystemTime>,
    /// It has a `time` that could not be read.
    pub bad_time: bool,
    /// What it holds.
    pub content: Content,
}

/// What a recording's value holds.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every entry is a change")]
pub enum Content {
    /// An event about an object, with its previous version and its time filled in.
    ///
    /// The object shares the reader's buffer, so copy its JSON to keep it for long.
    Change(Arc<ObjectName>, Event),
    /// A watch's note of its progress, which changes nothing.
    Bookmark,
    /// The watch failed here, so events may be missing.
    WatchError,
    /// A value that was passed over, and why.
    Unreadable(Reason),
}

/// Why reading stopped. Everything before it has been returned.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file ends in mid-event.
    #[error("the recording is cut short, in the event that starts on line {0}")]
    CutShort(u64),
    /// Reading or decompressing failed.
    #[error("the recording breaks off on line {0}")]
    Read(u64, #[source] io::Error),
    /// The text is not JSON, and there is no telling where the next event starts.
    #[error("line {0} is not JSON: {1}")]
    Syntax(u64, String),
    /// The JSON is something else.
    #[error(
        "line {0} is not a watch event, which has a \"type\" and an \"object\"; \
         record with `kubectl get --watch --output-watch-events -o json`"
    )]
    NotAnEvent(u64),
    /// An event is too large to find the end of.
    #[error("the event that starts on line {0} is over {limit} MiB", limit = MAX_EVENT_BYTES >> 20)]
    TooLarge(u64),
    /// Windows PowerShell's `>` writes this.
    #[error("the recording is UTF-16; save it as UTF-8")]
    Utf16,
}

/// A recording that is being read. Iterating yields its entries in order, and ends after an error.
pub struct Recording {
    frames: Frames,
    history: History,
    failed: bool,
    /// An error that waits for the entries before it to be taken.
    held_error: Option<Error>,
}

impl Recording {
    /// Opens a file that is plain, gzip or zstd, or standard input for `-`.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::open_with_progress(path, &ProgressBar::hidden())
    }

    /// The same, moving `progress` along with the bytes of the file.
    pub fn open_with_progress(path: &Path, progress: &ProgressBar) -> io::Result<Self> {
        let (text, live) = source::open(path, progress)?;
        Ok(Self::new(text, live))
    }

    fn new(text: Box<dyn Read + Send>, live: bool) -> Self {
        Self { frames: Frames::new(text, live), history: History::default(), failed: false, held_error: None }
    }

    /// Whether it comes from a pipe or the like, so that reading may wait without end.
    pub fn is_live(&self) -> bool {
        self.frames.is_live()
    }

    /// The next entry, and those that follow it without another read. Empty at the end.
    pub fn next_chunk(&mut self) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::with_capacity(64);
        while entries.len() < MAX_CHUNK_ENTRIES {
            match self.advance(entries.is_empty()) {
                Some(Ok(entry)) => entries.push(entry),
                Some(Err(error)) if entries.is_empty() => return Err(error),
                Some(Err(error)) => {
                    self.held_error = Some(error);
                    break;
                }
                None => break,
            }
        }
        Ok(entries)
    }

    fn advance(&mut self, may_read: bool) -> Option<Result<Entry, Error>> {
        while !self.failed {
            match self.frames.step() {
                Ok(Step::Value(line, envelope)) => return Some(Ok(self.entry(line, envelope))),
                Ok(Step::PassedOver(line, reason)) => {
                    return Some(Ok(Entry { line, time: None, bad_time: false, content: Content::Unreadable(reason) }));
                }
                Ok(Step::Hungry) if may_read => self.frames.fill(),
                Ok(Step::Hungry | Step::End) => return None,
                Err(error) => (self.failed, self.held_error) = (true, Some(error)),
            }
        }
        self.held_error.take().map(Err)
    }

    fn entry(&mut self, line: u64, mut envelope: Envelope) -> Entry {
        let time = envelope.time();
        let (bad_time, time) = (time.is_err(), time.ok().flatten());
        let object = envelope.object.take();
        let content = match (envelope.r#type, envelope.cluster(), object) {
            (Type::Bookmark, ..) => Content::Bookmark,
            (Type::Error, ..) => Content::WatchError,
            (Type::Change(change), Some(cluster), Some(object)) => {
                let change = if envelope.initial && change != DeltaType::Deleted { DeltaType::Listed } else { change };
                let (name, previous_version) = self.history.note(&cluster, change, &object);
                let event = Event::new(change, object, previous_version);
                Content::Change(name, if let Some(time) = time { event.seen_at(time) } else { event })
            }
            (Type::Change(_), ..) if serde_json::from_slice::<IgnoredAny>(&envelope.json).is_err() => {
                Content::Unreadable(Reason::NotJson)
            }
            (Type::Change(_), ..) => Content::Unreadable(Reason::NoIdentity),
        };
        Entry { line, time, bad_time, content }
    }
}

impl Iterator for Recording {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance(true)
    }
}
