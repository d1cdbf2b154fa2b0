//! An API server to stand before, and what to trust there. It holds no credential.

use std::{fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use kube::config::{Config, NamedCluster};
use refreshd_client::Cluster;
use refreshd_engine::policy::IN_CLUSTER_SERVER;
use rustls::pki_types::{CertificateDer, pem::PemObject};

/// Why a cluster cannot be fronted. It never quotes a credential.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    /// Plain HTTP goes through no tunnel.
    #[error("its server must be a URL that starts with https://, without a user name")]
    Url,
    /// The CA's data is broken.
    #[error("its certificate authority is not base64 of PEM certificates")]
    Authority,
    /// The CA's file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(PathBuf, std::io::Error),
    /// The TLS settings cannot be used.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// A cluster Secret's `config` is broken.
    #[error("its `config` is not a JSON object")]
    Config,
    /// TLS ends at the proxy, so the API server would never see the certificate.
    #[error(
        "it authenticates by client certificate, which cannot pass through the proxy; \
         use `bearerToken` (a ServiceAccount's), `awsAuthConfig` or an `execProviderConfig` that yields a token"
    )]
    ClientCertificate,
}

/// An API server.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// What the service knows it as.
    pub(crate) cluster: Cluster,
    /// What Argo CD dials. It may have a path.
    pub(crate) url: Uri,
    /// With none, the system's are trusted.
    pub(crate) roots: Vec<CertificateDer<'static>>,
    /// The name to expect in its certificate, if that is not its host.
    pub(crate) server_name: Option<String>,
    pub(crate) insecure: bool,
}

impl Target {
    pub(crate) fn new(server: &str) -> Result<Self, TargetError> {
        let server = server.trim().trim_end_matches('/');
        let is_plain = |url: &Uri| url.scheme_str() == Some("https") && url.host().is_some() && !server.contains('@');
        let url = server.parse().ok().filter(is_plain).ok_or(TargetError::Url)?;
        let cluster = Cluster { server: server.into(), name: String::new() };
        Ok(Self { cluster, url, roots: Vec::new(), server_name: None, insecure: false })
    }

    /// A kubeconfig's cluster. The one named `in-cluster` is taken for Argo CD's own.
    pub fn from_kubeconfig(named: &NamedCluster) -> Result<Self, TargetError> {
        let given = named.cluster.as_ref().ok_or(TargetError::Url)?;
        let mut target = Self::new(given.server.as_deref().unwrap_or_default())?;
        target.roots = match (&given.certificate_authority_data, &given.certificate_authority) {
            (Some(data), _) => certificates(&decode(data).ok_or(TargetError::Authority)?)?,
            (_, Some(path)) => certificates(&fs::read(path).map_err(|error| TargetError::File(path.into(), error))?)?,
            _ => Vec::new(),
        };
        target.server_name = given.tls_server_name.clone().filter(|name| !name.is_empty());
        target.insecure = given.insecure_skip_tls_verify == Some(true);
        // No other name is passed on: if it were not Argo CD's, apps would seem to deploy elsewhere.
        if named.name == "in-cluster" {
            target.cluster.server = IN_CLUSTER_SERVER.into();
        }
        Ok(target)
    }

    /// The cluster that Argo CD runs in.
    pub fn in_cluster(config: &Config) -> Result<Self, TargetError> {
        Ok(Self {
            cluster: Cluster { server: IN_CLUSTER_SERVER.into(), name: String::new() },
            roots: config.root_cert.iter().flatten().map(|der| der.clone().into()).collect(),
            server_name: config.tls_server_name.clone(),
            insecure: config.accept_invalid_certs,
            ..Self::new(&config.cluster_url.to_string())?
        })
    }

    /// What comes before `/api` in its paths.
    pub(crate) fn prefix(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }
}

/// What a CONNECT names: a host without brackets, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub host: String,
    port: u16,
}

impl Address {
    pub fn of(url: &Uri) -> Self {
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
        Self { host, port: url.port_u16().unwrap_or(443) }
    }
}

/// Like Go, it allows line breaks.
pub(crate) fn decode(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.replace(['\r', '\n'], "")).ok()
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TargetError> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    // Without them, the system's would be trusted.
    found.ok().filter(|found| !found.is_empty() || pem.is_empty()).ok_or(TargetError::Authority)
}
