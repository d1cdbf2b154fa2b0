//! Limits the calls in progress, and the memory that their messages take.

use std::{
    mem,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderMap, Request, Response};
use hyper::body::Frame;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Status, body::Body};

use crate::{Limits, lock};

/// So much of each message is not counted, so that callers with huge ones cannot get ordinary batches refused.
const FREE_BYTES: usize = 512 << 10;
/// On reading a message's length, tonic makes room for it on top of what has come already, and a stream keeps that
/// buffer for life. So it is handed a little at a time.
const PIECE_BYTES: usize = 16 << 10;

/// What a replica's calls may still take.
#[derive(Debug)]
pub(crate) struct Budget {
    limits: Limits,
    calls: Arc<Semaphore>,
    bytes: AtomicUsize,
}

impl Budget {
    pub fn new(limits: Limits) -> Arc<Self> {
        let calls = Arc::new(Semaphore::new(limits.streams.min(Semaphore::MAX_PERMITS)));
        Arc::new(Self { limits, calls, bytes: AtomicUsize::new(0) })
    }

    /// Counts a message of this size until the charge is dropped.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge, Status> {
        let mut charge = Charge { budget: self.clone(), bytes: 0 };
        charge.raise_to(bytes).map(|()| charge)
    }
}

/// One message's share of the bytes in flight.
#[derive(Debug)]
pub(crate) struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn raise_to(&mut self, bytes: usize) -> Result<(), Status> {
        let more = bytes.saturating_sub(self.bytes.max(FREE_BYTES));
        let limit = self.budget.limits.bytes_in_flight;
        let add = |total: usize| Some(total + more).filter(|total| *total <= limit);
        if more > 0 && self.budget.bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_err() {
            return Err(Status::resource_exhausted(format!(
                "over the limit of {} MiB in flight (--max-in-flight-mib)",
                limit >> 20
            )));
        }
        self.bytes = self.bytes.max(bytes);
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > FREE_BYTES {
            self.budget.bytes.fetch_sub(self.bytes - FREE_BYTES, Ordering::Relaxed);
        }
    }
}

/// A call in progress. It is among its request's extensions.
#[derive(Clone, Debug)]
pub(crate) struct Call(Arc<Counted>);

#[derive(Debug)]
struct Counted {
    /// For what has come of the next message.
    arriving: Mutex<Charge>,
    budget: Arc<Budget>,
    _place: OwnedSemaphorePermit,
}

impl Call {
    pub fn of<T>(request: &tonic::Request<T>) -> Result<Self, Status> {
        request.extensions().get().cloned().ok_or_else(|| Status::internal("the call was not counted"))
    }

    /// Hands over the charge for a message that has arrived, which may have been compressed.
    pub fn received(&self, message: &impl prost::Message) -> Result<Charge, Status> {
        let mut charge = mem::replace(&mut *lock(&self.0.arriving), self.charge(0)?);
        charge.raise_to(message.encoded_len()).map(|()| charge)
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge, Status> {
        self.0.budget.charge(bytes)
    }
}

/// Counts every call but health checks, which must get through to a replica that is full.
#[derive(Clone, Debug)]
pub(crate) struct Meter<S> {
    pub inner: S,
    pub budget: Arc<Budget>,
}

impl<S> tower::Service<Request<Body>> for Meter<S>
where
    S: tower::Service<Request<Body>, Response = Response<Body>, Future: Send + 'static, Error: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        if request.uri().path().starts_with("/grpc.health.v1.Health/") {
            return self.inner.call(request).boxed();
        }
        let budget = self.budget.clone();
        let Ok(place) = budget.calls.clone().try_acquire_owned() else {
            let message = format!("over the limit of {} streams and calls (--max-streams)", budget.limits.streams);
            return std::future::ready(Ok(Status::resource_exhausted(message).into_http())).boxed();
        };
        let arriving = Mutex::new(Charge { budget: budget.clone(), bytes: 0 });
        let call = Call(Arc::new(Counted { arriving, budget, _place: place }));
        request.extensions_mut().insert(call.clone());
        let response =
            self.inner.call(request.map(|body| Body::new(Incoming { body, call: call.clone(), rest: Bytes::new() })));
        async move { Ok(response.await?.map(|body| Body::new(Outgoing { body, call }))) }.boxed()
    }
}

/// Counts bytes as they come, so that a message is refused before all of it is held.
struct Incoming {
    body: Body,
    call: Call,
    /// What is left of the last frame.
    rest: Bytes,
}

impl hyper::body::Body for Incoming {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if self.rest.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)?).map(Frame::into_data) {
                Some(Ok(data)) => self.rest = data,
                end => return Poll::Ready(end.and_then(Result::err).map(Ok)),
            }
        }
        let length = self.rest.len().min(PIECE_BYTES);
        // A slice, even an empty one, would keep the connection's whole buffer alive.
        let piece = if length < self.rest.len() { self.rest.split_to(length) } else { mem::take(&mut self.rest) };
        let mut arriving = lock(&self.call.0.arriving);
        let bytes = arriving.bytes + length;
        arriving.raise_to(bytes)?;
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }
}

/// Counts a reply until HTTP/2 has sent it, which is never if the caller does not read.
struct Outgoing {
    body: Body,
    call: Call,
}

struct Charged {
    data: Bytes,
    _charge: Charge,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl hyper::body::Body for Outgoing {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context)?);
        let Some(data) = frame.as_ref().and_then(Frame::data_ref).filter(|data| data.len() > FREE_BYTES) else {
            return Poll::Ready(frame.map(Ok));
        };
        Poll::Ready(Some(match self.call.charge(data.len()) {
            Ok(charge) => Ok(Frame::data(Bytes::from_owner(Charged { data: data.clone(), _charge: charge }))),
            Err(refusal) => {
                self.body = Body::empty();
                let mut trailers = HeaderMap::new();
                refusal.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
            }
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
