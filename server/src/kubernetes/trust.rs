//! Checks an API server's certificate as Kubernetes' own clients do.

use std::sync::Arc;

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

/// TLS that trusts `roots`, or any certificate if it is `insecure`, and shows none of its own.
pub fn client_config(roots: Vec<CertificateDer<'static>>, insecure: bool) -> Result<ClientConfig, Error> {
    let mut anchors = RootCertStore::empty();
    if anchors.add_parsable_certificates(roots.iter().cloned()).0 == 0 && !insecure {
        return Err(Error::General("there is no certificate authority to trust".into()));
    }
    let builder =
        ClientConfig::builder_with_provider(crate::security::provider()).with_safe_default_protocol_versions()?;
    let algorithms = builder.crypto_provider().signature_verification_algorithms;
    let verifier = Arc::new(Verifier { roots, anchors, insecure, algorithms });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    roots: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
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
