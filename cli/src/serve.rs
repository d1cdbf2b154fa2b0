//! `refreshd serve`: runs one replica of the service.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use refreshd::{config_flags::ConfigArgs, service_flags::ServiceArgs};
use refreshd_server::{PolicyHandle, Service};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

/// Runs the decision service
#[derive(clap::Args, Debug)]
pub struct Args {
    /// Where to serve gRPC; with port 0 the log names the port
    #[arg(long, env = "REFRESHD_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:9090")]
    listen: String,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).with_env_var("REFRESHD_LOG");
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    log.with_env_filter(filter.from_env_lossy()).init();

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(args));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let policy = PolicyHandle::new(args.config.load()?.policy);
    let store = Arc::new(refreshd_server::store::MemoryStore::new(args.service.retention()));
    let service = Service::new(policy, store, Vec::new(), args.service.options());

    let listener =
        TcpListener::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    tracing::info!(address = %listener.local_addr()?, "listening");

    let stopper = service.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("draining");
        stopper.stop();
    });
    service.serve(listener).await?;
    tracing::info!("stopped");
    Ok(())
}
