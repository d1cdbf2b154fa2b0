//! TLS, and who may call what about which clusters.
//!
//! `Security::layer` identifies the caller of every RPC, checks that it may decide or read, and ends the call if
//! it no longer may. That leaves only the cluster to an RPC: it takes `Caller::of` its request, then calls
//! `Caller::cluster` for one cluster, or filters a fleet-wide answer with `Caller::sees`.

mod caller;
mod connection;
mod identities;
pub mod issue;
mod layer;
mod scope;
mod tls;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::Stream;
use tokio::{net::TcpListener, sync::watch};

pub(crate) use self::caller::Caller;
pub use self::tls::provider;
use self::{
    connection::{Connection, Peer},
    identities::{Identities, IdentitiesFile},
    layer::Guard,
    tls::{Tls, TlsFiles},
};
use crate::source::{
    files,
    reload::{self, Watch},
};

/// The files that secure a server. The default has no TLS, and lets anyone do anything.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The server's certificate chain and its key, as PEM files.
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
    /// The PEM certificates of those who issue clients' certificates.
    pub client_ca: Option<PathBuf>,
    /// Who may call.
    pub identities: Option<PathBuf>,
}

/// Why a file of [`Options`] cannot be used. It never quotes a key or a token.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", file.display())]
pub struct Error {
    file: PathBuf,
    problem: String,
}

impl Error {
    fn new(file: &Path, problem: impl ToString) -> Self {
        Self { file: file.into(), problem: problem.to_string() }
    }
}

fn read_text(path: &Path) -> Result<String, Error> {
    files::read_text(path).map_err(|error| Error::new(path, error))
}

/// What is in force.
#[derive(Default)]
struct Trust {
    tls: Option<Tls>,
    /// `None` lets anyone in.
    identities: Option<Identities>,
}

/// The certificates and identities in force. Their files are reloaded while any clone lives.
#[derive(Clone, Default)]
pub struct Security {
    trust: watch::Sender<Trust>,
    _watches: Arc<[Watch]>,
}

impl Security {
    /// Reads the files.
    pub fn load(options: Options) -> Result<Self, Error> {
        let (trust, mut watches) = (watch::Sender::default(), Vec::new());
        if let Some((certificate, key)) = options.certificate_and_key {
            let client_ca = options.client_ca.clone();
            watches.push(reload::watch(TlsFiles { certificate, key, client_ca, trust: trust.clone() })?);
        }
        if let Some(path) = options.identities {
            let has_client_ca = options.client_ca.is_some();
            watches.push(reload::watch(IdentitiesFile { path, has_client_ca, trust: trust.clone() })?);
        }
        Ok(Self { trust, _watches: watches.into() })
    }

    /// The listener's connections, once any TLS handshake is done.
    pub(crate) fn incoming(&self, listener: TcpListener) -> impl Stream<Item = io::Result<Connection>> + use<> {
        connection::incoming(listener, self.trust.subscribe())
    }

    /// The layer that must stand before every gRPC service.
    pub(crate) fn layer<S>(&self) -> impl tower::Layer<S, Service = Guard<S>> + Clone + use<S> {
        let security = self.clone();
        tower::layer::layer_fn(move |inner| Guard { inner, security: security.clone() })
    }
}

impl std::fmt::Debug for Security {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Security").finish_non_exhaustive()
    }
}
