//! Where the service is, and the credentials to show it.

use std::{
    error::Error,
    fmt, fs, io, iter,
    net::IpAddr,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use refreshd_proto::{MAX_MESSAGE_BYTES, v1::decision_service_client::DecisionServiceClient};
use tonic::{
    Request, Status,
    codec::CompressionEncoding,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Uri},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Load balancers allow about a hundred streams on a connection, and leave the rest waiting.
const STREAMS_PER_CHANNEL: usize = 64;

/// How to reach the service. Files are read again for each new connection, so they may be rotated.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    /// `http://HOST:PORT` or `https://HOST:PORT`.
    pub url: String,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key, as PEM files.
    pub certificate_and_key_files: Option<(PathBuf, PathBuf)>,
    /// A bearer token.
    pub token: Option<Token>,
    /// Sends the token over `http://` to another host, where a service mesh encrypts it.
    pub insecure_token_over_http: bool,
    /// Compresses batches, which saves bandwidth and costs CPU.
    pub zstd: bool,
}

/// A bearer token. White space around it is dropped.
#[derive(Clone)]
pub enum Token {
    /// The token itself.
    Value(String),
    /// A file, read again for each call.
    File(PathBuf),
}

impl fmt::Debug for Token {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(_) => out.write_str("Value(..)"),
            Self::File(path) => out.debug_tuple("File").field(path).finish(),
        }
    }
}

/// Why [`ConnectOptions`] cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The URL is malformed.
    #[error("the server's URL must look like http://HOST:PORT or https://HOST:PORT")]
    Url,
    /// Certificates were given, and would have been ignored.
    #[error("certificates need an https:// URL")]
    CertificatesWithoutTls,
    /// The token would have crossed the network in the clear.
    #[error("a token needs an https:// URL, unless the server is on loopback")]
    TokenWithoutTls,
    /// The token cannot be a header.
    #[error("the token must be one line of printable ASCII, and not empty")]
    Token,
    /// A file is missing or unreadable.
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    /// A file holds no certificate.
    #[error("{} holds no PEM certificate", .0.display())]
    NoCertificate(PathBuf),
    /// The certificates or the key are unusable.
    #[error("cannot set up TLS")]
    Tls(#[source] tonic::transport::Error),
}

/// A channel that presents the credentials. Any generated client can be made from it.
pub type Transport = InterceptedService<Channel, Credentials>;

/// A way to the service, which connects when first used. Clones share it.
#[derive(Clone)]
pub struct Connection {
    options: Arc<ConnectOptions>,
    /// The newest channel, and how many streams were started on it.
    current: Arc<Mutex<(Channel, usize)>>,
}

impl Connection {
    /// Checks the options and reads their files. It must be called on a Tokio runtime.
    pub fn new(options: ConnectOptions) -> Result<Self, ConnectError> {
        let channel = channel(&options)?;
        options.token.as_ref().map(Token::header).transpose()?;
        Ok(Self { options: Arc::new(options), current: Arc::new(Mutex::new((channel, 0))) })
    }

    /// The channel, for clients of the server's other services.
    pub fn transport(&self) -> Transport {
        let channel = self.current.lock().unwrap_or_else(PoisonError::into_inner).0.clone();
        InterceptedService::new(channel, Credentials(self.options.clone()))
    }

    pub(crate) fn client(&self) -> DecisionServiceClient<Transport> {
        let client = DecisionServiceClient::new(self.transport()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let zstd = CompressionEncoding::Zstd;
        if self.options.zstd { client.send_compressed(zstd).accept_compressed(zstd) } else { client }
    }

    /// A client for one more stream. Streams on an older channel keep it.
    pub(crate) fn stream_client(&self, reconnect: bool) -> Result<DecisionServiceClient<Transport>, Status> {
        let lock = || self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if reconnect || lock().1 >= STREAMS_PER_CHANNEL {
            let channel = channel(&self.options).map_err(|error| Status::unavailable(causes(&error).join(": ")))?;
            *lock() = (channel, 0);
        }
        lock().1 += 1;
        Ok(self.client())
    }
}

fn channel(options: &ConnectOptions) -> Result<Channel, ConnectError> {
    let uri: Uri = options.url.parse().map_err(|_| ConnectError::Url)?;
    let host = uri.host().ok_or(ConnectError::Url)?.trim_matches(['[', ']']);
    let loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let endpoint = Endpoint::from(uri.clone())
        .connect_timeout(CONNECT_TIMEOUT)
        .initial_stream_window_size(4 << 20)
        .initial_connection_window_size(16 << 20)
        .max_frame_size(1 << 20);
    let endpoint = match uri.scheme_str() {
        Some("https") => endpoint.tls_config(tls(options)?.domain_name(host)).map_err(ConnectError::Tls)?,
        Some("http") if options.ca_file.is_some() || options.certificate_and_key_files.is_some() => {
            return Err(ConnectError::CertificatesWithoutTls);
        }
        Some("http") if options.token.is_some() && !loopback && !options.insecure_token_over_http => {
            return Err(ConnectError::TokenWithoutTls);
        }
        Some("http") => endpoint,
        _ => return Err(ConnectError::Url),
    };
    Ok(endpoint.connect_lazy())
}

fn tls(options: &ConnectOptions) -> Result<ClientTlsConfig, ConnectError> {
    let certificates = |path: &Path| {
        let pem = read(path)?;
        if pem.contains("BEGIN CERTIFICATE") { Ok(pem) } else { Err(ConnectError::NoCertificate(path.into())) }
    };
    let config = match &options.ca_file {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(certificates(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(match &options.certificate_and_key_files {
        Some((certificate, key)) => config.identity(Identity::from_pem(certificates(certificate)?, read(key)?)),
        None => config,
    })
}

fn read(path: &Path) -> Result<String, ConnectError> {
    let text = fs::read_to_string(path).map_err(|error| ConnectError::Read(path.into(), error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

impl Token {
    fn header(&self) -> Result<AsciiMetadataValue, ConnectError> {
        let text = match self {
            Self::Value(token) => token,
            Self::File(path) => &read(path)?,
        };
        let token = Some(text.trim()).filter(|token| !token.is_empty() && token.is_ascii());
        let header = token.and_then(|token| format!("Bearer {token}").parse().ok());
        let mut header: AsciiMetadataValue = header.ok_or(ConnectError::Token)?;
        header.set_sensitive(true);
        Ok(header)
    }
}

/// Adds the bearer token to each call.
#[derive(Clone)]
pub struct Credentials(Arc<ConnectOptions>);

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(token) = &self.0.token {
            let header = token.header().map_err(|error| Status::unavailable(causes(&error).join(": ")))?;
            request.metadata_mut().insert("authorization", header);
        }
        Ok(request)
    }
}

/// A failed call in one line for people: its code, its message and its deepest cause.
pub fn describe(status: &Status) -> String {
    let cause = status.source().and_then(|source| causes(source).pop());
    match cause.filter(|cause| !status.message().contains(cause)) {
        Some(cause) => format!("{:?}: {}: {cause}", status.code(), status.message()),
        None => format!("{:?}: {}", status.code(), status.message()),
    }
}

fn causes(error: &dyn Error) -> Vec<String> {
    iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect()
}
