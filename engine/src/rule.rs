//! One shape for every rule, wherever it was written: which objects it selects, and what it does to them.

use std::fmt;

use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    digest,
    ignore::Ignore,
    matcher::{Matcher, Subject},
    object::Object,
};

/// Where a piece of configuration was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Origin {
    /// A path, or the name of a Kubernetes object.
    pub file: SmolStr,
    /// Counted from 1; 0 where there are no lines.
    pub line: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(formatter, "{}", self.file),
            line => write!(formatter, "{}:{line}", self.file),
        }
    }
}

/// What a rule does to the objects that it selects.
#[derive(Clone, Debug, Serialize)]
pub enum Action {
    /// They refresh nothing, even by coming and going.
    Exclude,
    /// Their updates refresh nothing, unless health, app or lifecycle changes.
    Mute,
    /// Some of their fields do not count.
    Ignore(Ignore),
}

/// A compiled rule.
#[derive(Clone, Debug)]
pub struct Rule {
    /// What reports and metrics call it.
    pub name: SmolStr,
    /// Where it was written.
    pub origin: Origin,
    /// It is an `exclude` rule of refreshd's own. What argocd-cm excludes, Argo CD leaves out by itself.
    pub(crate) hides: bool,
    matcher: Matcher,
    except: Option<Matcher>,
    action: Action,
    digest: u64,
    action_digest: u64,
    label_digest: u64,
}

/// Whether a rule selects a subject, as far as can be told without its labels and annotations.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reach {
    Never,
    Always,
    /// `excepted` says that the rest of `except` holds, so that its labels and annotations decide too.
    ByMetadata {
        excepted: bool,
    },
}

impl Rule {
    /// A rule for what `matcher` selects and `except` does not.
    pub fn new(name: SmolStr, origin: Origin, matcher: Matcher, except: Option<Matcher>, action: Action) -> Self {
        let action_digest = digest::of(&action);
        let digest = digest::of(&(&matcher, &except, action_digest));
        let label_digest = digest::of(&(&name, &origin));
        Self { name, origin, hides: false, matcher, except, action, digest, action_digest, label_digest }
    }

    /// Stands for its name and origin, where hashing those for each event would cost too much.
    pub fn label_digest(&self) -> u64 {
        self.label_digest
    }

    /// What it selects.
    pub fn matcher(&self) -> &Matcher {
        &self.matcher
    }

    /// What it spares.
    pub fn except(&self) -> Option<&Matcher> {
        self.except.as_ref()
    }

    /// What it does.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// The fields that it ignores, if that is what it does.
    pub fn ignore(&self) -> Option<&Ignore> {
        if let Action::Ignore(ignore) = &self.action { Some(ignore) } else { None }
    }

    /// Identifies the action alone, so that rules which remove the same fields share a fingerprint.
    pub(crate) fn action_digest(&self) -> u64 {
        self.action_digest
    }

    /// Names, in a record, the test that [`Rule::metadata_selects`] makes.
    pub(crate) fn condition(&self, excepted: bool) -> u64 {
        self.digest.wrapping_add(excepted.into())
    }

    /// In doubt a rule does not apply, since applying is what can skip.
    pub(crate) fn reach(&self, subject: &Subject<'_>) -> Reach {
        if self.matcher.selects(subject) != Some(true) {
            return Reach::Never;
        }
        match self.except.as_ref().filter(|except| except.selects(subject) != Some(false)) {
            Some(except) if except.reads_metadata() => Reach::ByMetadata { excepted: true },
            Some(_) => Reach::Never,
            None if self.matcher.reads_metadata() => Reach::ByMetadata { excepted: false },
            None => Reach::Always,
        }
    }

    /// Each value of `excepted` that [`Reach::ByMetadata`] can have.
    pub(crate) fn metadata_tests(&self) -> impl Iterator<Item = bool> {
        let spares = self.except.as_ref().is_some_and(Matcher::reads_metadata);
        [self.matcher.reads_metadata().then_some(false), spares.then_some(true)].into_iter().flatten()
    }

    /// Settles [`Reach::ByMetadata`].
    pub(crate) fn metadata_selects(&self, object: &Object<'_>, excepted: bool) -> bool {
        let spared = excepted && self.except.as_ref().is_some_and(|except| except.selects_metadata(object));
        !spared && self.matcher.selects_metadata(object)
    }
}

/// A rule is identified by what it does, not by its name or place.
impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest.serialize(serializer)
    }
}
