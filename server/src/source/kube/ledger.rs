//! What is known of one watched collection: whether it is whole and current, and what is wrong with its objects.

use std::{collections::BTreeMap, mem};

use refreshd_engine::config::Finding;
use tokio::time::Instant;

use crate::kubernetes::{Update, wire::Item};

/// What was made of an object: `None` if it is not to be used.
pub(super) type Read<T> = (Option<T>, Vec<Finding>);

/// A change to a collection, whose objects are named `namespace/name`.
pub(super) enum Edit<T> {
    One(String, Option<T>),
    All(BTreeMap<String, T>),
}

impl<T: PartialEq> Edit<T> {
    /// Returns whether that changed anything.
    pub fn apply(self, objects: &mut BTreeMap<String, T>) -> bool {
        match self {
            Self::One(name, object) if objects.get(&name) == object.as_ref() => return false,
            Self::One(name, Some(object)) => drop(objects.insert(name, object)),
            Self::One(name, None) => drop(objects.remove(&name)),
            Self::All(all) => return mem::replace(objects, all) != *objects,
        }
        true
    }
}

#[derive(Default)]
pub(super) struct Condition {
    /// A listing has ended.
    pub whole: bool,
    pub stale_since: Option<Instant>,
    pub trouble: Option<String>,
    pub findings: Findings,
}

/// What is wrong with each object.
#[derive(Default)]
pub(super) struct Findings {
    pub by_object: BTreeMap<String, Vec<Finding>>,
    /// Since they were last reported.
    pub changed: bool,
}

impl Findings {
    pub fn set(&mut self, name: &str, findings: Vec<Finding>) {
        self.changed |= self.by_object.remove(name).unwrap_or_default() != findings;
        self.by_object.extend((!findings.is_empty()).then(|| (name.to_owned(), findings)));
    }
}

pub(super) struct Ledger<T> {
    what: &'static str,
    /// The listing that is under way.
    staged: BTreeMap<String, Option<T>>,
    pub condition: Condition,
}

impl<T> Ledger<T> {
    pub fn new(what: &'static str) -> Self {
        Self { what, staged: BTreeMap::new(), condition: Condition::default() }
    }

    /// Edits go unseen from now until a listing ends.
    pub fn lose_track(&mut self) {
        self.staged.clear();
        if self.condition.whole {
            self.condition.stale_since.get_or_insert_with(Instant::now);
        }
    }

    /// A listing yields one edit, and only once it is complete.
    pub fn take(&mut self, update: Update, read: impl FnOnce(&Item) -> Read<T>) -> Option<Edit<T>> {
        let name = |item: &Item| format!("{}/{}", item.metadata.namespace, item.metadata.name);
        let findings = &mut self.condition.findings;
        let mut noted = |item: &Item, (object, found): Read<T>| {
            let name = name(item);
            findings.set(&name, found);
            (name, object)
        };
        match update {
            Update::ListStarted => self.staged.clear(),
            Update::Listed(item) => self.staged.extend([noted(&item, read(&item))]),
            Update::ListEnded => return Some(self.end_listing()),
            Update::Applied(item) => {
                let (name, object) = noted(&item, read(&item));
                return Some(Edit::One(name, object));
            }
            Update::Deleted(item) => return Some(Edit::One(noted(&item, (None, Vec::new())).0, None)),
            Update::Failed(error) => {
                self.lose_track();
                let trouble = format!("cannot follow {}: {error}", self.what);
                // An expired version is routine, and a listing follows at once.
                if !error.is_expired() && self.condition.trouble.replace(trouble.clone()).as_ref() != Some(&trouble) {
                    tracing::warn!(cause = error.to_string(), "cannot follow {}", self.what);
                }
            }
        }
        None
    }

    fn end_listing(&mut self) -> Edit<T> {
        let Condition { whole, stale_since, trouble, findings } = &mut self.condition;
        findings.by_object.retain(|name, _| self.staged.contains_key(name));
        findings.changed = true;
        (*whole, *stale_since) = (true, None);
        if trouble.take().is_some() {
            tracing::info!("following {} again", self.what);
        }
        Edit::All(mem::take(&mut self.staged).into_iter().filter_map(|(name, object)| Some((name, object?))).collect())
    }
}
