//! The flags that say where a running service's policy comes from.

use anyhow::Context;
use refreshd_engine::config::Additions;
use refreshd_server::{
    PolicyHandle,
    source::{kube, live_files, reload::Watch},
};

use crate::flags::{
    config::ConfigArgs,
    kube::{KubeArgs, KubePolicyArgs},
};

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Debug)]
pub struct PolicyArgs {
    /// Follow Argo CD's ConfigMaps, AppProjects, Applications and cluster Secrets in Kubernetes
    #[arg(long, env = "REFRESHD_KUBE", value_parser = clap::builder::BoolishValueParser::new())]
    pub kube: bool,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    kube_policy: KubePolicyArgs,

    /// The cluster that Argo CD runs in.
    #[command(flatten)]
    pub kubeconfig: KubeArgs,
}

impl PolicyArgs {
    /// Where in Kubernetes Argo CD's objects are.
    pub fn kube_options(&self) -> kube::Options {
        self.kube_policy.options(self.config.options().control_namespace)
    }

    /// Keeps the policy up to date, from files or from Kubernetes with what files add.
    pub async fn follow(&self, policy: PolicyHandle) -> anyhow::Result<Watch> {
        let (paths, options) = (self.config.config.clone(), self.config.options());
        if !self.kube {
            return Ok(live_files::watch(paths, options, policy)?);
        }
        let (files, kube_options) = (PolicyHandle::default(), self.kube_options());
        let watch = live_files::watch(paths, options, files.clone())?;
        files.current().and_then(|files| Additions::of(&files)).context(kube::ONLY_ADDITIONS)?;
        let (client, url) = self.kubeconfig.connect().await?;
        tracing::info!(url, namespace = kube_options.control_namespace, "following the policy in Kubernetes");
        tokio::spawn(kube::Source::new(client, kube_options, policy).run(files));
        Ok(watch)
    }
}
