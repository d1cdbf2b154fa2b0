//! Users' Lua health checks. They are not run yet, so their kinds get the stand-in.

use crate::{digest::Digest, object::Object};

/// Why a script cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ScriptError {
    /// Counted from 1 within the script; none if the fault is not on one line.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
}

#[derive(Debug)]
pub(super) struct Script {
    digest: u64,
}

impl Script {
    pub(super) fn compile(_key: &str, source: &str, open_libs: bool) -> Result<Self, ScriptError> {
        Ok(Self { digest: Digest::default().text(source).number(open_libs.into()).finish() })
    }

    pub(super) fn digest(&self) -> u64 {
        self.digest
    }

    pub(super) fn evaluate(&self, _object: &Object<'_>) -> Option<&'static str> {
        None
    }
}
