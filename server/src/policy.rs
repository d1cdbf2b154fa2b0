//! The policy in force, which a source may replace at any time.

use std::sync::Arc;

use refreshd_engine::Policy;
use tokio::sync::watch;
use tonic::Status;

/// Holds the current policy, or none yet. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct PolicyHandle(watch::Sender<Option<Arc<Policy>>>);

impl PolicyHandle {
    /// A handle that is ready at once. The default one is ready after the first [`Self::publish`].
    pub fn new(policy: Policy) -> Self {
        Self(watch::Sender::new(Some(Arc::new(policy))))
    }

    /// Puts a policy in force from the next batch on.
    pub fn publish(&self, policy: Policy) {
        self.0.send_replace(Some(Arc::new(policy)));
    }

    /// Takes the policy out of force, so that callers answer refresh by themselves until the next one.
    pub(crate) fn withdraw(&self) {
        self.0.send_replace(None);
    }

    /// The policy in force, if there is one.
    pub fn current(&self) -> Option<Arc<Policy>> {
        self.0.borrow().clone()
    }

    /// Waits until there is a policy.
    pub async fn ready(&self) {
        // It cannot fail, since this handle is a sender.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Wakes whenever a policy is published or withdrawn.
    pub(crate) fn changes(&self) -> watch::Receiver<Option<Arc<Policy>>> {
        self.0.subscribe()
    }

    /// The policy for one call or batch, or the refusal to give until there is one.
    pub(crate) fn snapshot(&self) -> Result<Arc<Policy>, Status> {
        self.current().ok_or_else(|| Status::unavailable("the configuration is still loading, or too stale to use"))
    }
}
