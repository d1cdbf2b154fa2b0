//! Stands before every gRPC service, so that no RPC can be left open and no stranger's message is ever decoded.

use std::{
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::{HeaderMap, Request, Response};
use hyper::body::{Body as _, Frame};
use tonic::{Code, Status, body::Body};
use tower::Service;

use super::{Caller, Peer, Security, identities::Permission};
use crate::telemetry::metrics;

/// The service that [`Security::layer`] makes.
#[derive(Clone, Debug)]
pub(crate) struct Guard<S> {
    pub(super) inner: S,
    pub(super) security: Security,
}

impl<S> Service<Request<Body>> for Guard<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static, Error: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let permission = match request.uri().path().split('/').nth(1).unwrap_or_default() {
            "grpc.health.v1.Health" => return self.inner.call(request).boxed(),
            "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection" => None,
            "refreshd.v1.DecisionService" => Some(Permission::Decide),
            _ => Some(Permission::Read),
        };
        let peer = request.extensions().get::<Peer>().cloned().unwrap_or_default();
        let (trust, address) = (self.security.trust.subscribe(), peer.address);
        let admitted = Caller::admit(&trust.borrow(), request.headers(), &peer, permission);
        let response = match admitted {
            Ok(caller) => {
                request.extensions_mut().insert(caller.clone());
                // Both directions are cut, so that a caller gains nothing by not reading.
                let revoked = caller.revoked(trust).boxed().shared();
                let response = self.inner.call(request.map(|body| Revocable::wrap(body, revoked.clone(), None)));
                let wrap = move |body| Revocable::wrap(body, revoked, Some(Reply { address }));
                async move { Ok(response.await?.map(wrap)) }.boxed()
            }
            Err(refusal) => std::future::ready(Ok(refusal.into_http())).boxed(),
        };
        async move { response.await.inspect(|response| count_refusal(response.headers(), address)) }.boxed()
    }
}

/// Every refusal passes here, in headers or in trailers, whichever part of the server made it.
fn count_refusal(headers: &HeaderMap, address: Option<SocketAddr>) {
    let Some(status) = Status::from_header_map(headers) else { return };
    let reason = match status.code() {
        Code::Unauthenticated => "unauthenticated",
        Code::PermissionDenied => "permission_denied",
        Code::ResourceExhausted | Code::OutOfRange => "limit",
        Code::InvalidArgument => "invalid",
        _ => return,
    };
    metrics::refused(reason, address, status.message());
}

/// A request's or a reply's body, which ends when its caller's right does.
struct Revocable {
    /// `None` once revoked.
    body: Option<Body>,
    revoked: Shared<BoxFuture<'static, Status>>,
    reply: Option<Reply>,
}

struct Reply {
    address: Option<SocketAddr>,
}

impl Revocable {
    fn wrap(body: Body, revoked: Shared<BoxFuture<'static, Status>>, reply: Option<Reply>) -> Body {
        Body::new(Self { body: Some(body), revoked, reply })
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let Poll::Ready(refusal) = self.revoked.poll_unpin(cx) else { return Pin::new(body).poll_frame(cx) };
        self.body = None;
        Poll::Ready(Some(match self.reply {
            Some(_) => {
                let mut trailers = HeaderMap::new();
                refusal.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
            }
            None => Err(refusal),
        }))
    }
}

impl hyper::body::Body for Revocable {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(self.poll_next(cx));
        if let (Some(reply), Some(Ok(frame))) = (&self.reply, &frame)
            && let Some(trailers) = frame.trailers_ref()
        {
            count_refusal(trailers, reply.address);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }
}
