//! What one evaluation may cost.

use std::time::{Duration, Instant};

const MAX_STEPS: usize = 10_000_000;
const MAX_TIME: Duration = Duration::from_secs(1);
pub(super) const MAX_MEMORY_BYTES: usize = 32 << 20;

/// How often the clock is read. One instruction can copy megabytes, so steps alone do not bound time.
pub(super) const STEPS_PER_CHECK: usize = 100;

/// A limit on one evaluation of a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    /// A step is a Lua instruction, a value of the object that is converted, or a character that a pattern tries.
    #[error("it took over {MAX_STEPS} steps")]
    Steps,
    /// By the wall clock, as in Argo CD.
    #[error("it ran for over {MAX_TIME:?}")]
    Time,
    /// That of the whole interpreter, with as much of the object as the script reads.
    #[error("it needed over {} MiB of memory", MAX_MEMORY_BYTES >> 20)]
    Memory,
    /// Lua's own limits on calls under way, which only runaway recursion reaches.
    #[error("it overflowed its stack")]
    Stack,
}

/// Once it is spent it stays so, whatever errors the script catches.
pub(super) struct Budget {
    started: Instant,
    steps: usize,
    next_check: usize,
    pub(super) passed: Option<Limit>,
}

impl Budget {
    pub(super) fn new() -> Self {
        Self { started: Instant::now(), steps: 0, next_check: STEPS_PER_CHECK, passed: None }
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> mlua::Result<()> {
        self.steps += steps;
        if self.steps >= self.next_check && self.passed.is_none() {
            self.next_check = self.steps + STEPS_PER_CHECK;
            let late = || (self.started.elapsed() > MAX_TIME).then_some(Limit::Time);
            self.passed = (self.steps > MAX_STEPS).then_some(Limit::Steps).or_else(late);
        }
        self.passed.map_or(Ok(()), |limit| Err(mlua::Error::runtime(limit)))
    }

    /// The budget of the evaluation that `lua` is running.
    pub(super) fn of(lua: &mlua::Lua) -> mlua::AppDataRefMut<'_, Self> {
        lua.app_data_mut().expect("a machine is made with a budget")
    }
}
