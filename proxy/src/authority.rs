//! The certificate authority that Argo CD trusts in place of each API server's.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use rcgen::{Issuer, KeyPair, PublicKeyData};
use refreshd_server::{
    security::{issue, provider},
    source::files::read_text,
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, pem::PemObject},
};
use tempfile::NamedTempFile;

/// A certificate is issued for each tunnel, so it need only outlast a handshake on a clock that is off.
const LEAF_DAYS: i64 = 2;

/// Why the CA cannot be used. It never quotes the key.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct AuthorityError {
    path: PathBuf,
    cause: String,
}

/// A CA's certificate and key.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    leaf_key: KeyPair,
}

impl Authority {
    /// Reads `ca.crt` and `ca.key` in a folder, and creates them if there are none. Several processes may do so at once.
    pub fn open(folder: &Path) -> Result<Self, AuthorityError> {
        let (certificate_path, key_path) = (folder.join("ca.crt"), folder.join("ca.key"));
        let bad_key = |cause: &dyn ToString| error(&key_path, cause);
        // A new key beside a certificate that Argo CD trusts would be of no use.
        if !certificate_path.exists() && !key_path.exists() {
            let key = KeyPair::generate().map_err(|cause| bad_key(&cause))?;
            create(folder, &key_path, &key.serialize_pem()).map_err(|cause| bad_key(&cause))?;
        }
        let key = read_text(&key_path).map_err(|cause| bad_key(&cause))?;
        let key = PrivatePkcs8KeyDer::from_pem_slice(key.as_bytes()).ok().and_then(|der| KeyPair::try_from(&der).ok());
        let key = key.ok_or_else(|| {
            bad_key(&"it holds no unencrypted PKCS #8 key; `openssl pkcs8 -topk8 -nocrypt` converts other forms")
        })?;
        let bad_certificate = |cause: &dyn ToString| error(&certificate_path, cause);
        if !certificate_path.exists() {
            let certificate = issue::authority("refreshd proxy CA").self_signed(&key);
            let pem = certificate.map_err(|cause| bad_certificate(&cause))?.pem();
            create(folder, &certificate_path, &pem).map_err(|cause| bad_certificate(&cause))?;
        }
        let certificate = Self::certificate_in(folder)?;
        check(&certificate, &key).map_err(|cause| bad_certificate(&cause))?;
        let issuer = Issuer::from_ca_cert_der(&certificate, key).map_err(|cause| bad_certificate(&cause))?;
        Ok(Self { issuer, certificate, leaf_key: KeyPair::generate().map_err(|cause| bad_key(&cause))? })
    }

    /// Reads `ca.crt` alone.
    pub fn certificate_in(folder: &Path) -> Result<CertificateDer<'static>, AuthorityError> {
        let path = folder.join("ca.crt");
        let pem = read_text(&path).map_err(|cause| error(&path, &cause))?;
        CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|_| error(&path, &"it holds no PEM certificate"))
    }

    pub(crate) fn certificate(&self) -> &CertificateDer<'static> {
        &self.certificate
    }

    /// TLS for a server that goes by these names or addresses.
    pub(crate) fn impersonate(&self, names: Vec<String>) -> io::Result<Arc<ServerConfig>> {
        let parameters = issue::server("refreshd proxy", names, LEAF_DAYS).map_err(io::Error::other)?;
        let leaf = parameters.signed_by(&self.leaf_key, &self.issuer).map_err(io::Error::other)?;
        let key = PrivatePkcs8KeyDer::from(self.leaf_key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![leaf.into()], key.into()))
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(config))
    }
}

fn error(path: &Path, cause: &dyn ToString) -> AuthorityError {
    AuthorityError { path: path.into(), cause: cause.to_string() }
}

/// Writes a file whole, for its owner alone, unless another process was first.
fn create(folder: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// Each of these would otherwise show only as Argo CD's failure to connect.
fn check(certificate: &[u8], key: &KeyPair) -> Result<(), &'static str> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).map_err(|_| "it is malformed")?;
    if certificate.public_key().subject_public_key.data != key.der_bytes() {
        Err("it does not fit ca.key")
    } else if !certificate.is_ca() {
        Err("it is not a CA's certificate")
    } else if !certificate.validity().is_valid() {
        Err("it has expired, or is not valid yet")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::PermissionsExt, thread};

    use tempfile::TempDir;

    use super::*;

    #[test]
    fn proxies_that_start_together_share_one_private_authority() {
        let parent = TempDir::new().unwrap();
        let folder = parent.path().join("new");
        let open = || Authority::open(&folder).unwrap().certificate;
        let all = thread::scope(|scope| [(); 8].map(|()| scope.spawn(open)).map(|thread| thread.join().unwrap()));
        assert!(all.iter().all(|certificate| *certificate == all[0]));
        assert_eq!(fs::metadata(folder.join("ca.key")).unwrap().permissions().mode() & 0o077, 0);
    }

    #[test]
    fn a_broken_authority_is_named_and_left_alone() {
        let folder = TempDir::new().unwrap();
        let key = folder.path().join("ca.key");
        let message = || Authority::open(folder.path()).err().unwrap().to_string();
        Authority::open(folder.path()).unwrap();
        fs::write(&key, KeyPair::generate().unwrap().serialize_pem()).unwrap();
        assert!(message().ends_with("ca.crt: it does not fit ca.key"));
        fs::write(&key, "hunter2").unwrap();
        assert!(message().contains("PKCS #8") && !message().contains("hunter2"));
        fs::remove_file(&key).unwrap();
        assert!(message().contains("ca.key") && !key.exists());
    }
}
