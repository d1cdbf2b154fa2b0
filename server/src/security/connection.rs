//! Accepts connections, with the certificates that are in force at that moment.

use std::{
    future, io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{Stream, StreamExt};
use rustls::pki_types::CertificateDer;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;
use tonic::transport::server::Connected;

use super::Trust;
use crate::{listener, telemetry::metrics};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn incoming(
    listener: TcpListener,
    trust: watch::Receiver<Trust>,
) -> impl Stream<Item = io::Result<Connection>> {
    let handshakes = listener::connections(listener).map(move |socket| {
        let acceptor = trust.borrow().tls.as_ref().map(|tls| tls.acceptor.clone());
        // Each has a task of its own, so that a slow one holds up no other.
        tokio::spawn(timeout(HANDSHAKE_TIMEOUT, handshake(socket, acceptor)))
    });
    let finished = handshakes.buffer_unordered(usize::MAX);
    finished.filter_map(|outcome| future::ready(outcome.ok().and_then(Result::ok).flatten().map(Ok)))
}

/// It lasts until the peer's first request bytes, since HTTP/2 would wait for those for ever.
async fn handshake(socket: TcpStream, acceptor: Option<TlsAcceptor>) -> Option<Connection> {
    let address = socket.peer_addr().ok();
    let Some(acceptor) = acceptor else {
        socket.peek(&mut [0]).await.ok()?;
        return Some(Connection(Either::Left(socket), Peer { address, ..Peer::default() }));
    };
    match acceptor.accept(socket).await {
        Ok(mut stream) => {
            stream.fill_buf().await.ok()?;
            let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().into();
            Some(Connection(Either::Right(stream), Peer { address, chain }))
        }
        Err(error) => {
            // Other errors are sockets that closed, as a balancer's probes do.
            if error.kind() == io::ErrorKind::InvalidData {
                metrics::refused("tls", address, &error.to_string());
            }
            None
        }
    }
}

/// The other end of a connection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Peer {
    pub(super) address: Option<SocketAddr>,
    /// Its certificate, then any intermediates; empty if it showed none.
    pub(super) chain: Arc<[CertificateDer<'static>]>,
}

/// An accepted connection, with or without TLS.
#[derive(Debug)]
pub(crate) struct Connection(Either<TcpStream, TlsStream<TcpStream>>, Peer);

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.1.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
