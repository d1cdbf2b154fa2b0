//! What all of a replica's calls share.

use std::sync::Arc;

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Options, PolicyHandle, bodies::Bodies, clusters::Clusters, observe::Observer, store::Store};

/// The decision service. Clones share everything. [`Service::serve`] puts it on a socket.
#[derive(Clone)]
pub struct Service {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub options: Options,
    pub policy: PolicyHandle,
    pub store: Arc<dyn Store>,
    pub observers: Vec<Arc<dyn Observer>>,
    pub bodies: Bodies,
    pub clusters: Clusters,
    pub stopping: CancellationToken,
    /// The streams and calls that have records to write.
    pub tasks: TaskTracker,
}

impl Service {
    /// Starts no task, and needs no runtime.
    pub fn new(
        policy: PolicyHandle,
        store: Arc<dyn Store>,
        mut observers: Vec<Arc<dyn Observer>>,
        options: Options,
    ) -> Self {
        observers.extend(options.history.clone().map(|history| history as _));
        let shared = Shared {
            policy,
            store,
            observers,
            bodies: Bodies::new(options.body_bytes),
            clusters: Clusters::new(options.limits.clusters, options.max_delay),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            options,
        };
        Self { shared: Arc::new(shared) }
    }

    /// The policy that it decides by.
    pub fn policy(&self) -> &PolicyHandle {
        &self.shared.policy
    }

    /// Fails, with the reason, while it has no policy or is stopping. It decides without its store too.
    pub fn readiness(&self) -> Result<(), &'static str> {
        if self.shared.stopping.is_cancelled() {
            return Err("the replica is stopping");
        }
        self.shared.policy.current().map(drop).ok_or("the configuration is still loading, or too stale to use")
    }

    /// Fails readiness and drains every stream, after which [`Service::serve`] returns.
    pub fn stop(&self) {
        self.shared.stopping.cancel();
    }
}
