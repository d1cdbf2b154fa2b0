//! An API server whose every response the test writes, a service, a proxy, and a client.

use std::{convert::Infallible, fs, net::SocketAddr, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty, StreamBody, combinators::BoxBody};
use hyper::{
    body::{Frame, Incoming},
    client::conn::http2::{self, SendRequest},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use refreshd_client::{ConnectOptions, Connection};
use refreshd_proxy::{Authority, Hidden, Options, Proxy, Target};
use refreshd_server::{
    Embedded, PolicyHandle, Service,
    kubernetes::{
        frames::{Frame as Line, Frames},
        trust,
    },
    source::files,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
};
use tokio_rustls::{TlsAcceptor, TlsConnector, client::TlsStream};

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const MAPS: &str = "/api/v1/configmaps";
const CACHE: &str = "argocd-application-controller/v0.0.0 (linux/amd64) kubernetes/$Format";

const POLICY: &str = "
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default, namespace: argocd}
spec: {orphanedResources: {}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec: {project: default, destination: {name: in-cluster, namespace: shop}}
status: {resources: [{kind: ConfigMap, namespace: shop, name: listed}]}
---
apiVersion: refreshd/v1
kind: Rules
rules:
  - {name: copies, match: {labelSelector: copy}, exclude: true}
  - {name: shops-copies, match: {apps: [shop], names: [shops-copy]}, exclude: true}
  - {name: ticks, match: {kinds: [ConfigMap]}, ignore: {jsonPointers: [/data/tick]}}
";

pub type Body = BoxBody<Bytes, Infallible>;
type Call = (Request<Incoming>, oneshot::Sender<Response<Body>>);

pub async fn in_time<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it took too long")
}

pub struct Rig {
    pub upstream: SocketAddr,
    pub address: SocketAddr,
    pub target: Target,
    pub proxy: Proxy,
    pub service: Option<Embedded>,
    service_url: String,
    calls: mpsc::UnboundedReceiver<Call>,
    pub serving: tokio::task::JoinHandle<()>,
    configure: fn(&mut Options),
    folder: TempDir,
}

impl Rig {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(configure: fn(&mut Options)) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("policy.yaml"), POLICY).unwrap();
        let (upstream, certificate, calls) = api_server().await;
        let (target, service) = (target(upstream, &certificate), service(&folder, 0).await);
        let (proxy, address, serving) = proxy(&folder, &service.url(), &target, configure).await;
        let (service_url, service) = (service.url(), Some(service));
        Self { upstream, address, target, proxy, service, service_url, calls, serving, configure, folder }
    }

    pub async fn restart_proxy(&mut self) {
        self.proxy.stop();
        (&mut self.serving).await.unwrap();
        (self.proxy, self.address, self.serving) =
            proxy(&self.folder, &self.service_url, &self.target, self.configure).await;
    }

    /// Returns once it takes no more calls.
    pub async fn stop_service(&mut self) {
        self.service = None;
        while TcpStream::connect(&self.service_url["http://".len()..]).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn start_service(&mut self) {
        let port = self.service_url.rsplit(':').next().unwrap().parse().unwrap();
        self.service = Some(service(&self.folder, port).await);
    }

    /// Sends a request's head to the proxy itself, and gives the response's.
    pub async fn knock(&self, head: &str) -> (String, TcpStream) {
        let (mut socket, mut response) = (TcpStream::connect(self.address).await.unwrap(), String::new());
        socket.write_all(format!("{head}\r\n\r\n").as_bytes()).await.unwrap();
        while !response.ends_with("\r\n\r\n") {
            response.push(in_time(socket.read_u8()).await.unwrap().into());
        }
        (response, socket)
    }

    pub async fn tunnel(&self, protocol: &str) -> TlsStream<TcpStream> {
        let (response, socket) = self.knock(&format!("CONNECT {} HTTP/1.1", self.upstream)).await;
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
        let authority = Authority::certificate_in(self.folder.path()).unwrap();
        let mut tls = trust::client_config(vec![authority], false).unwrap();
        tls.alpn_protocols = vec![protocol.into()];
        TlsConnector::from(Arc::new(tls)).connect(self.upstream.ip().into(), socket).await.unwrap()
    }

    pub async fn client(&self) -> Client {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        // As in Go, one stream cannot fill the connection's window.
        builder.initial_connection_window_size(1 << 30);
        let (sender, connection) = builder.handshake(TokioIo::new(self.tunnel("h2").await)).await.unwrap();
        tokio::spawn(connection);
        Client(sender)
    }

    /// The next request that reaches the API server.
    pub async fn call(&mut self) -> Call {
        in_time(self.calls.recv()).await.unwrap()
    }

    /// Makes a request, and gives what the API server got and what the client did.
    pub async fn exchange(
        &mut self,
        client: &Client,
        request: Request<Empty<Bytes>>,
        response: Response<Body>,
    ) -> (Request<Incoming>, Response<Incoming>) {
        let answer = async {
            let (request, reply) = self.call().await;
            reply.send(response).unwrap();
            request
        };
        tokio::join!(answer, client.send(request))
    }

    /// Lists one page, and gives the names that the client got.
    pub async fn list(&mut self, client: &Client, version: u32, items: &[Value]) -> Vec<String> {
        let page = page(json!({"resourceVersion": version.to_string()}), items);
        let (_, response) = self.exchange(client, get(&format!("{MAPS}?limit=500")), ok(page.to_string())).await;
        names(&serde_json::from_slice(&bytes(response).await).unwrap())
    }

    pub async fn watch(&mut self, client: &Client, version: u32) -> Watch {
        let (sender, mut chunks) = mpsc::channel(1);
        let chunks = futures::stream::poll_fn(move |context| chunks.poll_recv(context));
        let url = format!("{MAPS}?allowWatchBookmarks=true&resourceVersion={version}&watch=true");
        let response = ok("").map(|_| StreamBody::new(chunks).boxed());
        let body = self.exchange(client, get(&url), response).await.1.into_body();
        Watch { sender, body, frames: Frames::default(), version }
    }
}

pub struct Client(SendRequest<Empty<Bytes>>);

impl Client {
    pub async fn send(&self, request: Request<Empty<Bytes>>) -> Response<Incoming> {
        in_time(self.0.clone().send_request(request)).await.unwrap()
    }
}

/// Both ends of a watch.
pub struct Watch {
    pub sender: mpsc::Sender<Result<Frame<Bytes>, Infallible>>,
    body: Incoming,
    frames: Frames,
    /// Of the last event that was sent.
    pub version: u32,
}

impl Watch {
    pub async fn send_raw(&self, text: impl Into<Bytes>) {
        self.sender.send(Ok(Frame::data(text.into()))).await.unwrap();
    }

    /// The line of an event at the next version.
    pub fn event(&mut self, change: &str, object: &Value) -> String {
        self.version += 1;
        let mut object = object.clone();
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        format!("{}\n", json!({"type": change, "object": object}))
    }

    pub async fn line(&mut self) -> Option<Bytes> {
        loop {
            if let Some(Line::Line(line) | Line::Oversized(line)) = self.frames.pop() {
                return Some(line);
            }
            self.frames.push(in_time(self.body.frame()).await?.unwrap().into_data().unwrap());
        }
    }

    /// Sends an event, and gives the type of what the client gets at its version. BOOKMARK means that it got nothing.
    pub async fn pass(&mut self, change: &str, object: &Value) -> String {
        let line = self.event(change, object);
        self.send_raw(line).await;
        let event: Value = serde_json::from_slice(&self.line().await.unwrap()).unwrap();
        assert_eq!(event["object"]["metadata"]["resourceVersion"], self.version.to_string(), "{event}");
        assert_eq!(
            (&event["object"]["apiVersion"], &event["object"]["kind"]),
            (&object["apiVersion"], &object["kind"])
        );
        event["type"].as_str().unwrap().into()
    }

    /// Returns once the proxy has let go of it.
    pub async fn close(self) {
        drop(self.body);
        in_time(self.sender.closed()).await;
    }
}

/// A ConfigMap at version 1, in a namespace that an app monitors, with `metadata` added.
pub fn map(name: &str, metadata: Value) -> Value {
    let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"tick": "0"}, "metadata": {
        "name": name, "namespace": "shop", "uid": name, "resourceVersion": "1",
    }});
    object["metadata"].as_object_mut().unwrap().extend(metadata.as_object().cloned().unwrap_or_default());
    object
}

pub fn plain(name: &str) -> Value {
    map(name, Value::Null)
}

/// One that an `exclude` rule matches.
pub fn copy(name: &str) -> Value {
    map(name, json!({"labels": {"copy": "yes"}}))
}

/// As in a built-in kind's list, the items have no type.
pub fn page(metadata: Value, items: &[Value]) -> Value {
    let mut items = items.to_vec();
    items
        .iter_mut()
        .for_each(|item| item.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion"));
    json!({"apiVersion": "v1", "kind": "ConfigMapList", "metadata": metadata, "items": items})
}

pub fn names(page: &Value) -> Vec<String> {
    page["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap().into()).collect()
}

pub fn get(path: &str) -> Request<Empty<Bytes>> {
    let request = Request::get(format!("https://elsewhere.invalid{path}")).header("user-agent", CACHE);
    let request = request.header("accept", "application/json").header("accept-encoding", "gzip");
    request.header("authorization", "Bearer callers-own").body(Empty::new()).unwrap()
}

pub fn ok(body: impl Into<Bytes>) -> Response<Body> {
    let response = Response::builder().header("content-type", "application/json");
    response.body(http_body_util::Full::new(body.into()).boxed()).unwrap()
}

pub async fn bytes(response: Response<Incoming>) -> Bytes {
    in_time(response.into_body().collect()).await.unwrap().to_bytes()
}

pub fn target(upstream: SocketAddr, certificate: &str) -> Target {
    let cluster = json!({"server": format!("https://{upstream}"), "certificate-authority-data": BASE64_STANDARD.encode(certificate)});
    Target::from_kubeconfig(&serde_json::from_value(json!({"name": "in-cluster", "cluster": cluster})).unwrap())
        .unwrap()
}

async fn service(folder: &TempDir, port: u16) -> Embedded {
    let loaded = files::load(&[folder.path().join("policy.yaml")], &Default::default()).unwrap();
    Embedded::serve_on(Service::embedded(PolicyHandle::new(loaded.policy), Vec::new()), port).await.unwrap()
}

async fn proxy(
    folder: &TempDir,
    service: &str,
    target: &Target,
    configure: fn(&mut Options),
) -> (Proxy, SocketAddr, tokio::task::JoinHandle<()>) {
    let mut options = Options {
        authority: Authority::open(folder.path()).unwrap(),
        service: Connection::new(ConnectOptions { url: service.into(), ..ConnectOptions::default() }).unwrap(),
        timeout: PATIENCE,
        observe_only: false,
        password: None,
        hidden: Hidden::kept_in(folder.path().join("hidden")),
    };
    configure(&mut options);
    let (proxy, listener) = (Proxy::new(options), TcpListener::bind("127.0.0.1:0").await.unwrap());
    assert!(proxy.front([target.clone()]).is_empty());
    (proxy.clone(), listener.local_addr().unwrap(), tokio::spawn(proxy.serve(listener)))
}

/// Its certificate is self-signed and says that it is a CA's, as one from `openssl req -x509` does.
pub async fn api_server() -> (SocketAddr, String, mpsc::UnboundedReceiver<Call>) {
    let (key, mut parameters) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap());
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(refreshd_server::security::provider());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap()).unwrap();
    let (tls, listener) = (TlsAcceptor::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (address, (sender, calls)) = (listener.local_addr().unwrap(), mpsc::unbounded_channel());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            let (Ok(socket), sender) = (tls.accept(socket).await, sender.clone()) else { continue };
            let service = service_fn(move |request| {
                let (reply, response) = oneshot::channel();
                sender.send((request, reply)).unwrap();
                response
            });
            let connection = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service);
            tokio::spawn(connection.with_upgrades());
        }
    });
    (address, certificate.pem(), calls)
}
