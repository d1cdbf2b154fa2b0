//! Users' Lua health checks, run in a sandbox and under a budget.

mod budget;
mod convert;
mod goto;
mod machine;
mod pattern;
mod tokens;

use std::{
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub(super) use budget::Limit;
use convert::Vocabulary;
use machine::{Machine, Outcome};
use tokens::Token;

use super::UNKNOWN;
use crate::{digest::Digest, object::Object};

/// The longest script, in bytes. Lua's compiler takes quadratic time on some texts, and cannot be interrupted.
const MAX_SCRIPT_BYTES: usize = 128 << 10;

/// How long a script that passed its budget is left alone.
const REST: Duration = Duration::from_secs(60);

/// What a script may use in Argo CD but not here. Failing for want of one says nothing of the health seen there.
const WITHHELD: &str = "channel coroutine debug dofile dump execute exit foreach getenv getfenv io load loadfile \
                        loadstring module newproxy package random randomseed rename setenv setfenv setlocale tmpname";

/// Why a script cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ScriptError {
    /// Counted from 1 within the script; none if the fault is not on one line.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
}

/// A script that compiles.
pub(super) struct Script {
    /// Plain Lua 5.1.
    source: String,
    open_libs: bool,
    vocabulary: Vocabulary,
    names_withheld: bool,
    digest: u64,
    pool: Mutex<Pool>,
}

#[derive(Default)]
struct Pool {
    /// At most one for each thread that has run the script at once.
    idle: Vec<Machine>,
    /// The limit that its latest evaluation passed, and when.
    overrun: Option<(Limit, Instant)>,
}

impl Script {
    pub(super) fn compile(source: &str, open_libs: bool) -> Result<Self, ScriptError> {
        if source.len() > MAX_SCRIPT_BYTES {
            let cause = format!("the script is over {} KiB", MAX_SCRIPT_BYTES >> 10);
            return Err(ScriptError { line: None, cause });
        }
        let source = source.trim_start_matches('\u{feff}');
        let tokens = tokens::read(source);
        let plain = goto::rewrite(source, &tokens)?;
        machine::check_syntax(&plain)?;
        let is_withheld = |token: &Token<'_>| WITHHELD.split(' ').any(|name| token.is(name));
        Ok(Self {
            source: plain,
            open_libs,
            vocabulary: convert::vocabulary(&tokens),
            names_withheld: tokens.iter().any(is_withheld),
            digest: Digest::default().text(source).number(open_libs.into()).finish(),
            pool: Mutex::default(),
        })
    }

    pub(super) fn digest(&self) -> u64 {
        self.digest
    }

    /// The limit that its latest evaluation passed.
    pub(super) fn overrun(&self) -> Option<Limit> {
        self.pool().overrun.map(|(limit, _)| limit)
    }

    /// The object's health status, or none if the script cannot tell it here.
    pub(super) fn evaluate(&self, object: &Object<'_>) -> Option<&'static str> {
        let idle = {
            let mut pool = self.pool();
            if pool.overrun.is_some_and(|(_, when)| when.elapsed() < REST) {
                return None;
            }
            pool.overrun = None;
            pool.idle.pop()
        };
        let machine = idle.or_else(|| Machine::new(&self.source, self.open_libs, &self.vocabulary).ok())?;
        let status = match machine.run(object.root(), &self.vocabulary) {
            Outcome::Status(status) => Some(status),
            Outcome::Failed => (!self.names_withheld).then_some(UNKNOWN),
            Outcome::OverBudget(limit) => {
                self.pool().overrun = Some((limit, Instant::now()));
                return None;
            }
        };
        if machine.is_worth_keeping() {
            self.pool().idle.push(machine);
        }
        status
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Script({:016x})", self.digest)
    }
}

#[cfg(test)]
mod tests;
