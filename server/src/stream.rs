//! The life of one stream: batches and heartbeats, then a drain and a flush.

use std::pin::pin;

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
    security::Caller,
    store::Access,
    telemetry::{metrics::STREAMS, span::CallSpan},
};

pub(crate) type Responses = ReceiverStream<Result<StreamResponse, Status>>;

/// Serves a stream in a task of its own, so that its records are written even if the caller goes away.
pub(crate) fn start(service: &Service, caller: Caller, request: Request<Streaming<StreamRequest>>) -> Responses {
    // With no queue to speak of, a caller that does not read soon finds that it cannot send.
    let (responses, receiver) = mpsc::channel(1);
    let (span, requests) = (CallSpan::of(&request), request.into_inner());
    let mut stream = Stream { service: service.clone(), caller, span, requests, responses };
    service.shared.tasks.spawn(async move {
        STREAMS.add(1, &[]);
        let outcome = stream.run().await;
        STREAMS.add(-1, &[]);
        if let Err(status) = outcome {
            tracing::debug!(code = ?status.code(), message = ?status.message(), "a stream failed");
            let _ = stream.send(Err(status)).await;
        }
    });
    ReceiverStream::new(receiver)
}

struct Stream {
    service: Service,
    caller: Caller,
    span: CallSpan,
    requests: Streaming<StreamRequest>,
    responses: mpsc::Sender<Result<StreamResponse, Status>>,
}

impl Stream {
    async fn run(&mut self) -> Result<(), Status> {
        let first = time::timeout(self.service.shared.options.grace, self.requests.message()).await;
        let first = first.map_err(|_| Status::deadline_exceeded("the stream's first message did not come"))?;
        let Some(first) = first? else { return Ok(()) };
        let cluster = self.caller.cluster(first.cluster.as_ref())?;
        let mut conversation = Conversation::open(&self.service, cluster, Access::Stream).await?;
        let outcome = self.exchange(&mut conversation, first).await;
        // The caller opens its next stream as soon as this one ends, and that must find the records.
        conversation.close().await;
        outcome
    }

    async fn exchange(&mut self, conversation: &mut Conversation, first: StreamRequest) -> Result<(), Status> {
        let shared = self.service.shared.clone();
        let options = &shared.options;
        let age = options.stream_age.mul_f64(rand::random_range(0.75..=1.0));
        let mut retirement = pin!(time::timeout(age, shared.stopping.cancelled()));
        let mut heartbeats = time::interval_at(Instant::now() + options.heartbeat, options.heartbeat);
        heartbeats.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        let (mut deadline, mut draining) = (pin!(time::sleep(options.grace)), false);

        self.answer(conversation, first).await?;
        loop {
            tokio::select! {
                biased;
                _ = &mut retirement, if !draining => {
                    draining = true;
                    deadline.as_mut().reset(Instant::now() + options.grace);
                    self.send(Ok(StreamResponse { reply: None, drain: true })).await?;
                }
                () = &mut deadline, if draining => return Err(Status::unavailable("the stream was not closed when asked")),
                _ = heartbeats.tick() => self.send(Ok(StreamResponse::default())).await?,
                request = self.requests.message() => match request? {
                    Some(request) => self.answer(conversation, request).await?,
                    None => return Ok(()),
                },
            }
        }
    }

    async fn answer(&mut self, conversation: &mut Conversation, request: StreamRequest) -> Result<(), Status> {
        let Some(batch) = request.batch.map(|batch| self.span.adopt(batch)) else { return Ok(()) };
        let reply = conversation.reply(&batch).await?;
        drop(batch);
        self.send(Ok(StreamResponse { reply: Some(reply), drain: false })).await?;
        // A flooding caller always has its next batch ready.
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn send(&mut self, response: Result<StreamResponse, Status>) -> Result<(), Status> {
        let grace = self.service.shared.options.grace;
        self.responses.send_timeout(response, grace).await.map_err(|error| match error {
            mpsc::error::SendTimeoutError::Timeout(_) => {
                Status::resource_exhausted(format!("replies went unread for over the limit of {grace:?}"))
            }
            mpsc::error::SendTimeoutError::Closed(_) => Status::cancelled("the caller went away"),
        })
    }
}
