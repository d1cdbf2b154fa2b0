//! Lists and watches Kubernetes objects as raw JSON, so that none is too deep or odd to be read.

mod discovery;
mod feed;
pub mod frames;
pub mod trust;
pub mod wire;

use std::{error::Error as _, fmt, time::Duration};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
pub use kube::Client;
use kube::{
    client::{AuthError, Body},
    core::Status,
};

pub use self::{
    discovery::{Discovery, Kind, discover},
    feed::{Collection, Feed, Update},
};

/// The API server gives up on a request after 60 s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const MAX_BODY_BYTES: usize = 256 << 20;

/// Why a request or a watch failed. It never holds an object's content.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API server refused, with an HTTP status or an ERROR event.
    #[error("{message} (HTTP {code})")]
    Refused {
        /// The HTTP status code.
        code: u16,
        /// The API server's explanation.
        message: String,
    },
    /// The connection or the credentials failed.
    #[error("{}", Causes(.0))]
    Transport(Box<kube::Error>),
    /// Nothing came in time.
    #[error("the API server did not answer in time")]
    Timeout,
    /// A watch was closed as soon as it was opened.
    #[error("the watch ended at once")]
    Ended,
    /// A reply or an event is past its limit.
    #[error("the API server sent over {} MiB in one piece", .0 >> 20)]
    TooLarge(usize),
    /// A reply or an event is not what was asked for.
    #[error("the API server sent something that is not {0}")]
    Unreadable(&'static str),
}

impl Error {
    /// Whether RBAC denied the request.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { code: 403, .. })
    }

    /// Whether the kind is not served.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: 404, .. })
    }

    /// Whether the version to go on from has been compacted away, which is routine.
    pub fn is_expired(&self) -> bool {
        matches!(self, Self::Refused { code: 410, .. })
    }

    /// `code` is the HTTP status, or 0 for an ERROR event.
    fn refused(code: u16, status: &[u8]) -> Self {
        let status: Status = serde_json::from_slice(status).unwrap_or_default();
        let message = if status.message.is_empty() { "refused".into() } else { status.message };
        Self::Refused { code: if code == 0 { status.code } else { code }, message }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Transport(Box::new(error))
    }
}

/// The outermost error says what was tried, and the innermost what went wrong.
struct Causes<'a>(&'a kube::Error);

impl fmt::Display for Causes<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = || std::iter::successors(self.0.source(), |&cause| cause.source());
        // kube's own words quote what the plugin printed, which holds the credential.
        match causes().find_map(|cause| cause.downcast_ref()) {
            Some(AuthError::AuthExecParse(_)) => {
                return out.write_str("the kubeconfig's exec plugin did not print an ExecCredential alone");
            }
            Some(AuthError::AuthExecRun { cmd, out: run }) => {
                let said = String::from_utf8_lossy(&run.stderr);
                return write!(out, "the kubeconfig's exec plugin {cmd} failed ({}) {}", run.status, said.trim());
            }
            _ => {}
        }
        let outer = self.0.to_string();
        match causes().last().map(ToString::to_string) {
            Some(inner) if !outer.contains(&inner) => write!(out, "{outer}: {inner}"),
            _ => out.write_str(&outer),
        }
    }
}

/// Sends a GET, and returns the body of a reply that is no refusal.
async fn open(client: &Client, url: &str, accept: &str) -> Result<Body, Error> {
    let request = http::Request::get(url).header("accept", accept).header("accept-encoding", "identity");
    let request = request.header("user-agent", concat!("refreshd/", env!("CARGO_PKG_VERSION")));
    let response = client.send(request.body(Body::empty()).map_err(kube::Error::HttpError)?).await?;
    match response.status() {
        status if status.is_success() => Ok(response.into_body()),
        status => Err(Error::refused(status.as_u16(), &read(response.into_body()).await?)),
    }
}

async fn read(mut body: Body) -> Result<Bytes, Error> {
    let mut bytes = BytesMut::new();
    while let Some(frame) = body.frame().await {
        bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
        if bytes.len() > MAX_BODY_BYTES {
            return Err(Error::TooLarge(MAX_BODY_BYTES));
        }
    }
    Ok(bytes.freeze())
}

async fn get(client: &Client, url: &str, accept: &str) -> Result<Bytes, Error> {
    let whole = async { read(open(client, url, accept).await?).await };
    tokio::time::timeout(REQUEST_TIMEOUT, whole).await.map_err(|_| Error::Timeout)?
}
