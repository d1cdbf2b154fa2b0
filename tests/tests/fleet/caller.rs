//! A caller without an SDK, which sees every message and refusal. Its calls block.

use std::sync::LazyLock;

use refreshd_proto::{
    MAX_MESSAGE_BYTES,
    v1::{self, Batch, Decision, Delta, StreamRequest, StreamResponse, decision_service_client::DecisionServiceClient},
};
use refreshd_tests::{PATIENCE, Replica};
use tokio::{runtime::Runtime, sync::mpsc, time};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming, transport::Channel};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { time::timeout(PATIENCE, future).await }).expect("the call ends in time")
}

/// One cluster's connection to one replica.
pub struct Caller {
    pub client: DecisionServiceClient<Channel>,
    pub cluster: v1::Cluster,
}

impl Caller {
    pub fn new(replica: &Replica, cluster: &str) -> Self {
        let client = block_on(DecisionServiceClient::connect(replica.url())).unwrap();
        let cluster = v1::Cluster { server: String::new(), name: cluster.into() };
        Self { client: client.max_decoding_message_size(MAX_MESSAGE_BYTES), cluster }
    }

    pub fn call(&self, batch: Batch) -> Result<v1::Reply, Status> {
        let request = v1::DecideRequest { cluster: Some(self.cluster.clone()), batch: Some(batch) };
        Ok(block_on(self.client.clone().decide(request))?.into_inner().reply.unwrap())
    }

    /// The decision on the last delta.
    pub fn decide(&self, deltas: impl Into<Vec<Delta>>) -> Decision {
        self.call(batch(deltas)).unwrap().decisions.pop().unwrap()
    }

    /// Opens a stream with this first message.
    pub fn open(&self, first: StreamRequest) -> Result<Stream, Status> {
        let (requests, receiver) = mpsc::channel(1);
        requests.try_send(StreamRequest { cluster: Some(self.cluster.clone()), ..first }).unwrap();
        let responses = block_on(self.client.clone().stream(ReceiverStream::new(receiver)))?.into_inner();
        Ok(Stream { requests: Some(requests), responses })
    }

    /// Returns once the replica has answered an empty batch.
    fn try_numbered(&self, id: u64, follows: u64) -> Result<Stream, Status> {
        let mut stream = self.open(StreamRequest { batch: Some(batch([])), id, follows, cluster: None })?;
        stream.reply().map(|_| stream)
    }

    pub fn numbered(&self, id: u64, follows: u64) -> Stream {
        self.try_numbered(id, follows).unwrap()
    }

    pub fn try_stream(&self) -> Result<Stream, Status> {
        self.try_numbered(0, 0)
    }

    pub fn stream(&self) -> Stream {
        self.try_stream().unwrap()
    }
}

pub struct Stream {
    pub requests: Option<mpsc::Sender<StreamRequest>>,
    responses: Streaming<StreamResponse>,
}

impl Stream {
    pub fn send(&self, batch: Batch) {
        block_on(self.requests.as_ref().unwrap().send(StreamRequest { batch: Some(batch), ..Default::default() }))
            .unwrap();
    }

    pub fn next(&mut self) -> Result<Option<StreamResponse>, Status> {
        block_on(self.responses.message())
    }

    pub fn reply(&mut self) -> Result<v1::Reply, Status> {
        loop {
            if let Some(reply) = self.next()?.expect("the stream goes on").reply {
                return Ok(reply);
            }
        }
    }

    /// The decision on the last delta.
    pub fn decide(&mut self, deltas: impl Into<Vec<Delta>>) -> Decision {
        self.send(batch(deltas));
        self.reply().unwrap().decisions.pop().unwrap()
    }

    /// Closes the sending side, and reads until the stream ends.
    pub fn finish(mut self) {
        self.requests = None;
        while self.next().unwrap().is_some() {}
    }
}

pub fn batch(deltas: impl Into<Vec<Delta>>) -> Batch {
    Batch { deltas: deltas.into(), ..Batch::default() }
}

/// A decision in short, such as `Changed argocd/shop incomplete`.
pub fn told(decision: Decision) -> String {
    let apps: String = decision.apps.iter().map(|app| format!(" {}", app.name)).collect();
    format!("{:?}{apps}{}", decision.reason(), if decision.incomplete { " incomplete" } else { "" })
}
