//! The flags for the log of decisions.

use std::{fs::OpenOptions, io, os::unix::fs::OpenOptionsExt, path::PathBuf, sync::Arc};

use anyhow::Context;
use refreshd_engine::glob::Glob;
use refreshd_server::decision_log::{DecisionLog, Filter};

use crate::{flags::values::share, paths::is_dash};

/// Add these to a subcommand with `#[command(flatten)]`.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Decision log")]
pub struct DecisionLogArgs {
    /// Append one JSON line per decision; - is standard output
    #[arg(long, env = "REFRESHD_DECISION_LOG", value_name = "FILE")]
    decision_log: Option<PathBuf>,

    /// Log only refreshes, or only skips
    #[arg(long, env = "REFRESHD_DECISION_LOG_VERDICT", value_name = "VERDICT", requires = "decision_log")]
    #[arg(value_parser = ["refresh", "skip"])]
    decision_log_verdict: Option<String>,

    /// Log only clusters whose URL or name matches
    #[arg(long, env = "REFRESHD_DECISION_LOG_CLUSTER", value_name = "GLOB", requires = "decision_log")]
    #[arg(value_parser = Glob::new)]
    decision_log_cluster: Vec<Glob>,

    /// Log only these kinds
    #[arg(long, env = "REFRESHD_DECISION_LOG_KIND", value_name = "GLOB", requires = "decision_log")]
    #[arg(value_parser = Glob::new)]
    decision_log_kind: Vec<Glob>,

    /// Log only objects in these namespaces
    #[arg(long, env = "REFRESHD_DECISION_LOG_NAMESPACE", value_name = "GLOB", requires = "decision_log")]
    #[arg(value_parser = Glob::new)]
    decision_log_namespace: Vec<Glob>,

    /// Log only refreshes of these apps
    #[arg(long, env = "REFRESHD_DECISION_LOG_APP", value_name = "GLOB", requires = "decision_log")]
    #[arg(value_parser = Glob::new)]
    decision_log_app: Vec<Glob>,

    /// Log this share of the decisions that pass the filters, from 0 to 1
    #[arg(long, env = "REFRESHD_DECISION_LOG_SAMPLE", value_name = "SHARE", default_value_t = 1.0)]
    #[arg(value_parser = share)]
    decision_log_sample: f64,
}

impl DecisionLogArgs {
    /// Opens the log, if one is asked for.
    pub fn open(&self) -> anyhow::Result<Option<Arc<DecisionLog>>> {
        let Some(path) = &self.decision_log else { return Ok(None) };
        let filter = Filter {
            refreshes: self.decision_log_verdict.as_ref().map(|verdict| verdict == "refresh"),
            clusters: self.decision_log_cluster.clone(),
            kinds: self.decision_log_kind.clone(),
            namespaces: self.decision_log_namespace.clone(),
            apps: self.decision_log_app.clone(),
            sample: self.decision_log_sample,
        };
        if is_dash(path) {
            return Ok(Some(Arc::new(DecisionLog::new(filter, io::stdout()))));
        }
        let file = OpenOptions::new().append(true).create(true).mode(0o640).open(path);
        Ok(Some(Arc::new(DecisionLog::new(filter, file.with_context(|| format!("cannot open {}", path.display()))?))))
    }
}
