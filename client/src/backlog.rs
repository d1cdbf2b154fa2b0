//! Work for the handler that did not come through the stream: the overflow of a full queue, and shadow mode's events.
//!
//! The handler is never called on the caller's thread, which may hold a lock that the handler needs.

use std::{collections::HashMap, mem};

use crate::{Fallback, Identity, Options};

#[derive(Default)]
pub(crate) struct Backlog {
    whole: Vec<Fallback>,
    bytes: usize,
    /// What came once `whole` was full: one small entry for each object, however often it changes.
    merged: HashMap<Identity, Fallback>,
}

impl Backlog {
    pub fn push(&mut self, mut fallback: Fallback, options: &Options) {
        self.bytes = self.bytes.saturating_add(fallback.object.as_ref().map_or(0, |object| object.json().len()));
        if self.bytes <= options.queue_bytes && self.whole.len() < options.queue_events {
            self.whole.push(fallback);
        } else {
            fallback.object = None;
            self.merged.insert(fallback.identity.clone(), fallback);
        }
    }

    pub fn take(&mut self) -> impl Iterator<Item = Fallback> + use<> {
        let Self { whole, merged, .. } = mem::take(self);
        whole.into_iter().chain(merged.into_values())
    }
}
