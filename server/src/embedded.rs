//! The service inside another command: on a loopback port, or with no socket at all.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    pin::pin,
    sync::Arc,
    task::{self, Poll, Waker},
};

use foldhash::HashMap;
use refreshd_engine::Policy;
use refreshd_proto::v1;
use tokio::net::TcpListener;
use tonic::Status;

use crate::{
    ClusterId, ClusterName, Options, PolicyHandle, Service,
    batch::Conversation,
    observe::{Context, Decided, Observer},
    store::{Access, MemoryStore},
};

impl Service {
    /// A service with the default options, for callers in its own process.
    pub fn embedded(policy: PolicyHandle, observers: Vec<Arc<dyn Observer>>) -> Self {
        Self::new(policy, Arc::new(MemoryStore::embedded()), observers, Options::default())
    }
}

/// A server on a free loopback port, on the current runtime. Dropping it stops it.
pub struct Embedded {
    service: Service,
    address: SocketAddr,
}

impl Embedded {
    /// Serves this policy from memory.
    pub async fn start(policy: Policy) -> io::Result<Self> {
        Self::serve(Service::embedded(PolicyHandle::new(policy), Vec::new())).await
    }

    /// Serves any service.
    pub async fn serve(service: Service) -> io::Result<Self> {
        Self::serve_on(service, 0).await
    }

    /// Likewise on this port, unless it is 0.
    pub async fn serve_on(service: Service, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let address = listener.local_addr()?;
        tokio::spawn(service.clone().serve(listener));
        Ok(Self { service, address })
    }

    /// Where an SDK finds it.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What it serves.
    pub fn service(&self) -> &Service {
        &self.service
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.service.stop();
    }
}

/// Decides as a server does, on the calling thread and with no runtime.
pub struct Decider {
    service: Service,
    conversations: HashMap<ClusterId, Conversation>,
}

impl Decider {
    /// Starts with no records.
    pub fn new(policy: Policy) -> Self {
        Self { service: Service::embedded(PolicyHandle::new(policy), Vec::new()), conversations: HashMap::default() }
    }

    /// Decides on a batch of any one cluster, and shows `take` each decision, in order.
    ///
    /// # Errors
    /// Where a server would refuse the batch: the cluster has no name, or there are too many clusters.
    pub fn decide(
        &mut self,
        cluster: &v1::Cluster,
        deltas: Vec<v1::Delta>,
        mut take: impl FnMut(&Context<'_>, &Decided<'_>),
    ) -> Result<(), Status> {
        let (cluster, policy) = (ClusterName::new(Some(cluster))?, self.service.policy().snapshot()?);
        let batch = v1::Batch { deltas, ..v1::Batch::default() };
        let mut work = pin!(async {
            let id = cluster.id;
            let mut conversation = match self.conversations.remove(&id) {
                Some(conversation) => conversation,
                None => Conversation::open(&self.service, cluster, Access::Stream).await?,
            };
            let each = |context: &Context<'_>, all: &[Decided<'_>]| all.iter().for_each(|one| take(context, one));
            conversation.decide(&policy, &batch, each).await;
            self.conversations.insert(id, conversation);
            Ok(())
        });
        // The memory store never waits, so the work is pending only where it offers others a turn.
        loop {
            if let Poll::Ready(outcome) = work.as_mut().poll(&mut task::Context::from_waker(Waker::noop())) {
                return outcome;
            }
        }
    }
}
