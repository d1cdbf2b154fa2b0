//! A policy that follows its files.

use std::{collections::HashSet, fs, path::PathBuf};

use refreshd_engine::{config::Finding, rule::Origin};

use super::{
    files::{self, LoadError, Loaded, Options},
    reload::{self, Reload, Watch},
};
use crate::{PolicyHandle, telemetry::policy::Findings};

/// A longer file is not worth reading to see whether it is all white space.
const MAX_BLANK_BYTES: u64 = 64;

/// Publishes the policy of these files and folders now, and again whenever they change. This blocks.
pub fn watch(paths: Vec<PathBuf>, options: Options, policy: PolicyHandle) -> Result<Watch, LoadError> {
    reload::watch(PolicyFiles { paths, options, policy, findings: Findings::default(), filled: HashSet::new() })
}

struct PolicyFiles {
    paths: Vec<PathBuf>,
    options: Options,
    policy: PolicyHandle,
    findings: Findings,
    /// The files that held something for the policy in force.
    filled: HashSet<PathBuf>,
}

impl Reload for PolicyFiles {
    const SOURCE: &str = "config";
    type Value = (Loaded, HashSet<PathBuf>);
    type Error = LoadError;

    fn files(&self) -> Vec<PathBuf> {
        files::list(&self.paths)
    }

    fn read(&self) -> Result<Self::Value, LoadError> {
        let (blank, filled): (HashSet<_>, _) = self.files().into_iter().partition(|path| {
            let is_short = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_BLANK_BYTES);
            is_short && files::read_text(path).is_ok_and(|text| text.trim().is_empty())
        });
        // This is what `command > file` leaves when the command fails.
        if let Some(emptied) = blank.intersection(&self.filled).min() {
            let origin = Origin { file: emptied.to_string_lossy().into(), line: 0 };
            let cause = "it has been emptied; if that is meant, delete it or leave a comment in it";
            return Err(LoadError(vec![Finding::unusable(origin, cause)]));
        }
        Ok((files::load(&self.paths, &self.options)?, filled))
    }

    fn apply(&mut self, (loaded, filled): Self::Value) {
        self.policy.publish(loaded.policy);
        self.findings.report(loaded.findings);
        self.filled = filled;
    }
}
