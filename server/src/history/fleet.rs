//! Shares history among replicas: each posts a bounded summary now and then, and reads the others' when asked.
//!
//! A replica posts only what it decided itself, so summaries add up, wherever a stream has been.

use std::{
    io::{self, Read},
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use tokio::{task, time};
use tokio_util::sync::CancellationToken;

use super::{History, Summary, log::Log, recorder::PERIOD_MS, summary::Place};
use crate::{batch::unix_ms, store::redis::Board};

/// The first byte of a note. A replica passes over any other.
const FORMAT: u8 = 1;
/// How much of a replica's history is posted.
const POSTED_BYTES: usize = 8 << 20;
/// Its JSON is smaller, unless every name is made of escapes.
const MAX_JSON_BYTES: u64 = 8 * POSTED_BYTES as u64;
/// How much of the others' JSON goes into one answer.
const MAX_FLEET_BYTES: usize = 256 << 20;
const LIFE: Duration = Duration::from_millis(PERIOD_MS as u64);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);
/// An unchanged summary is posted again after this long, since it ages and Redis may have lost it.
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
/// The interval is this many times what making a summary took, so that costs at most 1% of a processor.
const REST_FACTOR: u32 = 100;

/// Posts until `stop`, and then once more.
pub(crate) async fn publish(history: Arc<History>, board: Arc<Board>, stop: CancellationToken) {
    let (mut posted, mut posted_at, mut interval) = (0, Instant::now(), SHORTEST_INTERVAL);
    loop {
        let stopping = stop.run_until_cancelled(time::sleep(interval)).await.is_none();
        let (runs, started) = (history.runs.load(Ordering::Relaxed), Instant::now());
        if runs != posted || (runs > 0 && posted_at.elapsed() >= LONGEST_INTERVAL) {
            let history = history.clone();
            let note = task::spawn_blocking(move || encode(&history)).await;
            interval = (started.elapsed() * REST_FACTOR).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
            if let Ok(Ok(note)) = note
                && board.post(&note, LIFE).await.is_ok()
            {
                (posted, posted_at) = (runs, started);
            }
        }
        if stopping {
            return;
        }
    }
}

/// The other replicas' notes, and whether that is all of them.
pub(super) async fn collect(board: &Board) -> (Vec<Vec<u8>>, bool) {
    let (mut notes, mut bytes) = (Vec::new(), 0);
    let Ok(keys) = board.others().await else { return (notes, false) };
    for key in keys {
        match board.read(&key).await {
            Ok(note) if bytes < MAX_FLEET_BYTES / 8 => notes.extend(note.inspect(|note| bytes += note.len())),
            _ => return (notes, false),
        }
    }
    (notes, true)
}

/// Adds what the notes say of the clusters for whose URL and name `sees` holds.
pub(super) fn merge(summary: &mut Summary, notes: &[Vec<u8>], sees: impl Fn(&str, &str) -> bool) {
    let mut bytes = 0;
    for note in notes {
        let Some((length, logs)) = (bytes < MAX_FLEET_BYTES).then(|| decode(note)).flatten() else {
            summary.partial = true;
            continue;
        };
        (bytes, summary.replicas) = (bytes + length, summary.replicas + 1);
        for (place, log) in logs.into_iter().filter(|(place, _)| sees(&place.server, &place.name)) {
            summary.add(place, log);
        }
    }
}

fn encode(history: &History) -> io::Result<Vec<u8>> {
    let summary = history.summary_within(POSTED_BYTES, Some(unix_ms()), |_, _| true);
    let mut note = vec![FORMAT];
    zstd::stream::copy_encode(&serde_json::to_vec(&summary.clusters("").collect::<Vec<_>>())?[..], &mut note, 1)?;
    Ok(note)
}

/// Also gives the length of the JSON.
fn decode(note: &[u8]) -> Option<(usize, Vec<(Place, Log)>)> {
    let mut json = Vec::new();
    zstd::Decoder::new(note.strip_prefix(&[FORMAT])?).ok()?.take(MAX_JSON_BYTES).read_to_end(&mut json).ok()?;
    Some((json.len(), serde_json::from_slice(&json).ok()?))
}
