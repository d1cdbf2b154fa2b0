//! Chooses the service that decides, and its policy.

use anyhow::{Context, bail};
use refreshd::flags::server::connect_embedded;
use refreshd_client::Connection;
use refreshd_engine::config::Additions;
use refreshd_server::{
    Embedded, PolicyHandle, Service,
    kubernetes::{Client, Discovery},
    source::kube::{self, Source},
};

use super::{Args, screen::Screen};

/// Connects to `--server`, or to an embedded server that lasts as long as what is returned.
pub(super) async fn connect(
    args: &Args,
    client: &Client,
    discovery: &Discovery,
    screen: &Screen,
) -> anyhow::Result<(Connection, Option<Embedded>)> {
    if args.server.server.is_some() {
        return Ok((args.server.connect()?, None));
    }
    let files = args.config.load()?.policy;
    // Files that hold Argo CD's own objects are the whole policy.
    let (only_additions, mut policy) = (Additions::of(&files).is_some(), PolicyHandle::new(files));
    if only_additions {
        if let Some(options) = installation(args, client, discovery).await? {
            screen.say(format_args!("Using the policy of the Argo CD in namespace {}.", options.control_namespace));
            policy = follow(client, options, policy).await?;
        } else {
            screen.say("Argo CD is not installed here, so using the stock rules and no Applications; see --config.");
        }
    }
    let embedded = Embedded::serve(Service::embedded(policy, Vec::new())).await;
    let embedded = embedded.context("cannot start the embedded server")?;
    Ok((connect_embedded(&embedded)?, Some(embedded)))
}

async fn installation(args: &Args, client: &Client, discovery: &Discovery) -> anyhow::Result<Option<kube::Options>> {
    if let named @ Some(_) = args.config.options().control_namespace {
        return Ok(Some(args.policy.options(named)));
    }
    if !discovery.kinds.iter().any(|kind| kind.group == "argoproj.io" && kind.name == "Application") {
        return Ok(None);
    }
    match kube::installations(client).await {
        Ok(found) if found.len() > 1 => {
            bail!("Argo CD is installed in several namespaces; choose with --argocd-namespace: {}", found.join(", "))
        }
        Ok(mut found) => Ok(found.pop().map(|namespace| args.policy.options(Some(namespace)))),
        // The right to read the usual namespace is enough.
        Err(error) if error.is_forbidden() => Ok(Some(args.policy.options(None))),
        Err(error) => Err(error).context("cannot look for argocd-cm"),
    }
}

async fn follow(client: &Client, options: kube::Options, files: PolicyHandle) -> anyhow::Result<PolicyHandle> {
    let policy = PolicyHandle::default();
    let source = Source::new(client.clone(), options, policy.clone());
    let mut status = source.status();
    tokio::spawn(source.run(files));
    tokio::select! {
        () = policy.ready() => Ok(policy),
        status = status.wait_for(|status| status.trouble.is_some()) => {
            let trouble = status?.trouble.clone().unwrap_or_default();
            bail!("cannot read Argo CD's policy (see --argocd-namespace, --config and --server): {trouble}")
        }
    }
}
