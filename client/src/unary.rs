//! The calls that need no stream.

use std::time::Duration;

use refreshd_proto::v1::{Batch, DecideRequest, ExcludedKindsRequest, ExcludedKindsResponse};
use tonic::{Response, Status};

use crate::{Cluster, Connection, Decision, Event, GroupKind, answer::normalized};

const TIMEOUT: Duration = Duration::from_secs(10);

impl Connection {
    /// Decides one batch, with a decision for each event. `missed` counts the earlier events that went unasked.
    ///
    /// # Errors
    /// Nothing is retried. After an error, treat each event as a refresh and count it in the next call's `missed`.
    pub async fn decide(&self, cluster: Cluster, events: Vec<Event>, missed: u64) -> Result<Vec<Decision>, Status> {
        let mut decisions = Vec::with_capacity(events.len());
        let defines_api: Vec<_> = events.iter().map(|event| event.object().defines_api()).collect();
        let mut batch = Batch { missed, ..Batch::default() };
        for event in events.into_iter().map(Event::prepare) {
            if let Some(reason) = event.unsendable {
                // A gap must reach the service after the events before it.
                if !batch.deltas.is_empty() {
                    decisions.extend(self.decide_batch(&cluster, std::mem::take(&mut batch)).await?);
                }
                batch.missed += u64::from(event.leaves_gap);
                decisions.push(event.own_decision(reason));
            } else {
                batch.deltas.push(event.delta);
            }
        }
        if batch != Batch::default() {
            decisions.extend(self.decide_batch(&cluster, batch).await?);
        }
        Ok(decisions.into_iter().zip(defines_api).map(|(decision, api)| normalized(decision, api)).collect())
    }

    /// Tells which of `kinds` are excluded whole in the cluster, so that the caller need not watch them.
    pub async fn excluded_kinds(
        &self,
        cluster: Cluster,
        kinds: Vec<GroupKind>,
    ) -> Result<ExcludedKindsResponse, Status> {
        in_time(self.client().excluded_kinds(ExcludedKindsRequest { cluster: Some(cluster), kinds })).await
    }

    async fn decide_batch(&self, cluster: &Cluster, batch: Batch) -> Result<Vec<Decision>, Status> {
        let count = batch.deltas.len();
        let request = DecideRequest { cluster: Some(cluster.clone()), batch: Some(batch) };
        let decisions = in_time(self.client().decide(request)).await?.reply.unwrap_or_default().decisions;
        if decisions.len() != count {
            return Err(Status::internal("the service's reply does not match the batch"));
        }
        Ok(decisions)
    }
}

async fn in_time<T>(call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Status> {
    let response = tokio::time::timeout(TIMEOUT, call).await;
    Ok(response.map_err(|_| Status::deadline_exceeded("the service did not reply in time"))??.into_inner())
}
