//! `refreshd proxy`: withholds noise between an unmodified Argo CD and its API servers.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use refreshd::{
    daemon::{self, Listen},
    flags::{
        policy::PolicyArgs,
        server::{ServerArgs, connect_embedded},
        service::ServiceArgs,
        telemetry::TelemetryArgs,
        values::period,
    },
};
use refreshd_proxy::{Authority, Hidden, Options, Password, Proxy, Target};
use refreshd_server::{
    Embedded, PolicyHandle, Service,
    source::{files::read_text, reload::Watch},
    store::MemoryStore,
    telemetry::Telemetry,
};
use tokio::net::TcpListener;

/// Until there is a policy nothing is filtered, so it is worth some wait. But Argo CD is cut off meanwhile.
const POLICY_WAIT: Duration = Duration::from_secs(20);

/// Stands between an unmodified Argo CD and its API servers, and withholds noise
#[derive(clap::Args)]
#[command(mut_arg("server", |server| server.conflicts_with_all(["config", "kube", "service_port"])))]
pub struct Args {
    /// Where to take CONNECT; with port 0 the log names the port
    #[arg(long, env = "REFRESHD_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:9443")]
    listen: String,

    /// The folder with the CA that Argo CD trusts, ca.crt and ca.key; they are created if there are none
    #[arg(long, env = "REFRESHD_CA", value_name = "DIR")]
    ca: PathBuf,

    /// Front the clusters of Argo CD's cluster Secrets and its own, in place of every cluster in the kubeconfig
    #[arg(long, env = "REFRESHD_CLUSTER_SECRETS", value_parser = BoolishValueParser::new())]
    cluster_secrets: bool,

    /// Count what would be withheld or hidden, and pass everything
    #[arg(long, env = "REFRESHD_OBSERVE_ONLY", value_parser = BoolishValueParser::new())]
    observe_only: bool,

    /// A password that callers must give in proxyUrl; needed to listen beyond loopback
    #[arg(long, env = "REFRESHD_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// Listen beyond loopback without a password, because a NetworkPolicy or a mesh lets only Argo CD in
    #[arg(long, env = "REFRESHD_INSECURE_NO_PASSWORD", value_parser = BoolishValueParser::new())]
    insecure_no_password: bool,

    /// Where to note what is hidden, for a restart while the service is away [default: hidden/ in --ca]
    #[arg(long, env = "REFRESHD_STATE", value_name = "DIR")]
    state: Option<PathBuf>,

    /// How long an event may wait for the service, before it passes
    #[arg(long, env = "REFRESHD_DECISION_TIMEOUT", value_name = "TIME", default_value = "2s", value_parser = period)]
    decision_timeout: Duration,

    /// The embedded service's port on 127.0.0.1, for top, explain and suggest [default: a free one, which the log names]
    #[arg(long, env = "REFRESHD_SERVICE_PORT", value_name = "PORT")]
    service_port: Option<u16>,

    #[command(flatten)]
    policy: PolicyArgs,

    #[command(flatten)]
    server: ServerArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    telemetry: TelemetryArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    daemon::run(async {
        let (mut told_to_stop, telemetry) = (Box::pin(daemon::stop_signal()?), args.telemetry.start()?);
        let listening = Arc::new(AtomicBool::new(false));
        let probed = listening.clone();
        // It does not wait for the service, since without the proxy Argo CD has no way to its clusters.
        let readiness = move || probed.load(Ordering::Relaxed).then_some(()).ok_or("the proxy is not listening");
        args.telemetry.serve_admin(&telemetry, readiness).await?;

        let (proxy, listener, _embedded) = tokio::select! {
            started = start(&args, &telemetry) => started?,
            () = &mut told_to_stop => return Ok(()),
        };
        listening.store(true, Ordering::Relaxed);
        tracing::info!(address = %listener.local_addr()?, observe_only = args.observe_only, "listening");
        let stop = async {
            told_to_stop.await;
            tracing::info!("draining");
            listening.store(false, Ordering::Relaxed);
            proxy.stop();
        };
        tokio::join!(proxy.clone().serve(listener), stop);
        telemetry.shut_down().await;
        tracing::info!("stopped");
        Ok(())
    })
}

async fn start(args: &Args, telemetry: &Telemetry) -> anyhow::Result<(Proxy, TcpListener, Option<(Embedded, Watch)>)> {
    let listen = Listen::resolve(&args.listen).await?;
    check_exposure(&listen.addresses, args.password_file.is_some() || args.insecure_no_password)?;
    let password = args.password_file.as_deref().map(password).transpose()?;
    let authority = Authority::open(&args.ca)?;

    let embedded = if args.server.server.is_some() { None } else { Some(embed(args, telemetry).await?) };
    let service = match &embedded {
        Some((embedded, _)) => connect_embedded(embedded)?,
        None => args.server.connect()?,
    };
    let hidden = Hidden::kept_in(args.state.clone().unwrap_or_else(|| args.ca.join("hidden")));
    let (timeout, observe_only) = (args.decision_timeout, args.observe_only);
    let proxy = Proxy::new(Options { authority, service, timeout, observe_only, password, hidden });
    front(&proxy, args).await?;

    if let Some((embedded, _)) = &embedded
        && tokio::time::timeout(POLICY_WAIT, embedded.service().policy().ready()).await.is_err()
    {
        tracing::warn!("there is no policy yet, so every event passes until there is");
    }
    Ok((proxy, listen.bind().await?, embedded))
}

/// The proxy lends no credential, but it does lend its place in the network.
fn check_exposure(addresses: &[SocketAddr], guarded: bool) -> anyhow::Result<()> {
    for address in addresses {
        ensure!(
            guarded || address.ip().to_canonical().is_loopback(),
            "other hosts could reach the API servers through {address}, so it needs --password-file\n\
             If a NetworkPolicy or a mesh lets only Argo CD in, pass --insecure-no-password."
        );
    }
    Ok(())
}

fn password(file: &Path) -> anyhow::Result<Password> {
    let text = read_text(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(!text.trim().is_empty(), "{} holds no password", file.display());
    Ok(Password::new(text.trim()))
}

async fn embed(args: &Args, telemetry: &Telemetry) -> anyhow::Result<(Embedded, Watch)> {
    let policy = PolicyHandle::default();
    let store = Arc::new(MemoryStore::new(args.service.retention()));
    let service = Service::new(policy.clone(), store, vec![telemetry.observe(&policy)], args.service.options());
    let watch = args.policy.follow(policy).await?;
    let embedded = Embedded::serve_on(service, args.service_port.unwrap_or(0)).await;
    let embedded = embedded.context("cannot start the embedded service")?;
    tracing::info!(server = embedded.url(), "deciding with an embedded service");
    Ok((embedded, watch))
}

async fn front(proxy: &Proxy, args: &Args) -> anyhow::Result<()> {
    let kube = &args.policy.kubeconfig;
    let home = async || Target::in_cluster(&kube.config().await?).context("cannot front Argo CD's own cluster");
    if args.cluster_secrets {
        let namespace = args.policy.kube_options().control_namespace;
        let fronted = proxy.front_secrets(kube.connect().await?.0, namespace, home().await?).await;
        return fronted.context("cannot list Argo CD's cluster Secrets");
    }
    let (mut targets, mut failures) = (Vec::new(), Vec::new());
    match kube.read()? {
        None => targets.push(home().await?),
        Some(kubeconfig) => kubeconfig.clusters.iter().for_each(|cluster| match Target::from_kubeconfig(cluster) {
            Ok(target) => targets.push(target),
            Err(error) => failures.push((cluster.name.clone(), error)),
        }),
    }
    let count = targets.len() + failures.len();
    failures.extend(proxy.front(targets));
    failures.iter().for_each(|(cluster, error)| tracing::warn!(cluster, %error, "cannot front a cluster"));
    ensure!(failures.len() < count, "the kubeconfig has no cluster that the proxy can front");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is bound here.
    #[test]
    fn only_loopback_may_go_without_a_password() {
        let check = |address: &str, guarded| check_exposure(&[address.parse().unwrap()], guarded).is_ok();
        assert!(check("127.0.0.1:1", false) && check("[::1]:1", false) && check("0.0.0.0:1", true));
        assert!(!check("0.0.0.0:1", false) && !check("[::]:1", false));
    }
}
