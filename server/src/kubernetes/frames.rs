//! Cuts a JSON watch response into events. The API server writes each on one line.

use bytes::{Bytes, BytesMut};

/// The longest line that is held whole. JSON can be several times the 1.5 MiB that etcd stores.
pub const MAX_EVENT_BYTES: usize = 32 << 20;

/// A piece of the response. Joined in order, the pieces are the response.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    /// One line, with its newline.
    Line(Bytes),
    /// Part of a line that is past the limit. The last part has the newline.
    Oversized(Bytes),
}

/// Takes chunks as they arrive, and yields frames. Each byte is searched once, and copied only if its line is split.
#[derive(Debug)]
pub struct Frames {
    limit: usize,
    /// The start of a line.
    held: BytesMut,
    unsearched: Bytes,
    in_oversized_line: bool,
}

impl Default for Frames {
    fn default() -> Self {
        Self::with_limit(MAX_EVENT_BYTES)
    }
}

impl Frames {
    /// With another limit than [`MAX_EVENT_BYTES`].
    pub fn with_limit(limit: usize) -> Self {
        Self { limit, held: BytesMut::new(), unsearched: Bytes::new(), in_oversized_line: false }
    }

    /// Adds a chunk. Take the frames before adding the next, or it is copied.
    pub fn push(&mut self, chunk: Bytes) {
        self.unsearched =
            if self.unsearched.is_empty() { chunk } else { [&self.unsearched[..], &chunk].concat().into() };
    }

    /// The next frame, or `None` until more is pushed.
    pub fn pop(&mut self) -> Option<Frame> {
        if self.unsearched.is_empty() {
            return None;
        }
        let line_end = memchr::memchr(b'\n', &self.unsearched).map(|newline| newline + 1);
        let mut piece = self.unsearched.split_to(line_end.unwrap_or(self.unsearched.len()));
        let oversized = self.in_oversized_line || self.held.len() + piece.len() > self.limit;
        if line_end.is_none() && !oversized {
            self.held.extend_from_slice(&piece);
            return None;
        }
        if !self.held.is_empty() {
            self.held.extend_from_slice(&piece);
            piece = std::mem::take(&mut self.held).freeze();
        }
        self.in_oversized_line = line_end.is_none();
        Some(if oversized { Frame::Oversized(piece) } else { Frame::Line(piece) })
    }

    /// What no frame has covered when the response ends: an event that was cut short, or nothing.
    pub fn rest(mut self) -> Bytes {
        self.held.extend_from_slice(&self.unsearched);
        self.held.freeze()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn however_it_is_chunked_no_byte_is_lost_and_only_long_lines_are_split() {
        const LIMIT: usize = 12;
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let text: Vec<u8> =
                (0..random.random_range(0..80)).map(|_| b"\n{}\"\\abcd"[random.random_range(0..9)]).collect();
            let (mut frames, mut joined, mut lines) = (Frames::with_limit(LIMIT), Vec::new(), Vec::new());
            let mut chunks = text.chunks(random.random_range(1..30)).peekable();
            while let Some(chunk) = chunks.next() {
                frames.push(Bytes::copy_from_slice(chunk));
                if chunks.peek().is_some() && random.random_bool(0.1) {
                    continue;
                }
                while let Some(frame) = frames.pop() {
                    let (Frame::Line(piece) | Frame::Oversized(piece)) = &frame;
                    joined.extend_from_slice(piece);
                    lines.extend(matches!(frame, Frame::Line(_)).then(|| piece.clone()));
                }
                assert!(frames.held.len() <= LIMIT);
            }
            joined.extend(frames.rest());
            assert_eq!(joined, text);
            let short = |line: &&[u8]| line.ends_with(b"\n") && line.len() <= LIMIT;
            assert_eq!(lines, text.split_inclusive(|byte| *byte == b'\n').filter(short).collect::<Vec<_>>());
        }
    }
}
