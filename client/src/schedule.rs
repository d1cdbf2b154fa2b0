//! Refreshes that wait out their delay, one for each app and level.

use std::collections::{BTreeSet, HashMap};

use tokio::time::Instant;

use crate::Level;

#[derive(Default)]
pub(crate) struct Schedule {
    due: HashMap<(String, Level), Instant>,
    by_time: BTreeSet<(Instant, (String, Level))>,
}

impl Schedule {
    /// The earlier time wins: a refresh covers every event before it.
    pub fn add(&mut self, app: String, level: Level, due: Instant) {
        let key = (app, level);
        if self.due.get(&key).is_some_and(|waiting| *waiting <= due) {
            return;
        }
        if let Some(later) = self.due.insert(key.clone(), due) {
            self.by_time.remove(&(later, key.clone()));
        }
        self.by_time.insert((due, key));
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.by_time.first().map(|(due, _)| *due)
    }

    /// Takes the earliest refresh, due or not, and drops any that it covers.
    pub fn pop(&mut self) -> Option<(String, Level)> {
        let (_, key) = self.by_time.pop_first()?;
        self.due.remove(&key);
        // A comparison rebuilds the tree too.
        if let Some((tree, due)) = self.due.remove_entry(&(key.0.clone(), Level::Tree)) {
            self.by_time.remove(&(due, tree));
        }
        Some(key)
    }
}
