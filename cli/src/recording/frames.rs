//! Cuts a recording's text into values.
//!
//! An event that fits on its line is read without validation, which the service does anyway. Anything else goes
//! through a real parser, which tells a pretty-printed event from a broken one.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use memchr::{memchr, memchr_iter};
use refreshd_client::{Reason, scan};
use serde::de::IgnoredAny;

use super::{Error, envelope::Envelope};

/// Far above the largest object that is decided, even when that is indented.
pub(super) const MAX_EVENT_BYTES: usize = 64 << 20;
const READ_BYTES: usize = 256 << 10;
/// What a pipe holds, so a larger buffer would be cleared and kept for nothing.
const LIVE_READ_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[allow(clippy::large_enum_variant, reason = "nearly every step is a value")]
pub(super) enum Step {
    /// With the line that it starts on.
    Value(u64, Envelope),
    PassedOver(u64, Reason),
    /// Call [`Frames::fill`].
    Hungry,
    End,
}

/// How the last event was laid out.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    NoEventYet,
    OneLine,
    ManyLines,
}

pub(super) struct Frames {
    source: Box<dyn Read + Send>,
    live: bool,
    ended: bool,
    /// Why the source ended, if not by itself.
    failure: Option<io::Error>,
    /// Read and not yet used.
    window: Bytes,
    /// How much of the window lies beyond its first line, once that is known.
    beyond_line: Option<usize>,
    line: u64,
    at_line_start: bool,
    layout: Layout,
    /// The rest of this line belongs to an event that is too large to hold.
    discarding: bool,
}

impl Frames {
    pub fn new(source: Box<dyn Read + Send>, live: bool) -> Self {
        Self {
            source,
            live,
            ended: false,
            failure: None,
            window: Bytes::new(),
            beyond_line: None,
            line: 1,
            at_line_start: true,
            layout: Layout::NoEventYet,
            discarding: false,
        }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// Reads more. An unfinished value is scanned again afterwards, so a large one is doubled at a time.
    pub fn fill(&mut self) {
        let kept = self.window.len();
        let least = if self.live { LIVE_READ_BYTES } else { READ_BYTES };
        let mut buffer = vec![0; kept + least.max(kept.min(MAX_EVENT_BYTES.saturating_sub(kept)))];
        buffer[..kept].copy_from_slice(&self.window);
        let mut filled = kept;
        while filled < buffer.len() && !self.ended {
            match self.source.read(&mut buffer[filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => {
                    filled += count;
                    // The writer may have nothing more to say for a long time.
                    if self.live && (kept < READ_BYTES || buffer[filled - 1] == b'\n') {
                        break;
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.ended, self.failure) = (true, Some(error)),
            }
        }
        buffer.truncate(filled);
        (self.window, self.beyond_line) = (buffer.into(), None);
    }

    pub fn step(&mut self) -> Result<Step, Error> {
        if self.discarding {
            let newline = memchr(b'\n', &self.window);
            self.window.advance(newline.unwrap_or(self.window.len()));
            self.discarding = newline.is_none();
        }
        self.skip_space();
        if self.window.is_empty() {
            return match (self.ended, self.discarding || self.failure.is_some()) {
                (false, _) => Ok(Step::Hungry),
                (true, false) => Ok(Step::End),
                (true, true) => Err(self.cut_short()),
            };
        }
        let line_end = self.line_end();
        match event_on_line(self.window.slice(..line_end)) {
            Some(envelope) => self.accept(envelope, Layout::OneLine),
            None => self.parse(line_end),
        }
    }

    fn skip_space(&mut self) {
        loop {
            match self.window[..] {
                [b'\n', ..] => (self.line, self.at_line_start) = (self.line + 1, true),
                [b' ' | b'\t' | b'\r', ..] => {}
                // Also in the middle, where files were joined.
                _ if self.window.starts_with(BYTE_ORDER_MARK) => self.window.advance(BYTE_ORDER_MARK.len() - 1),
                _ => return,
            }
            self.window.advance(1);
        }
    }

    /// Remembered, since one line may hold any number of events.
    fn line_end(&mut self) -> usize {
        let length = self.window.len();
        let known = self.beyond_line.filter(|beyond| *beyond < length);
        let beyond = known.unwrap_or_else(|| memchr(b'\n', &self.window).map_or(0, |newline| length - newline));
        length - *self.beyond_line.insert(beyond)
    }

    fn accept(&mut self, envelope: Envelope, layout: Layout) -> Result<Step, Error> {
        let line = self.line;
        if envelope.bare && self.layout == Layout::NoEventYet {
            return Err(Error::NotAnEvent(line));
        }
        if layout == Layout::ManyLines {
            self.line += memchr_iter(b'\n', &envelope.json).count() as u64;
        }
        self.window.advance(envelope.json.len());
        (self.layout, self.at_line_start) = (layout, false);
        Ok(Step::Value(line, envelope))
    }

    /// Deals with a value that does not end on its line, or is broken.
    fn parse(&mut self, line_end: usize) -> Result<Step, Error> {
        if self.layout == Layout::NoEventYet && matches!(self.window[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Error::Utf16);
        }
        let can_grow = !self.ended && self.window.len() < MAX_EVENT_BYTES;
        let line_is_whole = line_end < self.window.len();
        if can_grow && !line_is_whole {
            return Ok(Step::Hungry);
        }
        let mut values = serde_json::Deserializer::from_slice(self.window.trim_ascii_end()).into_iter::<IgnoredAny>();
        let error = values.next().and_then(Result::err);
        if error.is_none()
            && values.byte_offset() > line_end
            && let Some(envelope) = Envelope::read(self.window.slice(..values.byte_offset()))
        {
            return self.accept(envelope, Layout::ManyLines);
        }

        let unfinished = error.as_ref().is_some_and(serde_json::Error::is_eof);
        let rest = self.window.slice(scan::skip_space(&self.window, line_end)..);
        let next_line = memchr(b'\n', &rest);
        if can_grow && (unfinished || (self.layout == Layout::NoEventYet && next_line.is_none())) {
            return Ok(Step::Hungry);
        }
        if unfinished && !self.ended {
            if line_is_whole || !self.at_line_start {
                return Err(Error::TooLarge(self.line));
            }
            self.discarding = true;
            return Ok(Step::PassedOver(self.line, Reason::TooLarge));
        }
        let is_last = rest.is_empty();
        let next_line = rest.slice(..next_line.unwrap_or(rest.len()));
        if line_is_whole && !(unfinished && is_last) && self.line_stands_alone(line_end, next_line) {
            self.window.advance(line_end);
            return Ok(Step::PassedOver(self.line, Reason::NotJson));
        }
        Err(match error {
            None => Error::NotAnEvent(self.line),
            Some(_) if unfinished => self.cut_short(),
            Some(error) => {
                // Its own position counts from this value's start.
                let cause = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
                Error::Syntax(self.line + error.line().saturating_sub(1) as u64, cause)
            }
        })
    }

    /// Whether the recording has one event a line here, so that the next event starts on the next line.
    fn line_stands_alone(&self, line_end: usize, next_line: Bytes) -> bool {
        let (line, after) = self.window.split_at(line_end);
        let continues = matches!(line.trim_ascii(), b"{" | b"[") || matches!(after, [_, b' ' | b'\t', ..]);
        let among_lines = match self.layout {
            Layout::OneLine => true,
            Layout::ManyLines => false,
            Layout::NoEventYet => event_on_line(next_line).is_some_and(|next| next.object.is_some()),
        };
        self.at_line_start && among_lines && !continues
    }

    fn cut_short(&mut self) -> Error {
        self.failure.take().map_or(Error::CutShort(self.line), |failure| Error::Read(self.line, failure))
    }
}

/// The event that starts the line, if nothing but another event follows it there.
fn event_on_line(line: Bytes) -> Option<Envelope> {
    let envelope = Envelope::read(line.clone())?;
    let next = line.get(scan::skip_space(&line, envelope.json.len()));
    matches!(next, None | Some(b'{')).then_some(envelope)
}
