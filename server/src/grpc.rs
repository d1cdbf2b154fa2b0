//! The calls of `refreshd.v1.DecisionService`.

use refreshd_proto::v1::{self, decision_service_server::DecisionService};
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Service, batch::Conversation, meter::Call, security::Caller, store::Access, stream, telemetry::span::CallSpan, wire,
};

#[tonic::async_trait]
impl DecisionService for Service {
    type StreamStream = stream::Responses;

    async fn stream(
        &self,
        request: Request<Streaming<v1::StreamRequest>>,
    ) -> Result<Response<Self::StreamStream>, Status> {
        self.readiness().map_err(Status::unavailable)?;
        Ok(Response::new(stream::start(self, Caller::of(&request)?, Call::of(&request)?, request)))
    }

    async fn decide(&self, request: Request<v1::DecideRequest>) -> Result<Response<v1::DecideResponse>, Status> {
        let cluster = Caller::of(&request)?.cluster(request.get_ref().cluster.as_ref())?;
        let charge = Call::of(&request)?.received(request.get_ref())?;
        let (service, batch) =
            (self.clone(), CallSpan::of(&request).adopt(request.into_inner().batch.unwrap_or_default()));
        // In a task of its own, so that the records are written even if the caller goes away.
        let call = self.shared.tasks.spawn(async move {
            let mut conversation = Conversation::open(&service, cluster, Access::Call).await?;
            let reply = conversation.reply(&batch).await;
            drop((batch, charge));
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
        let name = Caller::of(&request)?.cluster(request.get_ref().cluster.as_ref())?;
        let (mut kinds, policy) = (request.into_inner().kinds, self.shared.policy.snapshot()?);
        let cluster = policy.cluster(&name.server, &name.name);
        kinds.retain(|kind| cluster.excludes_kind(&kind.group, &kind.kind));
        Ok(Response::new(v1::ExcludedKindsResponse { kinds, policy_digest: wire::policy_digest(&policy) }))
    }
}
