//! How much work rules may do on one object. Work is counted in steps, not timed, so every replica agrees.

const BASE_STEPS: usize = 50_000;
const STEPS_PER_BYTE: usize = 16;
const MAX_STEPS: usize = 32_000_000;
/// No rule starts once the rules before it have spent this many rules' budgets.
const RULE_BUDGETS_PER_OBJECT: usize = 2;

/// The current rule has no steps left.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spent;

/// The steps left for one object.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget {
    per_rule: usize,
    left_for_rule: usize,
    spent_before: usize,
}

impl Budget {
    pub(crate) fn new(object_bytes: usize) -> Self {
        let per_rule = object_bytes.saturating_mul(STEPS_PER_BYTE).saturating_add(BASE_STEPS).min(MAX_STEPS);
        Self { per_rule, left_for_rule: per_rule, spent_before: 0 }
    }

    pub(crate) fn next_rule(&mut self) {
        if !self.is_spent_by_other_rules() {
            self.spent_before += self.per_rule - self.left_for_rule;
        }
        self.left_for_rule = if self.is_spent_by_other_rules() { 0 } else { self.per_rule };
    }

    pub(super) fn is_spent_by_other_rules(&self) -> bool {
        self.spent_before >= self.per_rule * RULE_BUDGETS_PER_OBJECT
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Spent> {
        let left = self.left_for_rule.checked_sub(steps);
        self.left_for_rule = left.unwrap_or(0);
        left.map(drop).ok_or(Spent)
    }
}
