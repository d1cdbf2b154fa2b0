//! The calls of `refreshd.v1.DecisionService`.

use refreshd_proto::v1::{self, decision_service_server::DecisionService};
use tonic::{Request, Response, Status, Streaming};

use crate::{ClusterName, Service, batch::Conversation, store::Access, stream, wire};

#[tonic::async_trait]
impl DecisionService for Service {
    type StreamStream = stream::Responses;

    async fn stream(
        &self,
        request: Request<Streaming<v1::StreamRequest>>,
    ) -> Result<Response<Self::StreamStream>, Status> {
        self.check_ready()?;
        Ok(Response::new(stream::start(self, request.into_inner())))
    }

    async fn decide(&self, request: Request<v1::DecideRequest>) -> Result<Response<v1::DecideResponse>, Status> {
        let (service, request) = (self.clone(), request.into_inner());
        let cluster = ClusterName::new(request.cluster.as_ref())?;
        // In a task of its own, so that the records are written even if the caller goes away.
        let call = self.shared.tasks.spawn(async move {
            let mut conversation = Conversation::open(&service, cluster, Access::Call).await?;
            let reply = conversation.reply(&request.batch.unwrap_or_default()).await;
            conversation.close().await;
            reply
        });
        let reply = call.await.map_err(|_| Status::internal("the batch could not be decided"))??;
        Ok(Response::new(v1::DecideResponse { reply: Some(reply) }))
    }

    async fn excluded_kinds(
        &self,
        request: Request<v1::ExcludedKindsRequest>,
    ) -> Result<Response<v1::ExcludedKindsResponse>, Status> {
        let v1::ExcludedKindsRequest { cluster, mut kinds } = request.into_inner();
        let (name, policy) = (ClusterName::new(cluster.as_ref())?, self.shared.policy.snapshot()?);
        let cluster = policy.cluster(&name.server, &name.name);
        kinds.retain(|kind| cluster.excludes_kind(&kind.group, &kind.kind));
        Ok(Response::new(v1::ExcludedKindsResponse { kinds, policy_digest: wire::policy_digest(&policy) }))
    }
}

impl Service {
    fn check_ready(&self) -> Result<(), Status> {
        if self.shared.stopping.is_cancelled() {
            return Err(Status::unavailable("the replica is stopping"));
        }
        self.shared.policy.snapshot().map(drop)
    }
}
