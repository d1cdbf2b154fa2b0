//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

use super::Telemetry;
use crate::listener;

/// A connection serves one request, within this time.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

impl Telemetry {
    /// Serves the admin endpoint for ever. `readiness` gives the reason, if any, to send no calls to this replica.
    pub fn serve_admin<R>(&self, listener: TcpListener, readiness: R) -> impl Future<Output = ()> + use<R>
    where
        R: Fn() -> Result<(), &'static str> + Clone + Send + 'static,
    {
        let registry = self.registry.clone();
        async move {
            let mut connections = pin!(listener::connections(listener));
            while let Some(socket) = connections.next().await {
                let (registry, readiness) = (registry.clone(), readiness.clone());
                let service = service_fn(move |request| answer(request, registry.clone(), readiness()));
                let connection =
                    http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
                tokio::spawn(tokio::time::timeout(CONNECTION_TIMEOUT, connection));
            }
        }
    }
}

async fn answer<B>(
    request: Request<B>,
    registry: Registry,
    readiness: Result<(), &'static str>,
) -> Result<Response<String>, Infallible> {
    let (status, body) = match (request.uri().path(), readiness) {
        ("/healthz", _) | ("/readyz", Ok(())) => (StatusCode::OK, "ok\n".into()),
        ("/readyz", Err(reason)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
        ("/metrics", _) => {
            // A large fleet has thousands of series, and no batch should wait behind them.
            match tokio::task::spawn_blocking(move || TextEncoder.encode_to_string(&registry.gather())).await {
                Ok(Ok(text)) => (StatusCode::OK, text),
                _ => (StatusCode::INTERNAL_SERVER_ERROR, "cannot gather the metrics\n".into()),
            }
        }
        _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(TEXT_FORMAT));
    Ok(response)
}
