//! `refreshd serve`: runs one replica of the service.

use std::time::Duration;

use anyhow::ensure;
use refreshd::{
    daemon::{self, Listen},
    flags::{
        decision_log::DecisionLogArgs, policy::PolicyArgs, security::SecurityArgs, service::ServiceArgs,
        store::StoreArgs, telemetry::TelemetryArgs,
    },
};
use refreshd_server::{PolicyHandle, Service};

/// Runs the decision service
#[derive(clap::Args)]
pub struct Args {
    /// Where to serve gRPC; with port 0 the log names the port
    #[arg(long, env = "REFRESHD_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:9090")]
    listen: String,

    #[command(flatten)]
    policy: PolicyArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    store: StoreArgs,

    #[command(flatten)]
    security: SecurityArgs,

    #[command(flatten)]
    telemetry: TelemetryArgs,

    #[command(flatten)]
    decision_log: DecisionLogArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    daemon::run(serve(args))
}

async fn serve(args: Args) -> anyhow::Result<()> {
    // The stock policy would be served in place of the cluster's.
    let ignored = args.policy.kubeconfig.chooses_cluster() && !args.policy.kube;
    ensure!(!ignored, "--kubeconfig, --context, --cluster and --user need --kube");
    let told_to_stop = daemon::stop_signal()?;
    let telemetry = args.telemetry.start()?;
    let listen = Listen::resolve(&args.listen).await?;
    let security = args.security.load(&listen.addresses)?;

    let policy = PolicyHandle::default();
    let decision_log = args.decision_log.open()?;
    let mut observers = vec![telemetry.observe(&policy)];
    observers.extend(decision_log.clone().map(|log| log as _));
    let store = args.store.open(args.service.retention()).await?;
    let service = Service::new(policy.clone(), store, observers, args.service.options());
    let probed = service.clone();
    args.telemetry.serve_admin(&telemetry, move || probed.readiness()).await?;
    let _watch = args.policy.follow(policy).await?;

    let listener = listen.bind().await?;
    tracing::info!(address = %listener.local_addr()?, "listening");

    let stopper = service.clone();
    tokio::spawn(async move {
        told_to_stop.await;
        tracing::info!("draining");
        stopper.stop();
    });
    service.serve_secured(listener, security).await?;
    decision_log.inspect(|log| log.flush(Duration::from_secs(1)));
    telemetry.shut_down().await;
    tracing::info!("stopped");
    Ok(())
}
