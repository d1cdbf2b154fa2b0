//! The flags that say where the configuration is.

use std::path::PathBuf;

use refreshd_server::source::files::{self, LoadError, Loaded, Options};

use crate::terminal;

/// More would bury a command's own output.
const MAX_WARNINGS: usize = 10;

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Configuration")]
pub struct ConfigArgs {
    /// Files or folders with argocd-cm, Applications, AppProjects, cluster Secrets, rules and health scripts
    #[arg(long, env = "REFRESHD_CONFIG", value_name = "PATH", num_args = 1.., value_delimiter = ',')]
    pub config: Vec<PathBuf>,

    /// Argo CD's namespace [default: that of argocd-cm, else argocd]
    #[arg(long, env = "REFRESHD_ARGOCD_NAMESPACE", value_name = "NAMESPACE")]
    pub argocd_namespace: Option<String>,
}

impl ConfigArgs {
    /// The options for [`files::load`].
    pub fn options(&self) -> Options {
        let control_namespace = self.argocd_namespace.clone().filter(|namespace| !namespace.is_empty());
        Options { control_namespace, thorough: false }
    }

    /// Loads `--config`, or the stock policy without it, and prints what is wrong to standard error.
    pub fn load(&self) -> Result<Loaded, LoadError> {
        self.load_from(&self.config)
    }

    /// Likewise for other paths.
    pub fn load_from(&self, paths: &[PathBuf]) -> Result<Loaded, LoadError> {
        let loaded = files::load(paths, &self.options())?;
        loaded.findings.iter().take(MAX_WARNINGS).for_each(terminal::warn);
        if loaded.findings.len() > MAX_WARNINGS {
            terminal::warn(format!("and {} more, which `refreshd check` lists", loaded.findings.len() - MAX_WARNINGS));
        }
        Ok(loaded)
    }
}
