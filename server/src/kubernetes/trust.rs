//! Checks an API server's certificate as Kubernetes' own clients do.

use std::sync::Arc;

use hyper_rustls::{FixedServerNameResolver, HttpsConnector};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::{Client, Config, client::ConfigExt};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use crate::security::provider;

/// TLS that trusts `roots`, or any certificate if it is `insecure`, and shows none of its own.
pub fn client_config(roots: Vec<CertificateDer<'static>>, insecure: bool) -> Result<ClientConfig, Error> {
    let verifier = Verifier::new(roots, insecure);
    if verifier.anchors.is_empty() && !insecure {
        return Err(Error::General("there is no certificate authority to trust".into()));
    }
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// A client like kube-rs's own, which also accepts a server whose own certificate is the one to trust.
pub fn client(config: Config) -> Result<Client, kube::Error> {
    let roots: Vec<CertificateDer<'_>> = config.root_cert.iter().flatten().map(|der| der.clone().into()).collect();
    let host = config.tls_server_name.as_deref().or(config.cluster_url.host()).unwrap_or_default();
    let is_trusted_itself = |name: &ServerName<'_>| {
        roots
            .iter()
            .any(|root| ParsedCertificate::try_from(root).is_ok_and(|root| verify_server_name(&root, name).is_ok()))
    };
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok().filter(is_trusted_itself);
    // kube-rs takes no verifier, so this case alone does without its stack, and without its support for proxies.
    let Some(name) = name.filter(|_| config.proxy_url.is_none()) else { return Client::try_from(config) };
    let (mut tcp, mut tls) = (HttpConnector::new(), config.rustls_client_config()?);
    tcp.enforce_http(false);
    tls.dangerous().set_certificate_verifier(Verifier::new(roots, config.accept_invalid_certs));
    let connector = HttpsConnector::new(tcp, tls, true, Arc::new(FixedServerNameResolver::new(name)));
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(legacy::Client::builder(TokioExecutor::new()).build(connector));
    Ok(Client::new(service, config.default_namespace))
}

#[derive(Debug)]
struct Verifier {
    roots: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(roots: Vec<CertificateDer<'static>>, insecure: bool) -> Arc<Self> {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().cloned());
        Arc::new(Self { roots, anchors, insecure, algorithms: provider().signature_verification_algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        // Go accepts a certificate that is itself trusted. rustls refuses it if it says that it is a CA's, as one from
        // `openssl req -x509` does.
        if self.roots.iter().any(|root| root == leaf) {
            let (_, own) = x509_parser::parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
            own.validity().is_valid().then_some(()).ok_or(CertificateError::Expired)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, intermediates, now, self.algorithms.all)?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
