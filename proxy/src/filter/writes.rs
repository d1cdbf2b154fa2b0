//! The objects that were just written through the proxy. Whoever wrote one may be waiting to see the result.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use refreshd_engine::ObjectKey;
use refreshd_server::lock;

/// How long after a write its object's events pass.
const WINDOW: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Writes(Mutex<HashMap<ObjectKey, Mark>>);

#[derive(Default)]
struct Mark {
    under_way: usize,
    ended: Option<Instant>,
}

impl Mark {
    fn holds(&self) -> bool {
        self.under_way > 0 || self.ended.is_some_and(|ended| ended.elapsed() < WINDOW)
    }
}

impl Writes {
    /// Call it before the request goes out, since its event can come before its response.
    pub fn begin(&self, key: ObjectKey) -> Write<'_> {
        lock(&self.0).entry(key).or_default().under_way += 1;
        Write { writes: self, key, refused: false }
    }

    pub(super) fn is_recent(&self, key: ObjectKey) -> bool {
        lock(&self.0).get(&key).is_some_and(Mark::holds)
    }

    pub(super) fn sweep(&self) {
        lock(&self.0).retain(|_, mark| mark.holds());
    }
}

/// A write that is under way. However it ends, it may have taken effect, unless it was refused.
pub(crate) struct Write<'a> {
    writes: &'a Writes,
    key: ObjectKey,
    refused: bool,
}

impl Write<'_> {
    pub fn refused(mut self) {
        self.refused = true;
    }
}

impl Drop for Write<'_> {
    fn drop(&mut self) {
        if let Some(mark) = lock(&self.writes.0).get_mut(&self.key) {
            mark.under_way -= 1;
            mark.ended = if self.refused { mark.ended } else { Some(Instant::now()) };
        }
    }
}
