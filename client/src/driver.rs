//! The task that keeps one cluster's gRPC stream open, and moves batches and replies through it.

use std::{collections::VecDeque, pin::pin, sync::Arc, time::Duration};

use refreshd_proto::v1::{StreamRequest, StreamResponse};
use tokio::{
    sync::mpsc,
    time::{self, Instant},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use crate::{Cluster, Connection, Reason, describe, ledger::Ledger, queue::Shared, stream::Answered};

/// Enough to cover a long round trip, while a broken stream leaves little to resend.
const MAX_BATCHES_IN_FLIGHT: usize = 32;
const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
const SHORTEST_ROUND: Duration = Duration::from_millis(100);
/// The least time allowed for opening a stream or for a reply, before another connection is tried.
const PATIENCE: Duration = Duration::from_secs(3);
/// A stream that lasts this long was working, even if it carried nothing.
const STEADY: Duration = Duration::from_secs(1);

pub(crate) async fn run<T>(
    connection: Connection,
    cluster: Cluster,
    shared: Arc<Shared<T>>,
    answered: mpsc::UnboundedSender<Answered<T>>,
) {
    let ledger = Ledger::new(shared.clone(), answered.clone());
    let mut driver = Driver { connection, cluster, shared, ledger, outage: None, follows: 0 };
    tokio::select! {
        _ = driver.run() => {}
        () = answered.closed() => {}
    }
}

struct Driver<T> {
    connection: Connection,
    cluster: Cluster,
    shared: Arc<Shared<T>>,
    ledger: Ledger<T>,
    outage: Option<Outage>,
    /// The id of the last stream that brought a reply. The service checks that its store holds what that one left.
    follows: u64,
}

/// Lasts from a failure until the service next replies.
struct Outage {
    /// From then on, events are answered at once instead of waiting for the service to return.
    hopeless: Instant,
    backoff: Duration,
}

impl<T> Driver<T> {
    /// Returns `None` when the caller has finished.
    async fn run(&mut self) -> Option<()> {
        for attempt in 0u64.. {
            let started = Instant::now();
            let (requests, receiver) = mpsc::unbounded_channel();
            let id = rand::random_range(1..=u64::MAX);
            let cluster = Some(self.cluster.clone());
            let _ = requests.send(StreamRequest { cluster, batch: None, id, follows: self.follows });
            let connection = self.connection.clone();
            let open = async move {
                // A new connection can reach another replica, and leaves a dead one behind.
                let mut client = connection.stream_client(attempt > 0)?;
                client.stream(UnboundedReceiverStream::new(receiver)).await
            };
            let ended = match self.while_away(time::timeout(self.patience(), open)).await? {
                Ok(Ok(responses)) => self.exchange(id, requests, responses.into_inner()).await,
                Ok(Err(status)) => Err(status),
                Err(_) => Err(Status::deadline_exceeded("the service did not accept the stream in time")),
            };
            self.shared.lock().counters.connected = false;
            self.ledger.requeue();
            let pause = match ended {
                // A replica that is stopping may drain each new stream at once.
                Ok(()) => SHORTEST_ROUND.saturating_sub(started.elapsed()),
                Err(status) => self.note_failure(&status),
            };
            self.while_away(time::sleep(pause.mul_f64(rand::random_range(0.5..1.0)))).await?;
        }
        None
    }

    fn patience(&self) -> Duration {
        self.shared.options.timeout.max(PATIENCE)
    }

    /// Returns how long to wait before the next attempt.
    fn note_failure(&mut self, status: &Status) -> Duration {
        let (now, error) = (Instant::now(), describe(status));
        if self.outage.is_none() {
            let Cluster { server, name } = &self.cluster;
            tracing::warn!(server, name, error, "the stream to refreshd failed");
        }
        self.shared.lock().counters.last_error = Some(error);
        let first = Outage { hopeless: now + self.shared.options.timeout, backoff: FIRST_BACKOFF / 2 };
        let outage = self.outage.get_or_insert(first);
        outage.backoff = LONGEST_BACKOFF.min(outage.backoff * 2);
        let refusals = [Code::Unauthenticated, Code::PermissionDenied, Code::InvalidArgument, Code::Unimplemented];
        if refusals.contains(&status.code()) {
            outage.hopeless = now;
        }
        outage.backoff
    }

    /// Awaits `future` with no stream open, and answers what cannot wait. Returns `None` if the caller finishes first.
    async fn while_away<F: Future>(&mut self, future: F) -> Option<F::Output> {
        let mut future = pin!(future);
        let timeout = self.shared.options.timeout;
        let hopeless = self.outage.as_ref().map(|outage| outage.hopeless);
        let deadline = |opened: Instant| hopeless.map_or(opened + timeout, |hopeless| hopeless.min(opened + timeout));
        loop {
            let now = Instant::now();
            self.ledger.give_up(Reason::Unavailable, |opened| deadline(opened) <= now);
            if self.ledger.is_done() {
                return None;
            }
            tokio::select! {
                biased;
                output = &mut future => return Some(output),
                () = self.shared.work.notified() => {}
                () = sleep_until(self.ledger.oldest().map(deadline)) => {}
            }
        }
    }

    /// Runs one stream to its end, which is `Ok` if either side asked for it.
    async fn exchange(
        &mut self,
        id: u64,
        requests: mpsc::UnboundedSender<StreamRequest>,
        mut responses: Streaming<StreamResponse>,
    ) -> Result<(), Status> {
        let shared = self.shared.clone();
        let options = &shared.options;
        {
            let counters = &mut shared.lock().counters;
            counters.streams += 1;
            counters.connected = true;
        }
        // Dropping it closes the sending side.
        let mut requests = Some(requests);
        // When each batch that awaits its reply was sent.
        let mut in_flight = VecDeque::new();
        let opened = Instant::now();
        let mut last_sent = opened;
        let mut timer = pin!(time::sleep_until(opened));
        loop {
            let now = Instant::now();
            self.ledger.give_up(Reason::Timeout, |opened| opened + options.timeout <= now);
            if let Some(sender) = &requests {
                // A send fails only on a broken stream, which the responses will report.
                while in_flight.len() < MAX_BATCHES_IN_FLIGHT
                    && let Some(batch) = self.ledger.take_due(now)
                {
                    let _ = sender.send(StreamRequest { batch: Some(batch), ..StreamRequest::default() });
                    in_flight.push_back(now);
                    last_sent = now;
                }
                if last_sent + options.heartbeat <= now {
                    let _ = sender.send(StreamRequest::default());
                    last_sent = now;
                }
                if self.ledger.is_done() {
                    (requests, last_sent) = (None, now);
                }
            }

            let sending = requests.is_some();
            let awaited_since = in_flight.front().copied().or((!sending).then_some(last_sent));
            let stalled = awaited_since.map(|since| since + self.patience());
            if stalled.is_some_and(|stalled| stalled <= now) {
                return Err(Status::deadline_exceeded("the service stopped replying"));
            }
            let alarms = [
                stalled,
                self.ledger.oldest().map(|opened| opened + options.timeout),
                self.ledger.next_due().filter(|_| sending && in_flight.len() < MAX_BATCHES_IN_FLIGHT),
                sending.then(|| last_sent + options.heartbeat),
            ];
            // Waking early is harmless, and cheaper than moving the timer for every batch.
            let alarm = alarms.into_iter().flatten().min().unwrap_or(now);
            if timer.is_elapsed() || alarm < timer.deadline() {
                timer.as_mut().reset(alarm);
            }

            let response = tokio::select! {
                biased;
                response = responses.message() => Some(response),
                () = shared.work.notified() => None,
                () = &mut timer => None,
            };
            if self.outage.is_some() && in_flight.is_empty() && opened.elapsed() >= STEADY {
                self.outage = None;
            }
            let Some(response) = response else { continue };
            let Some(response) = response? else {
                let as_asked = !sending && in_flight.is_empty();
                return if as_asked { Ok(()) } else { Err(Status::unavailable("the service ended the stream")) };
            };
            if let Some(reply) = response.reply {
                self.ledger.settle(reply)?;
                in_flight.pop_front();
                self.follows = id;
                self.outage = None;
            }
            if response.drain && sending {
                (requests, last_sent) = (None, Instant::now());
            }
        }
    }
}

/// With no deadline, sleeps for ever.
pub(crate) async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
