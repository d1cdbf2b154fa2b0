//! Stands between an unmodified Argo CD and its API servers, and keeps noise from its cluster cache.
//!
//! ```text
//! CONNECT ─ tunnel (ends TLS) ─ forward ─ upstream ─ API server
//!                                  └─ filter: list, watch ─ judge ─ the service
//! ```
//!
//! It holds no credential for any cluster: each request goes on with the caller's own.

mod authority;
mod directory;
mod filter;
mod forward;
mod metrics;
mod request;
pub mod secret;
mod target;
mod tunnel;
mod upstream;

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use refreshd_client::Connection;
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    authority::{Authority, AuthorityError},
    filter::Hidden,
    target::{Target, TargetError},
    tunnel::Password,
};

/// Argo CD keeps a few for each cluster.
const MAX_CONNECTIONS: usize = 10_000;
/// How long the writes under way may hold up the exit.
const GRACE: Duration = Duration::from_secs(10);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(1);

/// What a proxy works with.
pub struct Options {
    /// Signs the certificates that callers see.
    pub authority: Authority,
    /// The decision service.
    pub service: Connection,
    /// How long an event may wait for the service, before it passes.
    pub timeout: Duration,
    /// Count what would be withheld or hidden, and change nothing.
    pub observe_only: bool,
    /// What a caller must show to open a tunnel.
    pub password: Option<Password>,
    /// What stays hidden while the service is away.
    pub hidden: Hidden,
}

/// The proxy. Clones share everything.
#[derive(Clone)]
pub struct Proxy {
    options: Arc<Options>,
    directory: Arc<Mutex<directory::Directory>>,
    stopping: CancellationToken,
    /// The requests that may change something, which the exit waits for.
    writing: TaskTracker,
}

impl Proxy {
    /// It fronts no cluster until [`Self::front`] is called.
    pub fn new(options: Options) -> Self {
        let (directory, stopping, writing) = Default::default();
        Self { options: Arc::new(options), directory, stopping, writing }
    }

    /// Serves until [`Self::stop`].
    pub async fn serve(self, listener: TcpListener) {
        let accept = async {
            let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
            let mut sockets = pin!(refreshd_server::listener::connections(listener));
            while let Some(socket) = sockets.next().await {
                match places.clone().try_acquire_owned() {
                    Ok(place) => drop(tokio::spawn(self.clone().accept(socket, place))),
                    Err(_) => metrics::refused("limit", socket.peer_addr().ok(), "too many connections"),
                }
            }
        };
        let keep_house = async {
            loop {
                tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
                self.fronts().iter().for_each(|front| front.filter.sweep());
                self.save().await;
            }
        };
        self.stopping.run_until_cancelled(futures::future::join(accept, keep_house)).await;
        self.writing.close();
        if tokio::time::timeout(GRACE, self.writing.wait()).await.is_err() {
            tracing::warn!(writes = self.writing.len(), "some writes were cut off");
        }
        self.save().await;
    }

    /// Takes no more connections. [`Self::serve`] returns once the writes under way are answered.
    pub fn stop(&self) {
        self.stopping.cancel();
    }

    async fn save(&self) {
        let options = self.options.clone();
        // It fails only if the runtime is ending.
        let _ = tokio::task::spawn_blocking(move || options.hidden.save()).await;
    }
}
