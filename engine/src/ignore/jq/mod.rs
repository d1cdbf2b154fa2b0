//! jq path expressions, which remove what `del(EXPRESSION)` removes in gojq, the jq of Argo CD.

mod compile;
mod cursor;
mod data;
mod expression;
mod functions;
mod operators;
mod pattern;
mod run;
mod text;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};

use serde::{Serialize, Serializer};

use crate::{json::Value, marks::Marks};

/// How many runs an expression sits out after it has passed its budget.
const RUNS_SET_ASIDE: u32 = 4096;

/// Why an expression does not compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JqError {
    /// It is not jq.
    #[error("expected {expected} at character {position}")]
    Syntax {
        /// What could have stood there.
        expected: String,
        /// Counted from 1.
        position: usize,
    },
    /// It names a function or variable that does not exist, or that a rule may not use.
    #[error("{0} is not defined, or not available in a rule")]
    Undefined(String),
    /// It holds an assignment or `del`, which give a new value and not a path.
    #[error("{0} makes a new value, but a rule must only name the fields to ignore")]
    Edits(&'static str),
    /// It is past a limit on the source.
    #[error("it is too long or too deeply nested")]
    TooLarge,
}

/// Why an expression removed nothing from an object. It holds no part of the object, which may be a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JqFailure {
    /// As `to_entries` and `map` do.
    #[error("it yields a computed value, not a path")]
    NotAPath,
    /// As a bare `select(...)` does.
    #[error("it yields the whole object")]
    WholeObject,
    /// `[]` or `keys` met null.
    #[error("it iterates over a list that is missing")]
    MissingList,
    /// Any other error, such as a function given the wrong type.
    #[error("it stops with an error")]
    Runtime,
    /// Now, or so lately that it is still set aside.
    #[error("it passed its budget")]
    OverBudget,
}

static ANY_OVER_BUDGET: AtomicBool = AtomicBool::new(false);

/// A compiled expression. Clones share it, and its record of passing the budget.
#[derive(Clone, Debug)]
pub struct Jq(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    program: expression::Expression,
    over_budget: AtomicBool,
    runs_to_sit_out: AtomicU32,
}

impl Jq {
    /// Compiles what Argo CD would put inside `del(...)`.
    pub fn compile(source: &str) -> Result<Self, JqError> {
        let program = compile::compile(source)?;
        Ok(Self(Arc::new(Compiled {
            source: source.into(),
            program,
            over_budget: false.into(),
            runs_to_sit_out: 0.into(),
        })))
    }

    /// The expression as written.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The failure that it is bound to meet wherever its conditions hold, if its form alone shows one.
    pub(crate) fn evident_failure(&self) -> Option<JqFailure> {
        let program = &self.0.program;
        let whole = || program.yields_input().then_some(JqFailure::WholeObject);
        program.ends_in_value().then_some(JqFailure::NotAPath).or_else(whole)
    }

    /// Whether it has ever been stopped, or not started, for lack of budget. This is one atomic load.
    pub fn over_budget(&self) -> bool {
        self.0.over_budget.load(Relaxed)
    }

    /// Whether that holds, or held, for any expression in this process. Until it does there is none to look for.
    pub(crate) fn any_over_budget() -> bool {
        ANY_OVER_BUDGET.load(Relaxed)
    }

    /// Marks all that it yields as removed, or on failure none of it.
    pub fn remove(&self, object: Value<'_>, marks: &mut Marks) -> Result<(), JqFailure> {
        let Compiled { program, over_budget, runs_to_sit_out, .. } = &*self.0;
        if runs_to_sit_out.try_update(Relaxed, Relaxed, |runs| runs.checked_sub(1)).is_ok() {
            return Err(JqFailure::OverBudget);
        }
        // Only what has run is set aside, or one tenant's rules could switch off those that all apps share.
        let starts = marks.budget.spend(1).is_ok();
        let result = if starts { run::remove(program, object, marks) } else { Err(JqFailure::OverBudget) };
        if result == Err(JqFailure::OverBudget) {
            over_budget.store(true, Relaxed);
            ANY_OVER_BUDGET.store(true, Relaxed);
            runs_to_sit_out.fetch_max(if starts { RUNS_SET_ASIDE } else { 0 }, Relaxed);
        }
        result
    }
}

impl Serialize for Jq {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source().serialize(serializer)
    }
}
