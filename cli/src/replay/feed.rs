//! Sends each event down its cluster's stream, and tells the collector in which order to take the answers.

use std::sync::Arc;

use anyhow::{bail, ensure};
use foldhash::HashMap;
use refreshd::{
    flags::server::cluster,
    recording::{Content, Entry, ObjectName, Recording},
};
use refreshd_client::{Answers, Connection, DeltaType, Options, Reason, Sender};
use tokio::{sync::mpsc, task};

/// Each takes a stream and a queue.
const MAX_CLUSTERS: usize = 1000;

/// One chunk of the recording.
pub(super) struct Turn {
    /// The streams that start here, with their clusters. Streams are numbered in the order that they start.
    pub opened: Vec<(String, Answers<()>)>,
    pub slots: Vec<Slot>,
}

/// An event's place in the output.
pub(super) struct Slot {
    pub line: u64,
    pub bad_time: bool,
    pub source: Source,
}

/// Where an event's decision comes from.
pub(super) enum Source {
    Stream { number: usize, name: Arc<ObjectName>, listed: bool },
    Bookmark,
    WatchError,
    Unreadable(Reason),
}

pub(super) async fn feed(
    mut recording: Recording,
    connection: &Connection,
    options: &Options,
    turns: mpsc::Sender<Turn>,
) -> anyhow::Result<()> {
    let mut streams = Streams { connection, options, numbers: HashMap::default(), senders: Vec::new() };
    // Only a live recording is ended by hand, and still deserves its report.
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        let entries;
        if recording.is_live() {
            // Waiting on this thread would stall the answers to what has been sent.
            let reading = task::spawn_blocking(move || (recording.next_chunk(), recording));
            (entries, recording) = tokio::select! {
                read = reading => read?,
                Ok(()) = &mut interrupt => bail!("interrupted"),
            };
        } else {
            entries = recording.next_chunk();
        }
        let entries = entries?;
        if entries.is_empty() {
            return Ok(());
        }
        streams.send(entries, &turns).await?;
        task::yield_now().await;
    }
}

struct Streams<'a> {
    connection: &'a Connection,
    options: &'a Options,
    numbers: HashMap<String, usize>,
    senders: Vec<Sender<()>>,
}

impl Streams<'_> {
    async fn send(&mut self, entries: Vec<Entry>, turns: &mpsc::Sender<Turn>) -> anyhow::Result<()> {
        let mut turn = Turn { opened: Vec::new(), slots: Vec::with_capacity(entries.len()) };
        let mut events = Vec::with_capacity(entries.len());
        let placed = entries.into_iter().try_for_each(|Entry { line, bad_time, content, .. }| {
            let source = match content {
                Content::Change(name, event) => {
                    let number = self.number(&name.cluster, line, &mut turn)?;
                    let listed = event.change() == DeltaType::Listed;
                    events.push((number, event));
                    Source::Stream { number, name, listed }
                }
                Content::Bookmark => Source::Bookmark,
                Content::WatchError => Source::WatchError,
                Content::Unreadable(reason) => Source::Unreadable(reason),
            };
            turn.slots.push(Slot { line, bad_time, source });
            Ok(())
        });
        // The turn goes first, since only the collector makes room for the events.
        ensure!(turns.send(turn).await.is_ok(), "the answers are no longer read");
        for (number, event) in events {
            ensure!(self.senders[number].send(event, ()).await.is_ok(), "the answers are no longer read");
        }
        placed
    }

    fn number(&mut self, name: &str, line: u64, turn: &mut Turn) -> anyhow::Result<usize> {
        if let Some(number) = self.numbers.get(name) {
            return Ok(*number);
        }
        let number = self.senders.len();
        ensure!(number < MAX_CLUSTERS, "line {line} is past the limit of {MAX_CLUSTERS} clusters in one recording");
        let (sender, answers) = self.connection.stream(cluster(name), self.options.clone());
        self.numbers.insert(name.into(), number);
        self.senders.push(sender);
        turn.opened.push((name.into(), answers));
        Ok(number)
    }
}
