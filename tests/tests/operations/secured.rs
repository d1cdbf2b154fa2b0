//! A replica with TLS and identities, and the credentials to call it with.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SanType};
use refreshd_client::{ConnectOptions, Connection, Token};
use tempfile::TempDir;

use crate::server::{Server, connect, write};

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub const IDENTITIES: &str = r"
identities:
  - name: eu
    tokenFiles: [eu.token]
    certificateNames: [eu.shards.example, 'spiffe://example/eu', eu-common-name]
    allow: [decide, read]
    clusters: ['https://eu.example', 'eu-*']
  - {name: us, tokenFiles: [us.token], allow: [decide, read], clusters: ['https://us.example', 'us-*']}
  - {name: decider, tokenFiles: [decider.token], allow: [decide], clusters: ['*']}
  - {name: reader, tokenFiles: [reader.token], allow: [read], clusters: ['*']}
";

pub fn token(identity: &str) -> String {
    format!("the-token-of-{identity}-0123456789")
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("authority {}", rand::random::<u64>()));
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a certificate"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate and its key. The name is a URI, a DNS name or an address, or with no dot the common name.
    pub fn issue(&self, name: &str, expiry: SystemTime) -> (String, String) {
        let mut params = CertificateParams::default();
        if name.contains("://") {
            params.subject_alt_names.push(SanType::URI(name.try_into().expect("ASCII")));
        } else if name.contains('.') {
            params = CertificateParams::new([name.to_owned()]).expect("a name");
        } else {
            params.distinguished_name.push(DnType::CommonName, name);
        }
        params.not_after = expiry.into();
        let key = KeyPair::generate().expect("a key");
        (params.signed_by(&key, &self.0).expect("a certificate").pem(), key.serialize_pem())
    }
}

pub struct Secured {
    pub server: Server,
    pub authority: Authority,
    folder: TempDir,
}

impl Secured {
    pub fn start() -> Self {
        let (folder, authority) = (TempDir::new().expect("a folder"), Authority::new());
        let (certificate, key) = authority.issue("127.0.0.1", SystemTime::now() + DAY);
        for (name, text) in [
            ("tls.crt", certificate),
            ("tls.key", key),
            ("client-ca.crt", authority.pem()),
            ("server-ca.crt", authority.pem()),
            ("identities.yaml", IDENTITIES.into()),
        ] {
            write(folder.path().join(name), text);
        }
        for identity in ["eu", "us", "decider", "reader"] {
            write(folder.path().join(format!("{identity}.token")), token(identity) + "\n");
        }
        let flags = "--tls-cert tls.crt --tls-key tls.key --client-ca client-ca.crt --identities identities.yaml \
                     --log-level trace";
        Self { server: Server::start(folder.path(), flags), authority, folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn options(&self) -> ConnectOptions {
        let url = format!("https://{}", self.server.replica.address);
        ConnectOptions { url, ca_file: Some(self.path("server-ca.crt")), ..ConnectOptions::default() }
    }

    pub fn anonymous(&self) -> Connection {
        connect(self.options())
    }

    pub fn with_token(&self, identity: &str) -> Connection {
        connect(ConnectOptions { token: Some(Token::Value(token(identity))), ..self.options() })
    }

    pub fn with_certificate(&self, (certificate, key): (String, String)) -> Connection {
        let path = self.path(&format!("client-{}.pem", rand::random::<u64>()));
        write(&path, certificate + &key);
        connect(ConnectOptions { certificate_and_key_files: Some((path.clone(), path)), ..self.options() })
    }
}
