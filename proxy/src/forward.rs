//! Sends a request on to its API server, and the response back.

use std::{error::Error, iter};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, Version, header};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;

use crate::{
    Proxy,
    directory::Front,
    filter::Source,
    metrics,
    request::{Purpose, purpose},
    target::Address,
};

const NO_TOKEN: &str = "the request has no token, and a client certificate cannot pass through refreshd proxy; \
                        use a bearer token, such as a ServiceAccount's";

pub(crate) type Body = UnsyncBoxBody<Bytes, hyper::Error>;

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// The proxy's own answer, as an API server would give it. It is never 404, on which Argo CD drops a kind.
pub(crate) fn status(code: StatusCode, message: &str) -> Response<Body> {
    let status = serde_json::json!({
        "kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code.as_u16(), "message": message,
    });
    let mut response = Response::new(whole(status.to_string()));
    *response.status_mut() = code;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

impl Proxy {
    /// The tunnel's address alone says where the request goes, whatever host it names.
    pub(crate) async fn forward(&self, address: &Address, request: Request<Incoming>) -> Response<Body> {
        if request.method() == Method::CONNECT {
            return status(StatusCode::METHOD_NOT_ALLOWED, "refreshd proxy opens no tunnel inside a tunnel");
        }
        let is_under =
            |prefix: &str| request.uri().path().strip_prefix(prefix).is_some_and(|rest| rest.starts_with('/'));
        let Some(front) = self.fronts_at(address).into_iter().find(|front| is_under(front.target.prefix())) else {
            return status(StatusCode::BAD_GATEWAY, "refreshd proxy does not front this cluster");
        };
        let writing = (!request.method().is_safe()).then(|| self.writing.token());
        let response = exchange(&front, request).await.unwrap_or_else(|error| {
            // Neither hyper's nor rustls's errors quote a request.
            let causes = iter::successors(Some(&*error as &dyn Error), |&error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            front.filter.metrics.upstream_failed(&cause);
            status(StatusCode::BAD_GATEWAY, &format!("refreshd proxy cannot reach the API server: {cause}"))
        });
        match writing {
            // The exit waits until the body has been sent.
            Some(token) => response.map(|body| body.map_frame(move |frame| (&token, frame).1).boxed_unsync()),
            None => response,
        }
    }
}

async fn exchange(
    front: &Front,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, Box<dyn Error + Send + Sync>> {
    let upgrade = request.headers().contains_key(header::UPGRADE).then(|| hyper::upgrade::on(&mut request));
    let (mut head, body) = request.into_parts();
    let purpose = purpose(&head, front.target.prefix());
    let source = purpose.collection().map(|collection| Source::new(&front.filter, collection, &head));
    let write = if let Purpose::Write(object) = purpose { Some(front.filter.writes.begin(object)) } else { None };
    let has_token = head.headers.contains_key(header::AUTHORIZATION);

    let mut url = front.target.url.clone().into_parts();
    url.path_and_query = head.uri.path_and_query().cloned();
    (head.uri, head.version) = (Uri::from_parts(url)?, Version::HTTP_11);
    head.headers.remove(header::HOST);
    drop_hop_headers(&mut head.headers, upgrade.is_some());
    if matches!(purpose, Purpose::Watch { .. }) {
        // Events are read as they come.
        head.headers.remove(header::ACCEPT_ENCODING);
    }

    let mut response = front.upstream.request(Request::from_parts(head, body)).await?;
    let code = response.status();
    if let Some(write) = write.filter(|_| code.is_client_error()) {
        write.refused();
    }
    if !has_token && matches!(code, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        metrics::refused("unauthenticated", None, NO_TOKEN);
        return Ok(status(code, NO_TOKEN));
    }
    let upgrade = upgrade.filter(|_| code == StatusCode::SWITCHING_PROTOCOLS);
    drop_hop_headers(response.headers_mut(), upgrade.is_some());
    if let Some(near) = upgrade {
        tokio::spawn(splice(near, hyper::upgrade::on(&mut response)));
    }

    // Only a caller whom the API server has let read the collection gets this far, and leaves any state behind.
    let media_type = response.headers().get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    let source = source.filter(|_| code == StatusCode::OK && media_type.starts_with(b"application/json"));
    Ok(match (source, purpose) {
        (Some(source), Purpose::List { token, .. }) => source.list(&token, response).await?,
        (Some(source), Purpose::Watch { version, bookmarks, .. }) => source.watch(&version, bookmarks, response),
        _ => response.map(BodyExt::boxed_unsync),
    })
}

/// Removes the headers that are about one connection.
fn drop_hop_headers(headers: &mut HeaderMap, upgrading: bool) {
    let lists = headers.get_all(header::CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let named: Vec<_> = lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_ascii_lowercase()).collect();
    let always = ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding"];
    for name in named.iter().map(String::as_str).chain(always).chain(["upgrade"]) {
        if !(upgrading && matches!(name, "connection" | "upgrade")) {
            headers.remove(name);
        }
    }
}

async fn splice(near: OnUpgrade, far: OnUpgrade) {
    if let Ok((near, far)) = tokio::try_join!(near, far) {
        // Either end sees for itself how it ended.
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await;
    }
}
