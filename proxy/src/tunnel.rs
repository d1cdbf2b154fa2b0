//! Accepts CONNECT for the configured API servers, and ends the TLS inside.

use std::{convert::Infallible, future::ready, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::{body::Incoming, ext::ReasonPhrase, server::conn::http1, service::service_fn, upgrade::OnUpgrade};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use ring::hmac;
use tokio::{io::AsyncBufReadExt, net::TcpStream, sync::OwnedSemaphorePermit, time::timeout};
use tokio_rustls::TlsAcceptor;

use crate::{
    Proxy,
    forward::{Body, status},
    metrics,
    target::{Address, decode},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Argo CD closes an idle connection after five minutes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(360);
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// A client with more watches opens another connection.
const MAX_STREAMS: u32 = 1000;
/// As in the API server. A token that names many groups can pass hyper's 16 KiB.
const MAX_HEADER_BYTES: u32 = 1 << 20;

/// What a caller gives in its proxy URL, with any user name. Only a digest is kept.
pub struct Password(hmac::Key, hmac::Tag);

impl Password {
    /// Requires this one.
    pub fn new(password: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &rand::random::<[u8; 32]>());
        let tag = hmac::sign(&key, password.as_bytes());
        Self(key, tag)
    }

    fn is_in(&self, header: Option<&HeaderValue>) -> bool {
        let pair = header.and_then(|header| decode(header.to_str().ok()?.strip_prefix("Basic ")?)).unwrap_or_default();
        let given = pair.splitn(2, |byte| *byte == b':').nth(1);
        given.is_some_and(|given| hmac::verify(&self.0, given, self.1.as_ref()).is_ok())
    }
}

impl Proxy {
    pub(crate) async fn accept(self, socket: TcpStream, place: OwnedSemaphorePermit) {
        let (peer, place) = (socket.peer_addr().ok(), Arc::new(place));
        let service = service_fn(|request| ready(Ok::<_, Infallible>(self.connect(request, peer, place.clone()))));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT);
        // A caller that goes away is no fault of the proxy's.
        let _ = builder.serve_connection(TokioIo::new(socket), service).with_upgrades().await;
    }

    fn connect(
        &self,
        mut request: Request<Incoming>,
        peer: Option<SocketAddr>,
        place: Arc<OwnedSemaphorePermit>,
    ) -> Response<Body> {
        let refuse = |reason, code, message: &'static str| {
            metrics::refused(reason, peer, message);
            let mut response = status(code, message);
            // Of a refused CONNECT, Go reports the status line alone.
            response.extensions_mut().insert(ReasonPhrase::from_static(message.as_bytes()));
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            response
        };
        if request.method() != Method::CONNECT {
            let message = "refreshd proxy takes only CONNECT: set it as proxyUrl, not as server";
            return refuse("invalid", StatusCode::METHOD_NOT_ALLOWED, message);
        }
        let given = request.headers().get(header::PROXY_AUTHORIZATION);
        if self.options.password.as_ref().is_some_and(|password| !password.is_in(given)) {
            let message = "refreshd proxy needs its password in proxyUrl";
            let mut response = refuse("unauthenticated", StatusCode::PROXY_AUTHENTICATION_REQUIRED, message);
            response.headers_mut().insert(header::PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=refreshd"));
            return response;
        }
        let address = Address::of(request.uri());
        if self.fronts_at(&address).is_empty() {
            return refuse("permission_denied", StatusCode::FORBIDDEN, "refreshd proxy does not front this API server");
        }
        let (proxy, upgrade) = (self.clone(), hyper::upgrade::on(&mut request));
        tokio::spawn(async move {
            if let Err(error) = proxy.tunnel(upgrade, address).await {
                metrics::refused("tls", peer, &format!("{error}; the caller must trust the proxy's ca.crt"));
            }
            drop(place);
        });
        Response::default()
    }

    /// Fails only if no TLS comes about.
    async fn tunnel(&self, upgrade: OnUpgrade, address: Address) -> io::Result<()> {
        let aliases = self.fronts_at(&address).into_iter().filter_map(|front| front.target.server_name.clone());
        let tls =
            TlsAcceptor::from(self.options.authority.impersonate(aliases.chain([address.host.clone()]).collect())?);
        let socket = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
        let mut socket = timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??;
        // hyper would wait for the first bytes for ever, and the tunnel would keep its place.
        if !matches!(timeout(HANDSHAKE_TIMEOUT, socket.fill_buf()).await, Ok(Ok(_))) {
            return Ok(());
        }

        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
        builder.http2().timer(TokioTimer::new()).keep_alive_interval(PING_INTERVAL);
        builder.http2().max_concurrent_streams(MAX_STREAMS).max_header_list_size(MAX_HEADER_BYTES);
        let (proxy, address) = (self.clone(), Arc::new(address));
        let service = service_fn(move |request| {
            let (proxy, address) = (proxy.clone(), address.clone());
            async move { Ok::<_, Infallible>(proxy.forward(&address, request).await) }
        });
        let mut connection = pin!(builder.serve_connection_with_upgrades(TokioIo::new(socket), service));
        if self.stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
            // New requests then go to another proxy.
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
        Ok(())
    }
}
