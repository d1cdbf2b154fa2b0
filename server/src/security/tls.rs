//! The server's certificate, and the check of clients' certificates.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use quick_cache::sync::Cache;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use x509_parser::prelude::GeneralName;

use super::{Error, Trust, read_text};
use crate::{source::reload::Reload, telemetry::metrics};

const REMEMBERED_CERTIFICATES: usize = 4096;

pub(super) struct Tls {
    pub acceptor: TlsAcceptor,
    verifier: Arc<dyn ClientCertVerifier>,
    verified: Cache<CertificateDer<'static>, Arc<Subject>>,
}

/// What a client's certificate says.
pub(super) struct Subject {
    /// Its URIs and DNS names, then its common name.
    pub names: Vec<String>,
    pub expiry: SystemTime,
}

impl Tls {
    /// Checks a chain against the client CAs now in force, which a connection may be older than.
    pub fn subject(&self, chain: &[CertificateDer<'static>]) -> Option<Arc<Subject>> {
        let (leaf, intermediates) = chain.split_first()?;
        let subject = self.verified.get(leaf).or_else(|| {
            self.verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).ok()?;
            let subject = Arc::new(Subject::of(leaf)?);
            self.verified.insert(leaf.clone(), subject.clone());
            Some(subject)
        })?;
        (subject.expiry > SystemTime::now()).then_some(subject)
    }
}

impl Subject {
    fn of(certificate: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let extension = certificate.subject_alternative_name().ok()?;
        let alternatives = extension.iter().flat_map(|extension| &extension.value.general_names);
        let alternatives = alternatives.filter_map(|name| match name {
            GeneralName::URI(name) | GeneralName::DNSName(name) => Some(*name),
            _ => None,
        });
        let common = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
        let names = alternatives.chain(common).map(Into::into).collect();
        Some(Self { names, expiry: certificate.validity().not_after.to_datetime().into() })
    }
}

pub(super) struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
    pub trust: watch::Sender<Trust>,
}

impl Reload for TlsFiles {
    const SOURCE: &str = "tls";
    type Value = (Tls, SystemTime);
    type Error = Error;

    fn files(&self) -> Vec<PathBuf> {
        [&self.certificate, &self.key].into_iter().chain(&self.client_ca).cloned().collect()
    }

    fn read(&self) -> Result<Self::Value, Error> {
        let chain = certificates(&self.certificate)?;
        let own =
            Subject::of(&chain[0]).ok_or_else(|| Error::new(&self.certificate, "the certificate is malformed"))?;
        // The parser's own errors quote the file.
        let key = PrivateKeyDer::from_pem_slice(read_text(&self.key)?.as_bytes())
            .map_err(|_| Error::new(&self.key, "it holds no unencrypted PEM private key"))?;
        let verifier = self.client_ca.as_deref().map_or(Ok(WebPkiClientVerifier::no_client_auth()), verifier)?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_client_cert_verifier(verifier.clone()).with_single_cert(chain, key))
            .map_err(|error| Error::new(&self.key, format!("it does not fit the certificate: {error}")))?;
        config.alpn_protocols = vec![b"h2".into()];
        let verified = Cache::new(REMEMBERED_CERTIFICATES);
        Ok((Tls { acceptor: Arc::new(config).into(), verifier, verified }, own.expiry))
    }

    fn apply(&mut self, (tls, expiry): Self::Value) {
        metrics::certificate_expires(expiry);
        self.trust.send_modify(|trust| trust.tls = Some(tls));
    }
}

/// The cryptography behind every TLS connection.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but every other TLS client here is built on it")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// At least one.
fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found = CertificateDer::pem_slice_iter(read_text(path)?.as_bytes()).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| Error::new(path, "it must hold whole PEM certificates"))
}

fn verifier(client_ca: &Path) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(client_ca)? {
        roots.add(certificate).map_err(|error| Error::new(client_ca, error))?;
    }
    // Health checks and callers with tokens show no certificate.
    WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
        .allow_unauthenticated()
        .build()
        .map_err(|error| Error::new(client_ca, error))
}
