//! The life of one stream: batches and heartbeats, then a drain and a flush.

use std::{mem, pin::pin, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use prost::Message;
use refreshd_proto::v1::{StreamRequest, StreamResponse};
use tokio::{
    sync::mpsc,
    time::{self, Instant},
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Status, Streaming};

use crate::{
    Service,
    batch::Conversation,
    meter::{Call, Charge},
    security::Caller,
    store::{Access, StreamId},
    telemetry::{metrics::STREAMS, span::CallSpan},
};

/// A stream's receive buffer stays as large as its largest message. Past this size it goes on counting as in flight,
/// and the stream is retired early to free it.
const LARGE_BUFFER_BYTES: usize = 4 << 20;
const LARGE_BUFFER_LIFE: Duration = Duration::from_secs(60);

pub(crate) type Responses = BoxStream<'static, Result<StreamResponse, Status>>;

/// Serves a stream in a task of its own, so that its records are written even if the caller goes away.
pub(crate) fn start(
    service: &Service,
    caller: Caller,
    call: Call,
    request: Request<Streaming<StreamRequest>>,
) -> Responses {
    // With no queue to speak of, a caller that does not read soon finds that it cannot send.
    let (responses, receiver) = mpsc::channel(1);
    let (span, requests) = (CallSpan::of(&request), request.into_inner());
    let mut stream = Stream { service: service.clone(), caller, call, span, requests, responses, large_buffer: None };
    service.shared.tasks.spawn(async move {
        STREAMS.add(1, &[]);
        let outcome = stream.run().await;
        STREAMS.add(-1, &[]);
        if let Err(status) = outcome {
            tracing::debug!(code = ?status.code(), cause = status.message(), "a stream failed");
            let _ = stream.send(Err(status)).await;
        }
    });
    ReceiverStream::new(receiver).map(|(response, _charge)| response).boxed()
}

struct Stream {
    service: Service,
    caller: Caller,
    call: Call,
    span: CallSpan,
    requests: Streaming<StreamRequest>,
    responses: mpsc::Sender<(Result<StreamResponse, Status>, Charge)>,
    large_buffer: Option<Charge>,
}

impl Stream {
    async fn run(&mut self) -> Result<(), Status> {
        let first = time::timeout(self.service.shared.options.grace, self.requests.message()).await;
        let first = first.map_err(|_| Status::deadline_exceeded("the stream's first message did not come"))?;
        let Some(first) = first? else { return Ok(()) };
        let cluster = self.caller.cluster(first.cluster.as_ref())?;
        let mut conversation = Conversation::open(&self.service, cluster, Access::Stream).await?;
        conversation.identify(StreamId(first.id), StreamId(first.follows));
        let outcome = self.exchange(&mut conversation, first).await;
        // The caller opens its next stream as soon as this one ends, and that must find the records.
        conversation.close().await;
        outcome
    }

    async fn exchange(&mut self, conversation: &mut Conversation, first: StreamRequest) -> Result<(), Status> {
        let shared = self.service.shared.clone();
        let options = &shared.options;
        let age = options.stream_age.mul_f64(rand::random_range(0.75..=1.0));
        let (mut deadline, mut stopping) = (pin!(time::sleep(age)), pin!(shared.stopping.cancelled()));
        let mut heartbeats = time::interval_at(Instant::now() + options.heartbeat, options.heartbeat);
        heartbeats.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        let (mut draining, mut stopped) = (false, false);

        self.answer(conversation, first).await?;
        loop {
            if self.large_buffer.is_some() && !draining && deadline.deadline() > Instant::now() + LARGE_BUFFER_LIFE {
                deadline.as_mut().reset(Instant::now() + LARGE_BUFFER_LIFE);
            }
            tokio::select! {
                biased;
                () = &mut deadline => {
                    if mem::replace(&mut draining, true) {
                        return Err(Status::unavailable("the stream was not closed when asked"));
                    }
                    deadline.as_mut().reset(Instant::now() + options.grace);
                    self.send(Ok(StreamResponse { reply: None, drain: true })).await?;
                }
                () = &mut stopping, if !draining && !stopped => {
                    stopped = true;
                    deadline.as_mut().reset(Instant::now());
                }
                _ = heartbeats.tick() => self.send(Ok(StreamResponse::default())).await?,
                request = self.requests.message() => match request? {
                    Some(request) => self.answer(conversation, request).await?,
                    None => return Ok(()),
                },
            }
        }
    }

    async fn answer(&mut self, conversation: &mut Conversation, request: StreamRequest) -> Result<(), Status> {
        let charge = self.call.received(&request)?;
        let Some(batch) = request.batch.map(|batch| self.span.adopt(batch)) else { return Ok(()) };
        let reply = conversation.reply(&batch).await?;
        drop(batch);
        self.large_buffer = [self.large_buffer.take(), Some(charge)]
            .into_iter()
            .flatten()
            .filter(|charge| charge.bytes() > LARGE_BUFFER_BYTES)
            .max_by_key(Charge::bytes);
        self.send(Ok(StreamResponse { reply: Some(reply), drain: false })).await?;
        // A flooding caller always has its next batch ready.
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn send(&mut self, response: Result<StreamResponse, Status>) -> Result<(), Status> {
        let grace = self.service.shared.options.grace;
        let charge = self.call.charge(response.as_ref().map_or(0, Message::encoded_len))?;
        self.responses.send_timeout((response, charge), grace).await.map_err(|error| match error {
            mpsc::error::SendTimeoutError::Timeout(_) => {
                tracing::warn!(?grace, "cutting a stream whose replies went unread");
                Status::resource_exhausted(format!("replies went unread for over the limit of {grace:?}"))
            }
            mpsc::error::SendTimeoutError::Closed(_) => Status::cancelled("the caller went away"),
        })
    }
}
