//! A compiled expression.

use jaq_core::ops::{Cmp, Math};

use super::functions::Function;

/// A name is the number of bindings between its use and its own.
#[derive(Debug)]
pub(super) enum Expression {
    Identity,
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    /// Steps that depend on nothing but the value that they are taken from, each with whether it has a `?`.
    Path(Vec<(Step, bool)>),
    /// The base and the key.
    Index(Box<[Self; 2]>),
    /// The base, the start and the end.
    Slice(Box<[Self; 3]>),
    Recurse,
    Array(Box<Self>),
    Pipe(Box<[Self; 2]>),
    /// With no parts this is `empty`.
    Comma(Vec<Self>),
    Alternative(Box<[Self; 2]>),
    /// The condition and the two branches.
    If(Box<[Self; 3]>),
    Try(Box<[Self; 2]>),
    Math(Math, Box<[Self; 2]>),
    Compare(Cmp, Box<[Self; 2]>),
    /// A source, and a body with one more binding.
    Bind(Box<[Self; 2]>),
    /// A function's body and what follows it, both with one more binding.
    Define(Box<[Self; 2]>),
    /// The source, the first state, the update and, for `foreach`, the extraction.
    Fold(Box<[Self; 3]>, Option<Box<Self>>),
    Label(Box<Self>),
    Break(usize),
    /// A variable, a parameter or a function of the expression's own.
    Bound(usize, Vec<Self>),
    /// A function of `prelude.jq`, by its position there.
    Prelude(usize, Vec<Self>),
    Function(Function, Vec<Self>),
    /// A body that visits containers without naming them, as `..` does.
    Search(Box<Self>),
}

#[derive(Debug)]
pub(super) enum Step {
    Key(String),
    Position(f64),
    Each,
}

impl Expression {
    /// Whether some branch plainly ends in a value that it computes, whatever the object holds.
    pub(super) fn ends_in_value(&self) -> bool {
        match self {
            Self::Bool(_) | Self::Array(_) | Self::Compare(..) | Self::Math(..) | Self::Function(..) => true,
            Self::Pipe(parts) | Self::Bind(parts) => parts[1].ends_in_value(),
            Self::If(parts) => parts[1..].iter().any(Self::ends_in_value),
            Self::Comma(parts) => parts.iter().any(Self::ends_in_value),
            _ => false,
        }
    }

    /// Whether some branch plainly yields its input.
    pub(super) fn yields_input(&self) -> bool {
        match self {
            Self::Identity => true,
            Self::Pipe(parts) => parts.iter().all(Self::yields_input),
            Self::Bind(parts) => parts[1].yields_input(),
            Self::If(parts) => parts[1..].iter().all(|branch| branch.yields_input() || branch.is_empty()),
            Self::Comma(parts) => parts.iter().any(Self::yields_input),
            _ => false,
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Comma(parts) if parts.is_empty())
    }
}

/// `left | right`, with neighbouring paths joined into one.
pub(super) fn pipe(left: Expression, right: Expression) -> Expression {
    match (left, right) {
        (Expression::Identity, only) | (only, Expression::Identity) => only,
        (Expression::Path(mut steps), Expression::Path(more)) => {
            steps.extend(more);
            Expression::Path(steps)
        }
        (Expression::Pipe(parts), right @ Expression::Path(_)) if matches!(parts[1], Expression::Path(_)) => {
            let [left, steps] = *parts;
            Expression::Pipe([left, pipe(steps, right)].into())
        }
        (left, right) => Expression::Pipe([left, right].into()),
    }
}
