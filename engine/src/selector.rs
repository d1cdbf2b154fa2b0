//! Kubernetes label selectors.

use std::{borrow::Cow, str::FromStr, sync::LazyLock};

use regex::Regex;
use serde::Serialize;

/// A selector: all of its requirements must hold, so an empty one matches everything.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Selector(pub Vec<Requirement>);

/// A test of one label.
#[derive(Clone, Debug, Serialize)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// What must be true of it.
    pub operator: Operator,
}

/// What a [`Requirement`] asks.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "Kubernetes' own names")]
pub enum Operator {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    GreaterThan(i64),
    LessThan(i64),
}

/// The part of a selector that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a label requirement such as `key`, `!key`, `key=value`, `key!=value` or `key in (a, b)`")]
pub struct SelectorError(String);

impl Selector {
    /// Whether labels, given as a lookup by key, meet it.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<Cow<'a, str>>) -> bool {
        self.0.iter().all(|requirement| {
            let value = label(&requirement.key);
            let among = |values: &[String]| value.as_ref().is_some_and(|value| values.iter().any(|one| one == value));
            let number = || value.as_ref().and_then(|value| value.parse::<i64>().ok());
            match &requirement.operator {
                Operator::In(values) => among(values),
                Operator::NotIn(values) => !among(values),
                Operator::Exists => value.is_some(),
                Operator::DoesNotExist => value.is_none(),
                Operator::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
                Operator::LessThan(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

/// One requirement, and the comma after it.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\s* (?: !\s*(?<absent>[\w./-]+) | (?<key>[\w./-]+) (?:
            \s* (?<sign>==|=|!=|<|>) \s* (?<value>[\w.-]*)
          | \s+ (?<set>in|notin) \s* \( (?<values> \s*[\w.-]*\s* (?:,\s*[\w.-]*\s*)* ) \)
        )? ) \s* (?: (?<comma>,) | $ )";
    Regex::new(pattern).expect("the pattern is fixed")
});

impl FromStr for Selector {
    type Err = SelectorError;

    /// Reads the form that `kubectl --selector` takes.
    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let (mut requirements, mut rest) = (Vec::new(), text.trim());
        let mut more = !rest.is_empty();
        while more {
            let invalid = || SelectorError(rest.into());
            let found = REQUIREMENT.captures(rest).ok_or_else(invalid)?;
            let part = |name| found.name(name).map(|part| part.as_str());
            let values = part("value").or(part("values")).unwrap_or_default();
            let list = || values.split(',').map(|value| value.trim().to_owned()).collect();
            let operator = match part("sign").or(part("set")) {
                Some("!=" | "notin") => Operator::NotIn(list()),
                Some(">") => Operator::GreaterThan(values.parse().map_err(|_| invalid())?),
                Some("<") => Operator::LessThan(values.parse().map_err(|_| invalid())?),
                Some(_) => Operator::In(list()),
                None if part("absent").is_some() => Operator::DoesNotExist,
                None => Operator::Exists,
            };
            requirements.push(Requirement { key: part("key").or(part("absent")).unwrap_or_default().into(), operator });
            (more, rest) = (part("comma").is_some(), &rest[found[0].len()..]);
        }
        Ok(Self(requirements))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_as_in_kubernetes() {
        let labels = |key: &str| [("a.io/tier", "web"), ("n", "5")].iter().find(|l| l.0 == key).map(|l| l.1.into());
        for yes in ["", "a.io/tier", "!x", "a.io/tier == web, n>4", "x!=1", "a.io/tier in (db, web),x notin (1)"] {
            assert!(yes.parse::<Selector>().unwrap().matches(labels), "{yes}");
        }
        for no in ["x", "!n", "n=", "n<5", "n, a.io/tier notin (web)"] {
            assert!(!no.parse::<Selector>().unwrap().matches(labels), "{no}");
        }
        for invalid in ["a b", "a in b", "a=b,", "a: b", "a=*", "a>b"] {
            assert!(invalid.parse::<Selector>().is_err(), "{invalid}");
        }
    }
}
