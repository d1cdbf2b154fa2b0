//! The flags that say which Kubernetes cluster to talk to and as whom, and what policy to take from it.

use std::{io::ErrorKind, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use refreshd_server::{
    kubernetes::{self, trust},
    source::kube::{Namespaces, Options},
};

use crate::flags::values::period;

/// Add these to a subcommand with `#[command(flatten)]`. They mean what they do to kubectl.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubeArgs {
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, env = "REFRESHD_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use
    #[arg(long, env = "REFRESHD_CONTEXT", value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig's cluster to use
    #[arg(long, env = "REFRESHD_CLUSTER", value_name = "NAME")]
    cluster: Option<String>,

    /// The kubeconfig's user to use
    #[arg(long, env = "REFRESHD_USER", value_name = "NAME")]
    user: Option<String>,

    /// A user to impersonate
    #[arg(long = "as", env = "REFRESHD_AS", value_name = "USER")]
    as_user: Option<String>,

    /// A group to impersonate; may be repeated
    #[arg(long, env = "REFRESHD_AS_GROUP", value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,

    /// A UID to impersonate
    #[arg(long, env = "REFRESHD_AS_UID", value_name = "UID", requires = "as_user")]
    as_uid: Option<String>,

    /// The name to expect in the API server's certificate
    #[arg(long, env = "REFRESHD_TLS_SERVER_NAME", value_name = "NAME")]
    tls_server_name: Option<String>,

    /// Do not check the API server's certificate
    #[arg(long, env = "REFRESHD_INSECURE_SKIP_TLS_VERIFY", value_parser = clap::builder::BoolishValueParser::new())]
    insecure_skip_tls_verify: bool,
}

impl KubeArgs {
    /// Whether a flag names a kubeconfig, or a part of one.
    pub fn chooses_cluster(&self) -> bool {
        self.kubeconfig.is_some() || [&self.context, &self.cluster, &self.user].iter().any(|flag| flag.is_some())
    }

    /// The kubeconfig, or `None` if none was asked for and there is none in the usual place.
    pub fn read(&self) -> anyhow::Result<Option<Kubeconfig>> {
        let asked = self.chooses_cluster() || std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
        match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => Ok(Some(kubeconfig)),
            Err(KubeconfigError::FindPath) if !asked => Ok(None),
            Err(KubeconfigError::ReadConfig(error, _)) if !asked && error.kind() == ErrorKind::NotFound => Ok(None),
            // The parser's own message quotes the lines around the fault, which may hold a credential.
            Err(KubeconfigError::Parse(error)) => {
                let place = error.location().map(|place| format!(" on line {}", place.line()));
                Err(anyhow!("the kubeconfig cannot be parsed{}", place.unwrap_or_default()))
            }
            // Its message has its cause already.
            Err(error) => Err(anyhow!("{error}")),
        }
    }

    /// The chosen cluster and credentials.
    pub async fn config(&self) -> anyhow::Result<Config> {
        let mut config = match self.read()? {
            None => Config::incluster().context("there is no kubeconfig, and this is no pod; give --kubeconfig")?,
            Some(kubeconfig) => {
                // kube-rs would go on as nobody.
                if let Some(user) = &self.user {
                    let known = kubeconfig.auth_infos.iter().any(|known| known.name == *user);
                    anyhow::ensure!(known, "the kubeconfig has no user {user}");
                }
                let [context, cluster, user] = [&self.context, &self.cluster, &self.user].map(Clone::clone);
                let config =
                    Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions { context, cluster, user }).await;
                config.map_err(|error| anyhow!("cannot use the kubeconfig: {error}"))?
            }
        };
        if self.as_user.is_some() {
            config.auth_info.impersonate = self.as_user.clone();
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
            config.auth_info.impersonate_uid = self.as_uid.clone();
        }
        config.tls_server_name = self.tls_server_name.clone().or(config.tls_server_name);
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        // A feed retries by itself, and must learn at once that it is missing changes.
        config.default_retry = false;
        Ok(config)
    }

    /// A client, and its API server's URL.
    pub async fn connect(&self) -> anyhow::Result<(Client, String)> {
        let config = self.config().await?;
        let url = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = trust::client(config).map_err(kubernetes::Error::from);
        let client = client.with_context(|| format!("cannot make a client for {url}"))?;
        Ok((client, url))
    }
}

/// Add these to a subcommand that takes its policy from Kubernetes.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Configuration")]
pub struct KubePolicyArgs {
    /// Where else Argo CD takes Applications: names, globs or /regex/ [default: as in argocd-cmd-params-cm]
    #[arg(long, env = "REFRESHD_APPLICATION_NAMESPACES", value_name = "LIST")]
    application_namespaces: Option<String>,

    /// Stop deciding once the policy's watches have been broken for this long
    #[arg(long, env = "REFRESHD_MAX_STALENESS", value_name = "TIME", default_value = "60s", value_parser = period)]
    max_staleness: Duration,
}

impl KubePolicyArgs {
    /// The options for an Argo CD in this namespace, or in `argocd`.
    pub fn options(&self, control_namespace: Option<String>) -> Options {
        Options {
            control_namespace: control_namespace.unwrap_or_else(|| "argocd".into()),
            application_namespaces: self.application_namespaces.as_deref().map(Namespaces::new),
            max_staleness: self.max_staleness,
        }
    }
}
