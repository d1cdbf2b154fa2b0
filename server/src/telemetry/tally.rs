//! Counts by a label that callers choose. Adding to an OpenTelemetry counter costs more than all the counting that
//! an event may have, so counts are kept here and only read at each export.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use opentelemetry::KeyValue;

/// The label of all that does not fit.
pub(super) const OTHER: &str = "(other)";
const MAX_LABEL_BYTES: usize = 256;
/// In a full table, a label gives up its place after this long.
const MAX_IDLE: Duration = Duration::from_secs(600);

pub(super) struct Tally<Row> {
    /// The label's name.
    key: &'static str,
    positions: HashMap<Box<str>, usize>,
    /// The first is [`OTHER`].
    entries: Vec<Entry<Row>>,
    max_labels: usize,
}

struct Entry<Row> {
    label: Box<str>,
    row: Row,
    used: Option<Instant>,
}

impl<Row: Clone + Default> Tally<Row> {
    pub fn new(key: &'static str, max_labels: usize) -> Self {
        let other = Entry { label: OTHER.into(), row: Row::default(), used: None };
        Self { key, positions: [(OTHER.into(), 0)].into_iter().collect(), entries: vec![other], max_labels }
    }

    #[inline]
    pub fn row(&mut self, label: &str, now: Instant) -> &mut Row {
        let position = match self.positions.get(label) {
            Some(position) => *position,
            None if self.is_full() || label.len() > MAX_LABEL_BYTES => 0,
            None => {
                self.positions.insert(label.into(), self.entries.len());
                self.entries.push(Entry { label: label.into(), row: Row::default(), used: None });
                self.entries.len() - 1
            }
        };
        let entry = &mut self.entries[position];
        entry.used = Some(now);
        &mut entry.row
    }

    fn is_full(&self) -> bool {
        self.entries.len() > self.max_labels
    }

    /// Copies the rows that have been used.
    pub fn snapshot(&mut self, now: Instant) -> Vec<(KeyValue, Row)> {
        // A flood of invented labels passes, rather than keep real ones out for good.
        if self.is_full() {
            self.entries.retain(|entry| &*entry.label == OTHER || entry.used.is_some_and(|used| now < used + MAX_IDLE));
            self.positions = self.entries.iter().map(|entry| entry.label.clone()).zip(0..).collect();
        }
        let used = self.entries.iter().filter(|entry| entry.used.is_some());
        used.map(|entry| (KeyValue::new(self.key, entry.label.to_string()), entry.row.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(tally: &mut Tally<u64>, now: Instant) -> Vec<String> {
        tally.snapshot(now).iter().map(|(label, count)| format!("{} {count}", label.value)).collect()
    }

    #[test]
    fn labels_past_the_limit_are_counted_together_until_idle_ones_leave() {
        let (mut tally, start) = (Tally::<u64>::new("label", 2), Instant::now());
        for label in [&"x".repeat(300), "a", "b", "c", "d"] {
            *tally.row(label, start) += 1;
        }
        assert_eq!(rows(&mut tally, start), ["(other) 3", "a 1", "b 1"]);

        let later = start + MAX_IDLE;
        *tally.row("b", later) += 1;
        assert_eq!(rows(&mut tally, later), ["(other) 3", "b 2"]);
        for label in ["b", "c"] {
            *tally.row(label, later) += 1;
        }
        assert_eq!(rows(&mut tally, later), ["(other) 3", "b 3", "c 1"]);
    }
}
