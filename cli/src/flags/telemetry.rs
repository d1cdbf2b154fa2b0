//! The flags for the logs, metrics, traces and probes of a command that runs as a service.

use std::{
    env,
    io::{self, IsTerminal},
    net::SocketAddr,
};

use anyhow::Context;
use refreshd_server::telemetry::{Otlp, Telemetry};
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::flags::values::share;

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Telemetry")]
pub struct TelemetryArgs {
    /// Serve /metrics, /healthz and /readyz here, over plain HTTP and to anyone
    #[arg(long, env = "REFRESHD_ADMIN_LISTEN", value_name = "IP:PORT")]
    admin_listen: Option<SocketAddr>,

    /// Send metrics and traces to this OTLP/gRPC receiver [default: $OTEL_EXPORTER_OTLP_ENDPOINT, else none]
    #[arg(long, env = "REFRESHD_OTLP_ENDPOINT", value_name = "URL", hide_env_values = true)]
    otlp_endpoint: Option<String>,

    /// The share of batches to trace, from 0 to 1; a caller's own choice goes first
    #[arg(long, env = "REFRESHD_TRACE_RATIO", value_name = "SHARE", default_value_t = 1.0, value_parser = share)]
    trace_ratio: f64,

    /// How to write the log on standard error [default: text on a terminal, else json]
    #[arg(long, env = "REFRESHD_LOG_FORMAT", value_name = "FORMAT")]
    log_format: Option<LogFormat>,

    /// off, error, warn, info, debug or trace
    #[arg(long, env = "REFRESHD_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl TelemetryArgs {
    /// Starts the log and the exporters. Call it first, on a Tokio runtime.
    pub fn start(&self) -> anyhow::Result<Telemetry> {
        self.start_log();
        let endpoint = self.otlp_endpoint.clone().or_else(|| env::var("OTEL_EXPORTER_OTLP_ENDPOINT").ok());
        let otlp =
            endpoint.filter(|url| !url.is_empty()).map(|endpoint| Otlp { endpoint, trace_ratio: self.trace_ratio });
        Ok(Telemetry::start(otlp)?)
    }

    /// Serves the admin endpoint in the background, if it was asked for.
    pub async fn serve_admin(
        &self,
        telemetry: &Telemetry,
        readiness: impl Fn() -> Result<(), &'static str> + Clone + Send + 'static,
    ) -> anyhow::Result<()> {
        let Some(address) = self.admin_listen else { return Ok(()) };
        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!(admin = %listener.local_addr()?, "serving metrics and probes");
        tokio::spawn(telemetry.serve_admin(listener, readiness));
        Ok(())
    }

    fn start_log(&self) {
        // Below warnings, libraries log headers and bodies, which hold tokens and Secrets.
        let libraries = self.log_level.min(LevelFilter::WARN);
        let filter = Targets::new().with_default(libraries).with_target("refreshd", self.log_level);
        let colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        // With standard error gone there is nobody left to tell.
        let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
        let default = if io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json };
        let lines = match self.log_format.unwrap_or(default) {
            LogFormat::Text => lines.with_target(false).with_ansi(colour).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
