//! The client for one API server.
//!
//! It speaks HTTP/1.1, with a connection for each watch. So a watch that nobody reads fills no window that others
//! share, and the API server's limit on streams per connection, which a cluster's kinds can exceed, never applies.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::pki_types::{CertificateDer, ServerName};

use crate::target::{Address, Target, TargetError};

/// It is divided among a host's addresses.
const TCP_TIMEOUT: Duration = Duration::from_secs(10);
/// For that and the TLS handshake. Argo CD times only its handshake with the proxy, and then would wait for ever.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// With three more probes, a watch on a dead connection ends after 45 s, as in client-go.
const KEEPALIVE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
/// Less than load balancers allow, so that a connection is seldom closed just as it is reused.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// Each warning, such as one for an unknown field, has a header of its own. hyper allows 100.
const MAX_HEADERS: usize = 1_000;

pub(crate) type Upstream = Client<TimeoutConnector<HttpsConnector<HttpConnector>>, Incoming>;

/// `own` is the proxy's CA, which a cluster Secret holds for Argo CD's sake, and which vouches for no API server.
pub(crate) fn client(target: &Target, own: &CertificateDer<'_>) -> Result<Upstream, TargetError> {
    static SYSTEM: LazyLock<Vec<CertificateDer<'static>>> =
        LazyLock::new(|| rustls_native_certs::load_native_certs().certs);
    let unusable = |cause: &dyn ToString| TargetError::Tls(cause.to_string());

    let given: Vec<_> = target.roots.iter().filter(|root| *root != own).cloned().collect();
    let roots = if given.is_empty() && !target.insecure { SYSTEM.clone() } else { given };
    let tls = refreshd_server::kubernetes::trust::client_config(roots, target.insecure);
    let tls = tls.map_err(|cause| unusable(&cause))?;
    let name = target.server_name.clone().unwrap_or_else(|| Address::of(&target.url).host);
    let name = FixedServerNameResolver::new(ServerName::try_from(name).map_err(|cause| unusable(&cause))?);

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(TCP_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    tcp.set_keepalive_retries(Some(3));
    let mut connector = TimeoutConnector::new(HttpsConnector::new(tcp, tls, true, Arc::new(name)));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let mut builder = Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).http1_max_headers(MAX_HEADERS);
    Ok(builder.build(connector))
}
