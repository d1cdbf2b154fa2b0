//! Puts the service on a socket, beside gRPC health and reflection.

use std::time::Duration;

use refreshd_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES,
    v1::{
        decision_service_server::{DecisionServiceServer, SERVICE_NAME},
        insight_service_server::InsightServiceServer,
    },
};
use tokio::{net::TcpListener, time};
use tokio_util::sync::CancellationToken;
use tonic::{
    codec::CompressionEncoding,
    service::Routes,
    transport::{Error, Server},
};
use tonic_health::{ServingStatus, server::HealthReporter};
use tower::layer::layer_fn;

use crate::{
    Service,
    history::{self, Insight},
    meter::{Budget, Meter},
    security::Security,
};

/// Room for a few batches, so that the next arrives while one is decided. It is also what a stream can have buffered.
const STREAM_WINDOW_BYTES: u32 = 1 << 20;
/// The most that HTTP/2 allows, so that one stalled stream never blocks others on its connection.
const CONNECTION_WINDOW_BYTES: u32 = (1 << 31) - 1;
const FRAME_BYTES: u32 = 1 << 20;
/// Health checks need no credential and take no place among the calls, so they get bounds of their own: their size,
/// and how far one connection may go past the limit on calls. That leaves room for a refusal that names the limit.
const HEALTH_REQUEST_BYTES: usize = 1 << 10;
const SPARE_CALLS: u32 = 100;
/// Finds callers that have vanished, whose streams would otherwise stay open.
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// What a stop allows for writing records, after the callers' grace.
const FLUSH_TIME: Duration = Duration::from_secs(5);
/// What a stop allows for telling the other replicas of the last decisions.
const LAST_POST_TIME: Duration = Duration::from_secs(1);

impl Service {
    /// Serves anyone, without TLS, like [`Service::serve_secured`].
    pub async fn serve(self, listener: TcpListener) -> Result<(), Error> {
        self.serve_secured(listener, Security::default()).await
    }

    /// Serves until [`Service::stop`]; then until its streams have drained, or their grace and five seconds are over.
    pub async fn serve_secured(self, listener: TcpListener, security: Security) -> Result<(), Error> {
        let (reporter, health) = tonic_health::server::health_reporter();
        report(&reporter, self.readiness().is_ok()).await;
        let budget = Budget::new(self.shared.options.limits);
        let calls = u32::try_from(self.shared.options.limits.streams).unwrap_or(u32::MAX);
        let server = Server::builder()
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .max_concurrent_streams(calls.saturating_add(SPARE_CALLS))
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .layer(security.layer())
            .layer(layer_fn(|inner| Meter { inner, budget: budget.clone() }))
            .add_routes(self.routes().add_service(health.max_decoding_message_size(HEALTH_REQUEST_BYTES)));
        let incoming = security.incoming(listener);

        let shared = &self.shared;
        // Dropped once the last decision is made, or however else serving ends.
        let (decided, sharing) = (CancellationToken::new(), shared.options.history.clone().zip(shared.store.board()));
        let publisher = sharing.map(|(history, board)| tokio::spawn(history::publish(history, board, decided.clone())));
        let deciding = decided.drop_guard();
        let stopped = async {
            let (mut changes, mut reported) = (shared.policy.changes(), None);
            while !shared.stopping.is_cancelled() {
                let ready = self.readiness().is_ok();
                if reported.replace(ready) != Some(ready) {
                    report(&reporter, ready).await;
                }
                shared.stopping.run_until_cancelled(changes.changed()).await;
            }
            report(&reporter, false).await;
            shared.tasks.close();
            shared.tasks.wait().await;
            drop(deciding);
            if let Some(publisher) = publisher {
                time::timeout(LAST_POST_TIME, publisher).await.ok();
            }
        };
        let overdue = async {
            shared.stopping.cancelled().await;
            time::sleep(shared.options.grace + FLUSH_TIME).await;
            tracing::warn!("stopping with connections still open");
        };
        tokio::select! {
            served = server.serve_with_incoming_shutdown(incoming, stopped) => served,
            () = overdue => Ok(()),
        }
    }

    fn routes(&self) -> Routes {
        let decisions = DecisionServiceServer::new(self.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .accept_compressed(CompressionEncoding::Zstd);
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let mut routes = Routes::new(decisions);
        if let Some(history) = &self.shared.options.history {
            routes =
                routes.add_service(InsightServiceServer::new(Insight::new(history.clone(), self.shared.store.board())));
        }
        routes
            .add_service(reflection().build_v1().expect("the descriptors are built in"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are built in"))
    }
}

async fn report(reporter: &HealthReporter, ready: bool) {
    for service in ["", SERVICE_NAME] {
        reporter
            .set_service_status(service, if ready { ServingStatus::Serving } else { ServingStatus::NotServing })
            .await;
    }
}
