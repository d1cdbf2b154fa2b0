//! `refreshd serve`: runs one replica of the service.

use std::time::Duration;

use anyhow::{Context, ensure};
use refreshd::{
    config_flags::ConfigArgs,
    decision_log_flags::DecisionLogArgs,
    kube_flags::{KubeArgs, KubePolicyArgs},
    security_flags::SecurityArgs,
    service_flags::ServiceArgs,
    store_flags::StoreArgs,
    telemetry_flags::TelemetryArgs,
};
use refreshd_engine::config::Additions;
use refreshd_server::{
    PolicyHandle, Service,
    source::{kube, live_files, reload::Watch},
};
use tokio::{
    net::{TcpListener, lookup_host},
    signal::unix::{SignalKind, signal},
};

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

#[derive(clap::Args, Debug)]
struct PolicyArgs {
    /// Follow Argo CD's ConfigMaps, AppProjects, Applications and cluster Secrets in Kubernetes
    #[arg(long, env = "REFRESHD_KUBE", value_parser = clap::builder::BoolishValueParser::new())]
    kube: bool,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    kube_policy: KubePolicyArgs,

    #[command(flatten)]
    kubeconfig: KubeArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(serve(args));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let telemetry = args.telemetry.start()?;
    let cannot_listen = || format!("cannot listen on {}", args.listen);
    let addresses: Vec<_> = lookup_host(&args.listen).await.with_context(cannot_listen)?.collect();
    let security = args.security.load(&addresses)?;

    let policy = PolicyHandle::default();
    let decision_log = args.decision_log.open()?;
    let mut observers = vec![telemetry.observe(&policy)];
    observers.extend(decision_log.clone().map(|log| log as _));
    let store = args.store.open(args.service.retention()).await?;
    let service = Service::new(policy.clone(), store, observers, args.service.options());
    let probed = service.clone();
    args.telemetry.serve_admin(&telemetry, move || probed.readiness()).await?;
    let _watch = follow_policy(args.policy, policy).await?;

    let listener = TcpListener::bind(&addresses[..]).await.with_context(cannot_listen)?;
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
    service.serve_secured(listener, security).await?;
    decision_log.inspect(|log| log.flush(Duration::from_secs(1)));
    telemetry.shut_down().await;
    tracing::info!("stopped");
    Ok(())
}

/// Keeps the policy up to date, from files or from Kubernetes with what files add.
async fn follow_policy(args: PolicyArgs, policy: PolicyHandle) -> anyhow::Result<Watch> {
    let (paths, options) = (args.config.config.clone(), args.config.options());
    if !args.kube {
        // The stock policy would be served in place of the cluster's.
        ensure!(!args.kubeconfig.chooses_cluster(), "--kubeconfig, --context, --cluster and --user need --kube");
        return Ok(live_files::watch(paths, options, policy)?);
    }
    let (files, kube_options) = (PolicyHandle::default(), args.kube_policy.options(options.control_namespace.clone()));
    let watch = live_files::watch(paths, options, files.clone())?;
    files.current().and_then(|files| Additions::of(&files)).context(kube::ONLY_ADDITIONS)?;
    let (client, url) = args.kubeconfig.connect().await?;
    tracing::info!(url, namespace = kube_options.control_namespace, "following the policy in Kubernetes");
    tokio::spawn(kube::Source::new(client, kube_options, policy).run(files));
    Ok(watch)
}
