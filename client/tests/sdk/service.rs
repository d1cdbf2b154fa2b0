//! A gRPC server that hands each stream to the test.

use std::{net::SocketAddr, time::Duration};

use refreshd_client::{
    Cluster, ConnectOptions, Connection, Decision, Event, Level, Object, Options, Reason, Refresh, Verdict,
};
use refreshd_proto::{
    MAX_MESSAGE_BYTES,
    v1::{
        Batch, DecideRequest, DecideResponse, ExcludedKindsRequest, ExcludedKindsResponse, Reply, StreamRequest,
        StreamResponse,
        decision_service_server::{DecisionService, DecisionServiceServer},
    },
};
use serde_json::json;
use tokio::{net::TcpSocket, sync::mpsc};
use tokio_stream::wrappers::{TcpListenerStream, UnboundedReceiverStream};
use tonic::{
    Request, Response, Status, Streaming,
    codec::CompressionEncoding,
    metadata::MetadataMap,
    transport::{Server, ServerTlsConfig},
};

/// Longer than any test may take.
pub const NEVER: Duration = Duration::from_secs(3600);

pub async fn soon<F: IntoFuture>(future: F) -> F::Output {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("waited in vain")
}

pub async fn until(condition: impl Fn() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// Options under which only what a test does makes the SDK answer by itself.
pub fn patient() -> Options {
    Options { timeout: NEVER, ..Options::default() }
}

pub fn cluster() -> Cluster {
    Cluster { server: String::new(), name: "test".into() }
}

pub fn object(name: &str, version: &str) -> Object {
    let metadata = json!({"name": name, "namespace": "prod", "uid": "u1", "resourceVersion": version});
    Object::serialize(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata})).unwrap()
}

pub fn added(name: &str) -> Event {
    Event::added(object(name, "1"))
}

pub fn crd() -> Event {
    let json = r#"{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"c"}}"#;
    Event::added(Object::from_json(json))
}

pub fn skip() -> Decision {
    Decision { verdict: Verdict::Skip.into(), reason: Reason::Unchanged.into(), ..Decision::default() }
}

pub fn refresh(app: &str, level: Level, delay_ms: u32) -> Decision {
    let apps = vec![Refresh { name: app.into(), level: level.into(), delay_ms }];
    Decision { verdict: Verdict::Refresh.into(), reason: Reason::Changed.into(), apps, ..Decision::default() }
}

pub fn unread(reason: Reason) -> Decision {
    Decision { verdict: Verdict::Refresh.into(), reason: reason.into(), incomplete: true, ..Decision::default() }
}

pub fn names(batch: &Batch) -> Vec<String> {
    batch.deltas.iter().map(|delta| Object::from_json(delta.object.clone()).name().into()).collect()
}

/// A port that refuses connections until it is served.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn connection(&self) -> Connection {
        Connection::new(plain(self.0.local_addr().unwrap())).unwrap()
    }

    pub fn serve(self, tls: Option<ServerTlsConfig>) -> Service {
        let address = self.0.local_addr().unwrap();
        let (accepted, streams) = mpsc::unbounded_channel();
        let service = DecisionServiceServer::new(Handover(accepted))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .accept_compressed(CompressionEncoding::Zstd);
        let mut server = tls.map_or_else(Server::builder, |tls| Server::builder().tls_config(tls).unwrap());
        let incoming = TcpListenerStream::new(self.0.listen(128).unwrap());
        tokio::spawn(server.add_service(service).serve_with_incoming(incoming));
        Service { address, streams }
    }
}

pub fn plain(address: SocketAddr) -> ConnectOptions {
    ConnectOptions { url: format!("http://{address}"), ..ConnectOptions::default() }
}

pub struct Service {
    pub address: SocketAddr,
    streams: mpsc::UnboundedReceiver<Stream>,
}

impl Service {
    pub fn start() -> (Self, Connection) {
        let port = Port::reserve();
        let connection = port.connection();
        (port.serve(None), connection)
    }

    pub async fn accept(&mut self) -> Stream {
        let mut stream = soon(self.streams.recv()).await.unwrap();
        stream.opening = stream.message().await.unwrap();
        assert_eq!(stream.opening.cluster, Some(cluster()));
        stream
    }
}

/// The service's end of a stream. Dropping it ends the stream.
pub struct Stream {
    pub metadata: MetadataMap,
    pub opening: StreamRequest,
    requests: Streaming<StreamRequest>,
    responses: mpsc::UnboundedSender<Result<StreamResponse, Status>>,
}

impl Stream {
    /// `None` once the SDK has closed its side.
    pub async fn message(&mut self) -> Option<StreamRequest> {
        soon(self.requests.message()).await.unwrap()
    }

    pub async fn batch(&mut self) -> Batch {
        self.message().await.unwrap().batch.unwrap()
    }

    pub fn reply(&self, decisions: impl IntoIterator<Item = Decision>) {
        let reply = Reply { decisions: Vec::from_iter(decisions), policy_digest: "digest".into(), ..Reply::default() };
        self.responses.send(Ok(StreamResponse { reply: Some(reply), drain: false })).unwrap();
    }

    /// Skips all that the next batch holds.
    pub async fn skip_batch(&mut self) -> Batch {
        let batch = self.batch().await;
        self.reply(batch.deltas.iter().map(|_| skip()));
        batch
    }

    pub fn drain(&self) {
        self.responses.send(Ok(StreamResponse { reply: None, drain: true })).unwrap();
    }

    pub fn fail(self, status: Status) {
        self.responses.send(Err(status)).unwrap();
    }
}

struct Handover(mpsc::UnboundedSender<Stream>);

#[tonic::async_trait]
impl DecisionService for Handover {
    type StreamStream = UnboundedReceiverStream<Result<StreamResponse, Status>>;

    async fn stream(&self, request: Request<Streaming<StreamRequest>>) -> Result<Response<Self::StreamStream>, Status> {
        let (responses, receiver) = mpsc::unbounded_channel();
        let (metadata, _, requests) = request.into_parts();
        let stream = Stream { metadata, opening: StreamRequest::default(), requests, responses };
        self.0.send(stream).map_err(|_| Status::permission_denied("not yours"))?;
        Ok(Response::new(receiver.into()))
    }

    /// Refreshes an app named after each object and the batch's gap, and finds the CRD too deep.
    async fn decide(&self, request: Request<DecideRequest>) -> Result<Response<DecideResponse>, Status> {
        let batch = request.into_inner().batch.unwrap();
        let decide = |name: String| match &*name {
            "c" => unread(Reason::TooDeep),
            _ => refresh(&format!("{name} after {}", batch.missed), Level::Tree, 0),
        };
        let decisions = names(&batch).into_iter().map(decide).collect();
        Ok(Response::new(DecideResponse { reply: Some(Reply { decisions, ..Reply::default() }) }))
    }

    async fn excluded_kinds(
        &self,
        request: Request<ExcludedKindsRequest>,
    ) -> Result<Response<ExcludedKindsResponse>, Status> {
        let kinds = request.into_inner().kinds.into_iter().filter(|kind| kind.kind == "Lease").collect();
        Ok(Response::new(ExcludedKindsResponse { kinds, policy_digest: "digest".into() }))
    }
}
