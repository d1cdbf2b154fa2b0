//! However a watch response is cut into chunks, its frames are its lines and nothing is lost.
#![no_main]

use bytes::Bytes;
use refreshd_server::kubernetes::{
    frames::{Frame, Frames},
    wire,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [limit, chunk_length, response @ ..] = input else { return };
    let limit = usize::from(*limit) * 4;
    let (mut frames, mut joined) = (Frames::with_limit(limit), Vec::new());
    for chunk in response.chunks(usize::from(*chunk_length) + 1) {
        frames.push(Bytes::copy_from_slice(chunk));
        while let Some(frame) = frames.pop() {
            if let Frame::Line(line) = &frame {
                assert!(line.len() <= limit && joined.last().is_none_or(|last| *last == b'\n'));
                assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
                wire::event(line);
                wire::page(line);
            }
            let (Frame::Line(piece) | Frame::Oversized(piece)) = frame;
            joined.extend_from_slice(&piece);
        }
    }
    joined.extend_from_slice(&frames.rest());
    assert_eq!(joined, response);
});
