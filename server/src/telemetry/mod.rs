//! Metrics and traces on OpenTelemetry, and the admin endpoint that serves probes and Prometheus.

mod admin;
mod decisions;
pub mod metrics;
pub(crate) mod policy;
pub(crate) mod span;
mod tally;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{ExporterBuildError, MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkError,
    metrics::{Instrument, PeriodicReader, SdkMeterProvider, Stream},
    trace::{Sampler, SdkTracerProvider},
};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

use crate::{PolicyHandle, observe::Observer};

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a collector that is away may hold up the exit.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Where to send metrics and traces.
#[derive(Clone, Debug)]
pub struct Otlp {
    /// An OTLP/gRPC receiver, as `http://HOST:PORT` or `https://HOST:PORT`.
    pub endpoint: String,
    /// The share of batches to trace, of those whose caller has not decided.
    pub trace_ratio: f64,
}

/// Why telemetry cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The endpoint is malformed.
    #[error("the OTLP endpoint must look like http://HOST:PORT or https://HOST:PORT")]
    Endpoint,
    /// The system's certificates cannot be loaded.
    #[error("cannot set up TLS for OTLP")]
    Tls(#[source] tonic::transport::Error),
    /// An `OTEL_` variable is wrong.
    #[error("cannot set up OTLP")]
    Otlp(#[from] ExporterBuildError),
    /// The Prometheus exporter was refused.
    #[error("cannot set up Prometheus metrics")]
    Prometheus(#[from] OTelSdkError),
}

/// The process's exporters.
#[derive(Debug)]
pub struct Telemetry {
    registry: prometheus::Registry,
    meters: SdkMeterProvider,
    tracers: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Installs them. Call it once, on a Tokio runtime, before anything is measured.
    pub fn start(otlp: Option<Otlp>) -> Result<Self, Error> {
        let (registry, resource) = (prometheus::Registry::new(), resource());
        let scraped = opentelemetry_prometheus::exporter().with_registry(registry.clone()).scope_info_enabled(false);
        // Every label set is bounded where it is made, by a rule that keeps more than the SDK's 2,000.
        let unlimited = |_: &Instrument| Stream::builder().with_cardinality_limit(1 << 16).build().ok();
        let mut meters = SdkMeterProvider::builder()
            .with_resource(resource.clone())
            .with_view(unlimited)
            .with_reader(scraped.build()?);
        let mut tracers = None;
        if let Some(otlp) = otlp {
            let channel = channel(&otlp.endpoint)?;
            let exporter = MetricExporter::builder().with_tonic().with_channel(channel.clone()).build()?;
            meters = meters.with_reader(PeriodicReader::builder(exporter).build());
            let provider = SdkTracerProvider::builder()
                .with_resource(resource)
                .with_sampler(Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(otlp.trace_ratio))))
                .with_batch_exporter(SpanExporter::builder().with_tonic().with_channel(channel).build()?);
            global::set_tracer_provider(tracers.insert(provider.build()).clone());
        }
        let meters = meters.build();
        global::set_meter_provider(meters.clone());
        LazyLock::force(&metrics::REFUSED);
        Ok(Self { registry, meters, tracers })
    }

    /// Starts reporting on a service's policy, and gives the observer that reports on its decisions.
    pub fn observe(&self, policy: &PolicyHandle) -> Arc<dyn Observer> {
        metrics::STREAMS.add(0, &[]);
        tokio::spawn(policy::watch(policy.clone()));
        Arc::new(decisions::Decisions::new())
    }

    /// Sends what is left, unless that takes too long.
    pub async fn shut_down(self) {
        let (done, finished) = tokio::sync::oneshot::channel();
        // The SDK blocks, and a runtime would wait for a blocking task of its own.
        std::thread::spawn(move || {
            let traces = self.tracers.as_ref().map_or(Ok(()), SdkTracerProvider::shutdown);
            done.send(self.meters.shutdown().and(traces))
        });
        if !matches!(tokio::time::timeout(SHUTDOWN_TIMEOUT, finished).await, Ok(Ok(Ok(())))) {
            tracing::warn!("the last metrics and traces were not exported");
        }
    }
}

/// `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES` override the defaults.
fn resource() -> Resource {
    let detected = Resource::builder().build();
    let given = detected.iter().filter(|(_, value)| !value.as_str().starts_with("unknown_service"));
    Resource::builder_empty()
        .with_service_name("refreshd")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        // Without it, a collector would take the replicas' counters for one.
        .with_attribute(KeyValue::new("service.instance.id", format!("{:032x}", rand::random::<u128>())))
        .with_attributes(given.map(|(key, value)| KeyValue::new(key.clone(), value.clone())))
        .build()
}

fn channel(url: &str) -> Result<Channel, Error> {
    let endpoint = Endpoint::from_shared(url.to_owned()).map_err(|_| Error::Endpoint)?.timeout(EXPORT_TIMEOUT);
    let endpoint = match endpoint.uri().scheme_str() {
        Some("https") => endpoint.tls_config(ClientTlsConfig::new().with_native_roots()).map_err(Error::Tls)?,
        Some("http") => endpoint,
        _ => return Err(Error::Endpoint),
    };
    Ok(endpoint.connect_timeout(EXPORT_TIMEOUT).connect_lazy())
}
